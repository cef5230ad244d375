//! The forces of Incremental Potential Contact (Li et al. 2020): all that lies between a solver's positions and its linear solve.
//!
//! A [`Contact`] finds a mesh's active collisions, and a [`Friction`] lags them. Each is a [`Potential`], with an energy, a gradient
//! and a Hessian. All sums have a fixed order, so the results are the same on every run and device.
//!
//! ```
//! use broadleaf_contact::potential::{Contact, ContactOptions};
//! use broadleaf_contact::{CollisionMesh, MeshOptions};
//! use broadleaf_device::{Device, Stream};
//!
//! let stream = Stream::new(&Device::auto()?)?;
//! let mut positions = [[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.2, 0.2, 1.0]];
//! let mesh = CollisionMesh::new(&stream, &positions, &MeshOptions::new().faces(&[[0, 1, 2]]))?;
//! let mut contact = Contact::new(&stream, mesh, &ContactOptions::new(0.1, 1e4))?;
//! positions[3][2] = 0.05;
//! contact.update(&stream, &positions)?;
//! assert!(contact.energy(&stream)? > 0.0);
//! assert!(contact.gradient(&stream)?.to_vec(&stream)?[11] < 0.0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod active;
mod assembly;
mod barrier;
mod curvature;
mod eigen;
mod friction;
#[cfg(not(target_arch = "nvptx64"))]
mod host;
mod runs;
mod stiffness;
mod summands;
mod term;

#[cfg(not(target_arch = "nvptx64"))]
pub use {
    broadleaf_algorithms::{Error, Result},
    host::{Collision, Contact, ContactOptions, ContactStatus, Eigenvalues, Friction, Hessian, Potential},
};

pub(crate) use active::{Conclude, LoadPoints, MergeRecords, ReduceCandidates, SortByFirst, WriteTerms};
pub(crate) use assembly::{ListEntries, MarkBlocks, MultiplyTerms, PlaceBlocks, PlaceRows};
pub(crate) use curvature::{Announce, BarrierLinks};
pub(crate) use friction::{ConcludeFriction, EvaluateFriction, FrictionLinks, Lag};
pub(crate) use runs::{FindStarts, SumRuns, SumSpans};
pub(crate) use stiffness::{AdaptStiffness, Balance, LeastDistance};
pub(crate) use summands::{Blocks, Energies, ListGroups, Vectors};

pub(crate) type PlainLinks<'a> = BarrierLinks<'a, 5, 15>;
pub(crate) type MollifiedLinks<'a> = BarrierLinks<'a, 9, 45>;
pub(crate) type EnergySpans<'a> = SumSpans<'a, Energies<'a>, 1>;
pub(crate) type EnergyRuns<'a> = SumRuns<'a, Energies<'a>, 1>;
pub(crate) type BalanceSpans<'a> = SumSpans<'a, Balance<'a>, 2>;
pub(crate) type BalanceRuns<'a> = SumRuns<'a, Balance<'a>, 2>;
pub(crate) type VectorSpans<'a> = SumSpans<'a, Vectors<'a>, 3>;
pub(crate) type VectorRuns<'a> = SumRuns<'a, Vectors<'a>, 3>;
pub(crate) type DiagonalSpans<'a> = SumSpans<'a, Blocks<'a, true>, 9>;
pub(crate) type DiagonalRuns<'a> = SumRuns<'a, Blocks<'a, true>, 9>;
pub(crate) type BlockSpans<'a> = SumSpans<'a, Blocks<'a, false>, 9>;
pub(crate) type BlockRuns<'a> = SumRuns<'a, Blocks<'a, false>, 9>;
