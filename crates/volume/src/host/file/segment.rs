//! The layout of a segment of a `.nvdb` file, and writing one.

use std::io::{self, Write};

use bytemuck::{Pod, Zeroable};

use super::codec::Codec;
use crate::BoundingBox;
use crate::host::grid::Summary;
use crate::host::import::write_checksum;
use crate::layout::{HAS_LONG_NAME, MAGIC, VERSION};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct SegmentHeader {
    magic: u64,
    pub version: u32,
    pub grid_count: u16,
    pub codec: u16,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Record {
    pub grid_size: u64,
    size_on_disk: u64,
    name_hash: u64,
    active_voxels: u64,
    grid_type: u32,
    class: u32,
    world_bounds: [[f64; 3]; 2],
    bounds: BoundingBox,
    voxel_size: [f64; 3],
    /// The bytes of the name, with its NUL.
    pub name_length: u32,
    /// Leaves, lower nodes, upper nodes, and the one root.
    node_counts: [u32; 4],
    active_tiles: [u32; 3],
    codec: u16,
    blind_count: u16,
    version: u32,
}

const _: () = assert!(size_of::<Record>() == 176);

fn name_hash(name: &[u8]) -> u64 {
    name.iter()
        .fold(0, |hash: u64, &byte| hash.wrapping_mul(67).wrapping_add(byte.into()).wrapping_add(hash >> 56))
}

/// All grids go in one segment, because Warp reads only the first.
pub fn write(file: &mut dyn Write, grids: Vec<(&String, Vec<u8>)>, codec: Codec) -> io::Result<()> {
    let grid_count = grids.len() as u16;
    file.write_all(bytemuck::bytes_of(&SegmentHeader {
        magic: MAGIC,
        version: VERSION,
        grid_count,
        codec: codec as u16,
    }))?;
    let mut payloads = Vec::new();
    for (index, (name, mut grid)) in (0..).zip(grids) {
        let mut summary: Summary = bytemuck::pod_read_unaligned(&grid[..size_of::<Summary>()]);
        (summary.header.grid_index, summary.header.grid_count) = (index, grid_count.into());
        grid[..size_of::<Summary>()].copy_from_slice(bytemuck::bytes_of(&summary));
        write_checksum(&mut grid);
        let payload = codec.encode(grid)?;

        let Summary { header, tree, bounds, .. } = summary;
        // A loaded header's own bytes need not be UTF-8.
        let short = header.name.split(|&byte| byte == 0).next().unwrap_or_default();
        let name = if header.flags & HAS_LONG_NAME == 0 { short } else { name.as_bytes() };
        let [leaves, lowers, uppers] = tree.node_counts;
        file.write_all(bytemuck::bytes_of(&Record {
            grid_size: header.size,
            size_on_disk: payload.len() as u64,
            name_hash: name_hash(name),
            active_voxels: tree.active_voxels,
            grid_type: header.grid_type,
            class: header.class,
            world_bounds: header.world_bounds,
            bounds,
            voxel_size: header.voxel_size,
            name_length: name.len() as u32 + 1,
            node_counts: [leaves, lowers, uppers, 1],
            active_tiles: tree.active_tiles,
            codec: codec as u16,
            blind_count: header.blind_count as u16,
            version: header.version,
        }))?;
        file.write_all(name)?;
        file.write_all(&[0])?;
        payloads.push(payload);
    }
    payloads.iter().try_for_each(|payload| file.write_all(payload))
}
