//! A grid's points as the leaves of a tree, in which the nearest are found whatever the cell size.

use broadleaf_bvh::Aabb;
use broadleaf_bvh::tree::{Leaf, Source, signed_group_key};
use broadleaf_device::math::by_axis;
use broadleaf_device::{Kernel, KernelArg, Slice, SliceMut, field};

use crate::HashGridView;

/// Set in the item of a point that is never among the nearest. It is still a query.
pub(crate) const SPARE: u32 = 1 << 31;

/// Its items are the entries. A leaf's id is the point's index, and its first vertex is the entry.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct PointSource<'a> {
    pub grid: HashGridView<'a>,
    /// Each index's entry, so that points at one place are in the order of their indices.
    pub slots: SliceMut<'a, u32>,
}

impl Source for PointSource<'_> {
    #[inline(always)]
    fn live(&self, capacity: u32) -> (u32, bool) {
        (capacity.min(field!(self.grid.header.at(0u32), live).load()), false)
    }

    #[inline(always)]
    fn item(&self, index: u32) -> u32 {
        self.slots.load(index)
    }

    #[inline(always)]
    fn leaf(&self, item: u32) -> (Leaf, bool) {
        let (slot, mut bounds) = (item & !SPARE, Aabb::EMPTY);
        // The position of a point that was left out is not a number, which makes an empty box.
        if item == slot {
            bounds = Aabb::round(self.corners(slot));
        }
        (Leaf { bounds, labels: [0; 2], id: self.grid.index(slot), vertices: [slot; 3] }, false)
    }

    #[inline(always)]
    fn corners(&self, item: u32) -> [[f64; 3]; 2] {
        let (grid, slot) = (&self.grid, item & !SPARE);
        let (mut point, mut rounding) = (grid.entry(slot).0, 0.0);
        let lattice = grid.lattices.of(grid.group(slot));
        if let Some(unit) = lattice.unit {
            (rounding, point) = (lattice.rounding(point), unit.wrapped(point));
        }
        [by_axis(|axis| point[axis] - rounding), by_axis(|axis| point[axis] + rounding)]
    }

    #[inline(always)]
    fn group_key(&self, item: u32) -> u32 {
        signed_group_key(self.grid.group(item))
    }

    #[inline(always)]
    fn centre(&self, item: u32) -> [f32; 3] {
        let [lowest, _] = self.corners(item);
        by_axis(|axis| lowest[axis] as f32)
    }
}

/// As a kernel it lists the slots. One index is an entry.
impl Kernel for PointSource<'_> {
    #[inline(always)]
    fn run(&self, slot: u32) {
        self.slots.store(self.grid.index(slot), slot);
    }
}

/// Marks each point that follows `copies` others at the very same place. Ties go to the lowest index, so a search of a
/// pile of duplicates would otherwise have to read it all. One index is a position among the sorted keys.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct MarkSpareCopies<'a> {
    pub grid: HashGridView<'a>,
    /// Each key's item, and its code or group.
    pub keys: SliceMut<'a, [u32; 2]>,
    pub copies: u32,
}

impl Kernel for MarkSpareCopies<'_> {
    #[inline(always)]
    fn run(&self, position: u32) {
        let (grid, keys): (_, &Slice<'_, _>) = (&self.grid, &self.keys);
        let [slot, code] = keys.load(position);
        if position < self.copies || keys.load(position - self.copies)[1] != code {
            return;
        }
        let ([x, y, z], index) = grid.entry(slot);
        for back in 1..=self.copies {
            let other = keys.load(position - back)[0] & !SPARE;
            let (place, other_index) = grid.entry(other);
            if !((place[0] == x) & (place[1] == y) & (place[2] == z) & (other_index < index))
                || grid.group(other) != grid.group(slot)
            {
                return;
            }
        }
        self.keys.at(position).at(0u32).store(slot | SPARE);
    }
}
