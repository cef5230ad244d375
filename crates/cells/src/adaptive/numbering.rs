//! From a draft to a forest. Cells and nodes are numbered depth first, so no number depends on a slot.

use broadleaf_algorithms::Sums;
use broadleaf_device::math::by_axis;
use broadleaf_device::{Kernel, KernelArg, field};

use crate::adaptive::draft::Draft;
use crate::adaptive::forest::{Forest, Link, reach_of};

/// Sums up a level's nodes from their children, which have been summed up. An index is a candidate.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct GatherLevel<'a> {
    pub draft: Draft<'a>,
    /// Each root's cells, and its nodes.
    pub sizes: [Sums<'a>; 2],
    pub level: u32,
}

impl Kernel for GatherLevel<'_> {
    #[inline(always)]
    fn run(&self, index: u32) {
        let draft = &self.draft;
        let Some((slot, node)) = draft.candidate(self.level, index) else { return };
        let (mut cells, mut nodes, mut reach) = (0, u32::from(!draft.is_above_root(node)), 0);
        for octant in 0..draft.children(node) {
            let sides = by_axis(|axis| 2 * axis as u32 + (octant >> (2 - axis) & 1));
            let depths = if let Some(child) = draft.find(node.child(octant)) {
                let child = draft.node(child);
                field!(child, parent).store(slot);
                field!(child, before).store([cells, nodes]);
                let (size, below) = (field!(child, size).load(), field!(child, reach).load());
                (cells, nodes) = (cells + size[0], nodes + size[1]);
                by_axis(|axis| reach_of(below, sides[axis]) + reach_of(below, sides[axis]).min(1))
            } else if draft.is_hole(slot, octant) {
                [0; 3]
            } else {
                cells += 1;
                [1; 3]
            };
            let [x, y, z] = by_axis(|axis| {
                depths[axis].saturating_sub(reach_of(reach, sides[axis])) << (4 * sides[axis])
            });
            reach += x + y + z;
        }
        if draft.is_above_root(node) {
            self.sizes[0].counts.store(node.root, cells);
            self.sizes[1].counts.store(node.root, nodes);
        } else {
            field!(draft.node(slot), size).store([cells, nodes]);
            field!(draft.node(slot), reach).store(reach);
        }
    }
}

/// An index is a slot.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct WriteForest<'a> {
    pub draft: Draft<'a>,
    /// Each root's cells, and its nodes.
    pub sizes: [Sums<'a>; 2],
    pub forest: Forest<'a>,
}

impl Kernel for WriteForest<'_> {
    #[inline(always)]
    fn run(&self, slot: u32) {
        let (draft, forest) = (&self.draft, &self.forest);
        let Some(node) = draft.cube_in(slot) else { return };
        let (mut cell, mut branch) =
            (self.sizes[0].before.load(node.root), self.sizes[1].before.load(node.root));
        let mut ancestor = draft.node(slot);
        for _ in node.level..draft.roots.level + 1 {
            let before = field!(ancestor, before).load();
            (cell, branch) = (cell + before[0], branch + before[1]);
            ancestor = draft.node(field!(ancestor, parent).load());
        }
        for octant in 0..draft.children(node) {
            let cube = node.child(octant);
            let link = if let Some(child) = draft.find(cube) {
                cell += field!(draft.node(child), size).load()[0];
                Link::Branch(branch + field!(draft.node(child), before).load()[1])
            } else if draft.is_hole(slot, octant) {
                Link::Hole
            } else {
                forest.cells.store(cell, [cube.root, cube.packed()]);
                cell += 1;
                Link::Cell(cell - 1)
            };
            if draft.is_above_root(node) {
                forest.root_links.store(node.root, link.stored());
            } else {
                field!(forest.branches.at(branch), links).at(octant).store(link.stored());
            }
        }
        if !draft.is_above_root(node) {
            field!(forest.branches.at(branch), reach).store(field!(draft.node(slot), reach).load());
        }
    }
}
