//! How a grid lies in memory.

use broadleaf_geometry::Point;
use bytemuck::{Pod, Zeroable};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub(crate) struct Single {
    pub position: [f32; 3],
    pub index: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub(crate) struct Double {
    pub position: Point,
    pub index: u64,
}

/// What a build leaves on the device besides the arrays.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Header {
    pub buckets: u32,
    /// The entries, those that are left out included.
    pub live: u32,
    /// The counters to scan.
    pub counters: u32,
    /// The rows of the array that it was built from.
    pub rows: u32,
    /// For [`Block::finishes_last`](broadleaf_device::Block::finishes_last).
    pub arrivals: u32,
    pub padding: u32,
    /// What [rounded](crate::rounded) positions are measured from.
    pub anchor: Point,
}
