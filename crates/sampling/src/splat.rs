//! The kernel that adds values at points to the voxels round them.

use core::marker::PhantomData;

use broadleaf_device::math::Divisor;
use broadleaf_device::{Block, BlockKernel, KernelArg, Place, ScalarType, SliceMut, Table};
use broadleaf_volume::{Accessor, PointSource, Precision};

use crate::access::{THREADS, Writer, number};
use crate::located::{Located, Point};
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
    /// A [`Missing`].
    pub missing: u32,
    pub channels: Divisor,
    pub by_corner: bool,
    pub precision: PhantomData<R>,
}

impl<R: Precision, const IS_STORED: bool, const IS_PLAIN: bool> Splat<'_, R, IS_STORED, IS_PLAIN> {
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

    /// Finds a point's voxels, and reports the weight of those that are missing.
    #[inline(always)]
    fn weigh(&self, grids: &Accessor<'_>, live: u32, row: u32) -> Located<R> {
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
        let (weights, mut kept, mut lost, mut corners) = (stencil.weights(), zero, zero, 0);
        each_corner!(corner => if present >> corner & 1 != 0 {
            (kept, corners) = (kept + weights[corner], corners | u32::from(weights[corner] != zero) << corner);
        } else {
            lost = lost + weights[corner];
        });
        if !point.has_stencil {
            (kept, lost, corners) = (zero, one, 0);
        }
        if IS_STORED && corners != 0 && !self.values.is_absent() {
            field.grids.member(point.member).drop_statistics();
        }
        let shares = self.missing == Missing::Share as u32 && lost > zero && kept > zero;
        // A point at a voxel's centre is off it by the rounding of its position, and that much weight is no loss.
        let [x, y, z] = stencil.lowest().map(i32::unsigned_abs);
        let epsilon =
            if points.positions.scalar() == ScalarType::F32 { f32::EPSILON } else { f64::EPSILON as f32 };
        let rounding = R::from((8.0 * epsilon * (1.0 + x.max(y).max(z) as f32)).min(0.01));
        if point.is_live {
            self.report(row, if shares || lost <= rounding { zero } else { lost });
        }
        Located::new(&point, offsets).shared_among(corners, if shares { one / kept } else { one })
    }

    /// `offset` is an index, where the values are in channels.
    #[inline(always)]
    fn add(&self, offset: usize, channel: u32, term: R) {
        let Writer { grids, bytes, format, .. } = &self.field;
        macro_rules! add_as {
            ($type:ty) => {
                match IS_STORED {
                    true => grids.place::<$type>(offset + size_of::<R>() * channel as usize),
                    false => bytes
                        .cast::<$type>()
                        .at(offset as u32 as usize * format.channels as usize + channel as usize),
                }
                .accumulate(bytemuck::cast(term))
            };
        }
        if size_of::<R>() == size_of::<f32>() { add_as!(f32) } else { add_as!(f64) }
    }
}

impl<R: Precision, const IS_STORED: bool, const IS_PLAIN: bool> BlockKernel
    for Splat<'_, R, IS_STORED, IS_PLAIN>
{
    type Shared = [Located<R>; THREADS];
    const REGISTERS: u32 = if IS_PLAIN { 64 } else { 96 };
    const GRAIN: u32 = 4;

    #[inline(always)]
    fn run(&self, block: Block, staged: Place<'_, Self::Shared>) {
        let (Self { field, points, values, .. }, grids) = (self, self.field.grids.accessor());
        points.report_flaws_once(block, field.grids.status());
        let live = points.live().0;
        block.share_rows(
            [points.positions.rows(), values.columns() * if self.by_corner { 8 } else { 1 }],
            staged,
            #[inline(always)]
            |point| self.weigh(&grids, live, point),
            #[inline(always)]
            |point, located, column| {
                let (corner, channel) =
                    if self.by_corner { self.channels.split(column) } else { (0, column) };
                let (value, stencil) = (number::<R>(&values.column(channel), point), located.stencil());
                macro_rules! add {
                    ($corner:expr, $offset:expr) => {
                        if located.corners >> $corner & 1 != 0 {
                            self.add($offset, channel, located.scale * stencil.weight($corner) * value);
                        }
                    };
                }
                if self.by_corner {
                    add!(corner as usize, located.offset_by_masks(corner));
                } else {
                    each_corner!(corner => add!(corner, located.offset(corner)));
                }
            },
        );
    }
}
