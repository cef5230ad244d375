//! The fluid on both back ends.

mod driving;
mod physics;
mod scene;
mod walls;
mod water;
