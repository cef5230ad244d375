use std::array::from_fn;

use broadleaf_geometry::Primitives::{EdgeEdge, EdgePoint, PointPoint, TrianglePoint};
use broadleaf_geometry::{
    DEFAULT_MAX_ITERATIONS, Impact, Point, Primitives, distance_squared, time_of_impact,
};
use broadleaf_testkit::Rng;

use crate::shapes::{any_kind, any_point, as_kind, awkward, moved};

const AT_ONCE: Option<Impact> = Some(Impact { time: 0.0, is_capped: false });

#[derive(Clone, Copy, Debug)]
struct Pair {
    kind: Primitives,
    start: [Point; 4],
    end: [Point; 4],
    min_distance: f64,
}

impl Pair {
    fn random(rng: &mut Rng, shape: fn(&mut Rng) -> [Point; 4]) -> Self {
        let (kind, start) = (any_kind(rng), shape(rng));
        let end = if rng.bool() { shape(rng) } else { start.map(|point| moved(point, 0.3, any_point(rng))) };
        let min_distance = [0.0, 1e-6, 0.1][rng.usize(..3)];
        Self { kind, start: as_kind(kind, start), end: as_kind(kind, end), min_distance }
    }

    /// A point that goes from one place to another past a triangle or an edge at rest.
    fn past(kind: Primitives, [a, b, c]: [Point; 3], from: Point, to: Point) -> Self {
        let (start, end) = (as_kind(kind, [a, b, c, from]), as_kind(kind, [a, b, c, to]));
        Self { kind, start, end, min_distance: 0.0 }
    }

    fn impact_within(self, latest: f64, max_iterations: u32) -> Option<Impact> {
        time_of_impact(self.kind, self.start, self.end, self.min_distance, latest, max_iterations)
    }

    fn impact(self) -> Option<Impact> {
        self.impact_within(1.0, DEFAULT_MAX_ITERATIONS)
    }

    fn clearance_at(self, time: f64) -> f64 {
        let points = from_fn(|i| moved(self.start[i], time, moved(self.end[i], -1.0, self.start[i])));
        distance_squared(self.kind, points).sqrt() - self.min_distance
    }

    /// The paper's algorithm with no cap, plane, leap or allowance for rounding.
    fn plain_additive_time(self) -> Option<f64> {
        let (one, other): (&[usize], &[usize]) = match self.kind {
            PointPoint => (&[0], &[3]),
            EdgePoint => (&[0, 1], &[3]),
            EdgeEdge => (&[0, 1], &[2, 3]),
            TrianglePoint => (&[0, 1, 2], &[3]),
        };
        let shift = |i: &usize| moved(self.end[*i], -1.0, self.start[*i]);
        let share = 1.0 / (one.len() + other.len()) as f64;
        let mean = one.iter().chain(other).fold([0.0; 3], |sum, i| moved(sum, share, shift(i)));
        let speed = |i| moved(shift(i), -1.0, mean).into_iter().fold(0.0, f64::hypot);
        let speed: f64 = [one, other].iter().map(|ids| ids.iter().map(speed).fold(0.0, f64::max)).sum();

        let first = self.clearance_at(0.0);
        let mut time = (0.9 * first / speed).max(0.0);
        while time <= 1.0 {
            let next = time + 0.9 * self.clearance_at(time) / speed;
            if first <= 0.0 || self.clearance_at(next) < 0.1 * first {
                return Some(time);
            }
            time = next;
        }
        None
    }
}

fn scattered(rng: &mut Rng) -> [Point; 4] {
    from_fn(|_| any_point(rng))
}

#[test]
fn times_are_those_of_the_plain_algorithm() {
    let (mut rng, mut hits) = (Rng::with_seed(2), 0);
    for _ in 0..20_000 {
        let pair = Pair::random(&mut rng, scattered);
        match (pair.impact_within(1.0, u32::MAX), pair.plain_additive_time()) {
            (Some(found), Some(plain)) => {
                assert!((found.time - plain).abs() <= 0.01 * plain, "{pair:?}: {found:?}, not {plain}");
                hits += 1;
            }
            // The plain algorithm also stops for a clearance that it meets after the step's end.
            (None, Some(_)) => assert!(pair.clearance_at(1.0) >= 0.0999 * pair.clearance_at(0.0), "{pair:?}"),
            (found, None) => assert_eq!(found, None, "{pair:?}"),
        }
    }
    assert!(hits > 1000, "only {hits} hits");
}

#[test]
fn a_planted_contact_is_never_passed() {
    let mut rng = Rng::with_seed(3);
    // On a grid of 2^-44 and with few bits in the weights, every sum below is exact.
    let snapped = |point: Point, bits: i32| point.map(|x| (x * 2f64.powi(bits)).round() / 2f64.powi(bits));
    let between = |a, weight, b| moved(a, weight, moved(b, -1.0, a));
    for _ in 0..50_000 {
        let kind = any_kind(&mut rng);
        let [a, b, c, _] = as_kind(kind, awkward(&mut rng).map(|point| snapped(point, 36)));
        let [s, t] = from_fn(|_| f64::from(rng.u8(0..=4)) / 4.0);
        let on_first = between(a, s, b);
        let last = match kind {
            PointPoint | EdgePoint => on_first,
            EdgeEdge => between(on_first, -t, c),
            TrianglePoint => between(on_first, t, c),
        };
        let touching = as_kind(kind, [a, b, c, last]);
        let (contact, pace) = (f64::from(rng.u8(0..=16)) / 16.0, 2f64.powi(-rng.i32(0..30)));
        let velocities = as_kind(kind, awkward(&mut rng).map(|v| snapped(v.map(|x| x * pace), 40)));
        let at = |time: f64| from_fn(|i| moved(touching[i], time - contact, velocities[i]));
        let pair = Pair { kind, start: at(0.0), end: at(1.0), min_distance: 0.0 };
        let impact = pair.impact();
        assert!(impact.is_some_and(|impact| impact.time <= contact), "{pair:?}: {impact:?} after {contact}");
    }
}

#[test]
fn latest_only_prunes() {
    let mut rng = Rng::with_seed(4);
    for round in 0..20_000 {
        let pair = Pair::random(&mut rng, if round % 2 == 0 { scattered } else { awkward });
        let cap = [0, 1, 5, DEFAULT_MAX_ITERATIONS][rng.usize(..4)];
        let whole = pair.impact_within(1.0, cap);
        let time = whole.map_or(0.5, |impact| impact.time);
        for latest in [0.0, 1e-5, rng.f64(), time.next_down(), time, time.next_up().min(1.0)] {
            let expected = whole.filter(|impact| impact.time <= latest);
            assert_eq!(pair.impact_within(latest, cap), expected, "{pair:?} by {latest}");
        }
    }
}

#[test]
fn a_point_through_a_resting_point_stops_short() {
    let pair = Pair::past(PointPoint, [[0.0; 3]; 3], [0.0, 0.0, 1.0], [0.0, 0.0, -1.0]);
    assert!((pair.impact().unwrap().time - 0.45).abs() < 1e-12);
}

#[test]
fn an_edge_falling_through_its_parallel_twin_hits_in_a_few_iterations() {
    let at = |z| [[0.0, 0.0, z], [1.0, 0.0, z], [0.0, 0.0, 0.0], [1.0, 0.0, 0.0]];
    let impact = time_of_impact(EdgeEdge, at(1.0), at(-1.0), 0.0, 1.0, 3).unwrap();
    assert!(!impact.is_capped && (impact.time - 0.45).abs() < 1e-12, "{impact:?}");
}

#[test]
fn a_point_slides_over_the_floor_and_stops_before_the_wall() {
    let past = |a, b| Pair {
        min_distance: 0.25,
        ..Pair::past(EdgePoint, [a, b, b], [-1.0, 0.3, 0.0], [3.0, 0.3, 0.0])
    };
    assert_eq!(past([-5.0, 0.0, 0.0], [5.0, 0.0, 0.0]).impact(), None);
    let time = past([1.0, 0.0, 0.0], [1.0, 5.0, 0.0]).impact().unwrap().time;
    assert!((0.39..=0.4375).contains(&time), "{time}");
}

/// A point that crosses most of a slanted triangle, from one height above it to another.
fn sliding(from_height: f64, to_height: f64) -> Pair {
    let triangle = [[7.0, 0.0, 0.0], [0.0, 7.0, 0.0], [0.0, 0.0, 7.0]];
    let (from, to) =
        (moved([5.0, 1.0, 1.0], from_height, [1.0; 3]), moved([1.0, 2.0, 4.0], to_height, [1.0; 3]));
    Pair::past(TrianglePoint, triangle, from, to)
}

#[test]
fn sliding_at_a_tiny_gap_is_dismissed_at_once() {
    assert_eq!(sliding(1e-12, 1e-12).impact_within(1.0, 1), None);
}

#[test]
fn sliding_into_contact_is_timed_in_a_few_iterations() {
    let impact = sliding(1e-9, -1e-9).impact_within(1.0, 8).unwrap();
    assert!(!impact.is_capped && (impact.time - 0.45).abs() < 1e-3, "{impact:?}");
}

/// A pair of each shape that rests at a gap along z, and the same under a linear map after the gap has changed.
fn resting(rng: &mut Rng, gaps: [f64; 2], turn: f64) -> Pair {
    let (kind, shape) = [
        (TrianglePoint, [[0.0, 0.0], [1.0, 0.0], [0.0, 1.0], [0.3, 0.3]]),
        (TrianglePoint, [[0.0, 0.0], [1.0, 0.0], [0.0, 1.0], [1.0, 0.0]]),
        (EdgeEdge, [[0.0, 0.0], [1.0, 0.0], [0.4, -0.5], [0.6, 0.5]]),
        (EdgeEdge, [[0.0, 0.0], [1.0, 0.0], [0.25, 0.0], [1.25, 0.0]]),
        (EdgePoint, [[0.0, 0.0], [1.0, 0.0], [0.3, 0.0], [0.3, 0.0]]),
    ][rng.usize(..5)];
    let first_lifted = if kind == TrianglePoint { 3 } else { 2 };
    let at = |gap: f64| -> [Point; 4] {
        from_fn(|i| [shape[i][0], shape[i][1], if i < first_lifted { 0.0 } else { gap }])
    };
    let (columns, shift): ([Point; 3], _) = (from_fn(|_| any_point(rng)), any_point(rng));
    let mapped = |point: Point| {
        (0..3).fold(moved(point, 1.0, shift), |sum, axis| moved(sum, turn * point[axis], columns[axis]))
    };
    Pair { kind, start: at(gaps[0]), end: at(gaps[1]).map(mapped), min_distance: 0.0 }
}

#[test]
fn a_resting_pair_that_turns_takes_the_whole_step_in_a_few_iterations() {
    let mut rng = Rng::with_seed(5);
    for gap in [1e-3, 1e-6, 1e-9, 1e-12] {
        let start = [[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.3, 0.3, gap]];
        let end = start.map(|[x, y, z]| [x, y, z + 0.1 * x]);
        assert_eq!(time_of_impact(TrianglePoint, start, end, 0.0, 1.0, 100), None);
        for _ in 0..2000 {
            let pair = resting(&mut rng, [gap; 2], 0.25);
            assert_eq!(
                pair.impact_within(1.0, if gap < 1e-3 { 32 } else { DEFAULT_MAX_ITERATIONS }),
                None,
                "{pair:?}"
            );
        }
    }
}

#[test]
fn a_turning_pair_that_sinks_is_stopped_shortly_before_it_touches() {
    let mut rng = Rng::with_seed(6);
    for _ in 0..3000 {
        // A point crosses the plane of a triangle, and an edge that of another, whatever the map.
        let (gap, turn) = (10f64.powi(-rng.i32(5..11)), 0.02);
        let pair = resting(&mut rng, [gap, -gap], turn);
        if pair.start[3][1] > 0.0 {
            let impact = pair.impact_within(1.0, 100).unwrap();
            assert!(!impact.is_capped && (0.4..0.48).contains(&impact.time), "{pair:?}: {impact:?}");
        }
    }
}

#[test]
fn a_capped_pair_gives_the_time_reached() {
    // The edge turns about a point just beside it, so no fixed plane parts them for long.
    let at = |y: f64| [[-1.0, -y, 0.0], [1.0, y, 0.0], [0.0, 1e-7, 0.0], [0.0, 1e-7, 0.0]];
    let [short, long] = [2, 6].map(|cap| time_of_impact(EdgePoint, at(0.0), at(1.0), 0.0, 1.0, cap).unwrap());
    assert!(short.is_capped && long.is_capped);
    assert!(0.0 < short.time && short.time < long.time, "{short:?}, {long:?}");
}

#[test]
fn a_pair_within_the_minimum_distance_gives_zero_even_at_rest_or_parting() {
    for to in [1.0, 9.0] {
        let pair = Pair::past(PointPoint, [[0.0; 3]; 3], [1.0, 0.0, 0.0], [to, 0.0, 0.0]);
        assert_eq!(Pair { min_distance: 1.0, ..pair }.impact(), AT_ONCE);
        assert_eq!(Pair { min_distance: 0.999, ..pair }.impact(), None);
    }
}

#[test]
fn a_pair_that_cannot_be_measured_gives_zero() {
    for bad in [f64::NAN, f64::INFINITY, -1e300] {
        for (from, to) in [([bad, 5.0, 5.0], [5.0; 3]), ([5.0; 3], [5.0, 5.0, bad])] {
            let pair = Pair::past(EdgePoint, [[0.0; 3], [1.0; 3], [1.0; 3]], from, to);
            assert_eq!((pair.impact(), pair.impact_within(0.0, 1)), (AT_ONCE, AT_ONCE), "{pair:?}");
        }
    }
}
