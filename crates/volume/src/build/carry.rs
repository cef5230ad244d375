//! The indices that let users carry their own data across a rebuild.

use broadleaf_device::math::set_bits;
use broadleaf_device::{Block, BlockKernel, Kernel, KernelArg, Place, SliceMut, field};

use super::{Leaves, Nodes, Plan};
use crate::BatchView;
use crate::points::PointSource;

/// Gives each new voxel its old index or -1. It runs while the old grid is still there.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct CarryMap<'a> {
    pub nodes: Nodes<'a>,
    pub leaves: Leaves<'a>,
    pub old: BatchView<'a>,
    pub map: SliceMut<'a, i32>,
}

impl BlockKernel for CarryMap<'_> {
    type Shared = ();

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let Self { nodes, leaves, old, map } = self;
        if field!(nodes.plan(), commits).load() == 0 {
            return block.share(old.totals().voxels, |voxel| map.store(voxel, voxel as i32));
        }
        block.share(leaves.live(nodes) * 8, |item| {
            let (leaf, word) = (item / 8, item % 8);
            let (mask, mut first, mut bits) = (leaves.mask(leaf), leaves.first_voxel(leaf), 0);
            for (at, &other) in (0..).zip(&mask.0) {
                first += if at < word { other.count_ones() } else { 0 };
                bits = if at == word { other } else { bits };
            }
            if bits == 0 {
                return;
            }
            let record = leaves.leaves.load(leaf);
            let [x, y, z] = record.origin;
            let was = old.accessor().select(record.member()).plane([x | word as i32, y, z]);
            for (index, bit) in (first..).zip(set_bits(bits)) {
                map.store(index, was.index_of(bit).map_or(-1, u32::cast_signed));
            }
        });
    }
}

/// Gives each point its voxel's index in the new grid, or -1.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct IndexPoints<'a> {
    pub plan: SliceMut<'a, Plan>,
    pub volume: BatchView<'a>,
    pub points: PointSource<'a>,
    pub indices: SliceMut<'a, i32>,
}

impl Kernel for IndexPoints<'_> {
    #[inline(always)]
    fn run(&self, point: u32) {
        let voxel = self.points.live_voxel(point).filter(|_| field!(self.plan.at(0u32), commits).load() != 0);
        let index = voxel.and_then(|(member, voxel)| self.volume.index_of(member, voxel));
        self.indices.store(point, index.map_or(-1, u32::cast_signed));
    }
}
