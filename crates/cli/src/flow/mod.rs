//! The parts of `broadleaf fluid`: its scenes, the run, and the files of its frames.

mod budget;
mod grids;
mod particles;
mod scene;
mod series;
mod simulation;
mod solid;
mod surfaces;
mod vtk;

pub use budget::check_size;
pub use particles::Particles;
pub use scene::{Container, Scene, SceneKind};
pub use series::Series;
pub use simulation::Simulation;
pub use solid::Solid;
