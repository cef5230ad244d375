//! The owner of lagged friction.

use std::mem::offset_of;
use std::ops::{Deref, DerefMut};

use broadleaf_algorithms::{Monitor, Reporter, Subject, require};
use broadleaf_device::{Buffer, Input, Slice, Stream};

use super::options::expect_positive;
use super::potential::Law;
use crate::friction::{ConcludeFriction, EvaluateFriction, Lag, Lagged};
use crate::term::Tally;
use crate::{Contact, Potential, Result};

const VELOCITY: Subject = Subject { item: "velocity", fault: "is not finite" };

/// Coulomb friction at the collisions that a [`Contact`] had when it was last lagged. It is a [`Potential`] of the velocities of its
/// last update, which at first are zero. Mollified edges have no friction.
pub struct Friction {
    potential: Potential,
    coefficients: Buffer<f64>,
}

impl Deref for Friction {
    type Target = Potential;

    fn deref(&self) -> &Potential {
        &self.potential
    }
}

impl DerefMut for Friction {
    fn deref_mut(&mut self) -> &mut Potential {
        &mut self.potential
    }
}

impl Friction {
    /// Lags the contact as it is. There is one coefficient for all vertices or one for each, and a term has the mean of those at its
    /// two closest points. Below the speed `eps_v`, friction falls smoothly to zero. Not capturable.
    pub fn new(stream: &Stream, contact: &Contact, coefficients: &[f64], eps_v: f64) -> Result<Self> {
        stream.refuse_capture("creating friction")?;
        expect_positive("eps_v", eps_v)?;
        let ([vertices, _], given, capacity) = (contact.shape(), coefficients.len(), contact.capacity());
        require!(
            given == 1 || given == vertices,
            "there must be 1 coefficient of friction or {vertices}, not {given}"
        );
        for (at, mu) in coefficients.iter().enumerate() {
            require!(
                *mu >= 0.0 && mu.is_finite(),
                "coefficient {at} of friction must be finite and not negative, not {mu}"
            );
        }
        let law = Law::Friction { lagged: Buffer::for_overwrite(stream, capacity)?, threshold: eps_v };
        let mut friction = Self {
            potential: Potential::new(
                stream,
                law,
                contact.layout.clone(),
                Monitor::new(stream, VELOCITY)?,
                capacity,
            )?,
            coefficients: Buffer::from_slice(
                stream,
                &coefficients.repeat(if given == 1 { vertices } else { 1 }),
            )?,
        };
        friction.lag(stream, contact).map(|()| friction)
    }

    fn lagged(&self) -> (&Buffer<Lagged>, f64) {
        let Law::Friction { lagged, threshold } = &self.law else { unreachable!("friction has its own law") };
        (lagged, *threshold)
    }

    /// Takes the contact's present collisions, closest points, normals and normal forces. It grows as the contact has, which makes
    /// earlier graphs stale. Capturable.
    pub fn lag(&mut self, stream: &Stream, contact: &Contact) -> Result<()> {
        stream.device().expect_same(&self.device())?;
        stream.device().expect_same(&contact.device())?;
        require!(
            contact.layout.firsts == self.layout.firsts && contact.shape() == self.shape(),
            "that contact has another mesh than the one that this friction was made for"
        );
        contact.expect_derivatives(stream)?;
        let (capacity, threshold) = (contact.capacity(), self.lagged().1);
        if capacity > self.capacity() {
            stream.outside_capture(|stream| {
                let lagged = Buffer::for_overwrite(stream, capacity)?;
                Ok(self
                    .potential
                    .move_to(stream, capacity)
                    .map(|()| self.potential.law = Law::Friction { lagged, threshold }))
            })??;
        }
        let _alone = self.monitor.memory().exclusively_with(contact.monitor.memory());
        let kernel = Lag {
            contact: contact.view(),
            terms: self.view(),
            lagged: self.lagged().0.slice_mut(),
            incidences: self.memory.incidences.keys.slice_mut(),
            coefficients: self.coefficients.slice(),
            barrier: contact.barrier,
        };
        stream.launch_counted(capacity, contact.memory.count(offset_of!(Tally, plain)), kernel)?;
        self.evaluate(stream, contact.memory.tally.slice(), contact.monitor.reporter())?;
        self.memory.sort_incidences(stream)
    }

    /// Takes new velocities, which it copies. A direct call waits, and fails if one is not finite. Capturable.
    pub fn update<'a>(&mut self, stream: &Stream, velocities: impl Into<Input<'a>>) -> Result<()> {
        let velocities = velocities.into();
        let velocities = self.resolve(stream, "velocities", &velocities)?;
        if !stream.is_capturing()? {
            self.check(stream)?;
        }
        let _alone = self.monitor.memory().exclusively();
        self.load(stream, velocities, Slice::empty(), 0.0)?;
        self.evaluate(stream, Slice::empty(), Reporter::absent())?;
        Ok(self.monitor.settle(stream, true)?)
    }

    fn evaluate(
        &self,
        stream: &Stream,
        contact: Slice<'_, Tally>,
        contact_status: Reporter<'_>,
    ) -> Result<()> {
        let (terms, (lagged, threshold)) = (self.view(), self.lagged());
        stream.launch(
            1,
            ConcludeFriction { lagged: contact, terms, contact_status, status: self.monitor.reporter() },
        )?;
        Ok(stream.launch_counted(
            self.capacity(),
            self.memory.term_count(),
            EvaluateFriction { terms, lagged: lagged.slice(), threshold },
        )?)
    }
}
