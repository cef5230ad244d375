//! An incompressible APIC fluid on a sparse grid, whose whole step can be one graph.
//!
//! Velocity is trilinear on the vertices of a [`CellGrid`](broadleaf_cells::CellGrid), with lumped mass, and
//! each cell has one pressure. The particles are the quadrature points.
//!
//! ```
//! use broadleaf_device::{Device, Stream};
//! use broadleaf_fluid::{Collider, Fluid, FluidOptions};
//!
//! let stream = Stream::new(&Device::auto()?)?;
//! let drop: Vec<[f32; 3]> = (0..512).map(|at| [at / 64, at / 8 % 8, at % 8].map(|c| 0.125 * c as f32)).collect();
//! let options = FluidOptions::new(0.25).collider(Collider::Bowl { centre: [0.0; 3], radius: 2.0 });
//! let mut fluid = Fluid::new(&stream, &drop, options)?;
//! let status = fluid.advance(&stream, 60)?;
//! assert_eq!((status.steps, status.unconverged), (60, 0));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![cfg_attr(target_arch = "nvptx64", no_std)]

mod collider;
mod element;
mod frame;
#[cfg(not(target_arch = "nvptx64"))]
mod host;
mod iterations;
mod particles;
mod pressure;
mod report;
mod sums;
mod transfer;
mod work;

pub use collider::Collider;
#[cfg(not(target_arch = "nvptx64"))]
pub use host::{Error, Fluid, FluidOptions, Result, Start};
pub use report::{FluidStatus, Solve};

use frame::{FindAnchor, SyncPositions};
use iterations::StartSolve;
use particles::{ImportParticles, MoveParticles};
use pressure::{ApplyPressure, PrepareCells};
use report::FinishStep;
use transfer::{GatherParticles, LinkCorners};

type PrepareVertices<'a> = transfer::PrepareVertices<'a, collider::Analytic>;
type PrepareVerticesInLevelSet<'a> = transfer::PrepareVertices<'a, collider::WithLevelSet<'a>>;

type IterateOne<'a> = iterations::Iterate<'a, true>;
type IterateSeveral<'a> = iterations::Iterate<'a, false>;
broadleaf_device::kernels! {
    static KERNELS = include_str!("../kernels.ptx");
    per_index: [
        ImportParticles, SyncPositions, GatherParticles, PrepareVertices, PrepareVerticesInLevelSet, StartSolve, ApplyPressure,
    ];
    per_block: [FindAnchor, LinkCorners, PrepareCells, MoveParticles, FinishStep];
    per_round: [IterateOne, IterateSeveral];
}

#[cfg(test)]
#[test]
fn the_ptx_matches_the_kernels() {
    KERNELS.check_layouts().unwrap();
}
