//! Counting an operation's result exactly, in scratch that is too small to hold it.
//!
//! Upper and lower nodes have hashes, and the result is counted one range of hashes, a *part*, at a time: one round
//! draws the part's nodes and their leaves into a set, and the next counts and clears them. A part that does not fit is
//! halved. All of that is one launch, so the host learns the size with the wait that it makes anyway.
//!
//! Leaves go with their lower node, so that the threads of a warp mostly agree on whether they have work.

use broadleaf_algorithms::{ListedKeySet, Reporter};
use broadleaf_device::{Block, KernelArg, Place, RoundKernel, SliceMut, field, in_step, rolled};
use bytemuck::{Pod, Zeroable};

use super::{LastLower, LeafPosition, LeafSink, Shape, add_planes, origin_of, slice_bits};
use crate::coord::{Coord, LOWER, Level, UPPER};
use crate::mask::LeafMask;
use crate::{Counts, Flags};

/// The nodes of one part. All is zero between parts.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Tally<'a> {
    pub set: ListedKeySet<'a>,
    /// By slot of the set.
    pub masks: SliceMut<'a, LeafMask>,
}

/// How far a recount has got. It starts as zeros.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Progress {
    /// The voxels, leaves, lower nodes and upper nodes of the parts that are done.
    sums: [u64; 4],
    /// The first hash of the current part.
    first: u64,
    halvings: u32,
    arrivals: u32,
}

const HASHES: u64 = 1 << 32;

/// The top bits of a key say what it is. A node's member and coordinates do not fit one key, so each key holds
/// the slot of a coarser one.
const KIND_SHIFT: u32 = 61;
const COLUMN: u64 = 1;
/// An upper node of another part, which is there only for the sake of its slot.
const BORROWED_UPPER: u64 = 2;
const OWN_UPPER: u64 = 3;
const OWN_LOWER: u64 = 4;
const OWN_LEAF: u64 = 5;

struct PartSink<'a> {
    tally: Tally<'a>,
    first: u32,
    /// The last hash, less the first.
    span: u32,
    /// False if the plan has counted them.
    counts_uppers: bool,
}

impl PartSink<'_> {
    #[inline(always)]
    fn owns(&self, member: u32, level: Level, voxel: Coord) -> bool {
        let [x, y, z] = voxel.map(|c| (c >> level.side().ilog2()) as u32);
        let folded = (member.wrapping_mul(0x27d4_eb2f))
            .wrapping_add(x.wrapping_mul(0x9e37_79b1))
            .wrapping_add(y.wrapping_mul(0x85eb_ca6b))
            .wrapping_add(z.wrapping_mul(0xc2b2_ae35));
        (folded ^ folded >> 15).wrapping_mul(0x2c1b_3c6d).wrapping_sub(self.first) <= self.span
    }

    #[inline(always)]
    fn owns_upper(&self, member: u32, voxel: Coord) -> bool {
        self.counts_uppers && self.owns(member, UPPER, voxel)
    }

    #[inline(always)]
    fn insert(&self, kind: u64, coarser: u32, bits: u32, within: u64) -> Option<u32> {
        Some(self.tally.set.insert(kind << KIND_SHIFT | u64::from(coarser) << bits | within)?.0)
    }

    /// Notes the nodes that hold a leaf, and gives the slot of the lower one if it is of this part.
    #[inline(always)]
    fn note_lower(&self, member: u32, origin: Coord) -> Option<u32> {
        let [x, y, z] = origin.map(|c| u64::from(c as u32 >> 12));
        let upper = if self.owns_upper(member, origin) { OWN_UPPER } else { BORROWED_UPPER };
        let (is_own, mut slot) = (self.owns(member, LOWER, origin), member);
        for depth in rolled(2 + u32::from(is_own)) {
            let (kind, bits, within) = match depth {
                0 => (COLUMN, 40, x << 20 | y),
                1 => (upper, 20, z),
                _ => (OWN_LOWER, 15, UPPER.slot(origin).into()),
            };
            slot = self.insert(kind, slot, bits, within)?;
        }
        is_own.then_some(slot)
    }

    #[inline(always)]
    fn note_leaf(&self, lower: u32, origin: Coord) -> Option<Place<'_, [u64; 8]>> {
        let slot = self.insert(OWN_LEAF, lower, 12, LOWER.slot(origin).into())?;
        Some(self.tally.masks.cast().at(slot))
    }
}

impl LeafSink for PartSink<'_> {
    #[inline(always)]
    fn wants(&self, member: u32, position: LeafPosition) -> bool {
        origin_of(position)
            .is_some_and(|origin| self.owns(member, LOWER, origin) || self.owns_upper(member, origin))
    }

    #[inline(always)]
    fn leaf(&self, member: u32, position: LeafPosition, plane: impl Fn(u32) -> u64) {
        let (Some(origin), mut mask) = (origin_of(position), None) else { return };
        for x in rolled(8) {
            let bits = plane(x);
            if bits == 0 {
                continue;
            }
            if mask.is_none() {
                mask = self.note_lower(member, origin).and_then(
                    #[inline(always)]
                    |lower| self.note_leaf(lower, origin),
                );
            }
            let Some(mask) = mask else { return };
            mask.at(x).fetch_or(bits);
        }
    }

    #[inline(always)]
    fn whole_leaf(&self, member: u32, position: LeafPosition, planes: [u64; 8], last_lower: &mut LastLower) {
        let Some(origin) = origin_of(position) else { return };
        let lower = last_lower.of(
            origin,
            #[inline(always)]
            || self.note_lower(member, origin),
        );
        if let Some(lower) = lower
            && let Some(mask) = self.note_leaf(lower, origin)
        {
            add_planes(mask, planes);
        }
    }
}

/// After a plan whose nodes did not fit, puts the exact needs in the status. After any other it does nothing.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Recount<'a, S> {
    pub shape: S,
    pub tally: Tally<'a>,
    pub progress: SliceMut<'a, Progress>,
    pub status: Reporter<'a>,
    pub fan_out: u32,
}

impl<S: Shape> RoundKernel for Recount<'_, S> {
    /// The plan's flags.
    type Constants = Flags;
    const THREADS: u32 = 128;
    const REGISTERS: u32 = 128;

    #[inline(always)]
    fn constants(&self) -> Flags {
        field!(self.status.record(), flags).load()
    }

    #[inline(always)]
    fn run(&self, block: Block, round: u32, flags: Flags) -> bool {
        if !flags.intersects(Flags::OVERFLOW.without(Flags::VOXEL_OVERFLOW)) {
            return false;
        }
        if round.is_multiple_of(2) {
            self.draw_part(block, flags.intersects(Flags::UPPER_OVERFLOW | Flags::LOWER_OVERFLOW));
            return true;
        }
        let len = self.tally.set.len.load(0u32);
        self.count_and_clear(block, len);
        block.finishes_last(block.count(), field!(self.progress.at(0u32), arrivals))
            && block.broadcast(|| self.move_on(len).into()) != 0
    }
}

impl<S: Shape> Recount<'_, S> {
    /// The hashes of the current part: from the first, and before the second.
    #[inline(always)]
    fn part(&self) -> [u64; 2] {
        let Progress { first, halvings, .. } = self.progress.load(0u32);
        // The plan found at least this many leaves, and the set is to be well under half full.
        let leaves = Counts::of_needs(field!(self.status.record(), needed).load()).leaves;
        let parts = 1 + leaves / (self.tally.set.table.keys().len() as u32 / 5 * 2);
        [first, HASHES.min(first + (u64::from(u32::MAX / parts) >> halvings) + 1)]
    }

    #[inline(always)]
    fn draw_part(&self, block: Block, counts_uppers: bool) {
        let [first, end] = self.part();
        let sink = PartSink {
            tally: self.tally,
            first: first as u32,
            span: (end - 1 - first) as u32,
            counts_uppers,
        };
        let (set, items) = (&self.tally.set, self.shape.items());
        // Only the items near a part's nodes have work, so they are sliced finer the smaller it is.
        let parts = (HASHES / (end - first)).min(32) as u32;
        let bits = slice_bits(block.count() * Self::THREADS * parts, items, self.fan_out);
        block.share(
            items << bits,
            #[inline(always)]
            |slice| {
                if !set.overflows_at(set.len.at(0u32).load_latest()) {
                    in_step(
                        #[inline(always)]
                        || self.shape.draw(&sink, slice >> bits, slice % (1 << bits), 1 << bits),
                    );
                }
            },
        );
    }

    #[inline(always)]
    fn count_and_clear(&self, block: Block, len: u32) {
        let Tally { set, masks } = &self.tally;
        let [voxels, leaves, lowers, uppers] = block.reduce_share(
            len,
            [0; 4],
            #[inline(always)]
            |listed| {
                let slot = set.used.load(listed);
                let kind = set.table.keys().load(slot) >> KIND_SHIFT;
                set.table.keys().store(slot, 0);
                if kind != OWN_LEAF {
                    return [0, 0, (kind == OWN_LOWER).into(), (kind == OWN_UPPER).into()];
                }
                let voxels = masks.load(slot).count();
                masks.store(slot, LeafMask::zeroed());
                [voxels, 1, 0, 0]
            },
            |a, b| [a[0].saturating_add(b[0]), a[1] + b[1], a[2] + b[2], a[3] + b[3]],
        );
        if !set.overflows_at(len) {
            let add = |level: u32, count: u32| {
                field!(self.progress.at(0u32), sums).at(level).fetch_add(count.into())
            };
            block.once(|| _ = (add(0, voxels), add(1, leaves), add(2, lowers), add(3, uppers)));
        }
    }

    /// Chooses the next part after one of `len` keys, or ends the recount. Returns whether it goes on.
    #[inline(always)]
    fn move_on(&self, len: u32) -> bool {
        let (progress, [first, end]) = (self.progress.at(0u32), self.part());
        let fits = !self.tally.set.overflows_at(len);
        self.tally.set.len.store(0u32, 0);
        if !fits && end - first > 1 {
            field!(progress, halvings).fetch_add(1);
            return true;
        }
        field!(progress, first).store(end);
        if !self.tally.set.overflows_at(3 * len) {
            field!(progress, halvings).store(field!(progress, halvings).load().saturating_sub(1));
        }

        let [voxels, leaves, lower_nodes, upper_nodes] =
            field!(progress, sums).load().map(|sum| sum.min(u32::MAX.into()) as u32);
        let mut needed = Counts { voxels, leaves, lower_nodes, upper_nodes };
        // A fair sample of over a hundred lower nodes that comes to twice the limit spares counting the rest, which
        // could take hours. Nor can a result within the limit overflow a part of one hash.
        if !fits || u64::from(voxels) > end.max(1 << 28) {
            needed.voxels = voxels.max(Counts::LIMIT.voxels + 1);
        }
        let goes_on = end < HASHES && needed.exceeding(Counts::LIMIT) == Flags::NONE;
        if !goes_on {
            let status = self.status.record();
            let needed = needed.max(Counts::of_needs(field!(status, needed).load())).as_needs();
            field!(status, needed).store(needed);
            field!(status, peak).store(needed);
        }
        goes_on
    }
}
