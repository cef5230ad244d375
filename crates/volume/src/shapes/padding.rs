//! Adding a box of offsets, which is the commonest operation. A box is three intervals, so a whole mask goes
//! through one axis after another, in registers.

use broadleaf_device::math::{by_axis, by_eight};
use broadleaf_device::{KernelArg, in_step};

use super::element::{EACH_ROW, shift_y, shift_z};
use super::{Element, LastLower, LeafSink, Shape};
use crate::layout::LEAF_MASK;
use crate::mask::LeafMask;
use crate::{BatchView, Coord};

/// Its items are the leaves of the source.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Padding<'a> {
    pub source: BatchView<'a>,
    pub element: Element,
}

/// The union of the planes moved by each shift of an interval.
#[inline(always)]
fn smeared(planes: [u64; 8], [first, last]: [i32; 2], shift: impl Fn(u64, i32) -> u64) -> [u64; 8] {
    let mut result = [0; 8];
    for by in first..last + 1 {
        result = by_eight(
            #[inline(always)]
            |x| result[x] | shift(planes[x], by),
        );
    }
    result
}

/// A leaf of the source, and the part of its surroundings that one slice draws.
struct Walk {
    member: u32,
    corner: Coord,
    own: [u64; 8],
    element: Element,
    /// The slices are dealt out along all three axes, neighbouring ones along z.
    firsts: [i32; 3],
    strides: [i32; 3],
}

impl Walk {
    #[inline(always)]
    fn new(padding: &Padding<'_>, item: u32, slice: u32, slices: u32) -> Self {
        let (member, number) = padding.source.locate_leaf(item);
        let volume = padding.source.member(member);
        let offset = volume.leaf_offset(number);
        let (corner, LeafMask(own)) = (volume.read(offset), volume.read(offset + LEAF_MASK));
        let bits = by_axis(|axis| (slices.trailing_zeros() + axis as u32) / 3);
        let (strides, below) = (bits.map(|bits| 1 << bits), [bits[1] + bits[2], bits[2], 0]);
        let firsts = by_axis(|axis| (slice >> below[axis]) as i32 & (strides[axis] - 1));
        Self { member, corner, own, element: padding.element, firsts, strides }
    }

    /// Visits this slice's leaf positions along an axis, with the interval of shifts that takes the source's voxels
    /// to their places in each.
    #[inline(always)]
    fn along(&self, axis: usize, mut visit: impl FnMut(i64, [i32; 2])) {
        let (min, max) = (self.element.min[axis], self.element.max[axis]);
        let mut step = (min >> 3) + self.firsts[axis];
        while step <= (max + 7) >> 3 {
            in_step(
                #[inline(always)]
                || {
                    visit(
                        i64::from((self.corner[axis] >> 3) + step),
                        [(min - 8 * step).max(-7), (max - 8 * step).min(7)],
                    )
                },
            );
            step += self.strides[axis];
        }
    }
}

#[inline(always)]
fn union([a, b, c, d, e, f, g, h]: [u64; 8]) -> u64 {
    a | b | c | d | e | f | g | h
}

impl Shape for Padding<'_> {
    #[inline(always)]
    fn items(&self) -> u32 {
        self.source.totals().leaves
    }

    #[inline(always)]
    fn draw(&self, sink: &impl LeafSink, item: u32, slice: u32, slices: u32) {
        let (walk, mut last_lower) = (Walk::new(self, item, slice, slices), LastLower::default());
        walk.along(
            0,
            #[inline(always)]
            |x, [first, last]| {
                let keeps = |by: i32| u64::from((first <= by) & (by <= last)).wrapping_neg();
                let planes = by_eight(
                    #[inline(always)]
                    |to| union(by_eight(|from| walk.own[from] & keeps(to as i32 - from as i32))),
                );
                walk.along(
                    1,
                    #[inline(always)]
                    |y, shifts| {
                        let planes = smeared(planes, shifts, shift_y);
                        walk.along(
                            2,
                            #[inline(always)]
                            |z, shifts| {
                                if sink.wants(walk.member, [x, y, z])
                                    && let planes = smeared(planes, shifts, shift_z)
                                    && union(planes) != 0
                                {
                                    sink.whole_leaf(walk.member, [x, y, z], planes, &mut last_lower);
                                }
                            },
                        );
                    },
                );
            },
        );
    }
}

/// The leaves of a [`Padding`] with any voxels at all, which is enough to mark them. A leaf is reached if the source's
/// has a voxel in the box that the shifts bring inside.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct PaddingMarks<'a> {
    pub padding: Padding<'a>,
}

/// The groups of `width` bits that one of an interval of shifts leaves among the first eight.
#[inline(always)]
fn staying([first, last]: [i32; 2], width: i32) -> u64 {
    (u64::MAX << (width * (-last).max(0))) & (u64::MAX >> (64 - width * (8 - first.max(0))))
}

impl Shape for PaddingMarks<'_> {
    const REGISTERS: u32 = 80;

    #[inline(always)]
    fn items(&self) -> u32 {
        self.padding.items()
    }

    #[inline(always)]
    fn draw(&self, sink: &impl LeafSink, item: u32, slice: u32, slices: u32) {
        let (walk, mut last_lower) = (Walk::new(&self.padding, item, slice, slices), LastLower::default());
        walk.along(
            0,
            #[inline(always)]
            |x, [first, last]| {
                let plane =
                    union(by_eight(
                        |x| if (-last..=7 - first).contains(&(x as i32)) { walk.own[x] } else { 0 },
                    ));
                walk.along(
                    1,
                    #[inline(always)]
                    |y, shifts| {
                        let plane = plane & staying(shifts, 8);
                        walk.along(
                            2,
                            #[inline(always)]
                            |z, shifts| {
                                if plane & (staying(shifts, 1) * EACH_ROW) != 0 {
                                    sink.whole_leaf(
                                        walk.member,
                                        [x, y, z],
                                        [1, 0, 0, 0, 0, 0, 0, 0],
                                        &mut last_lower,
                                    );
                                }
                            },
                        );
                    },
                );
            },
        );
    }
}
