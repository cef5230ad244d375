//! Reading input points as voxels.

use core::ops::Range;

use broadleaf_algorithms::Reporter;
use broadleaf_device::math::{is_finite, last_where};
use broadleaf_device::{Block, KernelArg, ScalarType, Slice, Table};

use crate::transform::Map;
use crate::{Coord, Transform};

/// Points as a kernel sees them.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
#[doc(hidden)]
pub struct PointSource<'a> {
    /// Rows of three numbers.
    pub positions: Table<'a>,
    /// Their bits, if they are packed rows of `f32` or `i32`, and else empty.
    pub(crate) packed: Slice<'a, [u32; 3]>,
    pub(crate) mask: Table<'a>,
    pub(crate) count: Table<'a>,
    /// Absent, or where each member's points start, and then where the last one's end.
    pub(crate) offsets: Table<'a>,
    /// With offsets, each member's map.
    pub(crate) maps: Slice<'a, Map>,
    /// Without them, the one transform.
    pub(crate) transform: Transform,
    /// See [`Points::skip_invalid`](crate::Points::skip_invalid).
    pub skips_invalid: bool,
}

impl<'a> PointSource<'a> {
    /// How many leading points are live, and whether that had to be clamped to the array.
    #[inline(always)]
    pub fn live(&self) -> (u32, bool) {
        // The last offset is a count too, and there is never both.
        let counts = if self.offsets.is_absent() { self.count } else { self.offsets };
        counts.count_within(self.positions.rows())
    }

    /// Whether an offset is less than the one before it, or the first is not 0.
    #[inline(always)]
    pub(crate) fn falls_at(&self, at: u32) -> bool {
        if at == 0 {
            self.offsets.integers(0) != [0]
        } else {
            self.offsets.integers::<1>(at) < self.offsets.integers(at - 1)
        }
    }

    /// Each index of a query calls it, and between them they report a stale graph, and a count or offsets that do
    /// not suit the points.
    #[inline(always)]
    pub fn report_flaws(&self, status: &Reporter<'_>, point: u32) {
        if point == 0 && !status.check_stale() && self.live().1 {
            status.refuse_extent();
        }
        let mut at = point;
        while at < self.offsets.rows() {
            if self.falls_at(at) {
                status.refuse_extent();
            }
            at += self.positions.rows();
        }
    }

    /// [`report_flaws`](Self::report_flaws) for a block kernel, every block of which calls it.
    #[inline(always)]
    pub fn report_flaws_once(&self, block: Block, status: &Reporter<'_>) {
        let is_flawed = self.is_flawed(block);
        if block.index() == 0 {
            block.once(|| {
                if !status.check_stale() && is_flawed {
                    status.refuse_extent();
                }
            });
        }
    }

    /// Whether a point that is live and enabled has a position that is not finite.
    #[inline(always)]
    pub fn is_not_finite<const IS_PLAIN: bool>(&self, live: u32, point: u32) -> bool {
        if IS_PLAIN {
            let is_float = self.positions.scalar() == ScalarType::F32;
            return is_float
                && point < live
                && self.is_plainly_enabled(point)
                && !is_finite(self.packed.load(point).map(|bits| f32::from_bits(bits).into()));
        }
        point < live && self.enabled_member(point).is_some() && !is_finite(self.positions.floats(point))
    }

    /// Whether the count is outside the array, or the offsets do not rise from 0. Only one block looks.
    #[inline(always)]
    pub(crate) fn is_flawed(&self, block: Block) -> bool {
        block.index() == 0
            && (self.live().1
                || !self.offsets.is_absent()
                    && block.reduce(
                        self.offsets.rows(),
                        [0],
                        |at| [self.falls_at(at).into()],
                        |a, b| [a[0] | b[0]],
                    ) != [0])
    }

    #[inline(always)]
    pub(crate) fn is_masked(&self, point: u32) -> bool {
        !self.mask.is_absent() && self.mask.integers(point) == [0]
    }

    /// The member of a point that is enabled.
    #[inline(always)]
    pub(crate) fn enabled_member(&self, point: u32) -> Option<u32> {
        if self.is_masked(point) {
            return None;
        }
        let members = self.members();
        (!members.is_empty()).then(|| self.member_among(members, point))
    }

    #[inline(always)]
    pub(crate) fn members(&self) -> Range<u32> {
        0..if self.offsets.is_absent() { 1 } else { self.maps.len() as u32 }
    }

    /// The member of a point that is known to be in one of these.
    #[inline(always)]
    pub(crate) fn member_among(&self, Range { start, end }: Range<u32>, point: u32) -> u32 {
        start
            + last_where(
                end - start,
                #[inline(always)]
                |later| self.offsets.integers(start + later) <= [point.into()],
            )
    }

    /// The member of a point that is live and enabled.
    #[inline(always)]
    pub fn live_member(&self, point: u32) -> Option<u32> {
        if point < self.live().0 { self.enabled_member(point) } else { None }
    }

    /// The transform of a member's points.
    #[inline(always)]
    pub fn transform_of(&self, member: u32) -> Transform {
        if self.offsets.is_absent() { self.transform } else { Transform::of(self.maps.load(member)) }
    }

    /// Integers are voxel coordinates, and floats are world positions. `None` if the point is invalid.
    #[inline(always)]
    pub(crate) fn voxel(&self, member: u32, point: u32) -> Option<Coord> {
        self.voxel_under(
            #[inline(always)]
            || self.transform_of(member),
            point,
        )
    }

    #[inline(always)]
    pub(crate) fn voxel_under(&self, transform: impl Fn() -> Transform, point: u32) -> Option<Coord> {
        match self.positions.scalar() {
            ScalarType::F32 => transform().voxel_at::<f32>(self.positions.row(point)),
            ScalarType::I32 => Some(self.positions.row(point)),
            ScalarType::F64 => transform().voxel_at::<f64>(self.positions.row(point)),
            _ => {
                let [x, y, z] = self.positions.integers(point).map(|c| i32::try_from(c).ok());
                Some([x?, y?, z?])
            }
        }
    }

    /// A point in index space, transformed in its own precision.
    #[inline(always)]
    pub fn index_position(&self, member: u32, point: u32) -> [f64; 3] {
        let positions = &self.positions;
        match positions.scalar() {
            ScalarType::F32 => {
                self.transform_of(member).world_to_index::<f32>(positions.row(point)).map(f64::from)
            }
            ScalarType::F64 => self.transform_of(member).world_to_index::<f64>(positions.row(point)),
            _ => positions.floats(point),
        }
    }

    /// The commonest inputs get kernels of their own, without tests of strides and transform.
    #[inline(always)]
    pub fn is_plain(&self) -> bool {
        self.packed.len() == self.positions.rows() as usize
            && (self.mask.is_absent() || self.mask.scalar().size() == 1)
            && self.offsets.is_absent()
            && self.transform.is_diagonal
    }

    /// Whether the points are of the commonest kind: packed `f32` of one volume, with no mask and no rotation.
    pub fn are_plain_floats(&self) -> bool {
        self.is_plain() && self.positions.scalar() == ScalarType::F32 && self.mask.is_absent()
    }

    /// The positions of [such](Self::are_plain_floats) points, and their transform, in forms that need no tests.
    #[inline(always)]
    pub fn plain_floats(&self) -> (Slice<'a, [f32; 3]>, Transform) {
        (self.packed.cast(), Transform { is_diagonal: true, ..self.transform })
    }

    #[inline(always)]
    pub(crate) fn is_plainly_enabled(&self, point: u32) -> bool {
        self.mask.is_absent() || self.mask.row::<u8, 1>(point) != [0]
    }

    #[inline(always)]
    pub(crate) fn plain_voxel(&self, bits: [u32; 3]) -> Option<Coord> {
        if self.positions.scalar() == ScalarType::I32 {
            return Some(bits.map(u32::cast_signed));
        }
        Transform { is_diagonal: true, ..self.transform }.voxel_at(bits.map(f32::from_bits))
    }

    /// The member of an enabled point, and its voxel if it is valid.
    #[inline(always)]
    pub(crate) fn enabled_voxel<const IS_PLAIN: bool>(&self, point: u32) -> Option<(u32, Option<Coord>)> {
        if IS_PLAIN {
            return self.is_plainly_enabled(point).then_some((0, self.plain_voxel(self.packed.load(point))));
        }
        let member = self.enabled_member(point)?;
        Some((member, self.voxel(member, point)))
    }

    /// The member of a point that is enabled and among the first `live`, and its voxel if it is valid. `IS_PLAIN` says that the
    /// points are known to be plain.
    #[inline(always)]
    pub(crate) fn voxel_among<const IS_PLAIN: bool>(
        &self,
        live: u32,
        point: u32,
    ) -> Option<(u32, Option<Coord>)> {
        match IS_PLAIN || self.is_plain() {
            _ if point >= live => None,
            true => self.enabled_voxel::<true>(point),
            false => self.enabled_voxel::<false>(point),
        }
    }

    /// The member and voxel of a point that is live, enabled and valid.
    #[inline(always)]
    pub fn live_voxel(&self, point: u32) -> Option<(u32, Coord)> {
        self.valid_voxel::<false>(self.live().0, point)
    }

    /// The same for a thread that takes many points, and has read how many are [`live`](Self::live).
    #[inline(always)]
    pub fn valid_voxel<const IS_PLAIN: bool>(&self, live: u32, point: u32) -> Option<(u32, Coord)> {
        let (member, voxel) = self.voxel_among::<IS_PLAIN>(live, point)?;
        Some((member, voxel?))
    }
}
