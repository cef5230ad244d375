//! Additive continuous collision detection, from Li, Kaufman and Jiang 2021, "Codimensional Incremental
//! Potential Contact".

use broadleaf_device::math::Real;

use crate::difference::Difference;
use crate::distance::Nearest;
use crate::turning::stays_apart;
use crate::vector::{Vector, add, fraction, length, length_squared, max, min, scale, select, sub};
use crate::{Point, Primitives};

/// The smallest power of two at which none of the 2,324 sample queries in this crate's tests is capped.
/// A lower cap gives the same hits on them, but some at times well before IPC Toolkit's.
pub const DEFAULT_MAX_ITERATIONS: u32 = 512;

/// The share of the clearance that one step may use up. The search ends when the clearance would fall
/// below the remaining share of what it was at the start.
const RESCALING: f64 = 0.9;

/// The error in a computed distance, as a share of [`Difference::size`].
const ROUNDING: f64 = 4.0 * f64::EPSILON;

/// Between these lengths, squares neither underflow nor overflow.
const SHORTEST: f64 = 1e-150;
const LONGEST: f64 = 1e150;

/// A leap moves the answer by about one additive step, so it is taken only where a step is less than
/// this share of the time reached.
const NEGLIGIBLE_STEP: f64 = 1.0 / 256.0;

/// A pair that has taken this many iterations, and whose steps are still negligible, is looked at as one that turns.
const SLOW_ITERATIONS: u32 = 8;

/// A time up to which a pair is certain to stay apart.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Impact {
    /// In [0, 1], and never later than the first contact.
    pub time: f64,
    /// Whether the iterations ran out, in which case the pair may never touch.
    pub is_capped: bool,
}

/// When two primitives, whose points move in straight lines from `start` at time 0 to `end` at time 1,
/// are about to come within `min_distance`; or `None` if they stay apart.
///
/// As in IPC Toolkit, a pair that closes to a tenth of its first clearance may count as a hit although
/// it never touches. Unlike there, a pair is dismissed once a plane, which may turn with it, shows
/// that it keeps about that tenth.
///
/// The time is 0 for a pair that starts within `min_distance` or too near it for rounding to tell, and
/// for one with a coordinate that is not finite. At least one iteration is always made.
///
/// `latest` only prunes: the result is that for `latest = 1` if its time is at most `latest`, and
/// otherwise `None`. So a minimum over pairs may pass its running value, in any order.
#[inline(always)]
pub fn time_of_impact(
    kind: Primitives,
    start: [Point; 4],
    end: [Point; 4],
    min_distance: f64,
    latest: f64,
    max_iterations: u32,
) -> Option<Impact> {
    let sweep = SweptPair::new(kind, start, end);
    let latest = min(latest, 1.0);
    if latest < 0.0 || sweep.start.axis_gap() > min_distance + sweep.first_step_reach(latest) {
        return None;
    }
    // The few pairs that turn start again in a loop of their own, so that the others' loop fits a GPU's registers.
    match advance::<false>(kind, sweep, min_distance, latest, max_iterations) {
        Some(impact) if impact.time == TURNS => {
            advance::<true>(kind, sweep, min_distance, latest, max_iterations)
        }
        found => found,
    }
}

/// The time that stands for a pair which only a turning plane can settle.
const TURNS: f64 = -1.0;

#[inline(always)]
fn advance<const MAY_TURN: bool>(
    kind: Primitives,
    sweep: SweptPair,
    min_distance: f64,
    latest: f64,
    max_iterations: u32,
) -> Option<Impact> {
    let reach = min_distance + sweep.first_step_reach(latest);

    // The start is measured by the first turn of the loop, so that the distance is compiled once.
    let (mut time, mut trial, mut iterations) = (0.0, 0.0, 0);
    let (mut speed, mut final_clearance, mut span) = (0.0, 0.0, 1.0);
    loop {
        let shape = sweep.start.advanced(trial, sweep.motion);
        let nearest = Nearest::on(shape);
        let distance_squared = length_squared(nearest.offset);
        if iterations == 0 && distance_squared > reach * reach {
            return None;
        }
        let error = sweep.error_at(trial);
        let clearance = Real::sqrt(distance_squared) - min_distance - error;
        if iterations == 0 {
            if clearance <= 0.0 || clearance.is_nan() {
                return Some(Impact { time: 0.0, is_capped: false });
            }
            speed = closing_speed(kind, sweep.motion);
            final_clearance = (1.0 - RESCALING) * clearance;
        } else {
            // A leap stops short of the final clearance by its own allowance for rounding, which could
            // take millions of additive steps to cross.
            let has_arrived = trial > time && clearance < final_clearance + 2.0 * error;
            if has_arrived || clearance <= 0.0 {
                return Some(Impact { time, is_capped: false });
            }
            time = trial;
            if time > latest {
                return None;
            }
            if iterations >= max_iterations {
                return Some(Impact { time, is_capped: true });
            }
        }

        // Sliding takes distance / gap additive steps, which a separating plane spares. Its horizon is
        // the whole step: were it `latest`, pruning would change the answer.
        let mut apart_until =
            sweep.apart_until(trial, shape, nearest.direction(), min_distance + final_clearance);
        let step = RESCALING * clearance / speed;
        let until = min(trial + span, 1.0);
        if iterations >= SLOW_ITERATIONS && step < NEGLIGIBLE_STEP * until && apart_until < until {
            if !MAY_TURN {
                return Some(Impact { time: TURNS, is_capped: false });
            }
            // A leap may end a little within the final clearance, so that the search need not creep up to it.
            let distance = min_distance + RESCALING * final_clearance + 4.0 * sweep.error_at(until);
            let clears = clearance >= final_clearance + 2.0 * error
                && stays_apart(shape, sweep.start.advanced(until, sweep.motion), distance);
            (apart_until, span) =
                if clears { (until, min(2.0 * span, 1.0)) } else { (apart_until, max(0.25 * span, step)) };
        } else if MAY_TURN && iterations >= SLOW_ITERATIONS {
            span = min(2.0 * span, 1.0);
        }
        if apart_until >= 1.0 {
            return None;
        }
        let leaps = apart_until > time + step && step < NEGLIGIBLE_STEP * apart_until;
        trial = if leaps { apart_until } else { time + step };

        // These stand whatever clearance they leave: a leap ends at the final clearance by design, and
        // without the first step the answer could be 0.
        if leaps || iterations == 0 {
            time = trial;
            if time > latest {
                return None;
            }
        }
        iterations += 1;
    }
}

/// The first and cheapest test of [`time_of_impact`]: where it is false, that gives `None`.
#[inline(always)]
pub fn may_have_impact(
    kind: Primitives,
    start: [Point; 4],
    end: [Point; 4],
    min_distance: f64,
    latest: f64,
) -> bool {
    let sweep = SweptPair::new(kind, start, end);
    let is_far = sweep.start.axis_gap() > min_distance + sweep.first_step_reach(min(latest, 1.0));
    !is_far
}

/// A pair over the whole step.
#[derive(Clone, Copy)]
struct SweptPair {
    start: Difference,
    motion: Difference,
    /// The error in a distance at time 0; infinite for a pair whose distance cannot be computed.
    start_error: f64,
    motion_size: f64,
}

impl SweptPair {
    #[inline(always)]
    fn new(kind: Primitives, start: [Point; 4], end: [Point; 4]) -> Self {
        let start = Difference::new(kind, start);
        let motion = start.motion_to(Difference::new(kind, end));
        let (size, motion_size) = (start.size(), motion.size());
        let start_error =
            if size + motion_size < LONGEST { ROUNDING * size + SHORTEST } else { f64::INFINITY };
        Self { start, motion, start_error, motion_size }
    }

    #[inline(always)]
    fn error_at(self, time: f64) -> f64 {
        Real::mul_add(time, ROUNDING * self.motion_size, self.start_error)
    }

    /// A clearance beyond which the first step alone passes `latest`. No point is farther from the mean
    /// of four than 3/4 of their diameter, so the closing speed is at most 1.5 `motion_size`, and
    /// 1.5 / `RESCALING` is well under 2.
    #[inline(always)]
    fn first_step_reach(self, latest: f64) -> f64 {
        4.0 * self.start_error + 2.0 * self.motion_size * latest
    }

    /// Until when the primitives, which are `shape` at `time`, stay `distance` apart along a fixed
    /// direction. The shape is the hull of its corners, whose heights are linear in time.
    #[inline(always)]
    fn apart_until(self, time: f64, shape: Difference, direction: Vector, distance: f64) -> f64 {
        let length = length(direction);
        let floor = length * (distance + 2.0 * self.error_at(time));
        let floor_rise = length * 2.0 * ROUNDING * self.motion_size;
        let (heights, rises) = (shape.heights(direction), self.motion.heights(direction));
        let a = fraction(heights[0] - floor, floor_rise - rises[0]);
        let b = fraction(heights[1] - floor, floor_rise - rises[1]);
        let c = fraction(heights[2] - floor, floor_rise - rises[2]);
        let d = fraction(heights[3] - floor, floor_rise - rises[3]);
        time + min(min(a, b), min(c, d))
    }
}

/// The paper's bound on how fast the distance can shrink: the sum of each primitive's largest
/// displacement, once the mean displacement of the distinct points is taken away.
#[inline(always)]
fn closing_speed(kind: Primitives, motion: Difference) -> f64 {
    // Relative to the first point's.
    let (second, fourth) = (motion.u, scale(motion.corner, -1.0));
    let third = select(motion.is_triangle, motion.v, sub(fourth, motion.v));
    let sum = add(second, fourth);
    let mean = select(kind == Primitives::EdgePoint, scale(sum, 1.0 / 3.0), scale(add(sum, third), 0.25));

    let leading = max(length_squared(mean), length_squared(sub(second, mean)));
    let (third, fourth) = (length_squared(sub(third, mean)), length_squared(sub(fourth, mean)));
    let (one, other) =
        if motion.is_triangle { (max(leading, third), fourth) } else { (leading, max(third, fourth)) };
    Real::sqrt(one) + Real::sqrt(other)
}
