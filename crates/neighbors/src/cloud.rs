//! Reading input points.

use broadleaf_algorithms::Reporter;
use broadleaf_device::math::is_finite;
use broadleaf_device::{KernelArg, ScalarType, Slice, Table};
use broadleaf_geometry::Point;

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct CloudSource<'a> {
    pub positions: Table<'a>,
    pub mask: Table<'a>,
    pub groups: Table<'a>,
    pub count: Table<'a>,
    /// Who is told of invalid points, if anyone.
    pub status: Reporter<'a>,
    /// The number of groups where each has a unit cell of its own, and else 0.
    pub group_count: u32,
    pub skips_invalid: bool,
    /// Whether they are queries, whose sorting is no run of a grid.
    pub are_queries: bool,
}

pub(crate) enum Reading {
    Usable(Point, i32),
    Masked,
    /// Not finite, or of a group outside `i32` or without a unit cell.
    Invalid,
}

/// The commonest arrays, in a form that takes few instructions to read.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct PackedCloud<'a> {
    pub positions: Slice<'a, [f32; 3]>,
    /// Empty if there is none, as the groups are.
    pub mask: Slice<'a, u8>,
    pub groups: Slice<'a, i32>,
}

impl<'a> CloudSource<'a> {
    /// Its arrays if they are packed rows of these types. If not, the positions are empty.
    pub fn packed(&self) -> PackedCloud<'a> {
        let mask = self.mask.packed_bytes();
        let groups = self.groups.packed_rows::<i32, 1>();
        let are_packed =
            mask.is_some() != self.mask.is_absent() && groups.is_some() != self.groups.is_absent();
        PackedCloud {
            positions: self.positions.packed_rows().filter(|_| are_packed).unwrap_or(Slice::empty()),
            mask: mask.map_or(Slice::empty(), |rows| rows.cast()),
            groups: groups.map_or(Slice::empty(), |rows| rows.cast()),
        }
    }

    /// How many leading points are live, and whether the count had to be clamped to the array.
    #[inline(always)]
    pub fn live(&self) -> (u32, bool) {
        self.count.count_within(self.positions.rows())
    }

    /// Reports the reading of a point if it is invalid. Only one pass over the points may call it.
    #[inline(always)]
    pub fn reported(&self, index: u32, reading: Reading) -> Reading {
        if matches!(reading, Reading::Invalid) && !self.status.is_absent() {
            self.status.skip(index);
        }
        reading
    }

    #[inline(always)]
    pub fn read(&self, index: u32) -> Reading {
        if !self.mask.is_absent() && self.mask.integers(index) == [0] {
            return Reading::Masked;
        }
        let [x, y, z] = self.positions.position(index);
        let [group] = if self.groups.is_absent() { [0] } else { self.groups.integers(index) };
        match i32::try_from(group) {
            Ok(group) if is_finite([x, y, z]) && group as u32 <= self.group_count.wrapping_sub(1) => {
                Reading::Usable([x, y, z], group)
            }
            _ => Reading::Invalid,
        }
    }

    pub fn is_double(&self) -> bool {
        self.positions.scalar() == ScalarType::F64
    }
}
