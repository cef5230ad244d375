//! Loops whose shape on a GPU matters.

#[cfg(target_arch = "nvptx64")]
use super::warp;

/// First in a loop's body, it keeps a GPU's compiler from unrolling that loop. Where threads take different numbers of turns, a
/// warp would run the unrolled loop and then each remainder.
#[doc(hidden)]
#[inline(always)]
pub fn keep_rolled() {
    // SAFETY: it is no instruction.
    #[cfg(target_arch = "nvptx64")]
    unsafe {
        core::arch::asm!(".pragma \"nounroll\";", options(nostack));
    }
}

/// The numbers below `count`, for a loop that stays one on a GPU even if that is a constant. The driver's time to compile a kernel
/// goes by its length.
#[doc(hidden)]
#[inline(always)]
pub fn rolled(
    #[allow(unused_mut, reason = "only a GPU hides it")] mut count: u32,
) -> impl Iterator<Item = u32> {
    // SAFETY: it changes nothing.
    #[cfg(target_arch = "nvptx64")]
    unsafe {
        core::arch::asm!("mov.b32 {0}, {0};", inout(reg32) count, options(nostack, nomem, pure));
    }
    (0..count).inspect(|_| keep_rolled())
}

/// Runs `body`, and on a GPU then waits for the warp's threads that began it together. After a loop whose length
/// differs between them they may otherwise stay apart, and each group pays for all that follows.
#[inline(always)]
pub fn in_step(body: impl FnOnce()) {
    #[cfg(target_arch = "nvptx64")]
    let here = warp::here();
    body();
    #[cfg(target_arch = "nvptx64")]
    warp::sync_lanes(here);
}

/// Runs `body` until it gives false. On a GPU, the warp's threads that began together start each turn together too, and
/// wait for each other at the end.
#[inline(always)]
pub fn repeat_in_step(mut body: impl FnMut() -> bool) {
    #[cfg(not(target_arch = "nvptx64"))]
    while body() {}
    #[cfg(target_arch = "nvptx64")]
    {
        let here = warp::here();
        // Those that have ended keep voting, so the loop has one exit, which all take at once.
        let mut goes_on = true;
        loop {
            if goes_on {
                goes_on = body();
            }
            if warp::vote_among(here, goes_on) == 0 {
                break;
            }
        }
    }
}
