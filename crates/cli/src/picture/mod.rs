//! Pictures: shaded views of voxels and of level sets, and an animation of water.

mod animation;
mod camera;
mod cubes;
mod depth;
mod image;
mod level_set;
mod shade;
mod voxels;
mod water;

pub use camera::Up;
pub use image::Image;
pub use level_set::draw as draw_level_set;
pub use voxels::draw;
pub use water::Film;
