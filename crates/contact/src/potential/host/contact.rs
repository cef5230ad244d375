//! The owner of a barrier.

use std::sync::OnceLock;

use crate::{CollisionMesh, Motion, PairList, PairType, Step};
use broadleaf_algorithms::{Flags, Room, Subject, require, with_headroom};
use broadleaf_device::{Buffer, Input, ScalarType, Slice, Sorter, Stream, Table};

use super::memory::Law;
use super::narrow_phase::NarrowPhase;
use super::options::expect_positive;
use super::potential::Layout;
use super::tables::Tables;
use crate::potential::barrier::Barrier;
use crate::potential::stiffness::{AdaptStiffness, Balance, LeastDistance};
use crate::potential::{ContactOptions, ContactStatus, Potential, Result};

const FIRST_CAPACITY: usize = 4096;
const VERTEX: Subject = Subject {
    item: "vertex",
    fault: "is not finite, or is outside the last sweep, which each plain update replaces",
};
const OTHER_GRADIENT: Subject = Subject { item: "row", fault: "of the other gradient is not finite" };

/// The barrier that keeps a mesh's primitives apart. It is a [`Potential`] of the positions of its last update.
///
/// A direct update waits, and grows unless a graph holds the memory. A replay that does not fit leaves no terms and an infinite
/// energy, and [`reserve`](Self::reserve) then makes room.
#[derive(derive_more::Deref, derive_more::DerefMut)]
pub struct Contact {
    #[deref]
    #[deref_mut]
    potential: Potential,
    pub(super) barrier: Barrier,
    mesh: CollisionMesh,
    tables: Tables,
    candidates: Vec<(PairType, PairList)>,
    narrow_phase: NarrowPhase,
    /// For [`Balance`]: the gradient, and the bounds of one run over the vertices.
    balance: OnceLock<(Buffer<f64>, Buffer<u32>)>,
}

impl Contact {
    /// Takes a mesh whose last start positions are those at rest, and updates there. Its filter and its groups apply. Not capturable.
    pub fn new(stream: &Stream, mesh: CollisionMesh, options: &ContactOptions) -> Result<Self> {
        stream.refuse_capture("creating a contact")?;
        stream.expect_kernels(&[
            "TreeOverlaps LoadPoints ReduceCandidates SortByFirst MergeRecords SumChunks WriteSums Conclude \
                                 WriteTerms FindStarts",
        ]);
        let (barrier, tables) = (options.barrier()?, Tables::new(stream, &mesh, options.is_area_weighted)?);
        let dimension = mesh.dimension() as usize;
        let layout = Layout {
            dimension,
            firsts: tables.firsts,
            groups: mesh.group_numbers().clone(),
            is_awake: mesh.active_groups().clone(),
        };
        let types =
            PairType::of_a_step(mesh.dimension()).iter().filter(|&&pair_type| mesh.can_have(pair_type));
        let (rest, shape) = (tables.rest.cast::<u8>()?, [mesh.vertex_count(), dimension]);
        let mut contact = Self {
            potential: Potential::new(stream, Law::Barrier(barrier), layout, VERTEX, FIRST_CAPACITY)?,
            candidates: types
                .map(|&pair_type| Ok((pair_type, PairList::new(stream)?)))
                .collect::<Result<_>>()?,
            narrow_phase: NarrowPhase::new(stream, 4 * FIRST_CAPACITY, options.is_convergent)?,
            balance: OnceLock::new(),
            barrier,
            mesh,
            tables,
        };
        contact.set_stiffness(stream, options.stiffness)?;
        contact.update(stream, Table::strided(rest.slice(), ScalarType::F64, 0, shape, [24, 8])?)?;
        Ok(contact)
    }

    /// Its mesh, as the last sweep or update built it.
    pub fn mesh(&self) -> &CollisionMesh {
        &self.mesh
    }

    /// How far outside a sweep's boxes a vertex may be, since the user's positions along a line are rounded.
    fn slack(&self) -> f64 {
        self.barrier.dhat / 256.0
    }

    /// Finds the candidates for every position on the way of a motion, whose radius it sets. Capturable.
    pub fn sweep<'a>(&mut self, stream: &Stream, motion: impl Into<Motion<'a>>) -> Result<()> {
        let radius = 0.5 * (self.barrier.dhat + self.barrier.dmin) + self.slack();
        self.mesh.rebuild(stream, motion.into().inflated(radius))?;
        self.candidates
            .iter_mut()
            .try_for_each(|(pair_type, list)| self.mesh.candidates(stream, *pair_type, list))
    }

    /// [`sweep`](Self::sweep), and the largest step along the motion that keeps pairs more than `dmin` apart.
    pub fn max_step(&mut self, stream: &Stream, motion: Motion<'_>) -> Result<Step> {
        stream.refuse_capture("waiting for a step size")?;
        self.submit_max_step(stream, motion)?;
        self.mesh.last_step(stream)
    }

    /// The same without the wait, which leaves the step in its [mesh](CollisionMesh::step_size). Capturable.
    pub fn submit_max_step(&mut self, stream: &Stream, motion: Motion<'_>) -> Result<()> {
        self.sweep(stream, motion)?;
        self.mesh.submit_max_step(stream, self.barrier.dmin)
    }

    /// Finds the active collisions at new positions, which it copies. Capturable.
    pub fn update<'a>(&mut self, stream: &Stream, positions: impl Into<Input<'a>>) -> Result<()> {
        self.update_masked(stream, positions, Input::absent())
    }

    /// The same with some groups [parked](Motion::mask).
    pub fn update_masked<'a>(
        &mut self,
        stream: &Stream,
        positions: impl Into<Input<'a>>,
        mask: impl Into<Input<'a>>,
    ) -> Result<()> {
        let positions = positions.into();
        let positions = self.begin(stream, &positions)?;
        self.sweep(stream, Motion::at(positions).mask(mask.into()))?;
        self.finish(stream, positions)
    }

    /// [`update`](Self::update) from the candidates of the last sweep, as in a line search. It refuses a vertex that is outside
    /// the box of its path there, so it misses no collision.
    pub fn update_swept<'a>(&mut self, stream: &Stream, positions: impl Into<Input<'a>>) -> Result<()> {
        let positions = positions.into();
        let positions = self.begin(stream, &positions)?;
        self.finish(stream, positions)
    }

    fn begin<'a>(&self, stream: &Stream, positions: &'a Input<'_>) -> Result<Table<'a>> {
        let positions = self.resolve(stream, "positions", positions)?;
        if stream.is_capturing()? {
            self.monitor.defer()
        } else {
            self.check(stream)?
        }
        Ok(positions)
    }

    fn finish(&mut self, stream: &Stream, positions: Table<'_>) -> Result<()> {
        self.load(stream, positions, self.mesh.paths().slice(), self.slack())?;
        self.find_terms(stream)
    }

    /// The room for terms, and the room for records.
    fn rooms(&self, is_held: bool) -> [Room; 2] {
        [(self.capacity(), Potential::LIMIT), (self.narrow_phase.capacity(), Sorter::LIMIT)]
            .map(|(capacity, limit)| Room { capacity, limit, is_fixed: false, is_held })
    }

    fn move_to(&mut self, stream: &Stream, [terms, records]: [usize; 2]) -> Result<()> {
        let narrow_phase = NarrowPhase::new(stream, records, self.narrow_phase.is_convergent)?;
        self.potential.move_to(stream, terms)?;
        self.narrow_phase = narrow_phase;
        Ok(())
    }

    fn find_terms(&mut self, stream: &Stream) -> Result<()> {
        let waits = !stream.is_capturing()?;
        loop {
            let (is_held, alone) =
                (self.memory.tally.is_held(), self.potential.monitor.memory().exclusively());
            self.narrow_phase.run(
                stream,
                &self.potential,
                (&self.tables, self.barrier),
                &self.candidates,
                waits && !is_held,
            )?;
            drop(alone);
            if !waits {
                return Ok(());
            }
            let record = self.monitor.read(stream)?;
            if record.skipped.any() {
                self.memory.void(stream)?;
                VERTEX.refuse(&record.skipped)?;
            }
            if !record.flags.intersects(Flags::OVERFLOW) {
                return Ok(());
            }
            let [terms, records] = self.rooms(is_held);
            let grown = [
                terms.capacity_for("collisions", record.needed[0])?,
                records.capacity_for("collisions before merging", record.needed[1])?,
            ];
            require!(
                grown != [terms.capacity, records.capacity],
                "the candidates of the last sweep did not fit; reserve more, and sweep again"
            );
            self.move_to(stream, grown)?;
        }
    }

    /// Makes room for at least so many collisions and candidates of each type, and for half as many again as the status's peaks.
    /// Graphs from before are then stale. An overflow can hide later needs, so a replay may have to be tried again.
    ///
    /// It keeps the last update, unless that failed or is outside a later sweep.
    pub fn reserve(&mut self, stream: &Stream, collisions: usize, candidates: usize) -> Result<()> {
        stream.refuse_capture("reserving")?;
        let (record, [terms, records]) = (self.monitor.read(stream)?, self.rooms(false));
        terms.expect_reservable("collisions", 0, collisions)?;
        let mut have_fitted = true;
        for (_, list) in &mut self.candidates {
            let status = list.status(stream)?;
            let capacity = candidates.max((with_headroom(status.peak) as usize).min(PairList::LIMIT));
            have_fitted &= !status.overflowed;
            if capacity > list.capacity() {
                list.reserve(stream, capacity)?;
            }
        }
        let duplicates = if self.narrow_phase.is_convergent { 8 } else { 4 };
        let capacity = |room: Room, asked: usize, peak: u64| {
            room.capacity.max(asked).max(with_headroom(peak) as usize).min(room.limit)
        };
        self.move_to(
            stream,
            [
                capacity(terms, collisions, record.peak[0]),
                capacity(records, duplicates * collisions, record.peak[1]),
            ],
        )?;
        let can_redo = have_fitted && !record.skipped.any() && !self.is_outside_sweep(stream)?;
        if can_redo { self.find_terms(stream) } else { self.memory.void(stream) }
    }

    /// Whether a sweep has left the positions of the last update behind, so that its candidates would miss their collisions.
    fn is_outside_sweep(&self, stream: &Stream) -> Result<bool> {
        let (points, paths) = (self.points.to_vec(stream)?, self.mesh.paths().to_vec(stream)?);
        Ok(points.iter().zip(paths).any(|(point, [start, end])| {
            (0..3).any(|axis| {
                let [low, high] = [start[axis].min(end[axis]), start[axis].max(end[axis])];
                point[axis] < low - self.slack() || point[axis] > high + self.slack()
            })
        }))
    }

    /// Waits, and says how the updates and sweeps went.
    pub fn status(&self, stream: &Stream) -> Result<ContactStatus> {
        self.mesh.status(stream)?;
        self.potential.status(stream)
    }

    /// Waits, and gives the least distance of any active collision, or infinity.
    pub fn min_distance(&self, stream: &Stream) -> Result<f64> {
        self.check(stream)?;
        let distance = Buffer::for_overwrite(stream, 1)?;
        self.min_distance_into(stream, &distance)?;
        Ok(distance.get(stream, 0)?)
    }

    /// Writes it, without a wait. After an update that did not fit it is 0. Capturable.
    pub fn min_distance_into(&self, stream: &Stream, out: &Buffer<f64>) -> Result<()> {
        self.expect_out(stream, out, 1)?;
        Ok(stream.launch(1, LeastDistance { terms: self.view(), out: out.slice_mut() })?)
    }

    /// One number on the device, by which every result is multiplied as it is asked for.
    pub fn stiffness(&self) -> Buffer<f64> {
        self.settings.field(|settings| &settings.stiffness)
    }

    /// Sets the stiffness, which [adapting](Self::adapt_stiffness) may then raise a hundredfold. Capturable.
    pub fn set_stiffness(&mut self, stream: &Stream, stiffness: f64) -> Result<()> {
        expect_positive("the stiffness", stiffness)?;
        self.stiffness().fill(stream, stiffness)?;
        Ok(self.settings.field(|settings| &settings.greatest_stiffness).fill(stream, 100.0 * stiffness)?)
    }

    /// IPC's first stiffness of a time step: the one at which the barrier best cancels the gradient of all other energies, within
    /// bounds that follow from the vertices' mean mass and the size of the mesh at rest. Capturable.
    pub fn balance_stiffness<'a>(
        &mut self,
        stream: &Stream,
        other_gradient: impl Into<Input<'a>>,
        mean_mass: f64,
    ) -> Result<()> {
        expect_positive("the mean mass", mean_mass)?;
        let (other_gradient, barrier, [vertices, dimension]) =
            (other_gradient.into(), self.barrier, self.shape());
        let others = self.resolve(stream, "other gradient", &other_gradient)?;
        let tiny = 1e-8 * self.tables.diagonal;
        let distance = if tiny < barrier.dhat {
            barrier.dmin + tiny
        } else {
            (barrier.dmin.powi(2) + 0.5 * barrier.width()).sqrt()
        };
        let bend = barrier.at(distance).map_or(0.0, |derivatives| derivatives[2]);
        let least = 1e11 * mean_mass / (4.0 * distance * distance * bend);
        require!(least.is_finite(), "the mesh at rest is too small beside dmin to set a stiffness by");

        let (gradient, all) = stream.on_first_use(&self.balance, |stream| {
            Result::<_>::Ok((
                Buffer::for_overwrite(stream, vertices * dimension)?,
                Buffer::from_slice(stream, &[0, vertices as u32])?,
            ))
        })?;
        self.gradient_into(stream, gradient)?;
        let summand = Balance {
            terms: self.view(),
            barrier: gradient.slice(),
            others,
            least,
            status: self.monitor.reporter(),
        };
        let _alone = self.monitor.memory().exclusively();
        self.memory.summer.sum(stream, [all.slice(), Slice::empty()], vertices, summand)?;
        if !stream.is_capturing()? {
            self.monitor.about(OTHER_GRADIENT).refuse_losses(stream)?;
        }
        Ok(())
    }

    /// IPC's rule after each Newton iteration: doubles the stiffness, up to its bound, if the least distance is within a billionth
    /// of the mesh's size of `dmin`, and has shrunk since the last call. Capturable.
    pub fn adapt_stiffness(&mut self, stream: &Stream) -> Result<()> {
        let alarming = self.barrier.dmin + 1e-9 * self.tables.diagonal;
        Ok(stream.launch(1, AdaptStiffness { terms: self.view(), alarming })?)
    }
}
