//! Cell grids against a brute-force mesh, on both devices.

mod graphs;
mod mesh;
mod points;
mod reference;
mod view;
