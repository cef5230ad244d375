//! The kernels that read values at points.

use core::marker::PhantomData;

use broadleaf_device::math::by_axis;
use broadleaf_device::{Block, BlockKernel, KernelArg, Place, Quad, SliceMut};
use broadleaf_volume::{Coord, PointSource, Precision};

use crate::access::{Reader, Slot, THREADS, no_slot};
use crate::located::{Located, Point};
use crate::stencil::each_corner;

/// Sampling's arguments. The kernels' work items are runs of as many points as a block has threads.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Sampling<'a> {
    pub field: Reader<'a>,
    pub points: PointSource<'a>,
    pub samples: SliceMut<'a, u8>,
    /// Empty where none are wanted.
    pub gradients: SliceMut<'a, u8>,
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Nearest<'a> {
    pub sampling: Sampling<'a>,
}

impl BlockKernel for Nearest<'_> {
    type Shared = [Slot; THREADS];
    const REGISTERS: u32 = 80;

    #[inline(always)]
    fn run(&self, block: Block, staged: Place<'_, Self::Shared>) {
        let Sampling { field, points, samples, .. } = &self.sampling;
        let grids = field.grids.accessor();
        points.report_flaws_once(block, field.grids.status());
        let live = points.live().0;
        block.share_rows(
            [points.positions.rows(), field.pieces()],
            staged,
            #[inline(always)]
            |point| match points.valid_voxel::<false>(live, point) {
                Some((member, voxel)) => field.slot(grids.select(member), voxel),
                None => no_slot(points.is_not_finite::<false>(live, point)),
            },
            #[inline(always)]
            |point, slot, piece| field.copy(slot, piece, samples, point),
        );
    }
}

/// [`Nearest`] for the commonest case, a thread a point: [plain](broadleaf_volume::PointSource::is_plain) points, and one number of four bytes.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct NearestWord<'a> {
    pub sampling: Sampling<'a>,
}

impl BlockKernel for NearestWord<'_> {
    type Shared = ();
    const REGISTERS: u32 = 64;
    const GRAIN: u32 = 8;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let Sampling { field, points, samples, .. } = &self.sampling;
        let (volume, live, samples) = (field.grids.accessor(), points.live().0, samples.cast::<u32>());
        points.report_flaws_once(block, field.grids.status());
        block.share(
            points.positions.rows(),
            #[inline(always)]
            |point| {
                let slot = match points.valid_voxel::<true>(live, point) {
                    Some((_, voxel)) => field.slot(&volume, voxel),
                    None => no_slot(points.is_not_finite::<true>(live, point)),
                };
                samples.store(point, field.word(slot, 0));
            },
        );
    }
}

/// Trilinear sampling of any points and channels. One thread finds a point's voxels, and then one takes each channel.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Trilinear<'a, R, const IS_STORED: bool, const IS_PLAIN: bool> {
    pub sampling: Sampling<'a>,
    pub precision: PhantomData<R>,
}

impl<R: Precision, const IS_STORED: bool, const IS_PLAIN: bool> BlockKernel
    for Trilinear<'_, R, IS_STORED, IS_PLAIN>
{
    type Shared = [Located<R>; THREADS];
    const REGISTERS: u32 = if IS_PLAIN { 80 } else { 96 };
    const GRAIN: u32 = 4;

    #[inline(always)]
    fn run(&self, block: Block, staged: Place<'_, Self::Shared>) {
        let Sampling { field, points, samples, gradients } = &self.sampling;
        let (grids, samples, gradients) =
            (field.grids.accessor(), samples.cast::<R>(), gradients.cast::<[R; 3]>());
        points.report_flaws_once(block, field.grids.status());
        let live = points.live().0;
        block.share_rows(
            [points.positions.rows(), field.format.channels],
            staged,
            #[inline(always)]
            |point| Located::find::<IS_STORED>(&grids, &Point::read::<IS_PLAIN>(points, live, point)),
            #[inline(always)]
            |point, located: Located<R>, channel| {
                let at = point as usize * field.format.channels as usize + channel as usize;
                if let Some(is_not_finite) = located.miss() {
                    let bits = field.bits(no_slot(is_not_finite), channel);
                    field.format.store(&self.sampling.samples, point as usize, channel, bits);
                    if !gradients.is_empty() {
                        gradients.store(at, [R::from(if is_not_finite { f32::NAN } else { 0.0 }); 3]);
                    }
                    return;
                }
                let skipped = size_of::<R>() * channel as usize;
                let values = match IS_STORED {
                    true => each_corner!(corner => field.grids.place(located.corners.offset(corner) + skipped).load()),
                    false => field.rows.gather_or_zero(located.corners.indices, channel),
                };
                samples.store(at, located.stencil().interpolate(values));
                if !gradients.is_empty() {
                    let transform = if IS_PLAIN { points.plain_floats().1 } else { points.transform_of(located.member) };
                    gradients.store(at, located.stencil().under(&transform).gradient(values));
                }
            },
        );
    }
}

/// [`Trilinear`] for `f32` channels that lie in quads, a thread a quad, without gradients.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Quads<'a, const IS_PLAIN: bool> {
    pub sampling: Sampling<'a>,
}

impl<const IS_PLAIN: bool> BlockKernel for Quads<'_, IS_PLAIN> {
    type Shared = [Located<f32>; THREADS];
    const REGISTERS: u32 = 80;
    const GRAIN: u32 = 4;

    #[inline(always)]
    fn run(&self, block: Block, staged: Place<'_, Self::Shared>) {
        let Sampling { field, points, samples, .. } = &self.sampling;
        let (grids, quads, samples) =
            (field.grids.accessor(), field.quads.cast::<Quad<f32>>(), samples.cast());
        let (live, pieces) = (points.live().0, field.pieces());
        points.report_flaws_once(block, field.grids.status());
        block.share_rows(
            [points.positions.rows(), pieces],
            staged,
            #[inline(always)]
            |point| Located::find::<false>(&grids, &Point::read::<IS_PLAIN>(points, live, point)),
            #[inline(always)]
            |point, located: Located<f32>, piece| {
                let at = |row: u32| row as usize * pieces as usize + piece as usize;
                let found = each_corner!(corner => quads.load_or_zero(at(located.corners.indices[corner])).0);
                let channel = |at: usize| match located.miss() {
                    Some(true) => f32::NAN,
                    Some(false) => 0.0,
                    None => located.stencil().interpolate(each_corner!(corner => found[corner][at])),
                };
                samples.store(at(point), Quad([channel(0), channel(1), channel(2), channel(3)]));
            },
        );
    }
}

/// [`Trilinear`] for the commonest case, a thread a point: [plain](PointSource::are_plain_floats) points, and one `f32`.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Scalars<'a, const IS_STORED: bool> {
    pub sampling: Sampling<'a>,
}

impl<const IS_STORED: bool> Scalars<'_, IS_STORED> {
    #[inline(always)]
    fn run_with(&self, block: Block, corners: impl Fn(Coord) -> [f32; 8]) {
        let Sampling { field, points, samples, gradients } = &self.sampling;
        let (live, samples, gradients) =
            (points.live().0, samples.cast::<f32>(), gradients.cast::<[f32; 3]>());
        let background = f32::from_bits(field.background[0] as u32);
        block.share(
            points.positions.rows(),
            #[inline(always)]
            |row| {
                let point = Point::<f32>::read::<true>(points, live, row);
                let (values, is_poisoned) = (corners(point.stencil.lowest()), point.is_poisoned());
                let or_miss = |found: f32, miss: f32| match point.has_stencil {
                    true => found,
                    false if is_poisoned => f32::NAN,
                    false => miss,
                };
                samples.store(row, or_miss(point.stencil.interpolate(values), background));
                if !gradients.is_empty() {
                    let gradient = point.stencil.gradient(values);
                    gradients.store(row, by_axis(|axis| or_miss(gradient[axis], 0.0)));
                }
            },
        );
    }
}

impl<const IS_STORED: bool> BlockKernel for Scalars<'_, IS_STORED> {
    type Shared = ();
    const REGISTERS: u32 = 80;
    const GRAIN: u32 = 4;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let Sampling { field, points, .. } = &self.sampling;
        points.report_flaws_once(block, field.grids.status());
        let volume = field.grids.accessor();
        if IS_STORED {
            let values = volume.values::<f32>();
            self.run_with(
                block,
                #[inline(always)]
                |lowest| values.corners(lowest),
            );
        } else {
            self.run_with(
                block,
                #[inline(always)]
                |lowest| field.rows.gather_or_zero(volume.corner_indices(lowest), 0),
            );
        }
    }
}
