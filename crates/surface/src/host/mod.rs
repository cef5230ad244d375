//! The host side: owning a surface, and launching its builds and queries.

mod queries;
mod surface;
mod topology;

pub use queries::{Closest, Hits, Queries};
pub use surface::{Surface, SurfaceStatus};
