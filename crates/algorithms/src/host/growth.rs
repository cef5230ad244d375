//! When a structure may take more memory, and how much it takes.

use super::error::{Error, Result};

/// The capacity to choose for a need: half as much again, so that growing takes a constant time per item.
pub fn with_headroom(needed: u64) -> u64 {
    needed.saturating_add(needed.div_ceil(2))
}

/// One capacity of a structure, and what restricts it.
#[derive(Clone, Copy, Debug)]
pub struct Room {
    /// The items that it has room for.
    pub capacity: usize,
    /// The most that it can ever have room for.
    pub limit: usize,
    /// Whether the user has chosen the capacity.
    pub is_fixed: bool,
    /// Whether a graph, a capture in progress or an alias relies on the address of its memory.
    pub is_held: bool,
}

impl Room {
    /// The reason that [`holding`](Self::holding) gives where the memory is held.
    pub const HELD: &str =
        "a graph or an alias relies on its memory, so it does not grow by itself; reserve more";

    /// The capacity at which `needed` items fit, which is the present one if they do already, or the reason why
    /// there is none.
    pub fn holding(&self, needed: u64) -> Result<usize, &'static str> {
        if needed <= self.capacity as u64 {
            Ok(self.capacity)
        } else if needed > self.limit as u64 {
            Err("that is beyond its limit")
        } else if self.is_fixed {
            Err("its capacity is fixed; reserve more")
        } else if self.is_held {
            Err(Self::HELD)
        } else {
            Ok(with_headroom(needed).min(self.limit as u64) as usize)
        }
    }

    /// [`holding`](Self::holding), with an error that calls the items `what`.
    pub fn capacity_for(&self, what: &'static str, needed: u64) -> Result<usize> {
        self.holding(needed).map_err(|reason| Error::Overflow {
            what,
            needed,
            capacity: self.capacity,
            reason,
        })
    }

    /// The larger capacity to move to, if `needed` of `what` need one.
    pub fn growth_for(&self, what: &'static str, needed: u64) -> Result<Option<usize>> {
        Ok(Some(self.capacity_for(what, needed)?).filter(|&capacity| capacity > self.capacity))
    }

    /// Fails unless `reserve` may give it this capacity while it has `live` of `what`.
    pub fn expect_reservable(&self, what: &'static str, live: usize, capacity: usize) -> Result<()> {
        if capacity > self.limit {
            return Err(broadleaf_device::Error::TooMany { what, count: capacity, limit: self.limit }.into());
        }
        if live > capacity {
            return Err(Error::Overflow {
                what,
                needed: live as u64,
                capacity,
                reason: "they would be lost",
            });
        }
        Ok(())
    }
}
