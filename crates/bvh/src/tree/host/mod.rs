//! The host side: owning trees over any leaves, and launching their builds and searches.

pub(super) mod forest;
pub(super) mod order;
mod validate;
