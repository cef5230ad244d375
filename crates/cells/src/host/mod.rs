//! The owners, which launch the kernels.

mod bins;
mod grid;
mod packer;
mod particles;
mod queries;

pub use bins::Bins;
pub use grid::CellGrid;
pub use particles::Particles;
pub(crate) use queries::{expect_item_each, expect_room, vectors};
