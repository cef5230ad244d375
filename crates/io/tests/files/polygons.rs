//! Splitting polygons that a fan would not cover.

use std::f64::consts::TAU;

use broadleaf_io::{Mesh, Result};
use broadleaf_testkit::{Rng, assert_fails};

use crate::mesh_of;

type Point = [f64; 2];

const ELL: [Point; 6] = [[0.0, 0.0], [2.0, 0.0], [2.0, 1.0], [1.0, 1.0], [1.0, 2.0], [0.0, 2.0]];

/// The face comes before its vertices.
fn mesh(outline: &[Point], place: fn(Point) -> [f64; 3]) -> Result<Mesh> {
    let face: String = (1..=outline.len()).map(|id| format!(" {id}")).collect();
    let vertices: String =
        outline.iter().map(|&point| place(point)).map(|[x, y, z]| format!("v {x} {y} {z}\n")).collect();
    mesh_of("a.obj", format!("f{face}\n{vertices}"))
}

fn flat([u, v]: Point) -> [f64; 3] {
    [u, v, 0.0]
}

fn area(outline: &[Point]) -> f64 {
    outline.iter().zip(outline.iter().cycle().skip(1)).map(|(a, b)| a[0] * b[1] - a[1] * b[0]).sum::<f64>()
        / 2.0
}

/// Triangles that all turn as the outline does, and whose areas add up to its own, cover it exactly.
fn assert_covered(outline: &[Point]) {
    let places: [fn(Point) -> [f64; 3]; 3] =
        [flat, |[u, v]| [7.0, v, u], |[u, v]| [500_000.0 + 0.6 * u, 5_400_000.0 + 0.8 * u + 0.1 * v, v]];
    for place in places {
        let triangles = mesh(outline, place).unwrap().triangles;
        let shares: Vec<_> = triangles
            .iter()
            .map(|corners| area(&corners.map(|at| outline[at as usize])) / area(outline))
            .collect();
        assert_eq!(triangles.len(), outline.len() - 2);
        assert!(shares.iter().all(|&share| share > 0.0), "{:?}", &outline[..outline.len().min(30)]);
        assert!((shares.iter().sum::<f64>() - 1.0).abs() < 1e-9);
    }
}

#[test]
fn outlines_are_covered_from_any_first_corner_and_either_way_round() {
    let dart = [[0.0, 0.0], [2.0, 1.0], [0.0, 2.0], [1.0, 1.0]];
    let straight_sides = [[0.0, 0.0], [1.0, 0.0], [2.0, 0.0], [3.0, 0.0], [3.0, 1.0], [3.0, 2.0], [1.5, 1.0]];
    let holed = [[0, 0], [3, 0], [3, 3], [0, 3], [0, 0], [1, 1], [1, 2], [2, 2], [2, 1], [1, 1]]
        .map(|at| at.map(f64::from));
    for mut outline in [&ELL[..], &dart, &straight_sides, &holed].map(<[_]>::to_vec) {
        for _ in 0..outline.len() {
            outline.rotate_left(1);
            assert_covered(&outline);
            assert_covered(&outline.iter().rev().copied().collect::<Vec<_>>());
        }
    }
}

fn star(rng: &mut Rng, count: usize) -> Vec<Point> {
    let corner = |at| {
        let (radius, (sine, cosine)) = (0.1 + rng.f64(), (TAU * at as f64 / count as f64).sin_cos());
        [radius * cosine, radius * sine]
    };
    (0..count).map(corner).collect()
}

#[test]
fn random_stars_and_a_long_comb_are_covered() {
    let mut rng = Rng::with_seed(5);
    for count in (4..80).chain([2000]) {
        assert_covered(&star(&mut rng, count));
    }
    let teeth = (0..2000).flat_map(|at| [[2 * at, 1], [2 * at, 9], [2 * at + 1, 9], [2 * at + 1, 1]]);
    assert_covered(&teeth.chain([[4000, 0], [-1, 0]]).map(|at| at.map(f64::from)).collect::<Vec<_>>());
}

#[test]
fn outlines_with_no_inside_keep_their_count_of_triangles() {
    let crossed = [[0.0, 0.0], [3.0, 2.0], [3.0, 0.0], [0.0, 1.0]];
    for outline in [crossed, [[1.0; 2]; 4], [ELL[0], ELL[1], ELL[2], [f64::NAN; 2]]] {
        assert_eq!(mesh(&outline, flat).unwrap().triangles.len(), 2);
    }
}

#[test]
fn a_polygon_that_would_take_quadratic_time_is_refused() {
    let zigzag = (0..40_000).map(|at| [1 + at % 2, at]);
    let outline: Vec<_> = zigzag.chain([[0, 40_000], [0, 0]]).map(|at| at.map(f64::from)).collect();
    assert_fails!(mesh(&outline, flat), "the polygon of 40002 corners at triangle 0 is too intricate");
}

#[test]
fn frames_have_the_same_faces_though_their_polygons_split_differently() {
    let frame = |corner: &str, faces: &str| {
        mesh_of("a.obj", format!("v 0 0 0\nv {corner} 0\nv 2 2 0\nv 0 2 0\nv 0 0 1\n{faces}")).unwrap()
    };
    let (convex, dented) = (frame("2 0", "f 1 2 5\nf 1 2 3 4"), frame("1 1.5", "f 1 2 5\nf 1 2 3 4"));
    assert_ne!(convex.triangles, dented.triangles);
    assert_eq!(convex.first_differing_triangle(&dented), None);
    assert_eq!(convex.first_differing_triangle(&frame("2 0", "f 1 2 5\nf 1 2 3 5")), Some(1));
    assert_eq!(convex.first_differing_triangle(&frame("2 0", "f 5 2 1")), Some(1));
}
