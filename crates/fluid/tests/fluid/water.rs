//! The default method, against physics that was worked out or measured elsewhere.

use std::f64::consts::PI;

use broadleaf_cells::Relation;
use broadleaf_device::{Graph, Stream};
use broadleaf_fluid::{Collider, Fluid, FluidOptions, Start};
use broadleaf_testkit::{Outcome, Rng, assert_fails, is_sanitizing, on_both_devices};
use broadleaf_volume::{BoundingBox, Contents, Transform, Volume, VolumeOptions};

use crate::scene::{Vector, length, mean};

on_both_devices!(
    water_too_sparse_to_measure_is_refused,
    water_falls_from_a_ceiling,
    fast_particles_do_not_pass_a_thin_wall,
    each_environment_divides_its_own_step,
);
on_both_devices!(
    long:
    still_water_keeps_its_depth_and_has_hydrostatic_pressure,
    the_density_is_that_of_the_particles,
    a_dam_break_gains_no_energy_and_settles_at_its_depth,
    a_small_slosh_has_the_period_of_linear_theory,
    a_dam_breaks_front_follows_martin_and_moyce,
    a_moving_wall_pushes_the_water,
    particles_inside_a_solid_are_moved_out,
);

pub const CELL: f32 = 0.05;

/// A box from the origin, with so many jittered particles along a cell.
pub fn water(sides: Vector, along_a_cell: f32) -> Vec<Vector> {
    let (mut rng, counts) =
        (Rng::with_seed(1), sides.map(|side| (side / CELL * along_a_cell).round() as usize));
    let place = |at: usize| {
        let node = [at / counts[2] / counts[1], at / counts[2] % counts[1], at % counts[2]];
        [0, 1, 2].map(|axis| (node[axis] as f32 + rng.f32()) / counts[axis] as f32 * sides[axis])
    };
    (0..counts.iter().product()).map(place).collect()
}

pub fn moved(points: &[Vector], by: Vector) -> Vec<Vector> {
    points.iter().map(|point| [0, 1, 2].map(|axis| point[axis] + by[axis])).collect()
}

pub fn tank(corner: f32, sides: Vector) -> FluidOptions {
    FluidOptions::new(CELL.into())
        .collider(Collider::Tank { min: [corner; 3], max: sides.map(|side| corner + side) })
}

/// The mean height, and the mean kinetic energy.
pub fn measures(stream: &Stream, fluid: &Fluid) -> Outcome<(f64, f64)> {
    let velocities = fluid.velocities().to_vec(stream)?;
    let kinetic = velocities.iter().map(|&velocity| f64::from(length(velocity)).powi(2) / 2.0).sum::<f64>();
    Ok((mean(&fluid.positions().to_vec(stream)?)[1], kinetic / velocities.len() as f64))
}

/// A level set of a function of x, with a band of three voxels, whose leaves cover a unit cube.
fn slab(stream: &Stream, distance: impl Fn(f32) -> f32) -> Outcome<Volume> {
    let options = VolumeOptions::new(Transform::uniform(0.025)?).contents(Contents::values(0.075f32));
    let volume = Volume::from_box(stream, BoundingBox { min: [-16; 3], max: [55; 3] }, &options)?;
    let voxels = volume.voxels(stream)?.to_vec(stream)?;
    let values: Vec<_> =
        voxels.iter().map(|voxel| distance(0.025 * voxel[0] as f32).clamp(-0.075, 0.075)).collect();
    volume.store(stream, &voxels, &values)?;
    Ok(volume)
}

fn still_water_keeps_its_depth_and_has_hydrostatic_pressure(stream: &Stream) -> Outcome {
    // The walls lie on the cubes' sides, on the vertices, between the two, and just off the sides.
    for (corner, seconds) in [(0.0, 60), (0.025, 5), (0.011, 5), (0.0025, 5), (0.0475, 5)] {
        let start = moved(&water([0.4, 0.4, 0.15], 2.0), [corner; 3]);
        let mut fluid = Fluid::new(stream, &start, tank(corner, [0.4, 1.0, 0.15]))?;
        for _ in 0..seconds {
            assert_eq!(fluid.advance(stream, 60)?.unconverged, 0);
            let (height, kinetic) = measures(stream, &fluid)?;
            assert!(
                ((height - f64::from(corner)) / 0.2 - 1.0).abs() < 0.005 && kinetic < 1e-4,
                "{height} {kinetic}"
            );
        }
        assert!(measures(stream, &fluid)?.1 < 1e-5, "the water stirs with walls at {corner}");
        let coords: Vec<[i32; 3]> =
            fluid.grid().table(stream, Relation::CellCoords)?.cast()?.to_vec(stream)?;
        for (coord, pressure) in coords.into_iter().zip(fluid.pressures(stream)?) {
            let depth = corner + 0.4 - CELL * coord[1] as f32;
            assert!(
                depth < 2.0 * CELL || (pressure / (10.0 * depth) - 1.0).abs() < 0.03,
                "{coord:?} has {pressure}"
            );
        }
    }
    Ok(())
}

fn water_too_sparse_to_measure_is_refused(stream: &Stream) -> Outcome {
    for particles in [200, 1000, 2500, 3200, 4000, 6000, 8000] {
        let scattered = broadleaf_testkit::cube(&mut Rng::with_seed(3), particles, 20.0 * CELL);
        let options = FluidOptions::new(CELL.into());
        assert_fails!(Fluid::new(stream, &scattered, options), "too few to measure its density");
    }
    Ok(())
}

fn the_density_is_that_of_the_particles(stream: &Stream) -> Outcome {
    let parts = [1.5, 2.5, 3.0].map(|along| water([0.4, 0.4, 0.2], along));
    let ids: Vec<u32> = parts.iter().zip(0..).flat_map(|(part, id)| vec![id; part.len()]).collect();
    let start = parts.concat();
    let mut fluid = Fluid::new(stream, Start::new(&start).environments(&ids, 3), tank(0.0, [0.4, 1.0, 0.2]))?;
    fluid.advance(stream, 180)?;
    let mut positions = &fluid.positions().to_vec(stream)?[..];
    for (part, density) in parts.iter().zip(fluid.particles_per_cell(stream)?) {
        assert!((density * 256.0 / part.len() as f32 - 1.0).abs() < 0.01, "{density}");
        assert!((mean(positions.split_off(..part.len()).unwrap())[1] / 0.2 - 1.0).abs() < 0.02);
    }
    Ok(())
}

fn a_dam_break_gains_no_energy_and_settles_at_its_depth(stream: &Stream) -> Outcome {
    let sides = [1.0, 1.0, 0.15];
    let (mut fluid, mut last) = (Fluid::new(stream, &water([0.4, 0.8, 0.15], 2.0), tank(0.0, sides))?, 4.0);
    for half_second in 1..=30 {
        fluid.advance(stream, 30)?;
        let (height, kinetic) = measures(stream, &fluid)?;
        assert!(kinetic + 10.0 * height < last + 0.01, "{kinetic} at {height} after {last}");
        assert!(half_second < 20 || (height / 0.16 - 1.0).abs() < 0.03, "{height}");
        last = f64::min(last, kinetic + 10.0 * height);
        let positions = fluid.positions().to_vec(stream)?;
        assert!(
            positions.iter().all(|point| (0..3).all(|axis| point[axis] > 0.0 && point[axis] < sides[axis]))
        );
    }
    Ok(())
}

fn a_small_slosh_has_the_period_of_linear_theory(stream: &Stream) -> Outcome {
    let mut start = water([1.0, 0.5, 0.15], 2.0);
    start.retain(|&[x, y, _]| f64::from(y) < 0.4 + 0.02 * (PI * f64::from(x)).cos());
    let (mut fluid, mut last, mut turns) =
        (Fluid::new(stream, &start, tank(0.0, [1.0, 1.0, 0.15]))?, 0.0, Vec::new());
    for step in 0..200 {
        fluid.advance(stream, 1)?;
        let flow = mean(&fluid.velocities().to_vec(stream)?)[0];
        turns.extend((flow * last < 0.0).then(|| (f64::from(step) + last / (last - flow)) / 60.0));
        last = flow;
    }
    let expected = 2.0 * PI / (10.0 * PI * (0.4 * PI).tanh()).sqrt();
    assert!(((turns[4] - turns[0]) / (2.0 * expected) - 1.0).abs() < 0.03, "{turns:?}");
    Ok(())
}

fn a_dam_breaks_front_follows_martin_and_moyce(stream: &Stream) -> Outcome {
    // Martin and Moyce 1952, figure 3, as PySPH reads it: the time in sqrt(a / 2g), and the front in widths a.
    let times = [0.832, 1.219, 1.997, 2.547, 3.345, 4.034, 4.418, 5.091];
    let fronts = [1.217, 1.474, 2.292, 2.995, 4.134, 4.944, 5.881, 6.980];
    let mut fluid = Fluid::new(stream, &water([0.5, 1.0, 0.15], 2.0), tank(0.0, [5.0, 9.0, 0.15]))?;
    let mut found = vec![1.0];
    for _ in 0..50 {
        fluid.advance(stream, 1)?;
        found.push(
            fluid
                .positions()
                .to_vec(stream)?
                .iter()
                .map(|point| f64::from(point[0]) / 0.5)
                .fold(0.0, f64::max),
        );
    }
    for (time, measured) in times.into_iter().zip(fronts) {
        let step = time / 40f64.sqrt() * 60.0;
        let front = found[step as usize] + step.fract() * (found[step as usize + 1] - found[step as usize]);
        assert!((0.95..1.25).contains(&(front / measured)), "{front} at {time}, for {measured}");
    }
    Ok(())
}

fn water_falls_from_a_ceiling(stream: &Stream) -> Outcome {
    let start = moved(&water([0.4, 0.3, 0.2], 2.0), [0.0, 0.7, 0.0]);
    let mut fluid = Fluid::new(stream, &start, tank(0.0, [0.4, 1.0, 0.2]))?;
    fluid.advance(stream, 18)?;
    // A free fall would take it down by 0.475.
    assert!(fluid.positions().to_vec(stream)?.iter().all(|point| point[1] < 0.6));
    Ok(())
}

fn fast_particles_do_not_pass_a_thin_wall(stream: &Stream) -> Outcome {
    for max_travel in [3.0, f32::INFINITY] {
        let start = moved(&water([0.15; 3], 2.0), [0.1, 0.4, 0.4]);
        let (velocities, wall) =
            (vec![[40.0, 0.0, 0.0]; start.len()], slab(stream, |x| (x - 0.6).abs() - 0.015)?);
        let options = tank(0.0, [1.0; 3]).level_set(wall).max_travel(max_travel);
        let mut fluid = Fluid::new(stream, Start::new(&start).velocities(&velocities), options)?;
        for _ in 0..8 {
            fluid.step(stream)?;
            assert!(fluid.positions().to_vec(stream)?.iter().all(|point| point[0] < 0.585));
        }
        let status = fluid.status(stream)?;
        assert_eq!((status.steps, status.substeps > 12, status.moved_out), (8, max_travel == 3.0, 0));
    }
    Ok(())
}

fn each_environment_divides_its_own_step(stream: &Stream) -> Outcome {
    let (start, velocities) = ([[0.0f32; 3]; 2], [[0.0, 0.0, 0.0], [42.0, 0.0, 0.0]]);
    let start = Start::new(&start).velocities(&velocities).environments(&[0, 1], 2);
    let mut fluid = Fluid::new(stream, start, FluidOptions::new(CELL.into()).max_travel(3.0))?;
    // A captured step is a loop, in which racecheck crashes.
    if is_sanitizing() {
        (0..2).try_for_each(|_| fluid.step(stream))?;
    } else {
        let step = Graph::capture(stream, |stream| fluid.step(stream))?;
        (0..2).try_for_each(|_| step.launch(stream))?;
    }
    let (status, positions) = (fluid.status(stream)?, fluid.positions().to_vec(stream)?);
    assert_eq!((status.steps, status.substeps), (2, 10));
    assert!(
        (positions[0][1] + 30.0 / 3600.0).abs() < 1e-6 && (positions[1][0] - 1.4).abs() < 1e-5,
        "{positions:?}"
    );
    assert!((positions[1][1] + 550.0 / 90_000.0).abs() < 1e-5, "{positions:?}");
    Ok(())
}

fn a_moving_wall_pushes_the_water(stream: &Stream) -> Outcome {
    let start = water([0.6, 0.2, 0.15], 2.0);
    let (mut piston, mut carried) = (
        Fluid::new(stream, &start, tank(0.0, [0.6, 1.0, 0.15]).level_set(slab(stream, |x| x)?))?,
        Fluid::new(stream, &start, tank(0.0, [0.6, 1.0, 0.15]))?,
    );
    let step = Graph::capture(stream, |stream| piston.step(stream).and_then(|()| carried.step(stream)))?;
    for (speed, steps) in [(0.1, 180), (0.0, 240)] {
        piston.level_set_velocity()?.write(stream, &[[speed, 0.0, 0.0]])?;
        carried.collider_velocity()?.write(stream, &[[speed, 2.0 * speed, 0.0]])?;
        (0..steps).try_for_each(|_| step.launch(stream))?;
    }
    assert_eq!((piston.status(stream)?.steps, carried.status(stream)?.steps), (420, 420));
    // In half the length the water stands twice as high.
    let positions = piston.positions().to_vec(stream)?;
    assert!(positions.iter().all(|point| point[0] > 0.3) && (mean(&positions)[1] / 0.2 - 1.0).abs() < 0.03);
    let [x, y, _] = mean(&carried.positions().to_vec(stream)?);
    assert!((x - 0.6).abs() < 0.015 && (y - 0.7).abs() < 0.003, "{x} {y}");

    carried.collider_velocity()?.write(stream, &[[f32::NAN; 3]])?;
    assert_fails!(carried.step(stream), "environment 0 has a solid whose offset or velocity is not finite");
    assert!(carried.alive().to_vec(stream)?.iter().all(|&alive| alive == 1));
    Ok(())
}

fn particles_inside_a_solid_are_moved_out(stream: &Stream) -> Outcome {
    // Some are under the floor, and some too deep in the level set for it to have a gradient.
    let start = moved(&water([0.8, 0.3, 0.2], 2.0), [0.0, -0.05, 0.0]);
    let mut fluid =
        Fluid::new(stream, &start, tank(0.0, [0.8, 1.0, 0.2]).level_set(slab(stream, |x| x - 0.2)?))?;
    let is_buried = |point: &Vector| point[0] < 0.2 || point[1] < 0.0;
    assert_eq!(
        fluid.status(stream)?.moved_out as usize,
        start.iter().filter(|point| is_buried(point)).count()
    );
    assert!(!fluid.positions().to_vec(stream)?.iter().any(is_buried));
    fluid.advance(stream, 360)?;
    assert!((measures(stream, &fluid)?.0 / 0.2 - 1.0).abs() < 0.03, "{:?}", measures(stream, &fluid)?);

    fluid.velocities().range(7..8)?.write(stream, &[[f32::NAN; 3]])?;
    assert_fails!(fluid.step(stream), "particle 7 was masked out");
    assert_eq!(fluid.advance(stream, 1)?.removed, 1);
    Ok(())
}
