//! Threads of a per-index kernel that work on their indices together.

use super::Lanes;
#[cfg(target_arch = "nvptx64")]
use super::warp;

/// A whole warp on a GPU, and one thread on the CPU. Each member has values of its own, and all must make the same calls.
#[derive(Clone, Copy)]
pub struct Crew(());

impl Crew {
    /// `None` if some of the warp's threads are elsewhere.
    #[inline(always)]
    pub fn here() -> Option<Self> {
        #[cfg(target_arch = "nvptx64")]
        return (warp::here() == warp::ALL).then_some(Self(()));
        #[cfg(not(target_arch = "nvptx64"))]
        Some(Self(()))
    }

    /// For work that the members share, whose inputs are the same for all.
    #[inline(always)]
    pub fn lanes(self) -> Lanes {
        Lanes(())
    }

    /// The members for which it holds, as a bit mask.
    #[inline(always)]
    pub fn members(self, holds: bool) -> u32 {
        #[cfg(target_arch = "nvptx64")]
        return warp::vote(holds);
        #[cfg(not(target_arch = "nvptx64"))]
        holds.into()
    }

    /// One member's value.
    #[inline(always)]
    pub fn read(self, _member: u32, value: u32) -> u32 {
        #[cfg(target_arch = "nvptx64")]
        return warp::read_lane(warp::ALL, value, _member);
        #[cfg(not(target_arch = "nvptx64"))]
        value
    }

    /// The least of the members' values, none of which is NaN.
    #[inline(always)]
    pub fn least(self, value: f32) -> f32 {
        #[cfg(target_arch = "nvptx64")]
        return self.lanes().least(self.lanes().each(|_| value));
        #[cfg(not(target_arch = "nvptx64"))]
        value
    }
}

/// Whether it holds for a third or more of the warp's threads that are here. It lets a loop with two kinds of work do the one that
/// enough threads are waiting for.
#[inline(always)]
#[doc(hidden)]
pub fn holds_for_many(holds: bool) -> bool {
    #[cfg(target_arch = "nvptx64")]
    {
        let here = warp::here();
        3 * warp::vote_among(here, holds).count_ones() >= here.count_ones()
    }
    #[cfg(not(target_arch = "nvptx64"))]
    holds
}

/// Whether it holds for any of the warp's threads that are here.
#[inline(always)]
#[doc(hidden)]
pub fn holds_for_any(holds: bool) -> bool {
    #[cfg(target_arch = "nvptx64")]
    return warp::vote_among(warp::here(), holds) != 0;
    #[cfg(not(target_arch = "nvptx64"))]
    holds
}
