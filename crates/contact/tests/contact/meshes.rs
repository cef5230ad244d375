//! Seeded random meshes.

use broadleaf_contact::{CollisionMesh, Filter, MeshOptions, Motion, PairType, edges_of};
use broadleaf_device::{Buffer, Stream};
use broadleaf_testkit::{Outcome, Rng, cpu_stream, cube, on_both_devices};

use crate::{all_pairs, sorted};

on_both_devices!(candidates_match_plain_loops, a_step_is_the_earliest_impact_by_any_method);

const VERTICES: usize = 240;

/// Forty patches of six vertices: two triangles, a loose edge from one of them, and a loose vertex.
struct Scene {
    start: Vec<[f64; 3]>,
    end: Vec<[f64; 3]>,
    edges: Vec<[u32; 2]>,
    faces: Vec<[u32; 3]>,
}

impl Scene {
    fn new(rng: &mut Rng, offset: f64) -> Self {
        let centres = cube(rng, VERTICES / 6, 3.0);
        let mut near = |centre: [f64; 3], reach: f64| centre.map(|c| c + reach * (rng.f64() - 0.5));
        let start: Vec<_> =
            (0..VERTICES).map(|at| near(centres[at / 6].map(|c| f64::from(c) + offset), 0.8)).collect();
        let firsts = || (0..VERTICES as u32).step_by(6);
        let faces: Vec<_> = firsts().flat_map(|v| [[v, v + 1, v + 2], [v + 2, v + 1, v + 3]]).collect();
        let edges = edges_of(&faces).into_iter().chain(firsts().map(|v| [v + 4, v])).collect();
        Self { end: start.iter().map(|&at| near(at, 0.5)).collect(), start, edges, faces }
    }

    fn options(&self) -> MeshOptions<'_> {
        MeshOptions::new().edges(&self.edges).faces(&self.faces)
    }

    fn primitives(&self, letter: char, only_loose: bool) -> Vec<Option<Vec<u32>>> {
        let all: Vec<Vec<u32>> = match letter {
            'v' => (0..VERTICES as u32).map(|vertex| vec![vertex]).collect(),
            'e' => self.edges.iter().map(Vec::from).collect(),
            _ => self.faces.iter().map(Vec::from).collect(),
        };
        let is_loose = |vertices: &Vec<u32>| vertices[0] % 6 == if letter == 'v' { 5 } else { 4 };
        all.into_iter()
            .map(|vertices| Some(vertices).filter(|vertices| !only_loose || is_loose(vertices)))
            .collect()
    }

    fn candidates(
        &self,
        pair_type: PairType,
        radius: f64,
        is_exact: bool,
        passes: fn(u32, u32) -> bool,
    ) -> Vec<[u32; 2]> {
        let letters: Vec<_> = pair_type.name().trim_start_matches("loose_").chars().collect();
        let [first, second] = [0, 1].map(|side| self.primitives(letters[side], pair_type.name().len() > 2));
        let bound = |vertices: &[u32], axis: usize, sign: f64| {
            let positions =
                vertices.iter().flat_map(|&v| [self.start[v as usize][axis], self.end[v as usize][axis]]);
            let furthest = (positions.map(|c| sign * c).fold(f64::MIN, f64::max) + radius).next_up();
            sign * if is_exact { furthest } else { (furthest as f32).next_up().into() }
        };
        all_pairs(first.len(), second.len(), |i, j| {
            let (Some(a), Some(b)) = (&first[i], &second[j]) else { return false };
            (letters[0] != letters[1] || i < j)
                && (0..3).all(|axis| {
                    bound(a, axis, -1.0) <= bound(b, axis, 1.0) && bound(b, axis, -1.0) <= bound(a, axis, 1.0)
                })
                && !a.iter().any(|vertex| b.contains(vertex))
                && a.iter().any(|&a| b.iter().any(|&b| passes(a, b)))
        })
    }
}

fn patch(vertex: u32) -> i32 {
    (vertex / 100) as i32
}

type Allows = fn(u32, u32) -> bool;

fn is_static(vertex: u32) -> bool {
    !vertex.is_multiple_of(7)
}

/// Each filter, with what it means.
fn filters() -> [(Option<Filter>, Allows); 6] {
    let vertices = || 0..VERTICES as u32;
    let patches = Filter::different_patches(&vertices().map(patch).collect::<Vec<_>>());
    let moving = Filter::not_both_static(&vertices().map(is_static).collect::<Vec<_>>());
    let mirrored = Filter::overrides(vertices().map(|vertex| ([vertex, 239 - vertex], true)), false);
    let custom = Filter::custom(|a, b| (a + b) % 5 == 0);
    [
        (None, |_, _| true),
        (Some(Filter::different_components()), |a, b| a / 6 != b / 6 || (a % 6 == 5) != (b % 6 == 5)),
        (Some(patches.clone() & moving.clone()), |a, b| {
            patch(a) != patch(b) && !(is_static(a) && is_static(b))
        }),
        (Some(mirrored | moving.clone()), |a, b| a + b == 239 || !(is_static(a) && is_static(b))),
        (Some(!patches.clone()), |a, b| patch(a) == patch(b)),
        (Some(patches & !custom | moving), |a, b| {
            patch(a) != patch(b) && (a + b) % 5 != 0 || !(is_static(a) && is_static(b))
        }),
    ]
}

fn candidates_match_plain_loops(stream: &Stream) -> Outcome {
    let mut rng = Rng::with_seed(0);
    for (round, (filter, passes)) in filters().into_iter().enumerate() {
        let (scene, is_exact) = (Scene::new(&mut rng, [0.0, 0.0, 4e5][round % 3]), round >= 3);
        let mut options = filter.into_iter().fold(scene.options(), MeshOptions::filter);
        options = if is_exact { options.exact() } else { options };
        let motion = Motion::between(&scene.start, &scene.end).inflated(0.03);
        let mut tree = CollisionMesh::new(stream, &Scene::new(&mut rng, 0.0).start, &options)?;
        if round % 2 == 0 {
            tree.rebuild(stream, motion.clone())
        } else {
            tree.refit(stream, motion.clone())
        }?;
        tree.validate(stream)?;
        let brute = CollisionMesh::new(stream, motion, &options.brute_force())?;
        for pair_type in
            PairType::ALL.into_iter().chain([PairType::LooseVertexVertex, PairType::LooseEdgeVertex])
        {
            let expected = scene.candidates(pair_type, 0.03, is_exact, passes);
            for mesh in [&tree, &brute] {
                assert!(
                    sorted(stream, |pairs| mesh.candidates(stream, pair_type, pairs))? == expected,
                    "round {round}, {pair_type}"
                );
            }
        }
        assert_eq!(
            sorted(stream, |pairs| tree.intersections(stream, pairs))?,
            sorted(stream, |pairs| brute.intersections(stream, pairs))?
        );
    }
    Ok(())
}

fn a_step_is_the_earliest_impact_by_any_method(stream: &Stream) -> Outcome {
    let (mut rng, cpu) = (Rng::with_seed(1), cpu_stream());
    for (filter, _) in filters() {
        let scene = Scene::new(&mut rng, 0.0);
        let (options, motion) = (
            filter.into_iter().fold(scene.options(), MeshOptions::filter),
            Motion::between(&scene.start, &scene.end).inflated(1e-6),
        );
        let mut mesh = CollisionMesh::new(stream, motion.clone(), &options)?;
        let mut earliest = 1.0;
        for &pair_type in PairType::of_a_step(3) {
            let pairs = sorted(stream, |pairs| mesh.candidates(stream, pair_type, pairs))?;
            let times = Buffer::zeros(stream, pairs.len())?;
            mesh.times_of_impact(stream, pair_type, &pairs, 2e-6, &times)?;
            earliest = times.to_vec(stream)?.into_iter().fold(earliest, f64::min);
        }
        let step = mesh.max_step(stream, 2e-6)?;
        assert!(step.size == earliest && earliest < 1.0);
        for on in [stream, &cpu] {
            let other =
                CollisionMesh::new(on, motion.clone(), &options.clone().brute_force())?.max_step(on, 2e-6)?;
            assert_eq!((other.size, other.limiting_pair), (step.size, step.limiting_pair));
        }
    }
    Ok(())
}
