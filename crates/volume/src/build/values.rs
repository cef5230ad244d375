//! The values of a rebuilt valued grid.

use broadleaf_device::{Block, BlockKernel, KernelArg, Place, SliceMut, field};
use bytemuck::Zeroable;

use super::{Leaves, Nodes, Quad, Target};
use crate::BatchView;
use crate::layout::{LEAF_VOXELS, LeafHead};
use crate::view::Found;

/// Copies what the old grid holds at each new leaf, because leaves move within one buffer. Its work
/// items are the new leaves.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct StashValues<'a> {
    pub nodes: Nodes<'a>,
    pub leaves: Leaves<'a>,
    pub old: BatchView<'a>,
    pub stash: SliceMut<'a, u32>,
}

impl BlockKernel for StashValues<'_> {
    type Shared = ();
    const THREADS: u32 = 128;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        if field!(self.nodes.plan(), commits).load() == 0 {
            return;
        }
        let value_words = self.old.layout.value_size / 4;
        let leaf_words = value_words * LEAF_VOXELS;
        for leaf in block.items(self.leaves.live(&self.nodes)) {
            let record = self.leaves.leaves.load(leaf);
            let member = self.old.member(record.member());
            let found = member.descend(record.origin);
            block.for_each(leaf_words, |word| {
                let source = match found {
                    Found::Leaf(old) => old + (self.old.layout.leaf_values + 4 * word) as usize,
                    Found::Constant(value, _) => value + (word % value_words * 4) as usize,
                };
                self.stash.store(leaf as usize * leaf_words as usize + word as usize, member.read(source));
            });
        }
    }
}

/// Writes all of each leaf that follows its head: the stashed values if there is a stash, else the
/// background. Its work items are the leaves.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct WriteValues<'a> {
    pub nodes: Nodes<'a>,
    pub leaves: Leaves<'a>,
    pub target: Target<'a>,
    pub stash: SliceMut<'a, Quad>,
}

impl BlockKernel for WriteValues<'_> {
    type Shared = ();
    /// One warp a leaf: the look-ups for a leaf are then shared by the fewest threads.
    const THREADS: u32 = 32;
    const GRAIN: u32 = 128;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        const QUAD: u32 = size_of::<Quad>() as u32;
        const HEAD: u32 = size_of::<LeafHead>() as u32;
        if field!(self.nodes.plan(), commits).load() == 0 {
            return;
        }
        let Target { grid, layout, templates, .. } = &self.target;
        let (padding, values) =
            ((layout.leaf_values - HEAD) / QUAD, (layout.leaf_size - layout.leaf_values) / QUAD);
        for leaf in block.items(self.leaves.live(&self.nodes)) {
            let member =
                if self.nodes.member_count() == 1 { 0 } else { self.leaves.leaves.load(leaf).member() };
            let start = self.target.place(&self.nodes, member).leaf(layout, leaf) + HEAD as usize;
            let pattern = field!(templates.at(member), pattern);
            block.for_each(padding + values, |quad| {
                let contents = match quad.checked_sub(padding) {
                    None => Quad::zeroed(),
                    Some(value) if self.stash.is_empty() => pattern.at(value % 6).load(),
                    Some(value) => self.stash.load(leaf as usize * values as usize + value as usize),
                };
                grid.at_byte(start + (quad * QUAD) as usize).store(contents);
            });
        }
    }
}
