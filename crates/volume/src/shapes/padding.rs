//! Adding a box of offsets, which is the commonest operation. A box is three intervals, so a whole mask goes
//! through one axis after another, in registers.

use broadleaf_device::KernelArg;
use broadleaf_device::math::by_axis;

use super::element::{shift_y, shift_z};
use super::{Element, LeafRange, Pen, Shape};
use crate::BatchView;
use crate::layout::LEAF_MASK;
use crate::mask::LeafMask;

/// Its items are the leaves of the source.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Padding<'a> {
    pub source: BatchView<'a>,
    pub element: Element,
}

#[inline(always)]
fn by_plane(plane: impl Fn(usize) -> u64) -> [u64; 8] {
    [plane(0), plane(1), plane(2), plane(3), plane(4), plane(5), plane(6), plane(7)]
}

/// The union of the planes moved by each shift of an interval.
#[inline(always)]
fn smeared(planes: [u64; 8], [first, last]: [i32; 2], shift: impl Fn(u64, i32) -> u64) -> [u64; 8] {
    let mut result = [0; 8];
    for by in first..last + 1 {
        result = by_plane(
            #[inline(always)]
            |x| result[x] | shift(planes[x], by),
        );
    }
    result
}

impl Shape for Padding<'_> {
    #[inline(always)]
    fn items(&self) -> u32 {
        self.source.totals().leaves
    }

    #[inline(always)]
    fn draw(&self, pen: &impl Pen, item: u32, slice: u32, slices: u32) {
        let ((member, number), Element { min, max, .. }) = (self.source.locate_leaf(item), self.element);
        let volume = self.source.member(member);
        let offset = volume.leaf_offset(number);
        let (corner, LeafMask(own)) = (volume.read::<[i32; 3]>(offset), volume.read(offset + LEAF_MASK));
        let mut last_lower = None;
        // Positions are relative to this leaf until one is drawn, so they are small.
        let targets =
            LeafRange::over(by_axis(|axis| min[axis].into()), by_axis(|axis| (max[axis] + 7).into()));
        targets.for_each(
            slice,
            slices,
            #[inline(always)]
            |step| {
                let target = by_axis(|axis| i64::from(corner[axis] >> 3) + step[axis]);
                if !pen.wants(member, target) {
                    return;
                }
                let [[first, last], along_y, along_z] = by_axis(|axis| {
                    [(min[axis] - 8 * step[axis] as i32).max(-7), (max[axis] - 8 * step[axis] as i32).min(7)]
                });
                let moved = by_plane(
                    #[inline(always)]
                    |x| {
                        let [a, b, c, d, e, f, g, h] = by_plane(|from| {
                            if (first..=last).contains(&(x as i32 - from as i32)) { own[from] } else { 0 }
                        });
                        a | b | c | d | e | f | g | h
                    },
                );
                let planes = smeared(smeared(moved, along_y, shift_y), along_z, shift_z);
                pen.whole_leaf(member, target, planes, &mut last_lower);
            },
        );
    }
}
