//! Trees over boxes, against plain loops.

use std::ops::ControlFlow;

use broadleaf_algorithms::PairList;
use broadleaf_bvh::{Aabb, Boxes, Bvh, Ray, Rays};
use broadleaf_device::{Buffer, Graph, Stream};
use broadleaf_testkit::{
    Outcome, Rng, all_pairs, assert_fails, cpu_stream, cube, on_both_devices, sorted, usual_or_sanitized,
};

on_both_devices!(
    searches_match_plain_loops,
    many_query_boxes_have_the_answers_that_they_have_alone,
    a_search_finds_each_box_that_a_ray_enters,
    a_few_huge_boxes_are_shared_out,
    parents_contain_their_children_after_many_builds,
    a_refit_moves_a_box,
    distant_clusters_have_the_answers_that_they_have_side_by_side,
    a_replay_follows_the_count_and_reports_what_it_lost,
    a_tree_grows_unless_a_graph_has_it,
    odd_boxes_are_empty_infinite_or_refused,
);

struct Sample {
    lower: Vec<[f32; 3]>,
    upper: Vec<[f32; 3]>,
    groups: Vec<i32>,
}

impl Sample {
    /// On a coarse lattice, so that many boxes just touch.
    fn new(rng: &mut Rng, count: usize, side: f32) -> Self {
        let lower: Vec<_> = cube(rng, count, side).into_iter().map(|corner| corner.map(f32::round)).collect();
        let upper = lower
            .iter()
            .map(|corner| corner.map(|c| c + rng.choice([0.0, 1.0, 1.0, 2.5]).unwrap()))
            .collect();
        Self {
            lower,
            upper,
            groups: (0..count).map(|_| rng.choice([i32::MIN, -1, 0, 300, i32::MAX]).unwrap()).collect(),
        }
    }

    fn boxes(&self, has_groups: bool) -> Boxes<'_> {
        let boxes = Boxes::new(&self.lower, &self.upper);
        if has_groups { boxes.groups(&self.groups) } else { boxes }
    }

    fn meets(&self, a: usize, other: &Self, b: usize, has_groups: bool) -> bool {
        (0..3).all(|axis| {
            self.lower[a][axis] <= other.upper[b][axis] && other.lower[b][axis] <= self.upper[a][axis]
        }) && (!has_groups || self.groups[a] == other.groups[b])
    }
}

fn searches_match_plain_loops(stream: &Stream) -> Outcome {
    let mut rng = Rng::with_seed(0);
    for (round, count) in [0, 1, 2, 31, 32, 33, 500, 1024, 1025, 3000].into_iter().enumerate() {
        println!("{count} boxes");
        let (side, grouped) = (2.0 * (count as f32).cbrt(), round % 2 == 1);
        let (a, b) = (Sample::new(&mut rng, count, side), Sample::new(&mut rng, 200, side));
        let (first, second) = (Bvh::new(stream, a.boxes(grouped))?, Bvh::new(stream, b.boxes(grouped))?);
        first.validate(stream)?;
        let within = all_pairs(count, count, |i, j| i < j && a.meets(i, &a, j, grouped));
        assert!(sorted(stream, |pairs| first.self_pairs(stream, pairs))? == within);
        let across = all_pairs(200, count, |i, j| b.meets(i, &a, j, grouped));
        assert!(sorted(stream, |pairs| second.pairs_with(stream, &first, pairs))? == across);
        assert!(sorted(stream, |pairs| first.query_boxes(stream, b.boxes(grouped), pairs))? == across);

        // A ray along an axis meets what a thin box does.
        let thin = Sample { upper: b.lower.iter().map(|&[x, y, z]| [x, y + 6.0, z]).collect(), ..b };
        let directions = vec![[0.0f32, 2.0, 0.0]; 200];
        let rays = Rays::new(&thin.lower, &directions).length(3.0);
        let along = all_pairs(200, count, |i, j| thin.meets(i, &a, j, false));
        assert!(sorted(stream, |pairs| first.query_rays(stream, rays, pairs))? == along);
    }
    Ok(())
}

/// So many get a tree of their own.
fn many_query_boxes_have_the_answers_that_they_have_alone(stream: &Stream) -> Outcome {
    let mut rng = Rng::with_seed(2);
    let (own, few) = (Sample::new(&mut rng, 300, 14.0), Sample::new(&mut rng, 1000, 14.0));
    let mut many =
        Sample { lower: few.lower.repeat(140), upper: few.upper.repeat(140), groups: few.groups.repeat(140) };
    for (tree_has_groups, grouped) in [(false, false), (true, false), (true, true)] {
        let alone = all_pairs(1000, 300, |i, j| few.meets(i, &own, j, grouped));
        let expected =
            (0..140).flat_map(|copy| alone.iter().map(move |&[query, index]| [1000 * copy + query, index]));
        let tree = Bvh::new(stream, own.boxes(tree_has_groups))?;
        assert!(
            sorted(stream, |pairs| tree.query_boxes(stream, many.boxes(grouped), pairs))?
                .into_iter()
                .eq(expected)
        );
    }

    let far = |corners: &[[f32; 3]], by: f64| {
        corners.iter().map(|corner| corner.map(|c| f64::from(c) + by)).collect::<Vec<_>>()
    };
    let tree = Bvh::new(stream, Boxes::new(&far(&own.lower, 1e8), &far(&own.upper, 1e8)))?;
    let (lower, upper) = (
        Buffer::from_slice(stream, &far(&many.lower, 1e8))?,
        Buffer::from_slice(stream, &far(&many.upper, 1e8))?,
    );
    let (live, expected) =
        (Buffer::from_slice(stream, &[1000])?, all_pairs(1000, 300, |i, j| few.meets(i, &own, j, false)));
    let mut pairs = PairList::with_capacity(stream, expected.len())?;
    Graph::capture(stream, |stream| {
        tree.query_boxes(stream, Boxes::new(&lower, &upper).count(&live), &mut pairs)
    })?
    .launch(stream)?;
    pairs.sort(stream)?;
    assert!(pairs.to_vec(stream)? == expected);

    many.upper[77][2] = f32::NAN;
    let tree = Bvh::new(stream, own.boxes(false))?;
    assert_fails!(tree.query_boxes(stream, many.boxes(false), &mut PairList::new(stream)?), "77");
    Ok(())
}

/// The nodes are tested with reciprocals, which must lose nothing that a division finds.
fn a_search_finds_each_box_that_a_ray_enters(stream: &Stream) -> Outcome {
    let mut rng = Rng::with_seed(3);
    let (own, origins) = (Sample::new(&mut rng, 2000, 12.0), Sample::new(&mut rng, 600, 12.0).lower);
    let components = [0.0, -0.0, 1.0, -3.0, 0.1, 7.0, -0.7, 1e-42, -1e-39, 3e38f32];
    let directions: Vec<_> = (0..600).map(|_| [(); 3].map(|()| rng.choice(components).unwrap())).collect();
    let tree = Bvh::new(stream, own.boxes(false))?;
    for length in [0.0, 1.0, f32::INFINITY] {
        let expected = all_pairs(600, 2000, |ray, index| {
            let bounds = Aabb { min: own.lower[index], max: own.upper[index] };
            Ray { origin: origins[ray], direction: directions[ray], length }.enters(&bounds).is_some()
        });
        let rays = Rays::new(&origins, &directions).length(length);
        assert!(sorted(stream, |pairs| tree.query_rays(stream, rays, pairs))? == expected);
    }
    Ok(())
}

/// Enough leaves for three levels, and for a query to exceed its budget on both back ends.
fn a_few_huge_boxes_are_shared_out(stream: &Stream) -> Outcome {
    const COUNT: u32 = 150_000;
    let mut lower: Vec<_> = (0..COUNT).map(|at| [(at % 400) as f32, (at / 400) as f32]).collect();
    let mut upper = lower.clone();
    (lower[0], upper[0]) = ([-1000.0; 2], [1000.0; 2]);
    let tree = Bvh::new(stream, Boxes::new(&lower, &upper))?;
    tree.validate(stream)?;
    assert!(
        sorted(stream, |pairs| tree.self_pairs(stream, pairs))?
            .into_iter()
            .eq((1..COUNT).map(|other| [0, other]))
    );
    let huge = Bvh::new(stream, Boxes::new(&lower[..1], &upper[..1]))?;
    assert!(
        sorted(stream, |pairs| huge.pairs_with(stream, &tree, pairs))?
            .into_iter()
            .eq((0..COUNT).map(|other| [0, other]))
    );

    // The one long query is cut into more slices than this tree has packets.
    let (shifted, queries) = (
        lower[1..30_000].iter().map(|&[x, y]| [x + 0.5, y]).collect::<Vec<_>>(),
        Bvh::new(stream, Boxes::new(&lower[..40_000], &upper[..40_000]))?,
    );
    let small = Bvh::new(stream, Boxes::new(&shifted, &shifted))?;
    assert!(
        sorted(stream, |pairs| queries.pairs_with(stream, &small, pairs))?
            .into_iter()
            .eq((0..29_999).map(|other| [0, other]))
    );
    Ok(())
}

/// A missing fence shows as a parent that was fitted to children of the build before.
fn parents_contain_their_children_after_many_builds(stream: &Stream) -> Outcome {
    let mut rng = Rng::with_seed(1);
    let frames =
        [10.0, 1000.0, 100.0].map(|side| Buffer::from_slice(stream, &cube(&mut rng, 70_000, side)).unwrap());
    let mut tree = Bvh::new(stream, Boxes::new(&frames[0], &frames[0]))?;
    for frame in
        frames.iter().cycle().take(if stream.device().is_cuda() { usual_or_sanitized(300, 2) } else { 6 })
    {
        tree.rebuild(stream, Boxes::new(frame, frame))?;
        tree.validate(stream)?;
    }
    Ok(())
}

fn a_refit_moves_a_box(stream: &Stream) -> Outcome {
    let mut tree = Bvh::new(stream, Boxes::new(&[[0.0; 3]], &[[1.0; 3]]))?;
    tree.refit(stream, Boxes::new(&[[5.0; 3]], &[[6.0; 3]]))?;
    let probes = [[0.5; 3], [5.5; 3]];
    assert_eq!(
        sorted(stream, |pairs| tree.query_boxes(stream, Boxes::new(&probes, &probes), pairs))?,
        [[1, 0]]
    );
    assert_fails!(tree.refit(stream, Boxes::new(&probes, &probes)), "the 1 boxes of the last rebuild");
    Ok(())
}

fn a_replay_follows_the_count_and_reports_what_it_lost(stream: &Stream) -> Outcome {
    let (corners, count) = (Buffer::<[f32; 3]>::zeros(stream, 2000)?, Buffer::from_slice(stream, &[0])?);
    let boxes = || Boxes::new(&corners, &corners).count(&count);
    let (mut tree, mut pairs) = (Bvh::new(stream, boxes())?, PairList::with_capacity(stream, 3)?);
    let step = Graph::capture(stream, |stream| {
        tree.rebuild(stream, boxes())?;
        tree.self_pairs(stream, &mut pairs)?;
        pairs.sort(stream)
    })?;
    for (live, found, stored) in [(0, 0, 0), (1, 0, 0), (2, 1, 1), (2000, 1_999_000, 0), (3, 3, 3)] {
        count.write(stream, &[live])?;
        step.launch(stream)?;
        tree.validate(stream)?;
        let status = pairs.status(stream)?;
        assert_eq!((status.found, status.overflowed), (found, found > 3));
        assert_eq!(pairs.to_vec(stream)?, [[0, 1], [0, 2], [1, 2]][..stored]);
    }
    let status = pairs.status(stream)?;
    assert_eq!((status.ever_overflowed, status.peak), (true, 1_999_000));

    corners.range(1..2)?.write(stream, &[[f32::NAN; 3]])?;
    step.launch(stream)?;
    assert_fails!(pairs.to_vec(stream), "box 1 has a NaN");
    assert_eq!((tree.status(stream)?.first_skipped, pairs.to_vec(stream)?), (Some(1), vec![[0, 2]]));
    pairs.reserve(stream, 10)?;
    assert_eq!(pairs.to_vec(stream)?, [[0, 2]]);
    assert_fails!(step.launch(stream), "stale");
    Ok(())
}

fn a_tree_grows_unless_a_graph_has_it(stream: &Stream) -> Outcome {
    let corners = Buffer::<[f64; 2]>::zeros(stream, 100)?;
    let few = corners.range(0..2)?;
    let (mut tree, mut pairs) = (Bvh::new(stream, Boxes::new(&few, &few))?, PairList::new(stream)?);
    let graph = Graph::capture(stream, |stream| tree.self_pairs(stream, &mut pairs))?;
    assert_fails!(tree.rebuild(stream, Boxes::new(&corners, &corners)), "100 boxes, and room for 2");
    drop(graph);
    tree.rebuild(stream, Boxes::new(&corners, &corners))?;
    for _ in 0..2 {
        tree.self_pairs(stream, &mut pairs)?;
        let status = pairs.status(stream)?;
        assert_eq!((status.found, status.retries, status.ever_overflowed), (4950, 1, false));
    }
    assert_fails!(
        tree.self_pairs(stream, &mut PairList::with_capacity(stream, 9)?),
        "4950 pairs, and room for 9"
    );
    Ok(())
}

fn odd_boxes_are_empty_infinite_or_refused(stream: &Stream) -> Outcome {
    let lower = [[f64::NEG_INFINITY; 2], [1.0, 0.0], [1e300, 0.0], [1.0 + 1e-12, 5.0], [0.0, 5.0]];
    let upper = [[f64::INFINITY; 2], [0.0, 0.0], [1e300, 0.0], [2.0, 5.0], [1.0 + 1e-12, 5.0]];
    let mut tree = Bvh::new(stream, Boxes::new(&lower, &upper))?;
    assert_eq!(sorted(stream, |pairs| tree.self_pairs(stream, pairs))?, [[0, 2], [0, 3], [0, 4], [3, 4]]);
    assert_fails!(
        tree.rebuild(stream, Boxes::new(&lower[..2], &[[0.0; 2], [f64::NAN; 2]])),
        "box 1 has a NaN"
    );
    tree.rebuild_without_waiting(stream, Boxes::new(&lower[..2], &[[0.0; 2], [f64::NAN; 2]]))?;
    assert_fails!(sorted(stream, |pairs| tree.self_pairs(stream, pairs)), "without a wait");
    assert_fails!(tree.rebuild(stream, Boxes::new(&[[0.0; 3]], &[[0.0; 3]])), "the tree is 2D");
    assert_fails!(tree.rebuild(stream, Boxes::new(&lower, &upper).groups(&[0; 5])), "groups");
    assert_fails!(Bvh::new(stream, Boxes::new(&lower, &upper[..1])), "shape");
    Ok(())
}

#[test]
fn a_view_finds_the_nearest_hit_and_can_stop() -> Outcome {
    let (mut rng, stream) = (Rng::with_seed(2), cpu_stream());
    let sample = Sample::new(&mut rng, 5000, 40.0);
    let tree = Bvh::new(&stream, sample.boxes(false))?;
    for (origin, direction) in cube(&mut rng, 200, 60.0).into_iter().zip(cube(&mut rng, 200, 2.0)) {
        let (ray, mut nearest) = (Ray { origin, direction, length: f32::INFINITY }, f32::INFINITY);
        tree.view().for_each_hit(ray, None, |_, entry| {
            nearest = nearest.min(entry);
            ControlFlow::Continue(nearest)
        });
        let entries =
            sample.lower.iter().zip(&sample.upper).filter_map(|(&min, &max)| ray.enters(&Aabb { min, max }));
        assert_eq!(nearest, entries.fold(f32::INFINITY, f32::min));
    }
    let mut visits = 0;
    tree.view().for_each_overlap(Aabb { min: [-9.0; 3], max: [9.0; 3] }, None, |_| {
        visits += 1;
        ControlFlow::Break(())
    });
    assert_eq!(visits, 1);
    let endless = Ray { origin: [2.0, 0.5, 0.5], direction: [f32::INFINITY, 0.0, 0.0], length: 9.0 };
    assert_eq!(endless.enters(&Aabb { min: [0.0; 3], max: [1.0; 3] }), None);
    let diagonal = Ray { origin: [-1.0, 0.0, 0.5], direction: [1.0, 1.0, 0.0], length: 9.0 };
    assert_eq!(diagonal.enters(&Aabb { min: [0.0; 3], max: [1.0; 3] }), Some(1.0));
    Ok(())
}

/// Coordinates are multiples of 2⁻¹⁴, so moving a cluster changes nothing within it.
fn distant_clusters_have_the_answers_that_they_have_side_by_side(stream: &Stream) -> Outcome {
    let mut rng = Rng::with_seed(9);
    for (clusters, count) in
        usual_or_sanitized(vec![(2, 5000), (2, 140_000), (1000, 140_000)], vec![(2, 5000), (1000, 66_000)])
    {
        let local: Vec<_> =
            (0..count).map(|_| (rng.u32(..clusters), [(); 3].map(|()| rng.u32(..1 << 14)))).collect();
        let side = (f64::from(clusters) / f64::from(count)).cbrt() * 0.6;
        let side = (side * 16384.0).round() / 16384.0;
        let mut answers = Vec::new();
        for spacing in usual_or_sanitized(vec![2.0, 1000.0, 1e6, 3e9], vec![2.0, 1e6]) {
            let place = |&(cluster, at): &(u32, [u32; 3])| {
                let cell = [cluster + 1, cluster / 10 + 1, cluster / 100 + 1].map(|c| f64::from(c % 10));
                [0, 1, 2].map(|axis| spacing * cell[axis] + f64::from(at[axis]) / 16384.0)
            };
            let lower: Vec<_> = local.iter().map(place).collect();
            let upper: Vec<_> = lower.iter().map(|corner| corner.map(|c| c + side)).collect();
            let (boxes, few) = (Boxes::new(&lower, &upper), Boxes::new(&lower[..900], &upper[..900]));
            let (tree, directions) = (Bvh::new(stream, boxes.clone())?, vec![[1.0, 0.5, -0.25]; 900]);
            tree.validate(stream)?;
            let rays = Rays::new(&lower[..900], &directions).length(0.25);
            answers.push([
                sorted(stream, |pairs| tree.self_pairs(stream, pairs))?,
                sorted(stream, |pairs| tree.query_boxes(stream, boxes, pairs))?,
                sorted(stream, |pairs| tree.query_boxes(stream, few, pairs))?,
                sorted(stream, |pairs| tree.query_rays(stream, rays, pairs))?,
            ]);
        }
        assert!(answers[0].iter().all(|pairs| pairs.len() > 1000));
        assert!(answers.iter().all(|answer| *answer == answers[0]), "{clusters} clusters of {count}");
    }
    Ok(())
}
