//! Which barrier, over which terms.

use broadleaf_algorithms::require;

use crate::Result;
use crate::potential::barrier::Barrier;

/// The barrier of a [`Contact`](crate::potential::Contact). The defaults are IPC Toolkit's.
#[derive(Clone, Copy, Debug)]
pub struct ContactOptions {
    dhat: f64,
    pub(super) stiffness: f64,
    dmin: f64,
    pub(super) is_area_weighted: bool,
    pub(super) is_convergent: bool,
    is_physical: bool,
}

impl ContactOptions {
    /// A barrier that acts within `dhat` of the minimum distance.
    pub fn new(dhat: f64, stiffness: f64) -> Self {
        Self { dhat, stiffness, dmin: 0.0, is_area_weighted: false, is_convergent: false, is_physical: false }
    }

    /// The distance at which the energy is infinite.
    pub fn dmin(self, dmin: f64) -> Self {
        Self { dmin, ..self }
    }

    /// Weights each term by the area that it stands for at rest.
    pub fn area_weighted(self, is_area_weighted: bool) -> Self {
        Self { is_area_weighted, ..self }
    }

    /// Adds the terms that keep a shared edge or vertex from counting twice. It is meant to go with area weights.
    pub fn convergent(self, is_convergent: bool) -> Self {
        Self { is_convergent, ..self }
    }

    /// Scales the barrier so that the stiffness is a pressure, as Young's modulus is.
    pub fn physical(self, is_physical: bool) -> Self {
        Self { is_physical, ..self }
    }

    pub(super) fn barrier(&self) -> Result<Barrier> {
        let Self { dhat, dmin, .. } = *self;
        expect_positive("dhat", dhat)?;
        require!(dmin >= 0.0 && dmin.is_finite(), "dmin must be finite and not negative, not {dmin}");
        let plain = Barrier { dhat, dmin, factor: 1.0 };
        Ok(Barrier { factor: if self.is_physical { dhat / plain.width().powi(2) } else { 1.0 }, ..plain })
    }
}

pub(super) fn expect_positive(name: &str, value: f64) -> Result<()> {
    require!(value > 0.0 && value.is_finite(), "{name} must be positive and finite, not {value}");
    Ok(())
}
