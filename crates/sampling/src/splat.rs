//! The kernel that adds values at points to the voxels round them.

use core::marker::PhantomData;

use broadleaf_device::math::Divisor;
use broadleaf_device::{Block, BlockKernel, KernelArg, Place, ScalarType, SliceMut, Table, field};
use broadleaf_volume::{Accessor, PointSource};

use crate::access::{Sum, THREADS, Writer, number};
use crate::located::{Corners, Point, Shares};
use crate::stencil::each_corner;

/// What becomes of the part of a splatted value that falls on voxels which are not in the grid.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, KernelArg)]
#[repr(u32)]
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

/// One thread finds a point's voxels, and then one takes each channel. Its work items are runs of as many points as a block
/// has threads.
///
/// A GPU's time goes by the 32-byte sectors that each atomic instruction touches. So with few channels, threads also
/// divide the corners among them, and voxels that lie side by side share a sector.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Splat<'a, R, const IS_STORED: bool, const IS_PLAIN: bool> {
    pub field: Writer<'a>,
    pub points: PointSource<'a>,
    /// Absent in a trial, which only reports what would be lost.
    pub values: Table<'a>,
    /// Empty, or two numbers that gain the weight of all points and the weight that is lost.
    pub weights: SliceMut<'a, f64>,
    pub missing: Missing,
    pub channels: Divisor,
    pub by_corner: bool,
    pub precision: PhantomData<R>,
}

impl<R: Sum, const IS_STORED: bool, const IS_PLAIN: bool> Splat<'_, R, IS_STORED, IS_PLAIN> {
    #[inline(always)]
    fn report(&self, point: u32, lost: R) {
        if self.missing != Missing::Drop && lost > R::from(0.0) {
            self.field.grids.status().lose(point);
        }
        if !self.weights.is_empty() {
            self.weights.at(0u32).accumulate(1.0);
            self.weights.at(1u32).accumulate(lost.into());
        }
    }

    /// Finds a point's voxels, and reports the weight of those that are missing.
    #[inline(always)]
    fn weigh(&self, grids: &Accessor<'_>, live: u32, row: u32) -> Shares<R> {
        let (Self { field, points, .. }, zero, one) = (self, R::from(0.0), R::from(1.0));
        let point = Point::<R>::read::<IS_PLAIN>(points, live, row);
        let (volume, stencil) = (grids.select(point.member), &point.stencil);
        let (offsets, present) = if IS_STORED {
            volume.corner_offsets(stencil.lowest())
        } else {
            // The host has checked the rows, but a rebuild on another stream could outgrow them.
            let (indices, mut present) = (volume.corner_indices(stencil.lowest()), 0);
            each_corner!(corner => present |= u32::from(indices[corner] < field.rows) << corner);
            (each_corner!(corner => indices[corner] as usize), present)
        };
        let (weights, present) = (stencil.weights(), if point.has_stencil { present } else { 0 });
        let (has, mut kept, mut lost) = (|corner: usize| present >> corner & 1 != 0, zero, zero);
        each_corner!(corner => if has(corner) { kept = kept + weights[corner] } else { lost = lost + weights[corner] });
        if !point.has_stencil {
            lost = one;
        }
        if IS_STORED && kept > zero && !self.values.is_absent() {
            field.grids.member(point.member).drop_statistics();
        }
        let shares = self.missing == Missing::Share && lost > zero && kept > zero;
        // A point at a voxel's centre is off it by the rounding of its position, and that much weight is no loss.
        let [x, y, z] = stencil.lowest().map(i32::unsigned_abs);
        let epsilon =
            if points.positions.scalar() == ScalarType::F32 { f32::EPSILON } else { f64::EPSILON as f32 };
        let rounding = R::from((8.0 * epsilon * (1.0 + x.max(y).max(z) as f32)).min(0.01));
        if point.is_live {
            self.report(row, if shares || lost <= rounding { zero } else { lost });
        }
        let scale = if shares { one / kept } else { one };
        let weights = each_corner!(corner => if has(corner) { scale * weights[corner] } else { zero });
        Shares { corners: Corners::new(offsets), weights }
    }

    /// `offset` is an index, where the values are in channels.
    #[inline(always)]
    fn add(&self, offset: usize, channel: u32, weight: R, value: R) {
        if weight == R::from(0.0) {
            return;
        }
        let Writer { grids, bytes, format, .. } = &self.field;
        let place = match IS_STORED {
            true => grids.place(offset + size_of::<R>() * channel as usize),
            false => bytes.cast().at(offset as u32 as usize * format.channels as usize + channel as usize),
        };
        R::accumulate(place, weight * value);
    }
}

impl<R: Sum, const IS_STORED: bool, const IS_PLAIN: bool> BlockKernel for Splat<'_, R, IS_STORED, IS_PLAIN> {
    type Shared = [Shares<R>; THREADS];
    const REGISTERS: u32 = if IS_PLAIN { 80 } else { 96 };
    const GRAIN: u32 = 4;

    #[inline(always)]
    fn run(&self, block: Block, staged: Place<'_, Self::Shared>) {
        let (Self { field, points, values, .. }, grids) = (self, self.field.grids.accessor());
        points.report_flaws_once(block, field.grids.status());
        let live = points.live().0;
        block.share_staged_rows(
            [points.positions.rows(), values.columns() * if self.by_corner { 8 } else { 1 }],
            staged,
            #[inline(always)]
            |point| self.weigh(&grids, live, point),
            #[inline(always)]
            |point, shares, column| {
                let (corner, channel) =
                    if self.by_corner { self.channels.split(column) } else { (0, column) };
                let value = number::<R>(&values.column(channel), point);
                if self.by_corner {
                    let offset = Corners::offset_in::<IS_STORED>(field!(shares, corners), corner % 8);
                    self.add(offset, channel, field!(shares, weights).at(corner % 8).load(), value);
                } else {
                    let Shares { corners, weights } = shares.load();
                    each_corner!(corner => self.add(corners.offset(corner), channel, weights[corner], value));
                }
            },
        );
    }
}
