//! Memory that only some searches need.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use broadleaf_algorithms::{Kept, Scanner};
use broadleaf_bvh::QueryOrder;
use broadleaf_bvh::tree::Trees;
use broadleaf_device::{Buffer, Stream};

use super::memory::{Kind, Memory};
use crate::Result;
use crate::images::Home;

const LIMIT: usize = i32::MAX as usize;

#[derive(Default)]
pub(crate) struct Scratch {
    /// In `f32` and in `f64`.
    queries: [Kept<Memory>; 2],
    rows: Kept<Scanner>,
    homes: Kept<Buffer<Home>>,
    pub tree: Kept<PointTree>,
    pub query_order: QueryOrder,
    /// Counts the grid's rebuilds.
    pub builds: u64,
}

pub(crate) struct PointTree {
    pub trees: Trees,
    pub slots: Buffer<u32>,
    /// The rebuild that it is the tree of, and the copies of a point that it has kept.
    pub made_for: [AtomicU64; 2],
}

impl Scratch {
    /// Room to sort queries in.
    pub fn for_queries(&self, stream: &Stream, rows: usize, kind: Kind) -> Result<Arc<Memory>> {
        self.queries[usize::from(kind.is_double)]
            .with_room(stream, [rows, LIMIT], |stream, room| Memory::new(stream, room, kind))
    }

    pub fn for_homes(&self, stream: &Stream, points: usize) -> Result<Arc<Buffer<Home>>> {
        self.homes.with_room(stream, [points; 2], |stream, room| Ok(Buffer::for_overwrite(stream, room)?))
    }

    /// A count for each of so many points, or of more.
    pub fn for_counts(&self, stream: &Stream, points: usize) -> Result<Arc<Scanner>> {
        self.rows.with_room(stream, [points; 2], |stream, room| Ok(Scanner::new(stream, room)?))
    }
}
