//! Which parts of two primitives are closest. Ties go as in IPC Toolkit, since a clamped Hessian depends on them.

use broadleaf_device::math::by_axis;
use broadleaf_geometry::Point;
use broadleaf_geometry::vector::{accurate_cross, cross, dot, length_squared, sub};

/// The part of an edge that is between its ends, which are 0 and 1.
pub const BETWEEN: u32 = 2;

/// A face's corners are 0 to 2, and the sides that start at them follow.
pub const FIRST_SIDE: u32 = 3;
pub const INSIDE: u32 = 6;

/// Two edges are taken as parallel below this squared sine.
const PARALLEL: f64 = 2.5e-16;

#[inline(always)]
pub fn of_edge([start, end]: [Point; 2], point: Point) -> u32 {
    let (along, length) = (dot(sub(end, start), sub(point, start)), length_squared(sub(end, start)));
    match () {
        _ if along < 0.0 || length == 0.0 => 0,
        _ if along > length => 1,
        _ => BETWEEN,
    }
}

/// The same from a position along it, as a fraction, where a tie goes to the end.
#[inline(always)]
fn part_at(numerator: f64, denominator: f64) -> u32 {
    match () {
        _ if numerator <= 0.0 => 0,
        _ if numerator >= denominator => 1,
        _ => BETWEEN,
    }
}

#[inline(always)]
pub fn of_face(corners: [Point; 3], point: Point) -> u32 {
    let sides = by_axis(
        #[inline(always)]
        |side| sub(corners[(side + 1) % 3], corners[side]),
    );
    let normal = accurate_cross(sides[0], sides[1]);
    let parts = by_axis(
        #[inline(always)]
        |side| part_at(dot(sides[side], sub(point, corners[side])), length_squared(sides[side])),
    );
    let is_outside = by_axis(
        #[inline(always)]
        |side| dot(cross(sides[side], normal), sub(point, corners[side])) >= 0.0,
    );
    let bits = |holds: [bool; 3]| u32::from(holds[0]) | u32::from(holds[1]) << 1 | u32::from(holds[2]) << 2;

    let beside = bits(by_axis(
        #[inline(always)]
        |side| is_outside[side] & (parts[side] == BETWEEN),
    ));
    let beyond = bits(by_axis(
        #[inline(always)]
        |corner| {
            let arriving = (corner + 2) % 3;
            (parts[corner] == 0) & ((parts[arriving] == 1) | (length_squared(sides[arriving]) == 0.0))
        },
    ));
    // Rounding can leave a point outside a side and in no other region, and an end of that side is then closest.
    let past = bits(by_axis(
        #[inline(always)]
        |corner| {
            is_outside[corner] & (parts[corner] == 0)
                | is_outside[(corner + 2) % 3] & (parts[(corner + 2) % 3] == 1)
        },
    ));
    match () {
        _ if beside != 0 => FIRST_SIDE + beside.trailing_zeros(),
        _ if beyond != 0 => beyond.trailing_zeros(),
        _ if past != 0 => past.trailing_zeros(),
        _ => INSIDE,
    }
}

/// The closest points of the two lines are clamped to the first edge, then to the second, and then to the first again.
#[inline(always)]
pub fn of_edges([a, b]: [Point; 2], [c, d]: [Point; 2]) -> [u32; 2] {
    let (first, second, offset) = (sub(b, a), sub(d, c), sub(a, c));
    let (normal, lengths) = (accurate_cross(first, second), [length_squared(first), length_squared(second)]);
    let area = length_squared(normal);
    let on_first = if area <= PARALLEL * lengths[0] * lengths[1] {
        0
    } else {
        part_at(dot(normal, cross(second, offset)), area)
    };
    let on_second = match on_first {
        0 => part_at(dot(second, offset), lengths[1]),
        1 => part_at(dot(second, sub(b, c)), lengths[1]),
        _ => part_at(dot(normal, cross(first, offset)), area),
    };
    match on_second {
        0 => [part_at(-dot(first, offset), lengths[0]), 0],
        1 => [part_at(dot(first, sub(d, a)), lengths[0]), 1],
        _ => [on_first, BETWEEN],
    }
}
