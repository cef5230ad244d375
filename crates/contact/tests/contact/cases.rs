//! Small inputs that have broken other libraries.

use broadleaf_contact::PairType::*;
use broadleaf_contact::{CollisionMesh, Filter, MeshOptions, Motion, PairList};
use broadleaf_device::{Buffer, Graph, Stream};
use broadleaf_testkit::{Outcome, assert_fails, on_both_devices};

use crate::{count, sorted};

on_both_devices!(
    clouds_have_their_known_counts,
    one_patch_has_no_pairs,
    bad_input_is_named,
    one_node_trees_and_coplanar_triangles_intersect,
    loose_vertices_and_edges_limit_a_step,
    parallel_collinear_and_sliding_primitives,
    a_triangle_tilts_just_under_a_vertex,
    a_replay_with_a_bad_vertex_does_not_step,
);
on_both_devices!(long: pairs_beyond_memory_are_counted_in_the_error);

fn vertex_pairs(stream: &Stream, start: &[[f64; 3]], end: &[[f64; 3]], radius: f64) -> Outcome<u64> {
    count(
        stream,
        &CollisionMesh::new(stream, Motion::between(start, end).inflated(radius), &MeshOptions::new())?,
        VertexVertex,
    )
}

fn clouds_have_their_known_counts(stream: &Stream) -> Outcome {
    let still = |points: &[[f64; 3]], radius| vertex_pairs(stream, points, points, radius);
    for (points, pairs) in [(0, 0), (1, 0), (2, 1), (3, 3), (2000, 1_999_000)] {
        assert_eq!(still(&vec![[0.0; 3]; points], 0.0)?, pairs);
    }
    let on_axes = (0..22).flat_map(|k| {
        [0, 1, 2].map(|own| [0, 1, 2].map(|axis| if axis == own { 0.5f64.powi(k) } else { 0.0 }))
    });
    assert_eq!(still(&on_axes.chain([[0.0; 3]; 1024]).collect::<Vec<_>>(), 0.0)?, 523_776);
    assert_eq!(still(&[[0.0; 3], [1e30; 3], [0.0; 3]], 0.0)?, 1);

    let lattice: Vec<_> = (0..1000).map(|at| [at % 10, at / 10 % 10, at / 100].map(f64::from)).collect();
    assert_eq!((still(&lattice, 0.49)?, still(&lattice, 0.5)?), (0, 10_476));
    let with = |corner: f64| [&lattice[..], &[[corner; 3]]].concat();
    assert_eq!(vertex_pairs(stream, &with(-1e6), &with(1e6), 0.0)?, 1000);
    Ok(())
}

fn a_triangle_tilts_just_under_a_vertex(stream: &Stream) -> Outcome {
    // A triangle tilts about a line just under a vertex, so no fixed plane keeps them apart for long.
    let frame = |tilt: f64| [[-1.0, -1.0, -tilt], [1.0, -1.0, tilt], [0.0, 1.0, 0.0], [0.0, 0.0, 1e-6]];
    let (start, end) = (frame(0.0), frame(1.0));
    let mut mesh =
        CollisionMesh::new(stream, Motion::between(&start, &end), &MeshOptions::new().faces(&[[0, 1, 2]]))?;
    let step = mesh.max_step(stream, 0.0)?;
    assert_eq!((step.size, step.capped_pairs), (1.0, 0));
    Ok(())
}

fn one_patch_has_no_pairs(stream: &Stream) -> Outcome {
    let options = MeshOptions::new().filter(Filter::different_patches(&vec![7; 100_000]));
    let mut mesh = CollisionMesh::new(stream, &vec![[0.0f32; 3]; 100_000], &options)?;
    assert_eq!((count(stream, &mesh, VertexVertex)?, mesh.max_step(stream, 0.0)?.size), (0, 1.0));
    Ok(())
}

fn bad_input_is_named(stream: &Stream) -> Outcome {
    let (vertices, options) = ([[0.0; 3], [1.0; 3], [2.0; 3]], MeshOptions::new());
    assert_fails!(
        CollisionMesh::new(stream, &[[0.0; 3], [0.0, f64::NAN, 0.0]], &options),
        "vertex 1 is not finite"
    );
    assert_fails!(
        CollisionMesh::new(stream, &vertices, &options.clone().faces(&[[0, 1, 2], [0, 3, 1]])),
        "face 1 has vertex 3"
    );
    let mut mesh =
        CollisionMesh::new(stream, &vertices, &options.clone().faces(&[[0, 1, 2]]).edges(&[[1, 0]]))?;
    assert_fails!(mesh.max_step(stream, 0.0), "not among the edges");
    assert_fails!(mesh.rebuild(stream, &vertices[..2]), "shape (3, 3), not (2, 3)");
    let mut mesh = CollisionMesh::new(stream, &vertices, &options.pair_types(&[VertexVertex]))?;
    assert_fails!(count(stream, &mesh, EdgeEdge), "not among the mesh's pair types");
    assert_fails!(mesh.max_step(stream, 0.1), "needs half its minimum distance");
    assert_eq!(mesh.max_step(stream, 0.0)?.size, 1.0);
    Ok(())
}

fn one_node_trees_and_coplanar_triangles_intersect(stream: &Stream) -> Outcome {
    let pierced = [[0.0, 0.0, 0.0], [2.0, 0.0, 0.0], [0.0, 2.0, 0.0], [0.5, 0.5, -1.0], [0.5, 0.5, 1.0]];
    let mesh =
        CollisionMesh::new(stream, &pierced, &MeshOptions::new().faces(&[[0, 1, 2]]).edges(&[[3, 4]]))?;
    assert_eq!(sorted(stream, |pairs| mesh.candidates(stream, EdgeFace, pairs))?, [[0, 0]]);

    let flat = [[16.0, 13.0], [14.0, 7.0], [17.0, 2.0], [11.0, 14.0], [16.0, 10.0], [7.0, 6.0]];
    let options = MeshOptions::new().faces(&[[0, 1, 2], [3, 4, 5]]);
    let mesh = CollisionMesh::new(stream, &flat.map(|[x, y]| [x, y, 0.0]), &options)?;
    assert_eq!(sorted(stream, |pairs| mesh.intersections(stream, pairs))?, [[0, 1], [3, 0], [5, 0]]);
    let mesh = CollisionMesh::new(stream, &flat, &options)?;
    assert_eq!(sorted(stream, |pairs| mesh.intersections(stream, pairs))?, [[0, 3], [0, 5]]);
    Ok(())
}

fn loose_vertices_and_edges_limit_a_step(stream: &Stream) -> Outcome {
    let with = |z: f64| [[9.0, 0.0, 0.0], [10.0, 0.0, 0.0], [9.0, 1.0, 0.0], [0.0; 3], [0.0, 0.0, z]];
    let options = MeshOptions::new().faces(&[[0, 1, 2]]).filter(Filter::different_patches(&[0, 0, 0, 1, 2]));
    let mut mesh = CollisionMesh::new(stream, Motion::between(&with(1.0), &with(-1.0)), &options)?;
    let step = mesh.max_step(stream, 0.0)?;
    assert_eq!(
        (count(stream, &mesh, LooseVertexVertex)?, step.limiting_pair),
        (1, Some((VertexVertex, [3, 4])))
    );
    assert!(step.size > 0.4 && step.size < 0.5);

    let with = |z: f64| [[-1.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, z]];
    let mut mesh = CollisionMesh::new(
        stream,
        Motion::between(&with(1.0), &with(-1.0)),
        &MeshOptions::new().edges(&[[0, 1]]),
    )?;
    assert_eq!(mesh.max_step(stream, 0.0)?.limiting_pair, Some((EdgeVertex, [0, 2])));
    Ok(())
}

fn parallel_collinear_and_sliding_primitives(stream: &Stream) -> Outcome {
    let two_edges = MeshOptions::new().edges(&[[0, 1], [2, 3]]);
    let with = |z: f64| [[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, z], [1.0, 0.0, z]];
    let mut mesh = CollisionMesh::new(stream, Motion::between(&with(1.0), &with(-1.0)), &two_edges)?;
    let step = mesh.max_step(stream, 0.0)?;
    assert!(step.size > 0.4 && step.size <= 0.5 && step.capped_pairs == 0);

    mesh.rebuild(stream, &[[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [2.0, 1e-9, 0.0], [3.0, -1e-9, 1e-10]])?;
    let distances = Buffer::zeros(stream, 2)?;
    mesh.distances(stream, EdgeEdge, &[[0, 1], [0, 2]], &distances)?;
    assert!((distances.get(stream, 0)? - 1.0).abs() < 1e-12 && distances.get(stream, 1)?.is_nan());

    let corner = [
        [-9.0, 0.0, -9.0],
        [9.0, 0.0, -9.0],
        [0.0, 0.0, 20.0],
        [1.0, -9.0, -9.0],
        [1.0, 9.0, -9.0],
        [1.0, 0.0, 20.0],
    ];
    let with = |x: f64| [&corner[..], &[[x, 0.3, 0.0]]].concat();
    let (start, end) = (with(-1.0), with(3.0));
    let is_static = Filter::not_both_static(&[true, true, true, true, true, true, false]);
    let options = MeshOptions::new().faces(&[[0, 1, 2], [3, 4, 5]]).filter(is_static);
    let mut mesh = CollisionMesh::new(stream, Motion::between(&start, &end).inflated(0.125), &options)?;
    let step = mesh.max_step(stream, 0.25)?;
    assert!(step.size > 0.0 && step.size <= 0.4375);
    Ok(())
}

fn a_replay_with_a_bad_vertex_does_not_step(stream: &Stream) -> Outcome {
    let (start, end) =
        (Buffer::from_slice(stream, &[[0.0f32, 0.0], [1.0, 0.0]])?, Buffer::<[f32; 2]>::zeros(stream, 2)?);
    let mut mesh = CollisionMesh::new(stream, &start, &MeshOptions::new())?;
    let step = Graph::capture(stream, |stream| {
        mesh.rebuild(stream, Motion::between(&start, &end))?;
        mesh.submit_max_step(stream, 0.0)
    })?;
    for (x, size) in [(-1.0, 0.45), (f32::INFINITY, 0.0), (2.0, 1.0)] {
        end.write(stream, &[[0.0, 0.0], [x, 0.0]])?;
        step.launch(stream)?;
        assert!((mesh.step_size().get(stream, 0)? - size).abs() < 1e-9);
        assert_eq!(mesh.last_step(stream).is_ok(), x.is_finite());
    }
    assert!(mesh.status(stream)?.ever_skipped);
    Ok(())
}

fn pairs_beyond_memory_are_counted_in_the_error(stream: &Stream) -> Outcome {
    let mesh = CollisionMesh::new(stream, &vec![[0.0f32; 2]; 66_000], &MeshOptions::new())?;
    assert_fails!(
        mesh.candidates(stream, VertexVertex, &mut PairList::new(stream)?),
        "there are 2177967000 pairs"
    );
    Ok(())
}
