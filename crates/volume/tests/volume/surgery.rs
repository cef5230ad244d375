//! Editing the bytes of our grids into what only other writers make. Offsets are NanoVDB's, written out.

use broadleaf_testkit::{Outcome, cpu_stream};
use broadleaf_volume::{Contents, Coord, Volume};
use bytemuck::Pod;

use crate::reference::unit_voxels;

pub const FLAGS: usize = 20;
pub const SIZE: usize = 32;
pub const CLASS: usize = 632;
pub const TYPE: usize = 636;
pub const VALUE_COUNT: usize = 656;
pub const TREE: usize = 672;
pub const ROOT: usize = 736;

pub fn get<T: Pod>(bytes: &[u8], at: usize) -> T {
    bytemuck::pod_read_unaligned(&bytes[at..at + size_of::<T>()])
}

pub fn put<T: Pod>(bytes: &mut [u8], at: usize, value: T) {
    bytes[at..at + size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
}

pub fn grid_of(points: &[Coord], contents: Contents) -> Outcome<Vec<u8>> {
    let stream = cpu_stream();
    Ok(Volume::from_points(&stream, points, &unit_voxels().contents(contents))?.to_bytes(&stream)?)
}

/// Where the first leaf (0), lower node (1) or upper node (2) is.
pub fn first_node(grid: &[u8], level: usize) -> usize {
    TREE + get::<u64>(grid, TREE + 8 * level) as usize
}

/// Makes the slot that holds `at` an active tile, in a lower (1) or upper (2) node of a grid of scalars.
pub fn add_tile<T: Pod>(grid: &mut [u8], level: usize, at: Coord, value: T) {
    let (size, table, bits, slot_bits) =
        if level == 1 { (33_856, 1088, 4, 3) } else { (270_400, 8256, 5, 7) };
    let origin = |coord: Coord| coord.map(|c| c >> (bits + slot_bits));
    let node = (first_node(grid, level)..)
        .step_by(size)
        .find(|&node| origin(get(grid, node)) == origin(at))
        .unwrap();
    let slot = at.iter().fold(0, |slot, c| slot << bits | (c >> slot_bits) as usize & ((1 << bits) - 1));
    grid[node + 32 + slot / 8] |= 1 << (slot % 8);
    put(grid, node + table + 8 * slot, value);
}

/// Adds active constant tiles before the others of a `float` grid's root.
pub fn add_root_tiles(grid: &mut Vec<u8>, origins: &[Coord], value: f32) {
    let (count, added) = (get::<u32>(grid, ROOT + 24), 32 * origins.len() as u64);
    let children = (0..count as usize).map(|tile| ROOT + 64 + 32 * tile + 8);
    for at in children.chain([SIZE, TREE, TREE + 8, TREE + 16]) {
        let moved = get::<u64>(grid, at) + added;
        put(grid, at, moved);
    }
    put(grid, ROOT + 24, count + origins.len() as u32);
    let tiles = origins.iter().map(|origin| {
        let key = origin.iter().fold(0, |key, &c| key << 21 | u64::from(c as u32 >> 12));
        [key, 0, 1 | u64::from(value.to_bits()) << 32, 0]
    });
    grid.splice(ROOT + 64..ROOT + 64, tiles.flatten().flat_map(u64::to_le_bytes));
}

/// Adds blind records, each a class, a type, a value's size and the values, with the values first.
pub fn add_blind(grid: &mut Vec<u8>, name: &str, arrays: &[(u32, u32, u32, &[u8])]) {
    let mut starts = Vec::new();
    for (.., values) in arrays {
        starts.push(grid.len() as i64);
        grid.extend(*values);
        grid.resize(grid.len().next_multiple_of(32), 0);
    }
    let records = grid.len() as u64;
    put(grid, 640, [records, arrays.len() as u64]);
    for (&(class, value_type, size, values), start) in arrays.iter().zip(starts) {
        let mut record = [0; 288];
        put(&mut record, 0, [start - grid.len() as i64, values.len() as i64 / i64::from(size)]);
        put(&mut record, 16, [size, 0, class, value_type]);
        record[32..][..name.len()].copy_from_slice(name.as_bytes());
        grid.extend(record);
    }
    let size = grid.len() as u64;
    put(grid, SIZE, size);
}

/// A grid of one leaf at the origin, whose voxels are all active, as another type with the same root and nodes.
pub fn retyped(code: u32, leaf_from_80: &[u8], leaf_flags: u8) -> Outcome<Vec<u8>> {
    let mut grid = grid_of(&[[0; 3]], Contents::values(0.0f32))?;
    let leaf = first_node(&grid, 0);
    grid.truncate(leaf + 80);
    grid.extend(leaf_from_80);
    grid.resize(grid.len().next_multiple_of(32), 0);
    grid[leaf + 15] |= leaf_flags;
    let size = grid.len() as u64;
    put(&mut grid, SIZE, size);
    put(&mut grid, TYPE, code);
    Ok(grid)
}
