//! The host side: owning meshes, and launching their searches.

mod filter;
mod labels;
mod mesh;
mod motion;
mod pair_type;
mod searches;
mod topology;

pub use filter::Filter;
pub use mesh::{CollisionMesh, MeshOptions};
pub use motion::Motion;
pub use pair_type::PairType;
pub use searches::Step;
pub use topology::edges_of;
