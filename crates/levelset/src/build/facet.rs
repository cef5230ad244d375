//! The distances from a triangle to the voxels of a leaf.

use broadleaf_device::math::{Real, by_axis, set_bits};
use broadleaf_device::{Lanes, Place, field};
use broadleaf_geometry::vector::{
    Vector, cross, dot, length, length_squared, perpendicular_part, scale, select, sub,
};
use bytemuck::{Pod, Zeroable};

use super::{Rows, lower_rows, set_rows};

/// A side of a triangle, in the triangle's plane.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Side {
    direction: [f32; 2],
    /// The coordinates of its middle: outward, and along it.
    offsets: [f32; 2],
    half_length: f32,
}

impl Side {
    /// What is further than `limit` along it is cut off, so that `f32` keeps the digits of the part near the leaf.
    #[inline(always)]
    fn between<R: Real>(from: [R; 2], to: [R; 2], limit: R) -> Self {
        let (zero, half, [du, dv]) = (R::from(0.0), R::from(0.5), [to[0] - from[0], to[1] - from[1]]);
        let length = Real::sqrt(du * du + dv * dv);
        let has_length = length > R::from(1e-15);
        let inverse = R::from(1.0) / length;
        let (du, dv) = (
            if has_length { du * inverse } else { R::from(1.0) },
            if has_length { dv * inverse } else { zero },
        );
        let (start, clamped) =
            (du * from[0] + dv * from[1], |along: R| along.at_least(-limit).at_most(limit));
        let (start, end) = (clamped(start), clamped(start + length));
        Self {
            direction: [single(du), single(dv)],
            offsets: [single(dv * from[0] - du * from[1]), single(half * (start + end))],
            half_length: single(half * (end - start)),
        }
    }

    /// How far a point of the plane is outside its line, and how far beyond its ends.
    #[inline(always)]
    fn gaps(&self, u: f32, v: f32) -> [f32; 2] {
        let Self { direction: [du, dv], offsets, half_length } = *self;
        let along = Real::mul_add(du, u, Real::mul_add(dv, v, -offsets[1]));
        [Real::mul_add(dv, u, Real::mul_add(-du, v, -offsets[0])), 0f32.at_least(along.abs() - half_length)]
    }
}

#[inline(always)]
fn single<R: Real>(number: R) -> f32 {
    number.into() as f32
}

/// A triangle in a frame of its own, measured from a leaf's first voxel.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub(crate) struct Facet {
    /// Along its longest side, across that, and its normal.
    axes: [[f32; 3]; 3],
    height: f32,
    /// The longest is first.
    sides: [Side; 3],
    /// A bit for each row that may be within reach.
    rows: u32,
    /// Twice the distance from the longest side to the apex.
    breadth: f32,
    padding: u32,
}

/// The rows that come within `reach` of a box.
#[inline(always)]
fn rows_near(min: [f32; 3], max: [f32; 3], reach: f32) -> u32 {
    let gap = |axis: usize, low: f32, high: f32| 0f32.at_least(min[axis] - high).at_least(low - max[axis]);
    let of_half = |first: f32| {
        let left = reach * reach
            - gap(1, first, first + 3.0) * gap(1, first, first + 3.0)
            - gap(2, 0.0, 7.0) * gap(2, 0.0, 7.0);
        let along = Real::sqrt(0f32.at_least(left));
        let below = |x: f32| (1u32 << (2 * 0f32.at_least(x + 1.0).at_most(8.0) as u32)) - 1;
        if left > 0.0 { below(max[0] + along) & !below(min[0] - along) & 0x5555 } else { 0 }
    };
    of_half(0.0) | of_half(4.0) << 1
}

impl Facet {
    /// Stores the facet of a triangle, which may be degenerate, if any voxel may be within `reach` of it.
    #[inline(always)]
    pub fn stage<R: Real>(place: Place<'_, Self>, [a, b, c]: [Vector<R>; 3], reach: f32) -> bool {
        let min = by_axis(|axis| single(a[axis].at_most(b[axis]).at_most(c[axis])));
        let rows = rows_near(min, by_axis(|axis| single(a[axis].at_least(b[axis]).at_least(c[axis]))), reach);
        if rows == 0 {
            return false;
        }
        let (ab, bc, ca) = (length_squared(sub(b, a)), length_squared(sub(c, b)), length_squared(sub(a, c)));
        let turned = |p, q, r| select((ab >= bc) & (ab >= ca), p, select(bc >= ca, q, r));
        let (first, second, third) = (turned(a, b, c), turned(b, c, a), turned(c, a, b));
        let (zero, one, longest) = (R::from(0.0), R::from(1.0), Real::sqrt(ab.at_least(bc).at_least(ca)));
        let along =
            select(longest > R::from(1e-15), scale(sub(second, first), one / longest), [one, zero, zero]);
        let apex = sub(third, first);
        // Twice, since in a sliver the first difference is mostly rounding. A line takes any plane.
        let up = perpendicular_part(perpendicular_part(apex, along), along);
        let any = select(along[0] * along[0] < R::from(0.5), [one, zero, zero], [zero, one, zero]);
        let has_breadth = length(up) > R::from(4.0) * R::EPSILON * longest + R::from(1e-15);
        let up = select(has_breadth, up, perpendicular_part(any, along));
        let across = scale(up, one / length(up));
        let (normal, [u, v], limit) =
            (cross(along, across), [dot(first, along), dot(first, across)], R::from(reach + 16.0));
        let (p, q, r) =
            ([u, v], [u + longest, v], [u + dot(apex, along), v + zero.at_least(dot(apex, across))]);
        let narrowed = |vector: Vector<R>| by_axis(|axis| single(vector[axis]));
        let facet = Self {
            axes: [narrowed(along), narrowed(across), narrowed(normal)],
            height: single(dot(first, normal)),
            sides: [Side::between(p, q, limit), Side::between(q, r, limit), Side::between(r, p, limit)],
            rows,
            breadth: 2.0 * single(r[1] - v),
            padding: 0,
        };
        place.store(facet);
        // No voxel is further than 6.1 from the leaf's middle.
        facet.squared([3.5; 3]) < (reach + 6.1) * (reach + 6.1)
    }

    /// The squared distance. It has no branch.
    #[inline(always)]
    fn squared(&self, [x, y, z]: [f32; 3]) -> f32 {
        let along = |[a, b, c]: [f32; 3], start: f32| {
            Real::mul_add(c, z, Real::mul_add(b, y, Real::mul_add(a, x, start)))
        };
        let (u, v, height) =
            (along(self.axes[0], 0.0), along(self.axes[1], 0.0), along(self.axes[2], -self.height));
        let (a, b, c) = (self.sides[0].gaps(u, v), self.sides[1].gaps(u, v), self.sides[2].gaps(u, v));
        let squared = |[out, beyond]: [f32; 2]| Real::mul_add(out, out, beyond * beyond);
        // Rounding can put a distant point inside all three sides of a sliver or a speck, but not within its length and breadth too.
        let is_over_face =
            (a[0].at_least(b[0]).at_least(c[0]) < 0.0) & (a[1] == 0.0) & (-a[0] <= self.breadth);
        Real::mul_add(
            height,
            height,
            if is_over_face { 0.0 } else { squared(a).at_most(squared(b)).at_most(squared(c)) },
        )
    }
}

/// The shared memory in which a block of 32 lanes finds a leaf's distances to some triangles.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Nearest {
    /// The least squared distances so far.
    pub squared: Rows,
    /// One for each lane.
    pub facets: [Facet; 32],
}

impl Nearest {
    #[inline(always)]
    pub fn begin(lanes: Lanes, nearest: Place<'_, Self>, reach: f32) {
        set_rows(lanes, field!(nearest, squared), |_, _| reach * reach);
    }

    /// Takes in the facets that these lanes have staged.
    #[inline(always)]
    pub fn add(lanes: Lanes, nearest: Place<'_, Self>, staged: u32) {
        lanes.sync();
        for lane in set_bits(staged) {
            let facet = field!(nearest, facets).at(lane).load();
            lower_rows(
                lanes,
                field!(nearest, squared),
                facet.rows,
                #[inline(always)]
                |[x, half, _], [_, y, z]| facet.squared([x, half + y, z]),
            );
        }
        lanes.sync();
    }

    /// The distance of a least square, which is `reach` exactly if nothing was nearer.
    #[inline(always)]
    pub fn distance(squared: f32, reach: f32) -> f32 {
        if squared < reach * reach { Real::sqrt(squared) } else { reach }
    }
}
