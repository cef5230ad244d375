//! Adding a set of offsets to the voxels of a leaf, with shifts of whole planes.

use broadleaf_device::KernelArg;
use broadleaf_device::math::by_axis;

pub(super) const EACH_ROW: u64 = 0x0101_0101_0101_0101;

/// The offsets in `[min, max]³` whose sizes sum to at most `reach`. `d` steps to 6, 18 or 26 neighbours
/// are `[-d, d]³` with a reach of `d`, `2 d` or `3 d`, so no dilation needs a second pass.
#[derive(Clone, Copy, Debug, KernelArg)]
#[repr(C)]
pub(crate) struct Element {
    pub min: [i32; 3],
    pub max: [i32; 3],
    pub reach: i32,
}

#[inline(always)]
pub(super) fn shift_y(plane: u64, by: i32) -> u64 {
    plane << (8 * by.max(0)) >> (8 * (-by).max(0))
}

#[inline(always)]
pub(super) fn shift_z(plane: u64, by: i32) -> u64 {
    let (up, down) = (by.max(0), (-by).max(0));
    (plane << up >> down) & ((0xff << up >> down & 0xff) * EACH_ROW)
}

/// The union of a plane for each shift from the first to the last.
#[inline(always)]
fn union_over((mut by, last): (i32, i32), shifted: impl Fn(i32) -> u64) -> u64 {
    let mut union = 0;
    while by <= last {
        (union, by) = (union | shifted(by), by + 1);
    }
    union
}

impl Element {
    #[inline(always)]
    pub const fn single(offset: [i32; 3]) -> Self {
        Self { min: offset, max: offset, reach: i32::MAX }
    }

    /// Whether the reach leaves all of the box.
    #[inline(always)]
    pub fn is_box(&self) -> bool {
        let [x, y, z] = by_axis(|axis| self.max[axis].max(-self.min[axis]));
        x + y + z <= self.reach
    }

    /// The opposite of one of the offsets. A voxel of a shrunken set has an active voxel at every offset, so
    /// the active voxels plus this are the candidates.
    #[inline(always)]
    pub fn anchor(&self) -> [i32; 3] {
        by_axis(|axis| -0.max(self.min[axis]).min(self.max[axis]))
    }

    #[inline(always)]
    pub fn reflected(&self) -> Self {
        Self { min: by_axis(|axis| -self.max[axis]), max: by_axis(|axis| -self.min[axis]), reach: self.reach }
    }

    /// Plane `x` of a target leaf, from a source leaf whose first voxel is `gap` before the target's.
    #[inline(always)]
    pub fn spread(&self, gap: [i32; 3], x: u32, source: impl Fn(u32) -> u64) -> u64 {
        // An offset of `gap + shift` moves a voxel by `shift` within the leaves.
        let shifts = |axis: usize, room: i32| {
            (
                self.min[axis].max(-room).saturating_sub(gap[axis]).max(-7),
                self.max[axis].min(room).saturating_sub(gap[axis]).min(7),
            )
        };
        let (mut result, (mut along_x, last_x)) = (0, shifts(0, self.reach));
        along_x = along_x.max(x as i32 - 7);
        if self.is_box() {
            // A box is three intervals, which can be added one after another.
            let plane = union_over((along_x, last_x.min(x as i32)), |by| source((x as i32 - by) as u32));
            let plane = union_over(shifts(1, self.reach), |by| shift_y(plane, by));
            return union_over(shifts(2, self.reach), |by| shift_z(plane, by));
        }
        while along_x <= last_x.min(x as i32) {
            let (plane, room) = (source((x as i32 - along_x) as u32), self.reach - (gap[0] + along_x).abs());
            let (mut along_y, last_y) = shifts(1, room);
            while plane != 0 && along_y <= last_y {
                let (moved, (mut along_z, last_z)) =
                    (shift_y(plane, along_y), shifts(2, room - (gap[1] + along_y).abs()));
                while moved != 0 && along_z <= last_z {
                    result |= shift_z(moved, along_z);
                    along_z += 1;
                }
                along_y += 1;
            }
            along_x += 1;
        }
        result
    }
}
