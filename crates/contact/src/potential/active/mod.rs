//! From candidate pairs to the barrier's terms.
//!
//! Each active candidate gives a *record* of its closest features. Two stable sorts bring equal records together, in an order that
//! does not depend on the order in which they were found, and each run of them becomes a term.

mod convergent;
mod features;
mod merge;
mod points;
mod reduce;
mod tables;

pub use merge::{Conclude, MergeRecords, SortByFirst, WriteTerms};
pub use points::LoadPoints;
#[cfg(not(target_arch = "nvptx64"))]
pub use reduce::Recorder;
pub use reduce::{Record, ReduceCandidates};
pub use tables::MeshTables;
