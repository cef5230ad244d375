//! Exact intersection tests between closed sets.
//!
//! An orientation test is long, so each function here has one, in a loop that moves the points past it.

use crate::Point;
use crate::orientation::{side_of_line, side_of_plane};
use crate::vector::{max, min, select};

/// Whether a segment and a triangle have a point in common. Exact for all finite input, including
/// coplanar, collinear and degenerate primitives.
#[inline(always)]
pub fn segment_meets_triangle(segment: [Point; 2], triangle: [Point; 3]) -> bool {
    let ([p, q], [mut a, mut b, mut c]) = (segment, triangle);
    if ranges_are_apart([p[0], q[0]], [a[0], b[0], c[0]])
        || ranges_are_apart([p[1], q[1]], [a[1], b[1], c[1]])
        || ranges_are_apart([p[2], q[2]], [a[2], b[2], c[2]])
    {
        return false;
    }

    // Two tests place the segment's ends against the plane, and three its line against the edges.
    let (mut previous, mut crosses_plane) = (0, false);
    for test in 0..5 {
        let side = side_of_plane(a, b, select(test < 2, c, p), select(test == 0, p, q));
        if test < 2 {
            if side * previous > 0 {
                return false;
            }
            crosses_plane |= side != 0;
            previous = if test == 0 { side } else { 0 };
        } else if side * previous < 0 {
            return false;
        } else if side != 0 {
            previous = side;
        }
        (a, b, c) = (b, c, a);
    }
    crosses_plane || meet_in_every_projection(segment, triangle)
}

/// Whether two segments in the plane have a point in common. Exact for all finite input, including
/// collinear segments and ones of no length.
#[inline(always)]
pub fn segments_meet_2d(a: [[f64; 2]; 2], b: [[f64; 2]; 2]) -> bool {
    let ([mut from, mut to], [mut point, mut other]) = (a, b);
    if ranges_are_apart([from[0], to[0]], [point[0], other[0], other[0]])
        || ranges_are_apart([from[1], to[1]], [point[1], other[1], other[1]])
    {
        return false;
    }
    let mut previous = 0;
    for test in 0..4 {
        let side = side_of_line(from, to, point);
        if test % 2 == 0 {
            previous = side;
            (point, other) = (other, point);
        } else if side * previous > 0 {
            return false;
        } else {
            (from, to, point, other) = (point, other, from, to);
        }
    }
    true
}

/// Decides for coplanar primitives whose boxes overlap: one of the projections along the axes is
/// one-to-one on their plane, and none can part sets that meet.
#[inline(always)]
fn meet_in_every_projection([mut p, mut q]: [Point; 2], [mut a, mut b, mut c]: [Point; 3]) -> bool {
    // Convex sets in a plane that are apart are parted by the line of an edge, or are collinear and so
    // parted by their boxes. Each projection tries the triangle's three edges and then the segment.
    for line in 0..12 {
        let is_segment = line % 4 == 3;
        let (from, to) = (select(is_segment, p, a), select(is_segment, q, b));
        if line_parts(from, to, [select(is_segment, a, p), select(is_segment, b, q), c], is_segment) {
            return false;
        }
        if is_segment {
            (p, q, a, b, c) = (next_axes(p), next_axes(q), next_axes(a), next_axes(b), next_axes(c));
        } else {
            (a, b, c) = (b, c, a);
        }
    }
    true
}

/// Whether, seen along z, the first two points are strictly on one side of a line and the last is, or
/// is not, there with them.
#[inline(always)]
fn line_parts(
    from: Point,
    to: Point,
    [mut point, mut next, last]: [Point; 3],
    last_is_with_them: bool,
) -> bool {
    let (mut common_side, mut count) = (0, 0);
    loop {
        let side = side_of_line([from[0], from[1]], [to[0], to[1]], [point[0], point[1]]);
        let agrees = side != 0 && side != -common_side;
        if count == 2 {
            return agrees == last_is_with_them;
        }
        if !agrees {
            return false;
        }
        (common_side, count, point, next) = (side, count + 1, next, last);
    }
}

#[inline(always)]
fn next_axes([x, y, z]: Point) -> Point {
    [y, z, x]
}

/// Whether a segment and a triangle have no coordinate in common along one axis.
#[inline(always)]
fn ranges_are_apart([p, q]: [f64; 2], [a, b, c]: [f64; 3]) -> bool {
    max(p, q) < min(min(a, b), c) || min(p, q) > max(max(a, b), c)
}
