//! NanoVDB's checksum: a CRC-32 of a grid's headers, the head, and one of the rest, the tail.
//!
//! Only grids in files carry one. In memory, storing a value would make it stale.

use std::mem::offset_of;

use broadleaf_algorithms::require;
use bytemuck::{bytes_of, cast_slice, pod_read_unaligned};
use crc32fast::hash;

use super::encoding::{own_width, packed_leaf};
use super::limit::Budget;
use super::stored::Stored;
use crate::Result;
use crate::layout::{GridHeader, NO_CHECKSUM, ROOT, TREE};

const CHECKSUM: usize = offset_of!(GridHeader, checksum);
/// The magic number and the checksum itself are not covered.
const COVERED: usize = offset_of!(GridHeader, version);
const NO_TAIL: u32 = u32::MAX;
const BLOCK: usize = 4096;
/// Up to 32.6.0 the head also covers the root, and the tail goes by nodes and not by blocks.
const LAST_VERSION_BY_NODES: u32 = 32 << 21 | 6 << 10;

/// Gives a finished grid of our version its full checksum.
pub(crate) fn write_checksum(grid: &mut [u8]) {
    let checksum = [hash(&grid[COVERED..ROOT]), tail_by_blocks(grid)];
    grid[CHECKSUM..COVERED].copy_from_slice(bytes_of(&checksum));
}

/// Checks as much of a grid as its checksum covers, which may be all, the headers or nothing.
pub(crate) fn verify_checksum(grid: &[u8], mut budget: Budget) -> Result<()> {
    let stored = Stored::new(grid)?;
    let GridHeader { checksum, version, .. } = stored.header;
    if checksum == NO_CHECKSUM {
        return Ok(());
    }
    let (grid, [head, tail]) = (stored.bytes, bytemuck::cast::<_, [u32; 2]>(checksum));
    let is_by_nodes = version <= LAST_VERSION_BY_NODES;
    let head_end = if is_by_nodes { stored.root_tile(stored.root_tiles) } else { ROOT };
    require!(
        head == hash(&grid[COVERED..head_end]) || tail == NO_TAIL && is_edited_by_fvdb(&stored, head)?,
        Malformed,
        "its header does not match its checksum, so the file is damaged"
    );
    require!(
        match tail {
            NO_TAIL => true,
            _ if is_by_nodes => tails_by_nodes(&stored, &mut budget)?.contains(&tail),
            _ => tail == tail_by_blocks(grid),
        },
        Malformed,
        "its contents do not match its checksum: the file is damaged, or its writer stored values and kept the old checksum"
    );
    Ok(())
}

/// The CRC of the CRCs of whole blocks, the last of which takes the remainder.
fn tail_by_blocks(grid: &[u8]) -> u32 {
    let (rest, count) = (&grid[ROOT..], (grid.len() - ROOT) / BLOCK);
    let end = |block: usize| if block + 1 == count { rest.len() } else { (block + 1) * BLOCK };
    let sums: Vec<_> = (0..count).map(|block| hash(&rest[block * BLOCK..end(block)])).collect();
    hash(cast_slice(&sums))
}

/// The CRC of the CRCs of the nodes, from the top down. Writers listed those as `uint_fast32_t`, which has 4 bytes
/// on some systems and 8 on others, so either result is right.
fn tails_by_nodes(stored: &Stored<'_>, budget: &mut Budget) -> Result<[u32; 2]> {
    let mut sums = Vec::new();
    for (level, nodes) in stored.find_nodes(budget)?.levels.iter().enumerate().rev() {
        for bytes in nodes.iter().filter(|node| !node.is_tile).map(|node| &stored.bytes[node.at..]) {
            sums.push(hash(
                &bytes[..stored.node_size(level).unwrap_or_else(|| packed_leaf(own_width(bytes)))],
            ));
        }
    }
    let wide: Vec<_> = sums.iter().map(|&sum| u64::from(sum)).collect();
    Ok([hash(cast_slice(&sums)), hash(cast_slice(&wide))])
}

/// fVDB sums the header of an unnamed grid of unit voxels, and writes the transform and the name into it when it
/// saves. Appending its own array changes more of the header than can be undone.
fn is_edited_by_fvdb(stored: &Stored<'_>, head: u32) -> Result<bool> {
    // A matrix and its inverse, then no translation and a taper of 1, in each precision.
    let identity = [1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0];
    let single: Vec<f32> = [&identity[..], &identity, &[0.0, 0.0, 0.0, 1.0]].concat();
    let double: Vec<_> = single.iter().map(|&entry| f64::from(entry)).collect();
    let map = pod_read_unaligned(&[cast_slice::<_, u8>(&single), cast_slice(&double)].concat());
    let original = GridHeader { name: [0; 256], map, voxel_size: [1.0; 3], ..stored.header };
    let headers = [&bytes_of(&original)[COVERED..], &stored.bytes[TREE..ROOT]].concat();
    Ok(stored.layout.is_index && head == hash(&headers)
        || stored.blind_entries()?.iter().any(|entry| entry.name.starts_with("fvdb_jdata")))
}
