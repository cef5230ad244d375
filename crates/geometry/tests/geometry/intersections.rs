use std::array::from_fn;

use broadleaf_geometry::{Point, segment_meets_triangle, segments_meet_2d};
use broadleaf_testkit::Rng;

use crate::exact;
use crate::shapes::awkward;

/// Checks both predicates, and that the input does not make one answer the safe guess.
fn agree_with_exact_arithmetic(rounds: usize, points: fn(&mut Rng) -> [Point; 5]) {
    let (mut rng, mut hits) = (Rng::with_seed(5), [0, 0]);
    for _ in 0..rounds {
        let points @ [p, q, a, b, c] = points(&mut rng);
        let in_space = segment_meets_triangle([p, q], [a, b, c]);
        assert_eq!(in_space, exact::segment_meets_triangle(points), "{points:?}");

        let flat = [p, q, a, b].map(|[x, y, _]| [x, y]);
        let in_plane = segments_meet_2d([flat[0], flat[1]], [flat[2], flat[3]]);
        assert_eq!(in_plane, exact::segments_meet(flat.map(|[x, y]| [x, y, 0.0])), "{flat:?}");
        hits = [hits[0] + usize::from(in_space), hits[1] + usize::from(in_plane)];
    }
    assert!(hits.iter().all(|hits| (rounds / 20..rounds * 19 / 20).contains(hits)), "{hits:?} of {rounds}");
}

/// Small whole numbers on a line, in a plane or in space, slanted or not.
fn lattice(rng: &mut Rng) -> [Point; 5] {
    let rank = rng.usize(1..=3);
    let basis: [[i32; 3]; 3] = from_fn(|_| from_fn(|_| rng.i32(-1..=1)));
    from_fn(|_| {
        let weights: [i32; 3] = from_fn(|_| rng.i32(-2..=2));
        from_fn(|axis| f64::from((0..rank).map(|i| weights[i] * basis[i][axis]).sum::<i32>()))
    })
}

fn nudged(rng: &mut Rng, mut points: [Point; 5]) -> [Point; 5] {
    for _ in 0..rng.usize(0..3) {
        let x = &mut points[rng.usize(..5)][rng.usize(..3)];
        *x = if rng.bool() { x.next_up() } else { x.next_down() };
    }
    points
}

#[test]
fn exactly_degenerate_input() {
    agree_with_exact_arithmetic(10_000, lattice);
}

#[test]
fn input_that_is_degenerate_but_for_rounding() {
    agree_with_exact_arithmetic(10_000, awkward);
}

#[test]
fn degenerate_input_with_full_significands_and_a_last_bit_changed() {
    agree_with_exact_arithmetic(10_000, |rng| {
        let [step, offset]: [Point; 2] = from_fn(|_| from_fn(|_| rng.u64(1 << 47..1 << 48) as f64));
        let points = lattice(rng).map(|point| from_fn(|axis| point[axis] * step[axis] + offset[axis]));
        nudged(rng, points)
    });
}

#[test]
fn input_whose_products_overflow_or_underflow() {
    agree_with_exact_arithmetic(3_000, |rng| {
        let scales: Point =
            from_fn(|_| [5e-324, 1e-308, 2e-162, 2e-108, 1.0, 1e154, 2.9e307][rng.usize(..7)]);
        let points = if rng.bool() { lattice(rng) } else { awkward(rng) };
        nudged(rng, points.map(|point| from_fn(|axis| point[axis] * scales[axis])))
    });
}

#[test]
fn input_of_every_magnitude_at_once() {
    agree_with_exact_arithmetic(500, |rng| {
        let magnitudes = [0.0, 5e-324, 1e-200, 1.0, 1.0f64.next_up(), 1e200, f64::MAX];
        from_fn(|_| from_fn(|_| magnitudes[rng.usize(..7)] * if rng.bool() { 1.0 } else { -1.0 }))
    });
}

#[test]
fn overlapping_coplanar_triangles_intersect() {
    let one = [[16.0, 13.0, 0.0], [14.0, 7.0, 0.0], [17.0, 2.0, 0.0]];
    let [a, b, c] = [[11.0, 14.0, 0.0], [16.0, 10.0, 0.0], [7.0, 6.0, 0.0]];
    assert_eq!([[a, b], [b, c], [c, a]].map(|edge| segment_meets_triangle(edge, one)), [true, true, false]);
}
