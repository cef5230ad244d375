//! Adaptive grids on both back ends.

mod building;
mod queries;
mod reference;
