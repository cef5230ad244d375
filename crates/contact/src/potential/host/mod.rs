//! The host side: the owners of terms, and their launches.

mod contact;
mod friction;
mod grouping;
mod hessian;
mod memory;
mod narrow_phase;
mod options;
mod potential;
mod status;
mod tables;

pub use contact::Contact;
pub use friction::Friction;
pub use hessian::{Eigenvalues, Hessian};
pub use options::ContactOptions;
pub use potential::Potential;
pub use status::{Collision, ContactStatus};
