//! The owner of lagged friction.

use broadleaf_algorithms::{Reporter, Subject, require};
use broadleaf_device::{Buffer, Input, Slice, Stream};
use broadleaf_geometry::Point;

use super::memory::Law;
use super::options::expect_positive;
use crate::potential::friction::{ConcludeFriction, EvaluateFriction, Lag};
use crate::potential::term::Tally;
use crate::potential::{Contact, Potential, Result};

const VELOCITY: Subject = Subject { item: "velocity", fault: "is not finite" };

/// Coulomb friction at the collisions that a [`Contact`] had when it was last lagged. It is a [`Potential`] of the velocities of its
/// last update, which at first are zero. Mollified edges have no friction.
#[derive(derive_more::Deref, derive_more::DerefMut)]
pub struct Friction {
    #[deref]
    #[deref_mut]
    potential: Potential,
    coefficients: Buffer<f64>,
    threshold: f64,
    /// The velocities and their faults from before a direct update, which it puts back if it is refused.
    before: (Buffer<Point>, Buffer<u8>),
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
        let law = Law::Friction { threshold: eps_v };
        let potential = Potential::new(stream, law, contact.layout.clone(), VELOCITY, capacity)?;
        let mut friction = Self {
            before: (
                Buffer::for_overwrite(stream, vertices)?,
                Buffer::for_overwrite(stream, potential.faults.len())?,
            ),
            potential,
            threshold: eps_v,
            coefficients: Buffer::from_slice(
                stream,
                &coefficients.repeat(if given == 1 { vertices } else { 1 }),
            )?,
        };
        friction.lag(stream, contact).map(|()| friction)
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
        let capacity = contact.capacity();
        if capacity > self.capacity() {
            stream.outside_capture(|stream| Ok(self.potential.move_to(stream, capacity)))??;
        }
        let _alone = self.monitor.memory().exclusively_with(contact.monitor.memory());
        let kernel = Lag {
            contact: contact.view(),
            terms: self.view(),
            lagged: self.memory.lagged.slice_mut(),
            incidences: self.memory.incidences.keys.slice_mut(),
            coefficients: self.coefficients.slice(),
            barrier: contact.barrier,
        };
        stream.launch_counted(capacity, contact.memory.tally.field_slice(|tally| &tally.plain), kernel)?;
        self.conclude(stream, contact.memory.tally.slice(), contact.monitor.reporter())?;
        self.memory.sort_incidences(stream)
    }

    /// Takes new velocities, which it copies. A direct call waits, and if one is not finite it fails and keeps the last ones. Capturable.
    pub fn update<'a>(&mut self, stream: &Stream, velocities: impl Into<Input<'a>>) -> Result<()> {
        let velocities = velocities.into();
        let velocities = self.resolve(stream, "velocities", &velocities)?;
        let (_alone, (points, faults)) = (self.monitor.memory().exclusively(), &self.before);
        if !stream.is_capturing()? {
            self.check(stream)?;
            points.copy_from(stream, &self.points)?;
            faults.copy_from(stream, &self.faults)?;
        }
        self.load(stream, velocities, Slice::empty(), 0.0)?;
        self.conclude(stream, Slice::empty(), Reporter::absent())?;
        let settled = self.monitor.settle(stream, true);
        if let Err(broadleaf_device::Error::Invalid(_)) = settled {
            self.points.copy_from(stream, points)?;
            self.faults.copy_from(stream, faults)?;
            self.evaluate(stream)?;
        }
        Ok(settled?)
    }

    /// Ends a lag or an update.
    fn conclude(
        &self,
        stream: &Stream,
        lagged: Slice<'_, Tally>,
        contact_status: Reporter<'_>,
    ) -> Result<()> {
        let (terms, status) = (self.view(), self.monitor.reporter());
        stream.launch(1, ConcludeFriction { lagged, terms, contact_status, status })?;
        self.evaluate(stream)
    }

    fn evaluate(&self, stream: &Stream) -> Result<()> {
        let (lagged, threshold) = (self.memory.lagged.slice(), self.threshold);
        let kernel = EvaluateFriction { terms: self.view(), lagged, threshold };
        Ok(stream.launch_counted(self.capacity(), self.memory.term_count(), kernel)?)
    }
}
