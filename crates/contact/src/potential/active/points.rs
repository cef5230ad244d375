//! Taking in positions or velocities.

use broadleaf_algorithms::Reporter;
use broadleaf_device::math::{by_axis, is_finite};
use broadleaf_device::{Kernel, KernelArg, Slice, SliceMut, Table};
use broadleaf_geometry::Point;
use broadleaf_geometry::vector::select;

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct LoadPoints<'a> {
    pub given: Table<'a>,
    pub points: SliceMut<'a, Point>,
    /// The paths whose boxes the points must be within `slack` of, or none.
    pub paths: Slice<'a, [Point; 2]>,
    pub slack: f64,
    /// Each vertex's group, and whether each group is awake. Both are empty without groups.
    pub groups: Slice<'a, u32>,
    pub is_awake: Slice<'a, u8>,
    /// Whether any vertex was refused, and then the same for each group. They start at zero.
    pub faults: SliceMut<'a, u8>,
    pub status: Reporter<'a>,
}

impl Kernel for LoadPoints<'_> {
    #[inline(always)]
    fn run(&self, vertex: u32) {
        let point = self.given.position(vertex);
        let mut is_sound = is_finite(point);
        if !self.paths.is_empty() {
            let [start, end] = self.paths.load(vertex);
            let [x, y, z] = by_axis(
                #[inline(always)]
                |axis| {
                    (point[axis] >= start[axis].min(end[axis]) - self.slack)
                        & (point[axis] <= start[axis].max(end[axis]) + self.slack)
                },
            );
            is_sound &= x & y & z;
        }
        self.points.store(vertex, select(is_sound, point, [f64::NAN; 3]));
        if !is_sound {
            if !self.groups.is_empty() {
                let group = self.groups.load(vertex);
                if self.is_awake.load(group) == 0 {
                    return;
                }
                self.faults.store(1 + group, 1);
            }
            self.faults.store(0u32, 1);
            self.status.skip(vertex);
        }
    }
}
