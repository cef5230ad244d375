//! The method of Warp's APIC example. Velocity is trilinear on the vertices, with lumped mass, and each cell has one
//! pressure. The particles are the quadrature points.

mod advect;
mod element;
mod iterations;
mod mobility;
mod pressure;
mod transfer;
pub(crate) mod work;

pub(crate) use advect::Advect;
pub(crate) use iterations::Iterate;
#[cfg(not(target_arch = "nvptx64"))]
pub(crate) use mobility::Mobility;
pub(crate) use pressure::{ApplyPressure, PrepareCells};
pub(crate) use transfer::{GatherParticles, PrepareVertices};
pub(crate) use work::Solver;
