//! What the barrier and friction share: terms, and the sums over them.

use std::mem::offset_of;

use broadleaf_algorithms::{Monitor, Subject, require};
use broadleaf_device::{Buffer, Device, Input, Slice, Stream, Table};
use broadleaf_geometry::Point;
use broadleaf_geometry::vector::Vector;

use super::grouping::Grouping;
use super::memory::{Law, Memory};
use crate::Result;
use crate::potential::active::LoadPoints;
use crate::potential::curvature::{Announce, Curvature};
use crate::potential::summands::{Energies, ListGroups, Vectors};
use crate::potential::term::{Settings, Tally, Terms};

/// A sum of terms, at the last update of a [`Contact`](crate::potential::Contact) or a [`Friction`](crate::potential::Friction).
///
/// A vector has a row of two or three numbers for each vertex. The `_into` forms can be captured.
pub struct Potential {
    pub(super) law: Law,
    pub(super) layout: Layout,
    pub(super) monitor: Monitor,
    pub(super) settings: Buffer<Settings>,
    pub(super) points: Buffer<Point>,
    /// See [`LoadPoints::faults`].
    pub(super) faults: Buffer<u8>,
    pub(super) memory: Memory,
}

/// What a potential knows of its mesh.
#[derive(Clone)]
pub(super) struct Layout {
    pub dimension: usize,
    /// The first vertex, edge and face among the items.
    pub firsts: [u32; 3],
    /// See [`LoadPoints::groups`].
    pub groups: Buffer<u32>,
    pub is_awake: Buffer<u8>,
}

impl Potential {
    /// The most terms that it can have.
    pub const LIMIT: usize = (1 << 26) - 1;

    pub(super) fn new(
        stream: &Stream,
        law: Law,
        layout: Layout,
        subject: Subject,
        capacity: usize,
    ) -> Result<Self> {
        let vertices = layout.firsts[1] as usize;
        let settings = Settings {
            stiffness: 1.0,
            greatest_stiffness: 1.0,
            previous_distance: f64::INFINITY,
            refused: 0,
        };
        Ok(Self {
            monitor: Monitor::new(stream, subject)?,
            settings: Buffer::from_slice(stream, &[settings])?,
            points: Buffer::zeros(stream, vertices)?,
            faults: Buffer::zeros(stream, 1 + layout.is_awake.len())?,
            memory: Memory::new(stream, law, capacity, vertices)?,
            law,
            layout,
        })
    }

    /// The device that holds it.
    pub fn device(&self) -> Device {
        self.settings.device()
    }

    /// The rows and the columns of a vector.
    pub fn shape(&self) -> [usize; 2] {
        [self.points.len(), self.layout.dimension]
    }

    /// The number of its mesh's groups, or 1 without any.
    pub fn group_count(&self) -> usize {
        self.layout.is_awake.len().max(1)
    }

    /// The terms that it has room for.
    pub fn capacity(&self) -> usize {
        self.memory.terms.len()
    }

    pub(super) fn view(&self) -> Terms<'_> {
        Terms {
            tally: self.memory.tally.slice_mut(),
            settings: self.settings.slice_mut(),
            terms: self.memory.terms.slice_mut(),
            energies: self.memory.energies.slice_mut(),
            gradients: self.memory.gradients.slice_mut(),
            points: self.points.slice_mut(),
            dimension: self.layout.dimension as u32,
        }
    }

    /// Replaces its memory, and so makes earlier graphs stale. It has no terms afterwards.
    pub(super) fn move_to(&mut self, stream: &Stream, capacity: usize) -> Result<()> {
        let memory = Memory::new(stream, self.law, capacity, self.points.len())?;
        self.monitor.leave(stream, &self.memory.tally)?;
        self.memory = memory;
        Ok(())
    }

    pub(super) fn resolve<'a>(
        &self,
        stream: &Stream,
        name: &str,
        vector: &'a Input<'_>,
    ) -> Result<Table<'a>> {
        stream.device().expect_same(&self.device())?;
        let (table, shape) = (vector.table()?, self.shape());
        let found = [table.rows(), table.columns()].map(|length| length as usize);
        require!(found == shape, "the {name} must have shape {shape:?}, not {found:?}");
        require!(table.scalar().is_float(), "the {name} must be floats");
        Ok(vector.resolve(stream)?)
    }

    pub(super) fn expect_out(&self, stream: &Stream, out: &Buffer<f64>, len: usize) -> Result<()> {
        stream.device().expect_same(&self.device())?;
        stream.device().expect_same(&out.device())?;
        require!(out.len() == len, "the result has {len} numbers, and the buffer for it {}", out.len());
        Ok(())
    }

    /// Takes in points, which must be within `slack` of the boxes of `paths` if there are any.
    pub(super) fn load(
        &self,
        stream: &Stream,
        given: Table<'_>,
        paths: Slice<'_, [Point; 2]>,
        slack: f64,
    ) -> Result<()> {
        self.faults.clear(stream)?;
        let kernel = LoadPoints {
            given,
            points: self.points.slice_mut(),
            paths,
            slack,
            groups: self.layout.groups.slice(),
            is_awake: self.layout.is_awake.slice(),
            faults: self.faults.slice_mut(),
            status: self.monitor.reporter(),
        };
        Ok(stream.launch(self.points.len(), kernel)?)
    }

    /// Waits, and gives the energy. It is infinite if a pair is at or within `dmin`.
    pub fn energy(&self, stream: &Stream) -> Result<f64> {
        self.check(stream)?;
        let energy = Buffer::for_overwrite(stream, 1)?;
        self.energy_into(stream, &energy)?;
        Ok(energy.get(stream, 0)?)
    }

    /// Writes the energy, without a wait. It is also infinite after an update that did not fit or refused a vertex.
    pub fn energy_into(&self, stream: &Stream, out: &Buffer<f64>) -> Result<()> {
        self.expect_out(stream, out, 1)?;
        let zero = offset_of!(Tally, zero) / 4;
        let all = [self.memory.tally.slice().cast().range(zero..zero + 2), Slice::empty()];
        let summand = Energies {
            terms: self.view(),
            sorted: Slice::empty(),
            faults: self.faults.slice(),
            out: out.slice_mut(),
        };
        let _alone = self.monitor.memory().exclusively();
        self.memory.summer.sum(stream, all, self.capacity(), summand)
    }

    /// The energy of each group, in order of id. That of a parked group is 0.
    pub fn group_energies(&mut self, stream: &Stream) -> Result<Buffer<f64>> {
        self.check(stream)?;
        let energies = Buffer::for_overwrite(stream, self.group_count())?;
        self.group_energies_into(stream, &energies).map(|()| energies)
    }

    /// Writes them, without a wait.
    pub fn group_energies_into(&mut self, stream: &Stream, out: &Buffer<f64>) -> Result<()> {
        let (groups, capacity) = (self.layout.is_awake.len(), self.capacity());
        if groups == 0 {
            return self.energy_into(stream, out);
        }
        self.expect_out(stream, out, groups)?;
        let by_group =
            stream.on_first_use(&self.memory.by_group, |stream| Grouping::new(stream, capacity, groups))?;
        let (terms, count) = (self.view(), self.memory.term_count());
        let _alone = self.monitor.memory().exclusively();
        let kernel =
            ListGroups { terms, groups: self.layout.groups.slice(), keys: by_group.keys.slice_mut() };
        stream.launch_counted(capacity, count, kernel)?;
        by_group.sort(stream, count)?;
        let summand = Energies {
            terms,
            sorted: by_group.sorted.slice(),
            faults: self.faults.slice().range(1..1 + groups),
            out: out.slice_mut(),
        };
        self.memory.summer.sum(stream, [by_group.starts.slice(), Slice::empty()], capacity, summand)
    }

    /// The gradient. It waits, and fails if a pair is at or within `dmin`.
    pub fn gradient(&self, stream: &Stream) -> Result<Buffer<f64>> {
        let gradient = Buffer::for_overwrite(stream, self.points.len() * self.layout.dimension)?;
        self.gradient_into(stream, &gradient).map(|()| gradient)
    }

    /// Writes it. A replay leaves such a pair out, and raises [`Flags::TOUCHING`](broadleaf_algorithms::Flags::TOUCHING).
    pub fn gradient_into(&self, stream: &Stream, out: &Buffer<f64>) -> Result<()> {
        self.expect_out(stream, out, self.points.len() * self.layout.dimension)?;
        self.expect_derivatives(stream)?;
        let _alone = self.monitor.memory().exclusively();
        self.announce(stream, Curvature::NONE)?;
        self.sum_by_vertex(stream, &self.memory.gradients, out)
    }

    pub(super) fn announce(&self, stream: &Stream, curvature: u32) -> Result<()> {
        Ok(stream.launch(1, Announce { terms: self.view(), status: self.monitor.reporter(), curvature })?)
    }

    pub(super) fn by_vertex(&self) -> [Slice<'_, u32>; 2] {
        [self.memory.incidences.starts.slice(), Slice::empty()]
    }

    pub(super) fn sum_by_vertex(
        &self,
        stream: &Stream,
        vectors: &Buffer<[Vector; 4]>,
        out: &Buffer<f64>,
    ) -> Result<()> {
        let incidences = self.memory.incidences.sorted.slice();
        let summand =
            Vectors { terms: self.view(), incidences, vectors: vectors.slice().cast(), out: out.slice_mut() };
        self.memory.summer.sum(stream, self.by_vertex(), incidences.len(), summand)
    }
}
