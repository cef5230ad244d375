//! The leaves near a large triangle, found in time that follows their number and not the triangle's box.

use broadleaf_device::math::{Real, by_axis};
use broadleaf_geometry::vector::{Vector, select};

use super::LeafRange;

/// In voxels. It covers the rounding of coordinates up to 2³¹.
const MARGIN: f64 = 0.01;

/// Puts the component of axis `last` last, and keeps the cyclic order.
#[inline(always)]
fn rotated([x, y, z]: Vector, last: u32) -> Vector {
    select(last == 0, [y, z, x], select(last == 1, [z, x, y], [x, y, z]))
}

/// The leaves that hold the voxels round coordinates from `low` to `high`. There are none if `low` exceeds `high`.
#[inline(always)]
fn leaves_between(low: f64, high: f64) -> [i64; 2] {
    [Real::floor(low + (0.5 - MARGIN)) as i64 >> 3, Real::floor(high + (0.5 + MARGIN)) as i64 >> 3]
}

/// Runs of leaves that between them hold all of a triangle.
///
/// Axes u, v and w are x, y and z, rotated so that the triangle is flattest along w. For each slab of leaves along u,
/// the triangle's edges give the range of v; and for each column there, its plane gives the range of w, which is a few
/// leaves. Threads share the slabs, and the columns if there are more threads than slabs.
pub(super) struct Sweep {
    corners: [Vector; 3],
    /// How w changes with u and with v. It is at most 1, or not a number if the triangle has no area.
    slopes: [f64; 2],
    flat_axis: u32,
    /// The current and the last slab, and the next and the last column in that slab.
    u: [i64; 2],
    v: [i64; 2],
    /// The range of w in the current slab.
    w: [f64; 2],
    strides: [u32; 2],
    first_column: u32,
}

impl Sweep {
    /// The share of thread `slice` of `slices`, which is a power of two.
    #[inline(always)]
    pub fn new([a, b, c]: [Vector; 3], normal: Vector, slice: u32, slices: u32) -> Self {
        let extent = |axis: usize| a[axis].max(b[axis]).max(c[axis]) - a[axis].min(b[axis]).min(c[axis]);
        let has_area = (normal[0] != 0.0) | (normal[1] != 0.0) | (normal[2] != 0.0);
        let [x, y, z] = by_axis(|axis| if has_area { normal[axis].abs() } else { -extent(axis) });
        let flat_axis = if x >= y && x >= z {
            0
        } else if y >= z {
            1
        } else {
            2
        };
        let ([a, b, c], normal) = (
            [rotated(a, flat_axis), rotated(b, flat_axis), rotated(c, flat_axis)],
            rotated(normal, flat_axis),
        );
        let [first, last] = leaves_between(a[0].min(b[0]).min(c[0]), a[0].max(b[0]).max(c[0]));
        let stride = slices.min(1 << ((last - first + 1) as u32).ilog2());
        Self {
            corners: [a, b, c],
            slopes: [-normal[0] / normal[2], -normal[1] / normal[2]],
            flat_axis,
            u: [first + i64::from(slice % stride) - i64::from(stride), last],
            v: [1, 0],
            w: [0.0; 2],
            strides: [stride, slices / stride],
            first_column: slice / stride,
        }
    }

    /// Finds the ranges of v and w in the current slab.
    #[inline(always)]
    fn enter_slab(&mut self) {
        let (low, [a, b, c]) = ((8 * self.u[0]) as f64 - (0.5 + MARGIN), self.corners);
        let (high, mut v, mut w) = (low + (8.0 + 2.0 * MARGIN), [f64::MAX, f64::MIN], [f64::MAX, f64::MIN]);
        let mut add_edge = |from: Vector, to: Vector| {
            if from[0].max(to[0]) >= low && from[0].min(to[0]) <= high {
                // An edge across the slab's axis gives a share that is not a number, which counts as all of it.
                let share = |u: f64| (u.clamp(low, high) - from[0]) / (to[0] - from[0]);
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
        let [first, last] = leaves_between(v[0], v[1]);
        (self.v, self.w) = ([first + i64::from(self.first_column), last], w);
    }

    /// The leaves of the next column.
    #[inline(always)]
    pub fn next(&mut self) -> Option<LeafRange> {
        while self.v[0] > self.v[1] {
            self.u[0] += i64::from(self.strides[0]);
            if self.u[0] > self.u[1] {
                return None;
            }
            self.enter_slab();
        }
        let (u, v, [origin, ..], [along_u, along_v]) = (self.u[0], self.v[0], self.corners, self.slopes);
        self.v[0] += i64::from(self.strides[1]);
        let middle = origin[2]
            + along_u * ((8 * u) as f64 + 3.5 - origin[0])
            + along_v * ((8 * v) as f64 + 3.5 - origin[1]);
        let reach = 4.0 * (along_u.abs() + along_v.abs());
        // Without a plane these are not numbers, and the slab's own range stands.
        let [low, high] = leaves_between(self.w[0].max(middle - reach), self.w[1].min(middle + reach));
        let length = (high - low + 1).max(0) as u32;
        Some(match self.flat_axis {
            0 => LeafRange { first: [low, u, v], sides: [length, 1, 1] },
            1 => LeafRange { first: [v, low, u], sides: [1, length, 1] },
            _ => LeafRange { first: [u, v, low], sides: [1, 1, length] },
        })
    }
}
