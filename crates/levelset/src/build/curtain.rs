//! The parts of a boundary's share of a winding number, for a column of voxels in each lane. The formulas are the surface crate's, in `f32`.

use core::f32::consts::{FRAC_PI_2, PI};

use broadleaf_device::math::{Real, by_axis};
use broadleaf_device::{Lane, Lanes, PerLane, Place};
use broadleaf_geometry::Point;
use broadleaf_geometry::triangle::{area, turn};
use broadleaf_geometry::vector::{Vector, dot, length, length_squared, sub};
use broadleaf_surface::BoundaryPart;

use super::{Rows, map_row};

/// A number for each voxel of a leaf. Row `2 z + half` has one half of the columns, of which column (x, y) is number `8 x + y`.
pub(crate) type Columns = Rows;

/// The angle of a point in the upper half plane, to a hundred-thousandth (Abramowitz and Stegun, 4.4.47).
#[inline(always)]
fn angle(x: f32, y: f32) -> f32 {
    let tangent = x.abs().at_most(y) / x.abs().at_least(y).at_least(f32::MIN_POSITIVE);
    let step = |sum: f32, term: f32| Real::mul_add(sum, tangent * tangent, term);
    let within_octant =
        tangent * step(step(step(step(0.020_835_1, -0.085_133), 0.180_141), -0.330_299_5), 0.999_866);
    let within_quadrant = if y > x.abs() { FRAC_PI_2 - within_octant } else { within_octant };
    if x < 0.0 { PI - within_quadrant } else { within_quadrant }
}

/// A vertex's offset across, and how much longer its whole offset is than high. Straight above, it stands where [`turn`] takes it to be.
#[inline(always)]
fn seen([x, y, z]: Vector<f32>) -> Vector<f32> {
    let across = x * x + y * y;
    let sum = Real::sqrt(Real::mul_add(z, z, across)) + z.abs();
    [if (x == 0.0) & (y == 0.0) & (z >= 0.0) { -1.0 } else { x }, y, if z > 0.0 { across / sum } else { sum }]
}

/// A lane's offset to a point from layer `z` of its column, given that from the column's foot.
#[inline(always)]
fn at_layer(offset: &[PerLane<f32>; 3], lane: Lane, z: u32) -> Vector<f32> {
    [offset[0].of(lane), offset[1].of(lane), offset[2].of(lane) - z as f32]
}

/// Adds a part to the lowest `layers` of one half of the columns. `foot` gives where a lane's column starts.
#[inline(always)]
pub(crate) fn add_part(
    lanes: Lanes,
    (sums, half): (Place<'_, Columns>, u32),
    part: BoundaryPart,
    foot: impl Fn(Lane) -> Point,
    voxel_size: f64,
    layers: u32,
) {
    let inverse = 1.0 / voxel_size;
    let from = |point: Point| {
        by_axis(
            #[inline(always)]
            |axis| {
                lanes.each(
                    #[inline(always)]
                    |lane| ((point[axis] - foot(lane)[axis]) * inverse) as f32,
                )
            },
        )
    };
    match part {
        BoundaryPart::Curtain(start, end) => {
            let (a, b) = (from(start), from(end));
            // The side is found as it is for the faces, so that their count and this share jump together.
            let weight = lanes.each(
                #[inline(always)]
                |lane| turn(sub(start, foot(lane)), sub(end, foot(lane))) as f32 * (-0.5 / PI),
            );
            for z in 0..layers {
                map_row(
                    lanes,
                    [sums.at(2 * z + half); 2],
                    #[inline(always)]
                    |sum, lane| {
                        let (a, b) = (seen(at_layer(&a, lane, z)), seen(at_layer(&b, lane, z)));
                        Real::mul_add(angle(dot(a, b), area(a, b).abs()), weight.of(lane), sum)
                    },
                );
            }
        }
        BoundaryPart::Dipole(middle, facing) => {
            let (offset, facing) =
                (from(middle), by_axis(|axis| (facing[axis] * inverse * inverse) as f32 / (4.0 * PI)));
            for z in 0..layers {
                map_row(
                    lanes,
                    [sums.at(2 * z + half); 2],
                    #[inline(always)]
                    |sum, lane| {
                        let offset = at_layer(&offset, lane, z);
                        sum + dot(facing, offset) / (length_squared(offset) * length(offset))
                    },
                );
            }
        }
    }
}
