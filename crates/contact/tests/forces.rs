//! The barrier and friction against brute force and finite differences, directly and in a graph.

use broadleaf_algorithms::Flags;
use broadleaf_contact::potential::{Contact, ContactOptions, Eigenvalues, Friction, Hessian, Potential};
use broadleaf_contact::{CollisionMesh, MeshOptions, Motion, edges_of};
use broadleaf_device::{Buffer, Graph, Stream};
use broadleaf_geometry::{Point, Primitives, distance_squared};
use broadleaf_testkit::{Outcome, assert_fails, on_both_devices};

const DHAT: f64 = 0.45;

/// Two rough sheets, `gap` apart.
fn sheets(side: u32, gap: f64, roughness: f64) -> (Vec<Point>, Vec<[u32; 3]>) {
    let mut random = fastrand::Rng::with_seed(7);
    let vertices = (0..2 * side * side).map(|at| {
        let [layer, row, column] = [at / side / side, at / side % side, at % side].map(f64::from);
        [row + 0.31 * layer, column + 0.17 * layer, gap * layer].map(|along| along + roughness * random.f64())
    });
    let corners = (0..2 * side * side).filter(|at| at / side % side + 1 < side && at % side + 1 < side);
    (
        vertices.collect(),
        corners.flat_map(|at| [[at, at + side, at + side + 1], [at, at + side + 1, at + 1]]).collect(),
    )
}

fn contact(stream: &Stream, rest: &[Point], faces: &[[u32; 3]], options: ContactOptions) -> Outcome<Contact> {
    Ok(Contact::new(stream, CollisionMesh::new(stream, rest, &MeshOptions::new().faces(faces))?, &options)?)
}

fn times(stream: &Stream, hessian: &Hessian, vector: &[Point]) -> Outcome<Vec<f64>> {
    let (offsets, count) = (hessian.offsets().to_vec(stream)?, hessian.stored(stream)?);
    let (columns, blocks) = (
        hessian.columns().range(0..count)?.to_vec(stream)?,
        hessian.blocks().range(0..9 * count)?.to_vec(stream)?,
    );
    let entry = |row: usize| {
        let product =
            |block: usize| dot(&blocks[9 * block + 3 * (row % 3)..][..3], &vector[columns[block] as usize]);
        (offsets[row / 3] as usize..offsets[row / 3 + 1] as usize).map(product).sum()
    };
    Ok((0..3 * vector.len()).map(entry).collect())
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    let error: Vec<_> = found.iter().zip(expected).map(|(a, b)| a - b).collect();
    let share = (dot(&error, &error) / dot(expected, expected)).sqrt();
    assert!(share <= tolerance, "off by {share}");
}

/// `update` takes the potential to the points.
fn check_derivatives<P: std::ops::DerefMut<Target = Potential>>(
    stream: &Stream,
    potential: &mut P,
    points: &[Point],
    update: impl Fn(&mut P, &Vec<Point>) -> Outcome,
) -> Outcome {
    let (mut random, step) = (fastrand::Rng::with_seed(1), 1e-8);
    let way: Vec<Point> = points.iter().map(|_| [0; 3].map(|_| random.f64() - 0.5)).collect();
    let mut at = |share: f64| -> Outcome<_> {
        update(
            potential,
            &points
                .iter()
                .zip(&way)
                .map(|(point, way)| [0, 1, 2].map(|axis| point[axis] + share * way[axis]))
                .collect(),
        )?;
        Ok((potential.energy(stream)?, potential.gradient(stream)?.to_vec(stream)?))
    };
    let (ahead, behind, (_, gradient)) = (at(step)?, at(-step)?, at(0.0)?);
    assert_close(&[(ahead.0 - behind.0) / (2.0 * step)], &[dot(&gradient, way.as_flattened())], 1e-5);
    let slopes: Vec<_> = ahead.1.iter().zip(&behind.1).map(|(a, b)| (a - b) / (2.0 * step)).collect();
    assert_close(&times(stream, &potential.hessian(stream, Eigenvalues::Exact)?, &way)?, &slopes, 1e-5);

    let product = potential.hessian_product(stream, Eigenvalues::Clamped, &way)?.to_vec(stream)?;
    let hessian = potential.hessian(stream, Eigenvalues::Clamped)?;
    assert_close(&times(stream, &hessian, &way)?, &product, 1e-12);
    assert!(dot(&product, way.as_flattened()) >= dot(&slopes, way.as_flattened()).max(0.0) * (1.0 - 1e-5));
    let mut unit = vec![[0.0; 3]; way.len()];
    unit[0][2] = 1.0;
    let diagonal = potential.hessian_diagonal(stream, Eigenvalues::Clamped)?.to_vec(stream)?;
    assert_close(&diagonal[6..9], &times(stream, &hessian, &unit)?[..3], 1e-12);
    Ok(())
}

fn the_energy_is_the_sum_over_all_pairs(stream: &Stream) -> Outcome {
    let (points, faces) = sheets(6, 0.3, 0.1);
    let (edges, mut expected) = (edges_of(&faces), 0.0);
    let mut add = |kind, vertices: [u32; 4], factor: f64| {
        let squared = distance_squared(kind, vertices.map(|vertex| points[vertex as usize])).min(DHAT * DHAT);
        expected -= 2.0 * factor * (squared - DHAT * DHAT).powi(2) * (squared / DHAT / DHAT).ln();
    };
    for vertex in 0..points.len() as u32 {
        faces
            .iter()
            .filter(|face| !face.contains(&vertex))
            .for_each(|&[a, b, c]| add(Primitives::TrianglePoint, [a, b, c, vertex], 1.0));
    }
    for (at, &[a, b]) in edges.iter().enumerate() {
        for &[c, d] in edges[..at].iter().filter(|other| !other.contains(&a) && !other.contains(&b)) {
            let [u, v] = [[a, b], [c, d]].map(|ends| {
                broadleaf_geometry::vector::sub(points[ends[0] as usize], points[ends[1] as usize])
            });
            let share = (1e3 * (1.0 - dot(&u, &v).powi(2) / dot(&u, &u) / dot(&v, &v))).min(1.0);
            add(Primitives::EdgeEdge, [a, b, c, d], share * (2.0 - share));
        }
    }
    assert_close(
        &[contact(stream, &points, &faces, ContactOptions::new(DHAT, 2.0))?.energy(stream)?],
        &[expected],
        1e-10,
    );
    Ok(())
}

fn derivatives_match_finite_differences(stream: &Stream) -> Outcome {
    for (roughness, is_convergent) in [(0.1, false), (0.02, true)] {
        let (points, faces) = sheets(12, 0.3, roughness);
        let options =
            ContactOptions::new(DHAT, 3.0).dmin(0.05).area_weighted(is_convergent).convergent(is_convergent);
        let mut contact = contact(stream, &points, &faces, options)?;
        check_derivatives(stream, &mut contact, &points, |contact, points| {
            Ok(contact.update(stream, points)?)
        })?;
        let mut friction = Friction::new(stream, &contact, &[0.4], 0.3)?;
        let velocities: Vec<_> = points.iter().map(|&[x, y, z]| [z, 0.1 * x, y]).collect();
        check_derivatives(stream, &mut friction, &velocities, |friction, points| {
            Ok(friction.update(stream, points)?)
        })?;
    }
    Ok(())
}

fn a_replay_overflows_and_recovers(stream: &Stream) -> Outcome {
    let ((far, faces), (near, _)) = (sheets(40, 2.0, 0.1), sheets(40, 0.3, 0.1));
    let options = ContactOptions::new(DHAT, 1.0);
    let mesh =
        CollisionMesh::new(stream, &far, &MeshOptions::new().faces(&faces).groups(&vec![3; far.len()]))?;
    let (mut own, mut fresh) =
        (Contact::new(stream, mesh, &options)?, contact(stream, &far, &faces, options)?);
    let (start, end, energy) =
        (Buffer::from_slice(stream, &far)?, Buffer::from_slice(stream, &near)?, Buffer::zeros(stream, 1)?);
    let run = |own: &mut Contact| -> Outcome<f64> {
        let graph = Graph::capture(stream, |stream| {
            own.submit_max_step(stream, Motion::between(&start, &end))?;
            own.update_swept(stream, &end)?;
            own.group_energies_into(stream, &energy)
        })?;
        graph.launch(stream)?;
        Ok(energy.get(stream, 0)?)
    };
    assert_eq!(run(&mut own)?, f64::INFINITY);
    assert_fails!(own.gradient(stream), "reserve more");
    while own.status(stream)?.flags.intersects(Flags::OVERFLOW) {
        own.reserve(stream, 0, 0)?;
        run(&mut own)?;
    }
    fresh.update(stream, &near)?;
    assert_eq!(energy.get(stream, 0)?, fresh.energy(stream)?);
    assert_eq!(own.collisions(stream)?, fresh.collisions(stream)?);

    // The other forces are the barrier's own, reversed and so large that the stiffness meets its bound.
    let pull: Vec<_> = fresh
        .gradient(stream)?
        .cast::<Point>()?
        .to_vec(stream)?
        .iter()
        .map(|row| row.map(|along| -1e30 * along))
        .collect();
    fresh.balance_stiffness(stream, &far.iter().map(|_| [0.0; 3]).collect::<Vec<_>>(), 1.0)?;
    let least = fresh.stiffness().get(stream, 0)?;
    fresh.balance_stiffness(stream, &pull, 1.0)?;
    fresh.adapt_stiffness(stream)?;
    assert_eq!(fresh.stiffness().get(stream, 0)?, 100.0 * least);
    assert!((0.2..0.3).contains(&fresh.min_distance(stream)?));
    Ok(())
}

fn a_refused_update_keeps_the_last_velocities(stream: &Stream) -> Outcome {
    let (rest, faces) = sheets(4, 0.3, 0.05);
    let own = contact(stream, &rest, &faces, ContactOptions::new(DHAT, 1.0))?;
    let mut friction = Friction::new(stream, &own, &[0.5], 0.1)?;
    friction.update(stream, &rest)?;
    let before = (friction.energy(stream)?, friction.gradient(stream)?.to_vec(stream)?);
    let mut velocities = vec![[0.0; 3]; rest.len()];
    velocities[5][1] = f64::NAN;
    assert_fails!(friction.update(stream, &velocities), "velocity 5 is not finite");
    assert_eq!((friction.energy(stream)?, friction.gradient(stream)?.to_vec(stream)?), before);
    Ok(())
}

fn reserving_never_loses_collisions_silently(stream: &Stream) -> Outcome {
    let ((near, faces), (far, _)) = (sheets(4, 0.3, 0.05), sheets(4, 5.0, 0.05));
    let mut own = contact(stream, &near, &faces, ContactOptions::new(DHAT, 1.0))?;
    let energy = own.energy(stream)?;
    own.sweep(stream, Motion::between(&near, &far))?;
    own.reserve(stream, 0, 0)?;
    assert_eq!(own.energy(stream)?, energy);
    own.sweep(stream, &far)?;
    own.reserve(stream, 0, 0)?;
    assert_eq!(own.energy(stream)?, f64::INFINITY);
    own.update(stream, &near)?;
    assert_eq!(own.energy(stream)?, energy);
    Ok(())
}

on_both_devices!(
    reserving_never_loses_collisions_silently,
    a_refused_update_keeps_the_last_velocities,
    the_energy_is_the_sum_over_all_pairs,
    derivatives_match_finite_differences,
    a_replay_overflows_and_recovers
);
