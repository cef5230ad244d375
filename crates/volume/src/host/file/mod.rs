//! `.nvdb` files: segments, each a header, a record for each grid, and the grids.

mod read;
mod write;

use std::path::Path;

use broadleaf_device::Stream;
use bytemuck::{Pod, Zeroable};

use super::error::require;
use crate::{BoundingBox, Error, Grids, Result, Volume, VolumeBatch};

/// How the grids in a file are compressed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Codec {
    /// Not at all.
    #[default]
    None = 0,
    /// With zlib.
    Zip = 1,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct SegmentHeader {
    magic: u64,
    version: u32,
    grid_count: u16,
    codec: u16,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Record {
    grid_size: u64,
    size_on_disk: u64,
    name_hash: u64,
    active_voxels: u64,
    grid_type: u32,
    class: u32,
    world_bounds: [[f64; 3]; 2],
    bounds: BoundingBox,
    voxel_size: [f64; 3],
    /// With its NUL.
    name_length: u32,
    /// Leaves, lower nodes, upper nodes, and the one root.
    node_counts: [u32; 4],
    active_tiles: [u32; 3],
    codec: u16,
    blind_count: u16,
    version: u32,
}

const _: () = assert!(size_of::<Record>() == 176);

fn at(path: &Path) -> impl FnOnce(std::io::Error) -> Error {
    move |cause| Error::Io { path: path.into(), cause }
}

impl Grids {
    /// Waits, and writes the live nodes of every member to a `.nvdb` file. A failure leaves an existing file as it was.
    pub fn save(&self, stream: &Stream, path: impl AsRef<Path>, codec: Codec) -> Result<()> {
        Volume::save_all(stream, &[self], path, codec)
    }
}

impl VolumeBatch {
    /// Reads every grid of a file as a member. They must be of one type and background.
    pub fn load(stream: &Stream, path: impl AsRef<Path>) -> Result<Self> {
        let volumes = Volume::load_all(stream, path)?;
        Self::concatenate(stream, &volumes.iter().map(|volume| &**volume).collect::<Vec<_>>())
    }
}

impl Volume {
    /// [`save`](Grids::save) for several volumes and batches, up to 65,535 grids, in one file.
    pub fn save_all(stream: &Stream, volumes: &[&Grids], path: impl AsRef<Path>, codec: Codec) -> Result<()> {
        let (path, count) = (path.as_ref(), volumes.iter().map(|grids| grids.member_count()).sum::<usize>());
        require!(count <= u16::MAX.into(), Invalid, "a file can hold 65,535 grids, not {count}");
        let mut grids = Vec::new();
        for volume in volumes {
            grids.extend(volume.member_bytes(stream)?);
        }
        broadleaf_output::write_atomically(path, |file| write::write_segment(file, grids, codec))
            .map_err(at(path))
    }

    /// Reads a `.nvdb` file that holds one grid, as a volume of exact size on the stream's device.
    pub fn load(stream: &Stream, path: impl AsRef<Path>) -> Result<Self> {
        let mut volumes = Self::load_all(stream, &path)?;
        let (path, names) = (path.as_ref().display(), volumes.iter().map(Self::name).collect::<Vec<_>>());
        require!(
            names.len() == 1,
            Invalid,
            "{path} holds {} grids, {names:?}; load one by name, or all",
            names.len()
        );
        Ok(volumes.remove(0))
    }

    /// Reads the first grid of that name.
    pub fn load_named(stream: &Stream, path: impl AsRef<Path>, name: &str) -> Result<Self> {
        let mut others = Vec::new();
        let mut found = read_where(stream, path.as_ref(), |candidate| {
            let is_first_match = candidate == name && !others.contains(&name.to_owned());
            others.push(candidate.to_owned());
            is_first_match
        })?;
        found.pop().ok_or_else(|| {
            Error::Invalid(format!("{} has no grid named {name:?}, only {others:?}", path.as_ref().display()))
        })
    }

    /// Reads every grid of a file.
    pub fn load_all(stream: &Stream, path: impl AsRef<Path>) -> Result<Vec<Self>> {
        read_where(stream, path.as_ref(), |_| true)
    }
}

fn read_where(stream: &Stream, path: &Path, mut is_wanted: impl FnMut(&str) -> bool) -> Result<Vec<Volume>> {
    let file = std::fs::read(path).map_err(at(path))?;
    let stored = read::list_grids(&file).map_err(|error| error.within(path.display()))?;
    let wanted = stored.iter().enumerate().filter(|(_, grid)| is_wanted(&grid.name));
    wanted
        .map(|(index, grid)| {
            let volume = grid.bytes().and_then(|bytes| Volume::from_bytes(stream, &bytes));
            volume.map_err(|error| {
                error.within(format_args!("{}: grid {index} ({:?})", path.display(), grid.name))
            })
        })
        .collect()
}
