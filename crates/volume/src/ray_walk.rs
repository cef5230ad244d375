//! The cells that a ray passes through.

use broadleaf_device::math::{Real, by_axis};

use crate::{Coord, Cube, VolumeView};

/// A stretch of a ray within one cell of a leaf, or within a whole constant tile.
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub struct Stretch {
    /// The leaf or the tile.
    pub cube: Cube,
    /// The lowest corner of the cell or the tile.
    pub lowest: Coord,
    /// Where the ray enters and leaves it, in lengths of its direction.
    pub times: [f64; 2],
}

impl VolumeView<'_> {
    /// Visits, in order and until `visit` gives false, the stretches of a ray from 0 to `length` that are in or beside the bounding
    /// box. The ray is in index space, and a voxel's cell reaches from its coordinates up to the next.
    #[inline(always)]
    pub fn walk_ray(
        &self,
        start: [f64; 3],
        way: [f64; 3],
        length: f64,
        mut visit: impl FnMut(Stretch) -> bool,
    ) {
        let Some(bounds) = self.bounding_box() else { return };
        let (rate, is_rising) = (by_axis(|axis| 1.0 / way[axis]), by_axis(|axis| way[axis] > 0.0));
        let reaches = |axis: usize, plane: f64| (plane - start[axis]) * rate[axis];
        let (mut t, mut end) = (0f64, length);
        let mut clip = |axis: usize| {
            let (low, high) = (f64::from(bounds.min[axis]) - 1.0, f64::from(bounds.max[axis]) + 1.0);
            if way[axis] != 0.0 {
                (t, end) = (
                    t.max(reaches(axis, low).min(reaches(axis, high))),
                    end.min(reaches(axis, low).max(reaches(axis, high))),
                );
            } else if !(low..=high).contains(&start[axis]) {
                end = -1.0;
            }
        };
        _ = (clip(0), clip(1), clip(2));

        let (tree, cell_at) = (self.accessor(), |t: f64, axis: usize| {
            Real::floor(Real::mul_add(t, way[axis], start[axis])) as i32
        });
        let mut cell = by_axis(|axis| cell_at(t, axis));
        while t <= end && end < f64::INFINITY {
            let cube = tree.cube(cell);
            let size = if cube.is_leaf { 1 } else { cube.side };
            let lowest = by_axis(|axis| cell[axis] & -size);
            let exits = by_axis(|axis| {
                let plane = f64::from(lowest[axis]) + if is_rising[axis] { f64::from(size) } else { 0.0 };
                if way[axis] == 0.0 { f64::INFINITY } else { reaches(axis, plane) }
            });
            let exit = exits[0].min(exits[1]).min(exits[2]);
            let until = exit.min(end).max(t);
            let [x, y, z] = by_axis(|axis| {
                exits[axis] == exit
                    && if is_rising[axis] {
                        lowest[axis] | (size - 1) == i32::MAX
                    } else {
                        lowest[axis] == i32::MIN
                    }
            });
            if !visit(Stretch { cube, lowest, times: [t, until] }) || exit > end || x | y | z {
                return;
            }
            // No coordinate ever goes back, so rounding cannot make the walk circle.
            cell = by_axis(
                #[inline(always)]
                |axis| {
                    let (along, last) = (cell_at(until, axis), lowest[axis] + (size - 1));
                    match (exits[axis] == exit, is_rising[axis]) {
                        (true, true) => last + 1,
                        (true, false) => lowest[axis] - 1,
                        (false, true) => along.max(cell[axis]).min(last),
                        (false, false) => along.min(cell[axis]).max(lowest[axis]),
                    }
                },
            );
            t = until;
        }
    }
}
