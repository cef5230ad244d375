//! A surface against plain loops over its faces. The Python tests have the outside oracles.

use broadleaf_device::{Buffer, Graph, Stream};
use broadleaf_geometry::{Primitives, distance_squared, segment_meets_triangle};
use broadleaf_surface::{Queries, Ray, Rays, Surface};
use broadleaf_testkit::{Outcome, Rng, assert_fails, cube, on_both_devices};

on_both_devices!(
    queries_match_plain_loops,
    a_replay_follows_the_vertices_and_reports_bad_queries,
    a_rebuild_without_waiting_reports_later
);

fn queries_match_plain_loops(stream: &Stream) -> Outcome {
    let (mut rng, wide) = (Rng::with_seed(0), |point: &[f32; 3]| point.map(f64::from));
    let (places, corners) = (cube(&mut rng, 1500, 10.0), cube(&mut rng, 4500, 1.0));
    let vertices: Vec<_> =
        (0..4500).map(|at| [0, 1, 2].map(|axis| places[at / 3][axis] + corners[at][axis])).collect();
    let faces: Vec<_> = (0..1500).map(|face| [3 * face, 3 * face + 1, 3 * face + 2]).collect();
    let (surface, points, ends) =
        (Surface::new(stream, &vertices, &faces)?, cube(&mut rng, 200, 12.0), cube(&mut rng, 200, 12.0));
    let directions: Vec<_> =
        (0..200).map(|at| [0, 1, 2].map(|axis| ends[at][axis] - points[at][axis])).collect();
    let distances = surface.closest::<f64>(stream, &Queries::at(&points))?.distances.to_vec(stream)?;
    let numbers = surface.winding_number::<f64>(stream, &Queries::at(&points))?.to_vec(stream)?;
    let are_inside = surface.contains(stream, &Queries::at(&points))?.to_vec(stream)?;
    let are_occluded =
        surface.occluded(stream, &Rays::new(&points, &directions).length(1.0))?.to_vec(stream)?;
    let triangles = || vertices.chunks(3).map(|corners| [0, 1, 2].map(|corner| wide(&corners[corner])));
    for (at, point) in points.iter().map(wide).enumerate() {
        let squares =
            triangles().map(|[a, b, c]| distance_squared(Primitives::TrianglePoint, [a, b, c, point]));
        assert!((squares.fold(f64::MAX, f64::min).sqrt() - distances[at]).abs() < 1e-12);
        let meets = triangles().any(|corners| segment_meets_triangle([point, wide(&ends[at])], corners));
        assert_eq!((are_occluded[at] == 1, are_inside[at] == 1), (meets, numbers[at].abs() > 0.5));
        if !stream.device().is_cuda() {
            let ray = Ray { origin: points[at], direction: directions[at], length: 1.0 };
            assert_eq!(surface.view().is_occluded(ray, None), meets);
        }
    }
    assert!(are_occluded.contains(&0) && are_occluded.contains(&1));
    Ok(())
}

fn a_replay_follows_the_vertices_and_reports_bad_queries(stream: &Stream) -> Outcome {
    let corners = [[0.0f32, 0.0, 0.0], [4.0, 0.0, 0.0], [0.0, 4.0, 0.0], [0.0, 0.0, 4.0]];
    let (vertices, points) =
        (Buffer::from_slice(stream, &corners)?, Buffer::from_slice(stream, &[[1.0f32, 1.0, 0.25]; 2])?);
    let mut surface = Surface::new(stream, &vertices, &[[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]])?;
    let distances = surface.signed_distance::<f32>(stream, &Queries::at(&points))?;
    assert_eq!(distances.to_vec(stream)?, [-0.25; 2]);
    let step = Graph::capture(stream, |stream| {
        surface.rebuild(stream, &vertices)?;
        surface.signed_distance_into(stream, &Queries::at(&points), &distances)
    })?;
    vertices.write(stream, &corners.map(|[x, y, z]| [x, y, z + 1.0]))?;
    points.write(stream, &[[1.0, 1.0, 0.25], [f32::NAN; 3]])?;
    step.launch(stream)?;
    assert!(distances.get(stream, 0)? == 0.75 && distances.get(stream, 1)?.is_nan());
    assert_fails!(surface.contains(stream, &Queries::at(&corners)), "query 1 is not finite");
    assert!(surface.status(stream)?.ever_invalid_query);
    assert_fails!(surface.refit(stream, &[[0.0f64; 3]; 4]), "a graph relies");
    Ok(())
}

fn a_rebuild_without_waiting_reports_later(stream: &Stream) -> Outcome {
    let corners = |z: f32| [[0.0, 0.0, z], [4.0, 0.0, z], [0.0, 4.0, z]];
    let (mut surface, point) = (Surface::new(stream, &corners(0.0), &[[0, 1, 2]])?, [[1.0f32, 1.0, 3.0]]);
    let distance = |surface: &Surface| surface.signed_distance::<f32>(stream, &Queries::at(&point));
    surface.rebuild_without_waiting(stream, &corners(1.0))?;
    assert_eq!(distance(&surface)?.to_vec(stream)?, [2.0]);
    surface.rebuild_without_waiting(stream, &corners(f32::NAN))?;
    assert_fails!(distance(&surface), "without a wait");
    Ok(())
}
