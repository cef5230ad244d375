//! Exchanges between the 32 lanes of a GPU warp.

use core::arch::{asm, nvptx};

pub const ALL: u32 = u32::MAX;

/// This thread's number in its block.
#[inline(always)]
pub fn thread() -> u32 {
    // SAFETY: special registers can always be read.
    unsafe { nvptx::_thread_idx_x() as u32 }
}

#[inline(always)]
pub fn lane() -> u32 {
    thread() % 32
}

/// The `value` of lane `source`. Exactly the lanes in `lanes` must call it.
#[inline(always)]
pub fn read_lane(lanes: u32, value: u32, source: u32) -> u32 {
    let read;
    // SAFETY: a shuffle touches no memory.
    unsafe {
        asm!(
            "shfl.sync.idx.b32 {}, {}, {}, 31, {};",
            out(reg32) read, in(reg32) value, in(reg32) source, in(reg32) lanes, options(nostack),
        );
    }
    read
}

/// The lanes that are here now with the same `key`.
#[inline(always)]
pub fn peers(key: u64) -> u32 {
    let lanes;
    // SAFETY: only lanes that are running this instruction take part.
    unsafe {
        asm!(
            "{{ .reg .b32 here; activemask.b32 here; match.any.sync.b64 {}, {}, here; }}",
            out(reg32) lanes, in(reg64) key, options(nostack),
        );
    }
    lanes
}

#[inline(always)]
pub fn inclusive_sum(mut value: u32) -> u32 {
    for step in 0..5 {
        let earlier = read_lane(ALL, value, lane().wrapping_sub(1 << step));
        if lane() >= 1 << step {
            value = value.saturating_add(earlier);
        }
    }
    value
}

/// Gives every lane the fold of all lanes' values.
#[inline(always)]
pub fn reduce<const N: usize>(
    mut value: [u32; N],
    combine: &impl Fn([u32; N], [u32; N]) -> [u32; N],
) -> [u32; N] {
    for step in 0..5 {
        let mut other = value;
        for word in &mut other {
            *word = read_lane(ALL, *word, lane() ^ 1 << step);
        }
        value = combine(value, other);
    }
    value
}

/// The lanes whose `holds` is true. All lanes must call it.
#[inline(always)]
pub fn vote(holds: bool) -> u32 {
    let lanes;
    // SAFETY: a vote touches no memory.
    unsafe {
        asm!(
            "{{ .reg .pred holds; setp.ne.u32 holds, {}, 0; vote.sync.ballot.b32 {}, holds, -1; }}",
            in(reg32) u32::from(holds), out(reg32) lanes, options(nostack),
        );
    }
    lanes
}

#[inline(always)]
pub fn sync() {
    // SAFETY: all lanes call it.
    unsafe { asm!("bar.warp.sync -1;", options(nostack)) }
}

/// The lanes that are here now.
#[inline(always)]
pub fn here() -> u32 {
    let lanes;
    // SAFETY: it touches no memory.
    unsafe { asm!("activemask.b32 {};", out(reg32) lanes, options(nostack)) };
    lanes
}

/// The bits of `lanes` whose `holds` is true. Exactly the lanes in `lanes` must call it.
#[inline(always)]
pub fn vote_among(lanes: u32, holds: bool) -> u32 {
    let holding;
    // SAFETY: a vote touches no memory.
    unsafe {
        asm!(
            "{{ .reg .pred holds; setp.ne.u32 holds, {}, 0; vote.sync.ballot.b32 {}, holds, {}; }}",
            in(reg32) u32::from(holds), out(reg32) holding, in(reg32) lanes, options(nostack),
        );
    }
    holding
}

/// Exactly the lanes in `lanes` must call it.
#[inline(always)]
pub fn sync_lanes(lanes: u32) {
    // SAFETY: it touches no memory.
    unsafe { asm!("bar.warp.sync {};", in(reg32) lanes, options(nostack)) }
}
