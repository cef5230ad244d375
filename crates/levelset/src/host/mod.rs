//! The host side: recipes, the memory of a build, and the owners.

mod band;
mod builder;
mod isosurface;
mod level_set;
mod options;
mod recipe;
mod scratch;
mod stages;

pub use band::{Band, Measures, RayHits};
pub use builder::{Builder, Members};
pub use isosurface::{Contour, Isosurface, IsosurfaceStatus, MeshCounts};
pub use level_set::LevelSet;
pub use options::LevelSetOptions;
pub use recipe::{Particles, Recipe};
