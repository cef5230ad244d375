//! The kernels that read values at points.

use core::marker::PhantomData;

use broadleaf_device::{Kernel, KernelArg, ScalarType, SliceMut};
use broadleaf_volume::PointSource;
use broadleaf_volume::{BatchView, Precision};

use crate::Stencil;
use crate::access::{Member, Reader};

/// Sampling and splatting both get their weights here, which is what makes one the other's transpose.
#[inline(always)]
pub(crate) fn locate<'a, R: Precision>(
    grids: &BatchView<'a>,
    points: &PointSource<'_>,
    point: u32,
) -> Option<(Member<'a>, Stencil<R>)> {
    let member = Member::of(grids, points.live_member(point)?);
    let (transform, positions) = (member.volume.transform(), &points.positions);
    let stencil = match positions.scalar() {
        ScalarType::F32 => Stencil::at::<f32>(transform, positions.row(point))?,
        ScalarType::F64 => Stencil::at::<f64>(transform, positions.row(point))?,
        _ => {
            let [x, y, z] = positions.integers(point).map(|c| i32::try_from(c).ok());
            Stencil::on_voxel(transform, [x?, y?, z?])
        }
    };
    Some((member, stencil))
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Nearest<'a> {
    pub field: Reader<'a>,
    pub points: PointSource<'a>,
    pub samples: SliceMut<'a, u8>,
}

impl Kernel for Nearest<'_> {
    const GRAIN: u32 = 4096;

    #[inline(always)]
    fn run(&self, point: u32) {
        let Self { field, points, samples } = self;
        points.report_flaws(field.grids.status(), point);
        if let Some((member, voxel)) = points.live_voxel(point) {
            return field.copy_out(&Member::of(&field.grids, member), voxel, samples, point);
        }
        for channel in 0..field.format.channels {
            field.format.store(
                samples,
                point as usize,
                channel,
                field.miss(channel, points.is_not_finite(point)),
            );
        }
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Trilinear<'a, R, const GRADIENTS: bool> {
    pub field: Reader<'a>,
    pub points: PointSource<'a>,
    pub samples: SliceMut<'a, u8>,
    pub gradients: SliceMut<'a, u8>,
    pub precision: PhantomData<R>,
}

impl<R: Precision, const GRADIENTS: bool> Kernel for Trilinear<'_, R, GRADIENTS> {
    const GRAIN: u32 = 1024;

    #[inline(always)]
    fn run(&self, point: u32) {
        let Self { field, points, samples, gradients, .. } = self;
        points.report_flaws(field.grids.status(), point);
        let Some((member, stencil)) = locate::<R>(&field.grids, points, point) else {
            for channel in 0..field.format.channels {
                field.format.store(
                    samples,
                    point as usize,
                    channel,
                    field.miss(channel, points.is_not_finite(point)),
                );
                if GRADIENTS {
                    gradients
                        .at_byte(3 * field.format.offset(point as usize, channel))
                        .store([R::from(if points.is_not_finite(point) { f32::NAN } else { 0.0 }); 3]);
                }
            }
            return;
        };
        field.for_each_channel(
            &member,
            &stencil,
            #[inline(always)]
            |channel, values| {
                let offset = field.format.offset(point as usize, channel);
                samples.at_byte(offset).store(stencil.interpolate(values));
                if GRADIENTS {
                    gradients.at_byte(3 * offset).store(stencil.gradient(values));
                }
            },
        );
    }
}
