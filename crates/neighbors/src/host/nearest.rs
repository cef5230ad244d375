//! Searching for the nearest neighbours, in a tree that the grid makes when it first needs one.

use std::iter::once;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use broadleaf_algorithms::{Subject, require};
use broadleaf_bvh::tree::{Labels, Trees};
use broadleaf_device::math::{Divisor, Real};
use broadleaf_device::{Buffer, Slice, SliceMut, Sorter, Stream};

use super::queries::expect_len;
use super::scratch::PointTree;
use crate::leaves::{MarkSpareCopies, PointSource};
use crate::nearest::{FindNearest, ROOM, THREADS};
use crate::{HashGrid, Query, Result};

impl HashGrid {
    /// The indices and distances of each query's `k` nearest neighbours, nearest first, then lowest index. A
    /// row with fewer is padded with -1 and infinity.
    pub fn nearest<R: Real>(
        &self,
        stream: &Stream,
        query: &Query<'_>,
        k: u32,
    ) -> Result<(Buffer<i32>, Buffer<R>)> {
        let len = self.query_rows(stream, query)? * k as usize;
        let (indices, distances) = (Buffer::for_overwrite(stream, len)?, Buffer::for_overwrite(stream, len)?);
        self.nearest_into(stream, query, k, &indices, &distances).map(|()| (indices, distances))
    }

    /// [`nearest`](Self::nearest) into buffers with `k` items a query.
    pub fn nearest_into<R: Real>(
        &self,
        stream: &Stream,
        query: &Query<'_>,
        k: u32,
        indices: &Buffer<i32>,
        distances: &Buffer<R>,
    ) -> Result<()> {
        let queries = self.resolve(stream, query)?;
        let is_plain = !self.memory.kind.is_rounded;
        let tree = "ListSlots PointKeys SortCrowdedPoints MarkSpareCopies FitPoints";
        stream.expect_kernels(&[tree, Sorter::KERNELS, if is_plain { "NearestPlain" } else { "NearestAny" }]);
        require!(k > 0, "k must be at least 1");
        expect_len("indices", indices.len(), queries.rows as usize * k as usize)?;
        expect_len("distances", distances.len(), indices.len())?;
        let _alone = self.memory.header.exclusively();
        self.check_if_empty(stream, &queries)?;
        let kept = self.tree(stream, k)?;
        let order = self.scratch.query_order.of(stream, queries.others.positions, queries.others.groups)?;
        let (tree, leaves) = (kept.trees.tree(0), kept.trees.order.sorted.slice());
        let order = order.as_ref().map_or(Slice::empty(), |order| order.sorted.slice());
        let of_size =
            |size: usize| if size == size_of::<R>() { distances.slice_mut() } else { SliceMut::empty() };
        let (indices, singles, doubles) = (indices.slice_mut(), of_size(4).cast(), of_size(8).cast());
        // Wider lists would leave most of a GPU's threads without room.
        let width = Divisor::new(k.min(if stream.device().is_cuda() { ROOM / 16 } else { ROOM }));
        let run = THREADS.min(ROOM / width.get());
        in_either_form!(PLAIN = is_plain, {
            let kernel = FindNearest::<PLAIN> {
                queries,
                tree,
                leaves,
                order,
                indices,
                singles,
                doubles,
                k,
                width,
                run,
            };
            Ok(stream.launch_blocks(queries.rows.div_ceil(run) as usize, kernel)?)
        })
    }

    /// A tree of the points for searches of `k`. A direct call uses the last again, if that still holds.
    fn tree(&self, stream: &Stream, k: u32) -> Result<Arc<PointTree>> {
        let kept = self.scratch.tree.with_room(stream, [self.capacity(); 2], |stream, room| {
            let subject = Subject { item: "point", fault: "is not finite" };
            let group_bytes = if self.has_groups() { size_of::<i32>() } else { 0 };
            let trees =
                Trees::new(stream, once(0..room), Labels::NONE, group_bytes, self.is_double(), subject)?;
            Ok(PointTree { trees, slots: Buffer::for_overwrite(stream, room)?, made_for: Default::default() })
        })?;
        // A point is not its own neighbour, so one more copy is needed.
        let (PointTree { trees, slots, made_for: [build, kept_copies] }, copies) =
            (&*kept, k.saturating_add(1).max(33));
        let is_current =
            build.load(Relaxed) == self.scratch.builds && kept_copies.load(Relaxed) >= copies.into();
        if is_current && !stream.is_capturing()? && !self.is_rebuilt_by_a_graph() {
            return Ok(kept);
        }
        let (grid, live) = (self.view(), self.memory.live());
        let points = PointSource { grid, slots: slots.slice_mut() };
        kept_copies.store(0, Relaxed);
        stream.launch_counted(slots.len(), live, points)?;
        trees.sort(stream, points, self.dimension() == 2, None)?;
        let keys = trees.order.sorted.slice_mut().cast();
        stream.launch_counted(slots.len(), live, MarkSpareCopies { grid, keys, copies })?;
        trees.fit(stream, points, None)?;
        if !self.is_rebuilt_by_a_graph() {
            build.store(self.scratch.builds, Relaxed);
            kept_copies.store(copies.into(), Relaxed);
        }
        Ok(kept)
    }
}
