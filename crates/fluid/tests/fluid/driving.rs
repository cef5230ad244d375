//! Graphs, growth, environments, the domain and bad input.

use broadleaf_device::{Graph, Stream};
use broadleaf_fluid::{Collider, Fluid, Method, Start};
use broadleaf_testkit::{Outcome, assert_fails, cpu_stream, on_both_devices};
use broadleaf_volume::{Capacity, Flags, Transform, Volume, VolumeOptions};

use crate::scene::*;

on_both_devices!(
    replay_follows_direct_stepping_on_the_cpu,
    direct_steps_follow_the_cpu,
    an_environment_follows_the_same_run_alone,
    an_overflow_loses_no_step,
    particles_that_leave_are_masked_out,
    a_failed_solve_is_reported,
    bad_input_is_named,
    a_reset_starts_the_counts_again,
);

/// It is against the bowl from the first step. Runs are kept short: a particle that rounding puts in another
/// cell soon makes two of them differ.
fn landing(seed: u64) -> Vec<Vector> {
    block(seed, [0.2, -1.4, 0.0], 10)
}

fn replay_follows_direct_stepping_on_the_cpu(stream: &Stream) -> Outcome {
    for method in METHODS {
        let cpu = cpu_stream();
        let (mut replayed, mut direct) = (
            Fluid::new(stream, &landing(1), bowl().method(method).particles_per_cell(&[8.0]))?,
            Fluid::new(&cpu, &landing(1), bowl().method(method).particles_per_cell(&[8.0]))?,
        );
        let step = Graph::capture(stream, |stream| replayed.step(stream))?;
        for _ in 0..6 {
            step.launch(stream)?;
            direct.step(&cpu)?;
        }
        assert_near(&replayed.positions().to_vec(stream)?, &direct.positions().to_vec(&cpu)?, 1e-4);
        let status = replayed.status(stream)?;
        assert!(status.steps == 6 && status.iterations > 10 && status.unconverged == 0, "{status:?}");
    }
    Ok(())
}

/// It has no graph, so that it also runs under tools that cannot follow a loop in one.
fn direct_steps_follow_the_cpu(stream: &Stream) -> Outcome {
    for method in METHODS {
        let start = [landing(5), landing(6)].concat();
        let ids: Vec<u32> = (0..start.len()).map(|at| (2 * at / start.len()) as u32).collect();
        let stepped = |stream: &Stream| -> Outcome<Vec<Vector>> {
            let mut fluid = Fluid::new(
                stream,
                Start::new(&start).environments(&ids, 2),
                bowl().method(method).particles_per_cell(&[8.0]),
            )?;
            (0..2).try_for_each(|_| fluid.step(stream))?;
            assert!(fluid.status(stream)?.iterations > 10);
            Ok(fluid.positions().to_vec(stream)?)
        };
        assert_near(&stepped(stream)?, &stepped(&cpu_stream())?, 1e-4);
    }
    Ok(())
}

fn an_environment_follows_the_same_run_alone(stream: &Stream) -> Outcome {
    for method in METHODS {
        let parts = [landing(2), block(3, [0.0, 5.0, 0.0], 6), Vec::new(), landing(4)];
        let ids: Vec<u32> = parts.iter().zip(0..).flat_map(|(part, id)| vec![id; part.len()]).collect();
        let mut batch = Fluid::new(
            stream,
            Start::new(&parts.concat()).environments(&ids, 4),
            bowl().method(method).particles_per_cell(&[8.0]),
        )?;
        batch.advance(stream, 5)?;
        let (mut positions, solves) = (&batch.positions().to_vec(stream)?[..], batch.solves(stream)?);
        for (part, solve) in parts.iter().zip(&solves) {
            let mut alone = Fluid::new(stream, part, bowl().method(method).particles_per_cell(&[8.0]))?;
            let status = alone.advance(stream, 5)?;
            assert_near(positions.split_off(..part.len()).unwrap(), &alone.positions().to_vec(stream)?, 1e-4);
            assert!(
                solve.converged() && solve.iterations.abs_diff(status.iterations) <= 2,
                "{solve:?} {status:?}"
            );
        }
        assert!(solves[0].iterations > 10 && solves[1].iterations == 0);
    }
    Ok(())
}

fn an_overflow_loses_no_step(stream: &Stream) -> Outcome {
    for method in METHODS {
        // Pairs of particles part, so first the vertices overflow and then the cells.
        let start: Vec<Vector> =
            (0..40).map(|at| [(at / 2) as f32 * SIZE, 0.01 * (at % 2) as f32, 0.0]).collect();
        let spread = |step: f32| (0..40).map(|at| [at as f32 * step, 0.0, 0.0]).collect::<Vec<Vector>>();
        let room = Capacity::new().voxels(22).growable();
        let mut fluid = Fluid::new(stream, &start, free().method(method).capacity(room))?;
        let pairs: Vec<Vector> = start.iter().map(|&[x, y, z]| [4.0 * x, y, z]).collect();
        for (positions, steps) in [(pairs, 0), (spread(1.0), 1)] {
            let step = Graph::capture(stream, |stream| fluid.step(stream))?;
            fluid.positions().write(stream, &positions)?;
            step.launch(stream)?;
            step.launch(stream)?;
            let status = fluid.status(stream)?;
            assert_eq!((status.steps, status.flags), (steps, Flags::VOXEL_OVERFLOW));
            assert_eq!(fluid.positions().to_vec(stream)?, positions);
            assert_fails!(fluid.step(stream), "relies on its memory");
            fluid.reserve(stream, Capacity::new())?;
            assert_fails!(step.launch(stream), "stale");
            fluid.step(stream)?;
        }
        fluid.positions().write(stream, &spread(150.0))?;
        assert_eq!(fluid.advance(stream, 18)?.steps, 20);
        assert_near(&fluid.velocities().to_vec(stream)?, &[[0.0, -10.0 / 3.0, 0.0]; 40], 1e-3);

        let mut fixed =
            Fluid::new(stream, &start, free().method(method).capacity(Capacity::new().voxels(22)))?;
        fixed.positions().write(stream, &spread(1.0))?;
        assert_fails!(fixed.advance(stream, 1), "capacity is fixed");

        // The voxels grow before the leaves are found not to fit.
        let lattice = |step: f32| -> Vec<Vector> {
            (0..8000).map(|at| [at % 20, at / 20 % 20, at / 400].map(|index| index as f32 * step)).collect()
        };
        let mut partly = Fluid::new(
            stream,
            &lattice(0.1 * SIZE),
            free().method(method).capacity(Capacity::new().leaves(64)),
        )?;
        partly.positions().write(stream, &lattice(8.0 * SIZE))?;
        assert_fails!(partly.advance(stream, 1), "capacity is fixed");
        partly.positions().write(stream, &lattice(0.1 * SIZE))?;
        assert_eq!(partly.advance(stream, 1)?.steps, 1);
    }
    Ok(())
}

fn particles_that_leave_are_masked_out(stream: &Stream) -> Outcome {
    let start = [[0.0f32, -0.99, 0.0], [3.0, 0.9, 0.0], [0.0, 7.0, 0.0], [6.0, 0.9, 0.0]];
    let mut fluid = Fluid::new(stream, &start, free().domain([-9.0, -1.0, -9.0], [9.0, 1.0, 9.0]))?;
    fluid.positions().range(3..4)?.write(stream, &[[f32::NAN; 3]])?;
    assert_fails!(fluid.advance(stream, 10), "particle 3 was masked out");
    let status = fluid.status(stream)?;
    assert_eq!((status.removed, fluid.alive().to_vec(stream)?), (3, vec![0, 1, 0, 0]));
    assert_near(&fluid.positions().to_vec(stream)?[..1], &[[0.0, -0.99 - 60.0 / 3600.0, 0.0]], 1e-5);
    assert_eq!((fluid.advance(stream, 40)?.steps, fluid.grid().counts(stream)?.cells), (50, 0));
    Ok(())
}

fn a_failed_solve_is_reported(stream: &Stream) -> Outcome {
    let mut fluid = Fluid::new(stream, &landing(5), bowl().max_iterations(4))?;
    let status = fluid.advance(stream, 2)?;
    assert_eq!((status.steps, status.unconverged, status.total_iterations), (2, 2, 8));

    let mut fluid = Fluid::new(
        stream,
        Start::new(&landing(5).repeat(2)).environments(&[[0; 1000], [1; 1000]].concat(), 2),
        bowl().method(Method::Nodal),
    )?;
    fluid.velocities().range(0..1)?.write(stream, &[[f32::NAN; 3]])?;
    assert_fails!(fluid.step(stream), "particle 0 was masked out");
    assert_eq!(
        fluid.solves(stream)?.iter().map(|solve| solve.converged()).collect::<Vec<_>>(),
        [false, true]
    );
    Ok(())
}

fn bad_input_is_named(stream: &Stream) -> Outcome {
    let (good, bad) = ([[0.0; 3]; 3], [[0.0; 3], [1e300, 0.0, 0.0], [f64::NAN; 3]]);
    assert_fails!(Fluid::new(stream, &bad, free()), "particle 1 has a position");
    assert_fails!(
        Fluid::new(stream, Start::new(&good).velocities(&bad), free()),
        "particle 1 has a velocity"
    );
    assert_fails!(Fluid::new(stream, Start::new(&good).velocities(&good[..2]), free()), "must be 3 rows");
    assert_fails!(
        Fluid::new(stream, Start::new(&good).environments(&[0, 1, 2], 2), free()),
        "particle 2 has an environment"
    );
    assert_fails!(Fluid::new(stream, &good, free().time_step(0.0)), "time step");
    assert_fails!(
        Fluid::new(stream, &good, free().collider(Collider::Bowl { centre: [0.0; 3], radius: -1.0 })),
        "collider"
    );
    let index = Volume::from_points(stream, &good, &VolumeOptions::new(Transform::uniform(1.0)?))?;
    assert_fails!(Fluid::new(stream, &good, free().level_set(index)), "not OnIndex");
    Ok(())
}

fn a_reset_starts_the_counts_again(stream: &Stream) -> Outcome {
    let mut fluid = Fluid::new(stream, &landing(1), bowl().particles_per_cell(&[8.0]))?;
    fluid.advance(stream, 2)?;
    fluid.reset_status(stream)?;
    let status = fluid.status(stream)?;
    assert_eq!([status.steps, status.substeps, status.total_iterations, status.moved_out], [0; 4]);
    let reset = Graph::capture(stream, |stream| fluid.reset_status(stream))?;
    assert_eq!(fluid.advance(stream, 2)?.steps, 2);
    reset.launch(stream)?;
    assert_eq!(fluid.advance(stream, 1)?.steps, 1);
    Ok(())
}
