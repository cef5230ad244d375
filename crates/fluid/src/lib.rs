//! An incompressible APIC fluid on a sparse grid, whose whole step can be one graph.
//!
//! Each step builds a [`CellGrid`](broadleaf_cells::CellGrid) round the particles, and projects their velocities on it by one
//! of two [methods](Method).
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
mod conjugate;
mod finish;
mod frame;
#[cfg(not(target_arch = "nvptx64"))]
mod host;
mod links;
mod nodal;
mod particles;
mod staggered;
mod status;
mod sums;

pub use collider::Collider;
#[cfg(not(target_arch = "nvptx64"))]
pub use host::{Error, Fluid, FluidOptions, Method, Result, Start};
pub use status::{FluidStatus, Solve};

use collider::{Analytic, WithLevelSet};
use conjugate::StartSolve;
use frame::{FindAnchor, SyncPositions};
use links::LinkCorners;
use nodal::{ApplyPressure, GatherParticles, PrepareCells};
use particles::ImportParticles;
use staggered::{
    Assemble, CloseSides, FindPlanes, FindSurface, Project, SumCells, SumParticles, WriteFields,
};

type PrepareVertices<'a> = nodal::PrepareVertices<'a, Analytic>;
type PrepareVerticesInLevelSet<'a> = nodal::PrepareVertices<'a, WithLevelSet<'a>>;
type IterateOne<'a> = nodal::Iterate<'a, true>;
type IterateSeveral<'a> = nodal::Iterate<'a, false>;
type MoveNodal<'a> = particles::MoveParticles<'a, nodal::Advect<'a>>;
type FinishNodal<'a> = finish::FinishStep<'a, nodal::Solver<'a>>;
type RelaxOne<'a> = staggered::Iterate<'a, true>;
type RelaxSeveral<'a> = staggered::Iterate<'a, false>;
type MoveStaggered<'a> = particles::MoveParticles<'a, staggered::Advect<'a, Analytic>>;
type MoveStaggeredInLevelSet<'a> = particles::MoveParticles<'a, staggered::Advect<'a, WithLevelSet<'a>>>;
type FinishStaggered<'a> = finish::FinishStep<'a, staggered::Solver<'a>>;
type Unbury<'a> = staggered::Unbury<'a, Analytic>;
type UnburyFromLevelSet<'a> = staggered::Unbury<'a, WithLevelSet<'a>>;

broadleaf_device::kernels! {
    static KERNELS = include_str!("../kernels.ptx");
    per_index: [
        ImportParticles, SyncPositions, StartSolve, GatherParticles, PrepareVertices, PrepareVerticesInLevelSet, ApplyPressure,
        SumParticles, SumCells, FindPlanes, CloseSides, FindSurface, Project, WriteFields, Unbury,
        UnburyFromLevelSet,
    ];
    per_block: [
        FindAnchor, LinkCorners, PrepareCells, MoveNodal, FinishNodal, Assemble, MoveStaggered, MoveStaggeredInLevelSet,
        FinishStaggered,
    ];
    per_round: [IterateOne, IterateSeveral, RelaxOne, RelaxSeveral];
}
