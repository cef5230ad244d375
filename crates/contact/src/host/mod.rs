//! The host side: owning trees and meshes, and launching their searches.

mod bvh;
mod filter;
mod forest;
mod inputs;
mod mesh;
mod pair_type;
mod searches;
mod topology;
mod validate;

pub use bvh::Bvh;
pub use filter::Filter;
pub use forest::BuildStatus;
pub use inputs::{Boxes, Motion, Rays};
pub use mesh::{CollisionMesh, MeshOptions};
pub use pair_type::PairType;
pub use searches::Step;
pub use topology::edges_of;
