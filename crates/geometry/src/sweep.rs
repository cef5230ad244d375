//! The voxels near a triangle, found in time that follows their number and not the triangle's box.

use broadleaf_device::math::{Real, by_axis};

use crate::vector::{Vector, select};

/// Puts the component of axis `last` last, and keeps the cyclic order.
#[inline(always)]
fn rotated([x, y, z]: Vector, last: u32) -> Vector {
    select(last == 0, [y, z, x], select(last == 1, [z, x, y], [x, y, z]))
}

/// The first and the last of the voxels within `limits` that are within a margin of coordinates from `low` to `high`.
#[inline(always)]
fn voxels_between([low, high]: [f64; 2], margin: f64, limits: [f64; 2]) -> [f64; 2] {
    [Real::floor(low + (0.5 - margin)).max(limits[0]), Real::floor(high + (0.5 + margin)).min(limits[1])]
}

/// Voxels among which are all that come within a margin of a triangle, along each axis.
///
/// Axes u, v and w are x, y and z, rotated so that the triangle is flattest along w. For each slab of voxels along u,
/// the triangle's edges give the range of v; and for each column there, its plane gives the range of w, which is a few
/// voxels. Threads share the slabs, and the columns if there are more threads than slabs.
pub struct Sweep {
    corners: [Vector; 3],
    /// How w changes with u and with v. It is at most 1, or not a number if the triangle has no area.
    slopes: [f64; 2],
    flat_axis: u32,
    margin: f64,
    /// The triangle's box of voxels, along v and along w.
    limits: [[f64; 2]; 2],
    /// The current and the last slab, column in that slab, and voxel in that column.
    u: [f64; 2],
    v: [f64; 2],
    w: [f64; 2],
    /// The first and the last voxel along w in the current slab.
    slab_w: [f64; 2],
    strides: [u32; 2],
    first_column: u32,
}

impl Sweep {
    /// The share of thread `slice` of `slices`, which is a power of two, of those in the box from `min` to `max`.
    #[inline(always)]
    pub fn new(
        [a, b, c]: [Vector; 3],
        normal: Vector,
        margin: f64,
        [min, max]: [Vector; 2],
        [slice, slices]: [u32; 2],
    ) -> Self {
        let has_area = (normal[0] != 0.0) | (normal[1] != 0.0) | (normal[2] != 0.0);
        let [x, y, z] = by_axis(|axis| if has_area { normal[axis].abs() } else { min[axis] - max[axis] });
        let flat_axis = if x >= y && x >= z { 0 } else { 2 - u32::from(y >= z) };
        let (normal, min, max) =
            (rotated(normal, flat_axis), rotated(min, flat_axis), rotated(max, flat_axis));
        let stride = slices.min(((max[0] - min[0]) as u32 + 1).min(1 << 31).next_power_of_two());
        let slab = min[0] + f64::from(slice & (stride - 1));
        Self {
            corners: [rotated(a, flat_axis), rotated(b, flat_axis), rotated(c, flat_axis)],
            slopes: [-normal[0] / normal[2], -normal[1] / normal[2]],
            flat_axis,
            margin,
            limits: [[min[1], max[1]], [min[2], max[2]]],
            u: [slab - f64::from(stride), max[0]],
            v: [0.0; 2],
            w: [0.0; 2],
            slab_w: [0.0; 2],
            strides: [stride, slices >> stride.trailing_zeros()],
            first_column: slice >> stride.trailing_zeros(),
        }
    }

    /// Finds the ranges of v and w in the current slab.
    #[inline(always)]
    fn enter_slab(&mut self) {
        let ([low, high], [a, b, c]) =
            ([self.u[0] - (0.5 + self.margin), self.u[0] + (0.5 + self.margin)], self.corners);
        let (mut v, mut w) = ([f64::MAX, f64::MIN], [f64::MAX, f64::MIN]);
        let mut add_edge = |from: Vector, to: Vector| {
            if from[0].max(to[0]) >= low && from[0].min(to[0]) <= high {
                // An edge across the slab's axis gives a share that is not a number, which counts as all of it.
                let inverse = 1.0 / (to[0] - from[0]);
                let share = |u: f64| (u.clamp(low, high) - from[0]) * inverse;
                let shares = [share(from[0]).max(0.0), share(to[0]).min(1.0)];
                let grown = |range: [f64; 2], axis: usize| {
                    let at = |share: f64| from[axis] + share * (to[axis] - from[axis]);
                    let (start, end) = (at(shares[0]), at(shares[1]));
                    [range[0].min(start).min(end), range[1].max(start).max(end)]
                };
                (v, w) = (grown(v, 1), grown(w, 2));
            }
        };
        _ = (add_edge(a, b), add_edge(b, c), add_edge(c, a));
        let [first, last] = voxels_between(v, self.margin, self.limits[0]);
        (self.v, self.slab_w) =
            ([first + f64::from(self.first_column), last], voxels_between(w, self.margin, self.limits[1]));
    }

    /// The centre of the next voxel.
    #[inline(always)]
    pub fn next_voxel(&mut self) -> Option<Vector> {
        self.w[0] += 1.0;
        while self.w[0] > self.w[1] {
            self.v[0] += f64::from(self.strides[1]);
            while self.v[0] > self.v[1] {
                self.u[0] += f64::from(self.strides[0]);
                if self.u[0] > self.u[1] {
                    return None;
                }
                self.enter_slab();
            }
            let ([origin, ..], [along_u, along_v]) = (self.corners, self.slopes);
            let middle = origin[2] + along_u * (self.u[0] - origin[0]) + along_v * (self.v[0] - origin[1]);
            let reach = (0.5 + self.margin) * (along_u.abs() + along_v.abs());
            // Without a plane these are not numbers, and the slab's own range stands.
            self.w = voxels_between([middle - reach, middle + reach], self.margin, self.slab_w);
        }
        let ([u, v, w], flat_axis) = ([self.u[0], self.v[0], self.w[0]], self.flat_axis);
        Some(select(flat_axis == 0, [w, u, v], select(flat_axis == 1, [v, w, u], [u, v, w])))
    }
}
