//! What one thread finds out about a point, for the threads that take its channels.

use broadleaf_device::ScalarType;
use broadleaf_device::math::by_axis;
use broadleaf_volume::{PointSource, Precision, Transform};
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

/// In `f32` it has 80 bytes, at which stride a warp's threads use different banks of shared memory.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub(crate) struct Located<R> {
    /// The corners' indices, or the low words of their offsets.
    pub indices: [u32; 8],
    /// The next 16 bits of each offset.
    high_words: [u32; 4],
    pub member: u32,
    /// 0 for a point that has a stencil, 1 for one that has none, and 2 if that is because it is not finite.
    miss: u32,
    /// For a splat, a bit for each corner that gets a share.
    pub corners: u32,
    padding: u32,
    fraction: [R; 3],
    /// What a splat multiplies the weights by.
    pub scale: R,
}

// SAFETY: 64 bytes of integers and four floats of either size leave no padding.
unsafe impl<R: Precision> Zeroable for Located<R> {}
// SAFETY: as for `Zeroable`.
unsafe impl<R: Precision> Pod for Located<R> {}

impl<R: Precision> Located<R> {
    /// `offsets` are indices, where the values are in channels.
    #[inline(always)]
    pub fn new(point: &Point<R>, offsets: [usize; 8]) -> Self {
        Self {
            indices: each_corner!(corner => offsets[corner] as u32),
            high_words: [0, 1, 2, 3]
                .map(|pair| (offsets[2 * pair] >> 32) as u32 | ((offsets[2 * pair + 1] >> 32) as u32) << 16),
            member: point.member,
            miss: u32::from(!point.has_stencil) + u32::from(point.is_poisoned()),
            fraction: point.stencil.fraction,
            ..Self::zeroed()
        }
    }

    #[inline(always)]
    pub fn shared_among(self, corners: u32, scale: R) -> Self {
        Self { corners, scale, ..self }
    }

    /// For a point without a stencil, whether it is not finite.
    #[inline(always)]
    pub fn miss(&self) -> Option<bool> {
        (self.miss != 0).then_some(self.miss == 2)
    }

    #[inline(always)]
    pub fn offset(&self, corner: usize) -> usize {
        ((self.high_words[corner / 2] >> (corner % 2 * 16) & 0xffff) as usize) << 32
            | self.indices[corner] as usize
    }

    /// [`offset`](Self::offset) for a corner that is known only at run time. An index would put the arrays in GPU local memory.
    #[inline(always)]
    pub fn offset_by_masks(&self, corner: u32) -> usize {
        let pick = |bit: u32, low: u32, high: u32| low ^ (low ^ high) & (corner >> bit & 1).wrapping_neg();
        let of_four = |[a, b, c, d]: [u32; 4]| pick(2, pick(1, a, b), pick(1, c, d));
        let [a, b, c, d, e, f, g, h] = self.indices;
        let low = of_four([pick(0, a, b), pick(0, c, d), pick(0, e, f), pick(0, g, h)]);
        ((of_four(self.high_words) >> (corner % 2 * 16) & 0xffff) as usize) << 32 | low as usize
    }

    /// The weights alone.
    #[inline(always)]
    pub fn stencil(&self) -> Stencil<R> {
        Stencil::of_fraction(self.fraction)
    }
}
