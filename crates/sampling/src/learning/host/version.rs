//! Holding a backward pass to the voxels of its forward pass, which a replay can replace unseen by the host.

use broadleaf_algorithms::require;
use broadleaf_device::{Buffer, Stream};
use broadleaf_volume::{Grids, Result};

use crate::learning::version::WatchVersion;

fn watch(stream: &Stream, grids: &Grids, noted: &Buffer<u32>, compares: bool) -> Result<()> {
    require!(noted.len() == 1, "a version is one number, not {}", noted.len());
    Ok(stream
        .launch(1, WatchVersion { status: grids.monitor().reporter(), noted: noted.slice_mut(), compares })?)
}

/// Writes one number that changes with each rebuild. Capturable.
pub fn note_version(stream: &Stream, grids: &Grids, noted: &Buffer<u32>) -> Result<()> {
    watch(stream, grids, noted, false)
}

/// Fails if the grids were rebuilt since [`note_version`], or in a graph raises their `STALE` flag. It waits only if they have
/// been rebuilt in a graph or without a wait.
pub fn expect_version(stream: &Stream, grids: &Grids, noted: &Buffer<u32>) -> Result<()> {
    if stream.is_capturing()? {
        return watch(stream, grids, noted, true);
    }
    if !grids.monitor().was_deferred() {
        return Ok(());
    }
    require!(
        noted.get(stream, 0)? == grids.monitor().peek(stream)?.version,
        "a grid is stale: a replay has rebuilt it since the forward pass"
    );
    Ok(())
}
