//! The kernel that adds values at points to the voxels round them.

use core::marker::PhantomData;

use broadleaf_device::{Kernel, KernelArg, ScalarType, SliceMut, Table};
use broadleaf_volume::{PointSource, Precision};

use crate::access::{MISSING, Writer, number};
use crate::sample::locate;
use crate::stencil::each_corner;

/// What becomes of the part of a splatted value that falls on voxels which are not in the grid.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Missing {
    /// It is an error. A grid that was built with [`nearest_eight`](broadleaf_volume::Points::nearest_eight) from the
    /// same points lacks none.
    #[default]
    Refuse,
    /// It goes to the point's other voxels, in proportion to their weights, so that sums are kept. A point that has
    /// none is an error.
    Share,
    /// It is lost, which makes splatting the exact transpose of sampling channels.
    Drop,
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Splat<'a, R> {
    pub field: Writer<'a>,
    pub points: PointSource<'a>,
    /// Absent in a trial, which only reports what would be lost.
    pub values: Table<'a>,
    /// Empty, or two numbers that gain the weight of all points and the weight that is lost.
    pub weights: SliceMut<'a, f64>,
    /// A [`Missing`].
    pub missing: u32,
    pub precision: PhantomData<R>,
}

impl<R: Precision> Splat<'_, R> {
    #[inline(always)]
    fn report(&self, point: u32, lost: R) {
        if self.missing != Missing::Drop as u32 && lost > R::from(0.0) {
            self.field.grids.status().lose(point);
        }
        if !self.weights.is_empty() {
            self.weights.at(0u32).accumulate(1.0);
            self.weights.at(1u32).accumulate(lost.into());
        }
    }
}

impl<R: Precision> Kernel for Splat<'_, R> {
    const GRAIN: u32 = 1024;

    #[inline(always)]
    fn run(&self, point: u32) {
        let (Self { field, points, values, .. }, zero, one) = (self, R::from(0.0), R::from(1.0));
        points.report_flaws(field.grids.status(), point);
        let Some((member, stencil)) = locate::<R>(&field.grids, points, point) else {
            if points.live_member(point).is_some() {
                self.report(point, one);
            }
            return;
        };
        let (slots, weights) = (
            stencil.gather(
                #[inline(always)]
                |voxel| field.slot(&member, voxel),
            ),
            stencil.weights(),
        );
        let (mut kept, mut lost) = (zero, zero);
        each_corner!(corner => if slots[corner] == MISSING { lost = lost + weights[corner] } else { kept = kept + weights[corner] });
        let shares = self.missing == Missing::Share as u32 && lost > zero && kept > zero;
        // A point at a voxel's centre is off it by the rounding of its position, and that much weight is no loss.
        let [x, y, z] = stencil.lowest.map(i32::unsigned_abs);
        let epsilon =
            if points.positions.scalar() == ScalarType::F32 { f32::EPSILON } else { f64::EPSILON as f32 };
        let rounding = R::from((8.0 * epsilon * (1.0 + x.max(y).max(z) as f32)).min(0.01));
        self.report(point, if shares || lost <= rounding { zero } else { lost });
        if !values.is_absent() {
            let scale = if shares { one / kept } else { one };
            each_corner!(corner => if slots[corner] != MISSING && weights[corner] != zero {
                field.add(&member, slots[corner], scale * weights[corner], #[inline(always)] |channel| number(&values.column(channel), point));
            });
        }
    }
}
