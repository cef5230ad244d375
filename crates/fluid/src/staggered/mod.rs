//! The default method: APIC on a staggered grid, which keeps its volume.
//!
//! Each vertex of the cell grid is the middle of a cube with one pressure, and each of the cube's six *sides* has one
//! component of the velocity. Side `2 axis` is the lower along an axis, and the next is the upper. A side that two cubes share
//! is stored in both, so a particle needs only the vertices of its own cell.
//!
//! - Sides are weighted by the share of them that is outside the solids (Batty, Bertails and Bridson 2007).
//! - The surface lies between the vertices, where the particles' density falls to a half (Gibou and others 2002).
//! - A second solve, on the density's error, moves the particles and leaves their velocities alone (Kugelstadt and others
//!   2019). It has the same matrix, and is iterated along with the first.
//! - A cube at a wall whose pressure was negative is air in the next substep, so that water leaves walls.

mod advect;
mod clock;
mod collisions;
mod equations;
mod iterations;
mod planes;
mod project;
mod solids;
mod transfer;
pub(crate) mod work;

pub(crate) use advect::Advect;
#[cfg(not(target_arch = "nvptx64"))]
pub(crate) use clock::{Clock, Timing};
pub(crate) use collisions::Unbury;
pub(crate) use equations::{Assemble, FindSurface};
pub(crate) use iterations::Iterate;
pub(crate) use planes::{CloseSides, FindPlanes};
pub(crate) use project::{Project, WriteFields};
pub(crate) use transfer::{SumCells, SumParticles};
pub(crate) use work::Solver;
