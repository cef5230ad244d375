//! An adaptive grid's memory and queries.

use std::fmt;

use broadleaf_device::{Buffer, Device, Stream};
use broadleaf_volume::{Flags, Precision, Transform};

use crate::adaptive::cube::Roots;
use crate::adaptive::faces::FaceRecord;
use crate::adaptive::forest::{Branch, Forest};
use crate::adaptive::tables::{AdaptivePositions, AdaptiveRelation};
use crate::adaptive::{AdaptiveCounts, AdaptiveView, Part, Relation, Result};
use crate::host::{expect_item_each, expect_room, vectors};
use crate::positions::Locate;
use crate::{CellGrid, Particles};

/// Cubic cells of up to eight levels that fill a region, and the faces between them. It never changes.
///
/// A cell of level `l` is `2^l` finest voxels wide, and aligned to its width. A side is divided evenly into
/// faces as wide as the finest cell across it. The same input gives the same numbers on every device.
pub struct AdaptiveGrid {
    pub(super) roots: CellGrid,
    pub(super) root_level: u32,
    pub(super) root_links: Buffer<u32>,
    pub(super) branches: Buffer<Branch>,
    pub(super) cells: Buffer<[u32; 2]>,
    pub(super) faces: Buffer<FaceRecord>,
    pub(super) boundary: Buffer<u32>,
}

impl AdaptiveGrid {
    /// A view for kernels. That of a CPU grid also answers on the host.
    pub fn view(&self) -> AdaptiveView<'_> {
        let forest = Forest {
            roots: Roots { grid: self.roots.view(), level: self.root_level },
            root_links: self.root_links.slice_mut(),
            branches: self.branches.slice_mut(),
            cells: self.cells.slice_mut(),
        };
        AdaptiveView { forest, faces: self.faces.slice_mut(), boundary: self.boundary.slice_mut() }
    }

    /// The device that holds it.
    pub fn device(&self) -> Device {
        self.roots.device()
    }

    /// The numbers of cells and of faces.
    pub fn counts(&self) -> AdaptiveCounts {
        self.view().counts()
    }

    /// The number of levels, some of which may have no cells.
    pub fn level_count(&self) -> u32 {
        self.root_level + 1
    }

    /// The number of environments, or `None` if it was made without them.
    pub fn environment_count(&self) -> Option<u32> {
        self.roots.environment_count()
    }

    /// The map between the index space of the finest voxels and world space.
    pub fn transform(&self) -> &Transform {
        self.roots.volume().transform()
    }

    /// See [`CellGrid::is_far`].
    pub fn is_far(&self, stream: &Stream) -> Result<bool> {
        self.roots.is_far_at(stream, (1 << self.root_level).into())
    }

    /// Waits, and gives what has gone wrong in [`locate`](Self::locate) since the reset: [`Flags::INVALID_INPUT`] for a
    /// count on the device that did not suit its points. Until that is read, direct queries fail.
    pub fn status(&self, stream: &Stream) -> Result<Flags> {
        Ok(self.roots.status(stream)?.sticky)
    }

    /// Clears the status.
    pub fn reset_status(&self, stream: &Stream) -> Result<()> {
        self.roots.volume().reset_status(stream)
    }

    fn check_unless_capturing(&self, stream: &Stream) -> Result<()> {
        if stream.is_capturing()? { Ok(()) } else { self.roots.volume().check(stream) }
    }

    /// A table, row after row.
    pub fn table(&self, stream: &Stream, relation: Relation) -> Result<Buffer<i32>> {
        let rows = relation.rows(&self.counts()) as usize;
        let table = Buffer::for_overwrite(stream, rows * relation.columns() as usize)?;
        self.table_into(stream, relation, &table).map(|()| table)
    }

    /// Writes the rows of a table, and leaves the rest of `table` alone. Capturable.
    pub fn table_into(&self, stream: &Stream, relation: Relation, table: &Buffer<i32>) -> Result<()> {
        let rows = relation.rows(&self.counts()) as usize;
        expect_room(table.len() / relation.columns() as usize, rows)?;
        self.check_unless_capturing(stream)?;
        let kernel = AdaptiveRelation { grid: self.view(), table: table.slice_mut().cast(), relation };
        Ok(stream.launch(rows, kernel)?)
    }

    /// The world position of the middle of each cell or face.
    pub fn positions<R: Precision>(&self, stream: &Stream, part: Part) -> Result<Buffer<[R; 3]>> {
        let positions = Buffer::for_overwrite(stream, part.count(&self.counts()) as usize)?;
        self.positions_into(stream, part, &positions).map(|()| positions)
    }

    /// Writes [`positions`](Self::positions) as [`table_into`](Self::table_into) does a table.
    pub fn positions_into<R: Precision>(
        &self,
        stream: &Stream,
        part: Part,
        positions: &Buffer<[R; 3]>,
    ) -> Result<()> {
        let rows = part.count(&self.counts()) as usize;
        expect_room(positions.len(), rows)?;
        self.check_unless_capturing(stream)?;
        let kernel = AdaptivePositions {
            grid: self.view(),
            positions: vectors(positions),
            of_faces: part == Part::Face,
        };
        Ok(stream.launch(rows, kernel)?)
    }

    /// Each particle's cell, and its local coordinates there, from 0 to 1. One that is left out, invalid or in
    /// no cell gets -1 and zeros.
    pub fn locate<'a, R: Precision>(
        &self,
        stream: &Stream,
        particles: impl Into<Particles<'a>>,
    ) -> Result<(Buffer<i32>, Buffer<[R; 3]>)> {
        let particles = particles.into();
        let rows = particles.points.rows()?;
        let (cells, local) = (Buffer::for_overwrite(stream, rows)?, Buffer::for_overwrite(stream, rows)?);
        self.locate_into(stream, particles, &cells, &local).map(|()| (cells, local))
    }

    /// [`locate`](Self::locate) into arrays with an item for each particle. Capturable.
    pub fn locate_into<'a, R: Precision>(
        &self,
        stream: &Stream,
        particles: impl Into<Particles<'a>>,
        cells: &Buffer<i32>,
        local: &Buffer<[R; 3]>,
    ) -> Result<()> {
        let (frame, particles) = (self.roots.volume(), particles.into());
        let particles = particles.resolve(stream, frame, self.environment_count())?;
        let rows = particles.points.positions.rows() as usize;
        expect_item_each(rows, [cells.len(), local.len()])?;
        let kernel = Locate { grid: self.view(), particles, cells: cells.slice_mut(), local: vectors(local) };
        stream.launch(rows, kernel)?;
        self.check_unless_capturing(stream)
    }
}

impl fmt::Debug for AdaptiveGrid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AdaptiveGrid")
            .field("device", &self.device())
            .field("counts", &self.counts())
            .field("levels", &self.level_count())
            .field("environments", &self.environment_count())
            .finish_non_exhaustive()
    }
}
