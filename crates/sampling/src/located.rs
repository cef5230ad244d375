//! What one thread finds out about a point, for the threads that take its channels.

use broadleaf_device::math::by_axis;
use broadleaf_device::{Place, ScalarType, field};
use broadleaf_volume::{Accessor, PointSource, Precision, Transform};
use bytemuck::{Pod, Zeroable};

use crate::Stencil;
use crate::stencil::each_corner;

/// What is known of a point. Sampling and splatting both get their weights here, which is what makes one the other's
/// transpose.
#[derive(Clone, Copy)]
pub(crate) struct Point<R> {
    pub member: u32,
    pub stencil: Stencil<R>,
    /// Whether it is within the count and not masked.
    pub is_live: bool,
    /// Whether it is live and in range. If not, its member and stencil mean nothing.
    pub has_stencil: bool,
    pub is_finite: bool,
}

impl<R: Precision> Point<R> {
    /// `IS_PLAIN` says that the points [are plain](PointSource::are_plain_floats). `live` is their count.
    #[inline(always)]
    pub fn read<const IS_PLAIN: bool>(points: &PointSource<'_>, live: u32, point: u32) -> Self {
        if IS_PLAIN {
            let (positions, transform) = points.plain_floats();
            positions.prefetch(point + 64);
            return Self::at(0, &transform, positions.load(point), point < live);
        }
        let (positions, member) = (&points.positions, points.live_member(point));
        let Some(member) = member else { return Self::on_voxel(0, [0; 3], false) };
        match positions.scalar() {
            ScalarType::F32 => {
                Self::at::<f32>(member, &points.transform_of(member), positions.row(point), true)
            }
            ScalarType::F64 => {
                Self::at::<f64>(member, &points.transform_of(member), positions.row(point), true)
            }
            _ => Self::on_voxel(member, positions.integers(point), true),
        }
    }

    #[inline(always)]
    fn at<P: Precision>(member: u32, transform: &Transform, position: [P; 3], is_live: bool) -> Self {
        let ((stencil, exists), zero) = (Stencil::at_or_anywhere(transform, position), P::from(0.0));
        let is_finite = position[0] * zero + position[1] * zero + position[2] * zero == zero;
        Self { member, stencil, is_live, has_stencil: is_live & exists, is_finite }
    }

    #[inline(always)]
    fn on_voxel(member: u32, voxel: [i64; 3], is_live: bool) -> Self {
        let [x, y, z] = by_axis(|axis| i64::from(voxel[axis] as i32) == voxel[axis]);
        let stencil = Stencil::on_voxel(by_axis(|axis| voxel[axis] as i32));
        Self { member, stencil, is_live, has_stencil: is_live & x & y & z, is_finite: true }
    }

    /// Whether its answer is NaN.
    #[inline(always)]
    pub fn is_poisoned(&self) -> bool {
        self.is_live & !self.is_finite
    }
}

/// Where a cell's eight voxels are: indices of channels, or byte offsets in the grids.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub(crate) struct Corners {
    /// The indices, or the low words of the offsets.
    pub indices: [u32; 8],
    /// The next 16 bits of each offset.
    high: [u16; 8],
}

impl Corners {
    #[inline(always)]
    pub fn new(offsets: [usize; 8]) -> Self {
        Self {
            indices: each_corner!(corner => offsets[corner] as u32),
            high: each_corner!(corner => (offsets[corner] >> 32) as u16),
        }
    }

    #[inline(always)]
    pub fn offset(&self, corner: usize) -> usize {
        usize::from(self.high[corner]) << 32 | self.indices[corner] as usize
    }

    /// [`offset`](Self::offset) for a corner that is known only at run time, which cannot index a GPU's registers.
    #[inline(always)]
    pub fn offset_in<const IS_STORED: bool>(corners: Place<'_, Self>, corner: u32) -> usize {
        let high = if IS_STORED { field!(corners, high).at(corner).load() } else { 0 };
        usize::from(high) << 32 | field!(corners, indices).at(corner).load() as usize
    }
}

/// A point to sample at. In `f32` it has 80 bytes, at which stride a warp's threads use different banks of shared memory.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Located<R> {
    pub corners: Corners,
    pub member: u32,
    /// 0 for a point that has a stencil, 1 for one that has none, and 2 if that is because it is not finite.
    miss: u32,
    padding: [u32; 2],
    /// The last is padding.
    fraction: [R; 4],
}

// SAFETY: 64 bytes of integers and four floats of either size leave no padding.
unsafe impl<R: Precision> Zeroable for Located<R> {}
// SAFETY: as for `Zeroable`.
unsafe impl<R: Precision> Pod for Located<R> {}

impl<R: Precision> Located<R> {
    #[inline(always)]
    pub fn find<const IS_STORED: bool>(grids: &Accessor<'_>, point: &Point<R>) -> Self {
        let (volume, lowest, [x, y, z]) =
            (grids.select(point.member), point.stencil.lowest(), point.stencil.fraction);
        let corners = match IS_STORED {
            true => Corners::new(volume.corner_offsets(lowest).0),
            false => Corners { indices: volume.corner_indices(lowest), high: [0; 8] },
        };
        let miss = u32::from(!point.has_stencil) + u32::from(point.is_poisoned());
        Self { corners, member: point.member, miss, padding: [0; 2], fraction: [x, y, z, R::from(0.0)] }
    }

    /// `None` for a point that has a stencil. Otherwise, whether the reason is that it is not finite.
    #[inline(always)]
    pub fn miss(&self) -> Option<bool> {
        (self.miss != 0).then_some(self.miss == 2)
    }

    /// The weights alone.
    #[inline(always)]
    pub fn stencil(&self) -> Stencil<R> {
        Stencil::of_fraction(by_axis(|axis| self.fraction[axis]))
    }
}

/// A point to splat, of the same size in `f32`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Shares<R> {
    pub corners: Corners,
    /// Zero for a corner that gets nothing.
    pub weights: [R; 8],
}

// SAFETY: 48 bytes of integers and eight floats of either size leave no padding.
unsafe impl<R: Precision> Zeroable for Shares<R> {}
// SAFETY: as for `Zeroable`.
unsafe impl<R: Precision> Pod for Shares<R> {}
