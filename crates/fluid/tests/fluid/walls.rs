//! Level sets with thin walls and sharp edges hold water as an analytic tank does.

use broadleaf_device::Stream;
use broadleaf_fluid::{Fluid, FluidOptions, Start};
use broadleaf_testkit::{Outcome, on_both_devices};
use broadleaf_volume::{BoundingBox, Contents, Transform, Volume, VolumeOptions};

use crate::scene::{Vector, length, mean};
use crate::water::{CELL, measures, moved, tank, water};

on_both_devices!(buried_particles_come_out_nearby);
on_both_devices!(
    long:
    drops_fall_from_under_a_thin_shelf,
    water_rests_in_a_cup_that_moves_steadily,
    a_box_keeps_its_water_however_thin,
    a_thin_wall_keeps_two_levels,
);

/// A level set with a band of three voxels, whose leaves reach from -0.15 to 0.7.
fn solid(stream: &Stream, voxel: f32, distance: impl Fn(Vector) -> f32) -> Outcome<Volume> {
    let options =
        VolumeOptions::new(Transform::uniform(voxel.into())?).contents(Contents::values(3.0 * voxel));
    let bounds = BoundingBox { min: [(-0.15 / voxel) as i32; 3], max: [(0.7 / voxel) as i32; 3] };
    let volume = Volume::from_box(stream, bounds, &options)?;
    let voxels = volume.voxels(stream)?.to_vec(stream)?;
    let value = |at: &[i32; 3]| distance(at.map(|c| voxel * c as f32)).clamp(-3.0 * voxel, 3.0 * voxel);
    volume.store(stream, &voxels, &voxels.iter().map(value).collect::<Vec<_>>())?;
    Ok(volume)
}

/// The signed distance to a box round the origin.
fn to_box(point: Vector, half: Vector) -> f32 {
    let beyond = [0, 1, 2].map(|axis| point[axis].abs() - half[axis]);
    length(beyond.map(|c| c.max(0.0))) + beyond[0].max(beyond[1]).max(beyond[2]).min(0.0)
}

fn a_box_keeps_its_water_however_thin(stream: &Stream) -> Outcome {
    // In cells: the walls, the voxels and where the box lies. Then its turn about y.
    let cases =
        [(3.0, 0.25, 0.5, 0.0), (0.25, 0.125, 0.9, 0.0), (0.5, 0.25, 0.3, 0.4), (0.25, 0.25, 0.75, 0.0)];
    for (wall, voxel, offset, turn) in cases {
        let ((sin, cos), half, offset) = (f32::sin_cos(turn), [0.2, 0.25, 0.2], offset * CELL);
        let turned = |[x, y, z]: Vector, sin: f32| [cos * x + sin * z, y, cos * z - sin * x];
        let local = |point: Vector| turned(point.map(|c| c - 0.25 - offset), -sin);
        let shell =
            |point| (-to_box(local(point), half)).max(to_box(local(point), half.map(|c| c + wall * CELL)));
        let start: Vec<_> = moved(&water([0.4, 0.25, 0.4], 2.0), half.map(|c| -c))
            .iter()
            .map(|&point| turned(point, sin))
            .collect();
        let options = FluidOptions::new(CELL.into()).level_set(solid(stream, voxel * CELL, shell)?);
        let mut fluid = Fluid::new(stream, &moved(&start, [0.25 + offset; 3]), options)?;
        fluid.advance(stream, 120)?;
        let (height, kinetic) = measures(stream, &fluid)?;
        assert!(fluid.positions().to_vec(stream)?.into_iter().all(|point| to_box(local(point), half) < 0.0));
        let depth = (height - f64::from(offset)) / 0.125;
        assert!((depth - 1.0).abs() < 0.01 && kinetic < 1e-4, "{depth} and {kinetic} with walls of {wall}");
    }
    Ok(())
}

fn a_thin_wall_keeps_two_levels(stream: &Stream) -> Outcome {
    for middle in [0.31, 0.325] {
        let (left, right) = (water([middle - 0.01, 0.4, 0.2], 2.0), water([0.59 - middle, 0.2, 0.2], 2.0));
        let wall = solid(stream, 0.01, |[x, ..]| (x - middle).abs() - 0.01)?;
        let start = [&left[..], &moved(&right, [middle + 0.01, 0.0, 0.0])].concat();
        let mut fluid = Fluid::new(stream, &start, tank(0.0, [0.6, 0.6, 0.2]).level_set(wall))?;
        fluid.advance(stream, 120)?;
        let positions = fluid.positions().to_vec(stream)?;
        let (high, low) = positions.split_at(left.len());
        assert!(high.iter().all(|point| point[0] < middle) && low.iter().all(|point| point[0] > middle));
        let depths = [mean(high)[1] / 0.2, mean(low)[1] / 0.1];
        assert!(depths.iter().all(|depth| (depth - 1.0).abs() < 0.02), "{depths:?}");
    }
    Ok(())
}

fn drops_fall_from_under_a_thin_shelf(stream: &Stream) -> Outcome {
    for height in [0.31, 0.325] {
        let shelf = solid(stream, 0.005, |[_, y, _]| (y - height).abs() - 0.005)?;
        let drops = [[0.05, height - 0.007, 0.05], [0.12, height - 0.015, 0.14]];
        let start = [&drops[..], &moved(&water([0.2, 0.15, 0.2], 2.0), [0.0, height + 0.005, 0.0])].concat();
        let mut fluid = Fluid::new(stream, &start, tank(0.0, [0.2, 0.7, 0.2]).level_set(shelf))?;
        fluid.advance(stream, 30)?;
        let positions = fluid.positions().to_vec(stream)?;
        assert!(positions[..2].iter().all(|drop| drop[1] < 0.01));
        assert!(((mean(&positions[2..])[1] - f64::from(height + 0.005)) / 0.075 - 1.0).abs() < 0.02);
    }
    Ok(())
}

fn water_rests_in_a_cup_that_moves_steadily(stream: &Stream) -> Outcome {
    let (velocity, from_axis) = ([0.0, -2.0, 0.0], |[x, _, z]: Vector| (x - 0.263).hypot(z - 0.23));
    let cup = solid(stream, 0.0125, |point| (0.17 - from_axis(point)).min(point[1]))?;
    let start: Vec<_> =
        water([0.5, 0.2, 0.5], 2.0).into_iter().filter(|&point| from_axis(point) < 0.17).collect();
    // Beyond its leaves the level set is outside, which the water never reaches.
    let (velocities, options) = (vec![velocity; start.len()], FluidOptions::new(CELL.into()).level_set(cup));
    let mut fluid = Fluid::new(stream, Start::new(&start).velocities(&velocities), options)?;
    fluid.level_set_velocity()?.write(stream, &[velocity])?;
    fluid.advance(stream, 200)?;
    let relative = moved(&fluid.velocities().to_vec(stream)?, velocity.map(|c| -c));
    let speed = (relative.iter().map(|&own| length(own).powi(2)).sum::<f32>() / start.len() as f32).sqrt();
    assert!(speed < 0.015, "{speed}");
    Ok(())
}

fn buried_particles_come_out_nearby(stream: &Stream) -> Outcome {
    let from_middle = |point: Vector| length(point.map(|c| c - 0.25));
    let (start, ball) = (water([0.5; 3], 3.0), solid(stream, 0.0125, |point| from_middle(point) - 0.14)?);
    let fluid = Fluid::new(stream, &start, FluidOptions::new(CELL.into()).level_set(ball))?;
    for (&before, after) in start.iter().zip(fluid.positions().to_vec(stream)?) {
        assert!(
            from_middle(before) > 0.14 || (0.139..0.17).contains(&from_middle(after)),
            "{before:?} went to {after:?}"
        );
    }
    Ok(())
}
