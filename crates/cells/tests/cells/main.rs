//! Cell grids on both back ends.

mod environments;
mod reference;
mod topology;
