//! Pairs without a tree: by brute force, or from a list.

use broadleaf_algorithms::{Staged, Stager, unpack};
use broadleaf_device::{Block, BlockKernel, KernelArg, Lanes, Place, Slice, SliceMut, field};

use super::{MeshSource, Sides};
use broadleaf_bvh::tree::{Counters, Join, LOOSE, Labels, Sink, Source, share_a_vertex};

/// Its work items are the primitives of the first side, or runs of 32 listed pairs.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct PlainPairs<'a, S> {
    pub source: MeshSource<'a>,
    pub sides: Sides<'a>,
    pub listed: Slice<'a, u64>,
    pub counters: SliceMut<'a, Counters>,
    pub sink: S,
    pub labels: Labels,
    pub join: Join,
    pub is_listed: bool,
}

impl<S: Sink> BlockKernel for PlainPairs<'_, S> {
    type Shared = Staged;
    const THREADS: u32 = 32;

    #[inline(always)]
    fn run(&self, block: Block, staged: Place<'_, Staged>) {
        let (lanes, listed) = (block.lanes(), self.listed.len() as u32);
        let (total, others) = if self.is_listed {
            (listed.div_ceil(32), 1)
        } else {
            (self.sides.counts[0], self.sides.counts[1])
        };
        let mut stager = Stager::new(lanes, staged);
        for item in block.items(total) {
            for first in (0..others).step_by(32) {
                if self.is_listed {
                    stager.push(Lanes::first(listed - 32 * item), |lane| {
                        unpack(self.listed.load(32 * item + lane.index()))
                    });
                } else {
                    let hits = lanes.filter(
                        Lanes::first(others - first),
                        #[inline(always)]
                        |lane| self.overlap(item, first + lane.index()),
                    );
                    stager.push(hits, |lane| [item, first + lane.index()]);
                }
                // A sink may be large, so it is compiled in this one place.
                let is_last = others - first <= 32 && total - item <= block.count();
                if stager.is_full() || is_last {
                    stager.drain(
                        #[inline(always)]
                        |staged, count| self.sink.take(block, staged, count),
                    );
                }
            }
        }
        if block.finishes_last(total, field!(self.counters.at(0u32), arrivals)) {
            block.once(|| self.sink.finish());
        }
    }
}

impl<S> PlainPairs<'_, S> {
    #[inline(always)]
    fn overlap(&self, first: u32, second: u32) -> bool {
        if self.join.is_self && first >= second {
            return false;
        }
        let (a, b) = (
            self.source.leaf(self.sides.first_item[0] + first).0,
            self.source.leaf(self.sides.first_item[1] + second).0,
        );
        a.bounds.overlaps(&b.bounds)
            && self.labels.allow(a.labels, b.labels)
            && !share_a_vertex(a.vertices, b.vertices)
            && (!self.join.only_loose || a.id & b.id & LOOSE != 0)
    }
}
