//! The parts of a boundary's share of a winding number, for a column of voxels in each lane. They are a surface's own, in `f32`.

use core::f32::consts::{FRAC_PI_2, PI};

use broadleaf_device::math::{Real, by_axis};
use broadleaf_device::{Lane, LaneRow, Lanes, Place};
use broadleaf_geometry::Point;
use broadleaf_geometry::triangle::{area, turn};
use broadleaf_geometry::vector::{Vector, dot, length_squared, sub};
use broadleaf_surface::BoundaryPart;

/// A number for each voxel of a leaf: by z, by half of the columns, and by column. Column (x, y) is number `8 x + y`.
pub(crate) type Columns = [[LaneRow<f32>; 2]; 8];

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
            // The side is found as it is for the faces, so that their count and this share jump together.
            let (a, b, weight) = (
                from(start),
                from(end),
                lanes.each(
                    #[inline(always)]
                    |lane| turn(sub(start, foot(lane)), sub(end, foot(lane))) as f32 * (-0.5 / PI),
                ),
            );
            for z in 0..layers {
                let sum = lanes.load(sums.at(z).at(half));
                lanes.store(
                    sums.at(z).at(half),
                    lanes.each(
                        #[inline(always)]
                        |lane| {
                            let (a, b) = (
                                seen([a[0].of(lane), a[1].of(lane), a[2].of(lane) - z as f32]),
                                seen([b[0].of(lane), b[1].of(lane), b[2].of(lane) - z as f32]),
                            );
                            Real::mul_add(angle(dot(a, b), area(a, b).abs()), weight.of(lane), sum.of(lane))
                        },
                    ),
                );
            }
        }
        BoundaryPart::Dipole(middle, facing) => {
            let (offset, facing) =
                (from(middle), by_axis(|axis| (facing[axis] * inverse * inverse) as f32 / (4.0 * PI)));
            for z in 0..layers {
                let sum = lanes.load(sums.at(z).at(half));
                lanes.store(
                    sums.at(z).at(half),
                    lanes.each(
                        #[inline(always)]
                        |lane| {
                            let offset =
                                [offset[0].of(lane), offset[1].of(lane), offset[2].of(lane) - z as f32];
                            sum.of(lane)
                                + dot(facing, offset)
                                    / (length_squared(offset) * Real::sqrt(length_squared(offset)))
                        },
                    ),
                );
            }
        }
    }
}
