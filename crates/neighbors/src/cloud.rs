//! Reading input points.

use broadleaf_algorithms::Reporter;
use broadleaf_device::math::is_finite;
use broadleaf_device::{KernelArg, ScalarType, Table};

use crate::cells::Point;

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

impl CloudSource<'_> {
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
        self.read_fetched::<false>(index, [0.0; 3])
    }

    /// Whether the positions are whole rows of three `f32`, which take fewer registers to read.
    pub fn is_packed(&self) -> bool {
        self.positions.packed_rows::<f32, 3>().is_some()
    }

    /// A point's row if the positions are packed, for [`read_fetched`](Self::read_fetched).
    #[inline(always)]
    pub fn fetch<const IS_PACKED: bool>(&self, index: u32) -> [f32; 3] {
        self.positions.packed_rows::<f32, 3>().filter(|_| IS_PACKED).map_or([0.0; 3], |rows| rows.load(index))
    }

    #[inline(always)]
    pub fn prefetch<const IS_PACKED: bool>(&self, index: u32) {
        if let Some(rows) = self.positions.packed_rows::<f32, 3>().filter(|_| IS_PACKED) {
            rows.prefetch(index);
        }
    }

    #[inline(always)]
    pub fn read_fetched<const IS_PACKED: bool>(&self, index: u32, row: [f32; 3]) -> Reading {
        if !self.mask.is_absent() && self.mask.integers(index) == [0] {
            return Reading::Masked;
        }
        let [x, y, z] = if IS_PACKED { row.map(f64::from) } else { self.positions.position(index) };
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
