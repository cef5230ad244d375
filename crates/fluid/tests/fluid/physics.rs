//! What the equations promise.

use broadleaf_cells::Relation;
use broadleaf_device::Stream;
use broadleaf_fluid::{Collider, Fluid, Method, Start};
use broadleaf_testkit::{Outcome, Rng, cube, on_both_devices, usual_or_sanitized};
use broadleaf_volume::{BoundingBox, Contents, Transform, Volume, VolumeOptions};

use crate::scene::*;

on_both_devices!(
    free_fall_follows_the_discrete_formula,
    particles_on_faces_and_vertices_lose_no_speed,
    a_step_conserves_momentum,
    the_transfers_reproduce_an_affine_field,
    the_projection_removes_the_divergence,
    a_tiny_world_is_solved_as_well,
    water_at_rest_has_hydrostatic_pressure,
    a_level_set_acts_as_its_analytic_shape,
);
on_both_devices!(
    long:
    energy_does_not_grow,
);

fn free_fall_follows_the_discrete_formula(stream: &Stream) -> Outcome {
    for method in METHODS {
        let start: Vec<Vector> =
            (0..512).map(|at| [at / 64, at / 8 % 8, at % 8].map(|along| 0.125 * along as f32)).collect();
        let mut fluid = Fluid::new(stream, &start, free().method(method))?;
        fluid.advance(stream, 20)?;
        let drop = 10.0 * (20.0 * 21.0 / 2.0) / 3600.0;
        assert_near(
            &fluid.positions().to_vec(stream)?,
            &start.iter().map(|&[x, y, z]| [x, y - drop, z]).collect::<Vec<_>>(),
            2e-5,
        );
        assert_near(&fluid.velocities().to_vec(stream)?, &[[0.0, -10.0 / 3.0, 0.0]; 512], 1e-4);
    }
    Ok(())
}

fn particles_on_faces_and_vertices_lose_no_speed(stream: &Stream) -> Outcome {
    for method in METHODS {
        // Each step moves them by exactly half a cell.
        let start: Vec<Vector> =
            (0..216).map(|at| [at / 36, at / 6 % 6, at % 6].map(|along| 0.125 * along as f32)).collect();
        let (velocities, options) =
            ([[1.0, -1.0, 0.0]; 216], free().method(method).gravity([0.0; 3]).time_step(0.125));
        let mut fluid = Fluid::new(stream, Start::new(&start).velocities(&velocities), options)?;
        assert_eq!(fluid.advance(stream, 6)?.unconverged, 0);
        assert_near(&fluid.velocities().to_vec(stream)?, &velocities, 1e-4);
    }
    Ok(())
}

fn stirred(stream: &Stream, start: &[Vector], scale: f32, method: Method) -> Outcome<Fluid> {
    let scaled = |vectors: &[Vector]| {
        vectors.iter().map(|vector| vector.map(|along| along * scale)).collect::<Vec<_>>()
    };
    let (positions, velocities) = (scaled(start), scaled(&cube(&mut Rng::with_seed(2), start.len(), 4.0)));
    let options = broadleaf_fluid::FluidOptions::new((SIZE * scale).into()).gravity([0.0; 3]).method(method);
    Ok(Fluid::new(stream, Start::new(&positions).velocities(&velocities), options)?)
}

fn a_step_conserves_momentum(stream: &Stream) -> Outcome {
    let mut fluid = stirred(stream, &block(2, [0.3; 3], 12), 1.0, Method::Nodal)?;
    let before = mean(&fluid.velocities().to_vec(stream)?);
    fluid.advance(stream, 3)?;
    let after = mean(&fluid.velocities().to_vec(stream)?);
    assert!(
        (0..3).all(|axis| before[axis].abs() > 1e-3 && (after[axis] - before[axis]).abs() < 1e-6),
        "{before:?} {after:?}"
    );
    Ok(())
}

fn the_transfers_reproduce_an_affine_field(stream: &Stream) -> Outcome {
    for method in METHODS {
        let (start, matrix) =
            (block(3, [0.1; 3], 8), [[0.5, 1.0, -0.25], [0.0, 0.25, 2.0], [-1.5, 0.75, -0.75]]);
        let field = |&[x, y, z]: &Vector| matrix.map(|row| 0.5 + row[0] * x + row[1] * y + row[2] * z);
        let velocities: Vec<Vector> = start.iter().map(field).collect();
        let mut fluid = Fluid::new(
            stream,
            Start::new(&start).velocities(&velocities),
            free().method(method).gravity([0.0; 3]),
        )?;
        fluid.affine().write(stream, &[matrix; 512])?;
        fluid.step(stream)?;
        assert_near(&fluid.velocities().to_vec(stream)?, &velocities, 2e-5);
        assert_near(fluid.affine().to_vec(stream)?.as_flattened(), &matrix.repeat(512), 2e-4);
    }
    Ok(())
}

fn the_projection_removes_the_divergence(stream: &Stream) -> Outcome {
    let start = block(4, [0.0; 3], 16);
    let mut fluid = stirred(stream, &start, 1.0, Method::Nodal)?;
    let status = fluid.advance(stream, 1)?;
    let (grid, velocities) = (fluid.grid(), fluid.vertex_velocities(stream)?);
    let corners: Vec<[i32; 8]> = grid.table(stream, Relation::CellVertices)?.cast()?.to_vec(stream)?;
    let (cells, locals) = grid.locate::<f64>(stream, &start)?;
    let mut integrals = vec![0.0; corners.len()];
    for (cell, local) in cells.to_vec(stream)?.into_iter().zip(locals.to_vec(stream)?) {
        for (corner, axis) in (0..24).map(|at| (at / 3, at % 3)) {
            let is_high = |axis: usize| corner >> (2 - axis) & 1 != 0;
            let weight = |axis: usize| if is_high(axis) { local[axis] } else { 1.0 - local[axis] };
            let slope =
                if is_high(axis) { 1.0 } else { -1.0 } * weight((axis + 1) % 3) * weight((axis + 2) % 3);
            let velocity = velocities[corners[cell as usize][corner] as usize][axis];
            integrals[cell as usize] += slope * f64::from(velocity * SIZE * SIZE / 8.0);
        }
    }
    let (residual, solve) =
        (integrals.iter().map(|part| part * part).sum::<f64>().sqrt(), fluid.solves(stream)?[0]);
    assert!(solve.converged() && solve.initial_residual > 0.3 && status.max_divergence < 1e-4, "{solve:?}");
    assert!(residual < 1.1e-6 * f64::from(solve.initial_residual.max(1.0)), "{residual} {solve:?}");
    assert!((residual / f64::from(solve.residual) - 1.0).abs() < 0.1, "{residual} {solve:?}");
    Ok(())
}

fn a_tiny_world_is_solved_as_well(stream: &Stream) -> Outcome {
    for method in METHODS {
        let mut fluid = stirred(stream, &block(4, [0.0; 3], 10), 1e-4, method)?;
        fluid.step(stream)?;
        let solve = fluid.solves(stream)?[0];
        let tolerance = if method == Method::Nodal { 2e-5 } else { 1e-4 };
        assert!(solve.converged() && solve.residual < tolerance * solve.initial_residual, "{solve:?}");
    }
    Ok(())
}

fn energy_does_not_grow(stream: &Stream) -> Outcome {
    let mut fluid = Fluid::new(stream, &block(5, [0.3, -0.6, 0.0], 12), bowl().method(Method::Nodal))?;
    let mut energies = Vec::new();
    for _ in 0..8 {
        let (positions, velocities) = (fluid.positions().to_vec(stream)?, fluid.velocities().to_vec(stream)?);
        let kinetic =
            velocities.iter().map(|&velocity| f64::from(length(velocity)).powi(2) / 2.0).sum::<f64>();
        energies.push(kinetic / positions.len() as f64 + 10.0 * mean(&positions)[1]);
        assert!(positions.iter().all(|&[x, y, z]| length([x, y.min(0.0), z]) < 2.0 + 2.0 * SIZE));
        assert_eq!(fluid.advance(stream, 8)?.unconverged, 0);
    }
    assert!(energies.is_sorted_by(|earlier, later| earlier > later), "{energies:?}");
    Ok(())
}

fn water_at_rest_has_hydrostatic_pressure(stream: &Stream) -> Outcome {
    for method in METHODS {
        // The walls are on vertices, and an even lattice integrates exactly.
        let start: Vec<Vector> = (0..512)
            .map(|at| [at / 64, at / 8 % 8, at % 8].map(|along| 0.1875 + 0.125 * along as f32))
            .collect();
        let tank = Collider::Tank { min: [0.125; 3], max: [1.125, f32::INFINITY, 1.125] };
        let mut fluid = Fluid::new(stream, &start, free().method(method).collider(tank).tolerance(1e-6))?;
        fluid.advance(stream, 5)?;
        assert_near(&fluid.positions().to_vec(stream)?, &start, 1e-5);
        let coords: Vec<[i32; 3]> =
            fluid.grid().table(stream, Relation::CellCoords)?.cast()?.to_vec(stream)?;
        for (coord, pressure) in coords.into_iter().zip(fluid.pressures(stream)?) {
            assert!(
                (pressure - 10.0 * (1.125 - SIZE * coord[1] as f32)).abs() < 1e-2,
                "{coord:?} has {pressure}"
            );
        }
    }
    Ok(())
}

fn a_level_set_acts_as_its_analytic_shape(stream: &Stream) -> Outcome {
    for method in METHODS {
        let options = VolumeOptions::new(Transform::uniform(0.5)?).contents(Contents::values(9f32));
        let slope = Volume::from_box(stream, BoundingBox { min: [-8; 3], max: [7; 3] }, &options)?;
        let voxels = slope.voxels(stream)?.to_vec(stream)?;
        let heights: Vec<f32> =
            voxels.iter().map(|&[x, y, _]| 0.5 * (0.6 * x as f32 + 0.8 * y as f32) + 0.8 * 0.77).collect();
        slope.store(stream, &voxels, &heights)?;
        let plane = Collider::Plane { point: [0.0, -0.77, 0.0], normal: [3.0, 4.0, 0.0] };
        let start = block(6, [0.0, 0.2, 0.0], 8);
        let (mut sampled, mut analytic) = (
            Fluid::new(stream, &start, free().method(method).level_set(slope))?,
            Fluid::new(stream, &start, free().method(method).collider(plane))?,
        );
        let (steps, least_slide) = usual_or_sanitized((24, 0.02), (10, 0.0));
        sampled.advance(stream, steps)?;
        analytic.advance(stream, steps)?;
        let (positions, expected) =
            (sampled.positions().to_vec(stream)?, analytic.positions().to_vec(stream)?);
        assert!(mean(&positions)[0] > least_slide);
        assert!((0..3).all(|axis| (mean(&positions)[axis] - mean(&expected)[axis]).abs() < 1e-3));
    }
    Ok(())
}
