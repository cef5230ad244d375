//! The earliest impact among the pairs that searches find, none of which is stored.

use broadleaf_algorithms::{Reporter, Staged, unpack};
use broadleaf_device::{Block, BlockKernel, KernelArg, Lanes, Place, Slice, SliceMut, field};
use bytemuck::{Pod, Zeroable};

use super::{GroupArrays, PairRule};
use broadleaf_bvh::tree::Sink;

/// The two halves of a time's bits, a type of pair, and the pair, all complemented. The largest is then the
/// earliest, ties go the same way on every run, and zero is no impact.
pub(crate) type Earliest = [u32; 5];

#[inline(always)]
fn earlier(a: Earliest, b: Earliest) -> Earliest {
    // Word by word, because a choice between whole arrays goes through local memory.
    let takes_second = (a[0], a[1], a[2], a[3], a[4]) < (b[0], b[1], b[2], b[3], b[4]);
    let word = |at: usize| a[at] ^ (a[at] ^ b[at]) & u32::from(takes_second).wrapping_neg();
    [word(0), word(1), word(2), word(3), word(4)]
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct StepState {
    pub size: f64,

    /// The type of pair plus one, or zero if no pair limits the step.
    pub pair_type: u32,
    pub pair: [u32; 2],
    pub capped: u32,
    capped_so_far: u32,
    /// Unless it is `FOUND`, the size is 0.
    pub outcome: u32,
}

impl StepState {
    pub const NOT_RUN: u32 = 0;
    const FOUND: u32 = 1;
    /// The pair's first index is then the vertex.
    pub const BAD_VERTEX: u32 = 2;
    pub const THIN_BOXES: u32 = 3;
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct LimitStep<'a> {
    pub rule: PairRule<'a>,
    pub state: SliceMut<'a, StepState>,
    /// Each vertex's group, or none.
    pub groups: Slice<'a, u32>,
    /// By group, the complemented bits of the earliest time so far, which lets later pairs give up early.
    pub bounds: SliceMut<'a, u64>,
    /// One for each block, since a time and a pair are too wide for an atomic.
    pub earliest: SliceMut<'a, Earliest>,
    pub min_distance: f64,
    pub pair_type: u32,
}

impl Sink for LimitStep<'_> {
    const REGISTERS: u32 = 255;
    const PIECES: u32 = 16;
    const IS_LARGE: bool = true;

    #[inline(always)]
    fn take(&self, block: Block, staged: Place<'_, Staged>, count: u32) {
        // The quick test comes first for all, so that the few pairs which it leaves keep the lanes busy.
        let (lanes, sides, of_first_group) = (block.lanes(), &self.rule.sides, self.latest(0));
        let count = Self::retain(
            block,
            staged,
            count,
            #[inline(always)]
            |pair, _| {
                let vertices = sides.vertices(pair);
                let latest =
                    if self.groups.is_empty() { of_first_group } else { self.latest(self.group(vertices)) };
                sides.may_have_impact(vertices, self.min_distance, latest)
            },
        );
        for first in (0..count).step_by(32) {
            let times = lanes.each(
                #[inline(always)]
                |lane| {
                    let at = first + lane.index();
                    if at < count { self.time_of(unpack(staged.at(at).load())) } else { 0 }
                },
            );
            let mut hits = lanes.filter(Lanes::first(count - first), |lane| times.of(lane) != 0);
            while hits != 0 {
                lanes.for_each(hits & hits.wrapping_neg(), |lane, _| {
                    let (time, [a, b]) = (times.of(lane), unpack(staged.at(first + lane.index()).load()));
                    let own = self.earliest.at(block.index());
                    own.store(earlier(
                        own.load(),
                        [(time >> 32) as u32, time as u32, !self.pair_type, !a, !b],
                    ));
                });
                lanes.sync();
                hits &= hits - 1;
            }
        }
    }

    #[inline(always)]
    fn finish(&self) {}
}

/// The time that a bound stands for.
#[inline(always)]
fn time_of_bound(bound: u64) -> f64 {
    if bound == 0 { 1.0 } else { f64::from_bits(!bound) }
}

impl LimitStep<'_> {
    #[inline(always)]
    fn group(&self, vertices: [[u32; 3]; 2]) -> u32 {
        if self.groups.is_empty() { 0 } else { self.groups.load(vertices[0][0]) }
    }

    #[inline(always)]
    fn latest(&self, group: u32) -> f64 {
        time_of_bound(self.bounds.at(group).load_latest())
    }

    /// The complemented bits of the time of impact, or zero.
    #[inline(always)]
    fn time_of(&self, pair: [u32; 2]) -> u64 {
        let vertices = self.rule.sides.vertices(pair);
        if !self.rule.passes(vertices) {
            return 0;
        }
        let group = self.group(vertices);
        let Some(impact) = self.rule.sides.impact(vertices, self.min_distance, self.latest(group)) else {
            return 0;
        };
        if impact.is_capped {
            field!(self.state.at(0u32), capped_so_far).fetch_add(1);
        }
        let bound = !impact.time.abs().to_bits();
        self.bounds.at(group).fetch_max(bound);
        bound
    }
}

/// One block, which also leaves the scratch clean.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct FinishStep<'a> {
    pub state: SliceMut<'a, StepState>,
    pub earliest: SliceMut<'a, Earliest>,
    pub groups: GroupArrays<'a>,
    pub bounds: SliceMut<'a, u64>,
    pub sizes: SliceMut<'a, f64>,
    pub build: Reporter<'a>,
    pub radius: Slice<'a, f64>,
    pub min_distance: f64,
}

impl BlockKernel for FinishStep<'_> {
    type Shared = ();
    const THREADS: u32 = 1024;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let take = |slot: u32| {
            if self.earliest.at(slot).at(0u32).load() == 0 {
                return [0; 5];
            }
            let found = self.earliest.load(slot);
            self.earliest.store(slot, [0; 5]);
            found
        };
        let [high, low, pair_type, a, b] = block.reduce(self.earliest.len() as u32, [0; 5], take, earlier);
        let is_thin = self.radius.load(0u32) < 0.5 * self.min_distance;
        let (GroupArrays { active, failed, .. }, has_failed) =
            (&self.groups, field!(self.build.record(), skipped).load().any());
        block.for_each(self.sizes.len() as u32, |group| {
            let moves = if active.is_empty() { !has_failed } else { active.load(group) > failed.load(group) };
            let size = time_of_bound(self.bounds.at(group).swap(0));
            self.sizes.store(group, if moves && !is_thin { size } else { 0.0 });
        });
        block.once(|| {
            let (state, skipped) = (self.state.at(0u32), field!(self.build.record(), skipped).load());
            let outcome = if is_thin {
                StepState::THIN_BOXES
            } else if has_failed {
                StepState::BAD_VERTEX
            } else {
                StepState::FOUND
            };
            let is_invalid = outcome != StepState::FOUND;
            let (time, is_limited) =
                (f64::from_bits(!(u64::from(high) << 32 | u64::from(low))), high != 0 && !is_invalid);
            field!(state, size).store(if is_limited { time } else { f64::from(u8::from(!is_invalid)) });
            field!(state, pair_type).store(if is_limited { !pair_type + 1 } else { 0 });
            field!(state, pair).store([if is_invalid { skipped.first().unwrap_or(0) } else { !a }, !b]);
            field!(state, outcome).store(outcome);
            field!(state, capped).store(field!(state, capped_so_far).swap(0));
        });
    }
}
