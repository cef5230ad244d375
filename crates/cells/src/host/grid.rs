//! A cell grid, and how it follows its volume.

use std::fmt;

use broadleaf_device::{Buffer, Device, Stream};
use broadleaf_volume::{
    Capacity, Coord, Counts, Error, Flags, GridType, Grids, Operation, Points, RebuildOptions, Result,
    Transform, Volume, VolumeOptions,
};

use super::points::Sorting;
use super::require;
use super::storage::{MOST_LEAVES, Storage};
use crate::tables::State;
use crate::{CellCounts, CellView, KERNELS};

/// A volume's active voxels as hexahedral cells. Cell `i` is voxel `i`.
///
/// It keeps all that it needs, so it stays whole and usable while the volume changes, until the next
/// [`refresh`](Self::refresh). Its numbering depends only on the voxels, and is the same on every device.
pub struct CellGrid {
    /// Its voxels are the vertices.
    pub(super) dual: Volume,
    pub(super) storage: Storage,
    pub(super) state: Buffer<State>,
    pub(super) sorting: Option<Sorting>,
    transform: Transform,
}

/// How the last refresh and the volume's rebuild before it went, and all those since the reset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CellStatus {
    /// What went wrong in either. After an overflow the grid is as it was before.
    pub flags: Flags,
    /// Everything that went wrong since the reset.
    pub sticky: Flags,
    /// The part of `sticky` that came from the volume, whose own status says what it needs.
    pub volume_sticky: Flags,
    /// The room that the last refresh needed, with vertices as `voxels`. After an overflow, a lower bound.
    pub needed: Counts,
    /// The most that was needed since the reset.
    pub peak: Counts,
}

fn expect_cells(volume: &Grids) -> Result<Transform> {
    let (members, kind) = (volume.member_count(), volume.grid_type());
    require!(members == 1, "a cell grid needs one volume, not a batch of {members}");
    require!(
        kind == GridType::OnIndex,
        "a cell grid needs an OnIndex volume, not {}; a pad by 0 makes one of its active voxels",
        kind.name()
    );
    require!(volume.capacity().leaves <= MOST_LEAVES, "a cell grid's volume can have {MOST_LEAVES} leaves");
    Ok(volume.transforms()[0])
}

impl CellGrid {
    /// The cells of an `OnIndex` volume. Not capturable.
    ///
    /// `capacity` is that of the vertices, which are the voxels of the volume's dual, and works as a
    /// volume's does. There is always room for the cells, edges and faces of the vertices that fit.
    pub fn new(stream: &Stream, volume: &Grids, capacity: Capacity) -> Result<Self> {
        stream.refuse_capture("creating a cell grid")?;
        let transform = expect_cells(volume)?;
        KERNELS.prepare(&stream.device())?;
        let options = VolumeOptions::new(Operation::dual().transform(&transform)?).capacity(capacity);
        let dual = Volume::from_points(stream, &[] as &[Coord], &options)?;
        let (storage, state) = (Storage::new(stream, dual.capacity())?, Buffer::zeros(stream, 1)?);
        let mut grid = Self { dual, storage, state, sorting: None, transform };
        grid.refresh(stream, volume)?;
        Ok(grid)
    }

    /// Rebuilds `volume` from points, with their mask or count, and [refreshes](Self::refresh). Capturable.
    pub fn rebuild<'a>(
        &mut self,
        stream: &Stream,
        volume: &mut Grids,
        points: impl Into<Points<'a>>,
    ) -> Result<()> {
        self.expect_own(stream, volume)?;
        match volume.rebuild(stream, points) {
            Ok(_) => self.refresh(stream, volume),
            // The refresh brings the overflow into the status.
            Err(error @ Error::Overflow { .. }) => self.refresh(stream, volume).and(Err(error)),
            Err(error) => Err(error),
        }
    }

    /// Catches up with a volume that was rebuilt elsewhere, or with another of the same transform.
    ///
    /// Called directly it waits, and grows or fails as [`Grids::rebuild`] does. In a capture it allocates
    /// nothing and waits for nothing; a replay that does not fit keeps the grid whole and says so in the
    /// [`status`](Self::status).
    ///
    /// A cell at `i32::MAX` has corners beyond `i32`. It leaves the grid empty and flagged with
    /// [`Flags::INVALID_INPUT`], and a direct call fails.
    pub fn refresh(&mut self, stream: &Stream, volume: &Grids) -> Result<()> {
        self.expect_own(stream, volume)?;
        if self.storage.room != self.dual.capacity() {
            // An earlier move ran out of memory half way.
            self.follow_dual(stream)?;
        }
        let rebuilt = self.dual.rebuild_from(stream, volume, &Operation::dual(), &RebuildOptions::new());
        if matches!(rebuilt, Ok(_) | Err(Error::Overflow { .. })) {
            if self.storage.room != self.dual.capacity()
                && let Err(error) = self.follow_dual(stream)
            {
                // The old tables no longer describe the dual, and an empty grid never reads them.
                self.storage.counts.clear(stream)?;
                return Err(error);
            }
            self.storage.fill(stream, volume.members(stream)?, self.dual.view(), &self.state)?;
        }
        require!(
            rebuilt?.status.is_none_or(|status| !status.flags.intersects(Flags::INVALID_INPUT)),
            "a cell has the coordinate {}, so its corners are out of range",
            i32::MAX
        );
        Ok(())
    }

    fn expect_own(&self, stream: &Stream, volume: &Grids) -> Result<()> {
        stream.device().expect_same(&self.device())?;
        let found = expect_cells(volume)?;
        require!(found == self.transform, "the cell grid has {:?}, and the volume {found:?}", self.transform);
        Ok(())
    }

    fn follow_dual(&mut self, stream: &Stream) -> Result<()> {
        let moved = self.storage.moved(stream, self.dual.capacity())?;
        std::mem::replace(&mut self.storage, moved).counts.retire();
        Ok(())
    }

    /// Moves the grid, contents and all, as [`Grids::reserve`] moves a volume: levels that are not given
    /// grow to hold the status's peak, and earlier graphs are stale. Not capturable.
    pub fn reserve(&mut self, stream: &Stream, capacity: Capacity) -> Result<()> {
        self.dual.reserve(stream, capacity)?;
        self.follow_dual(stream)
    }

    /// The device that holds it.
    pub fn device(&self) -> Device {
        self.state.device()
    }

    /// A view for kernels. That of a CPU grid also answers on the host.
    pub fn view(&self) -> CellView<'_> {
        let (dual, tables) = (self.dual.view(), self.storage.tables());
        CellView { dual, tables, state: self.state.slice_mut(), transform: self.transform }
    }

    /// The most that it can hold, and so the rows that an array needs in a capture.
    pub fn capacity(&self) -> CellCounts {
        let vertices = self.storage.room.voxels;
        let by_axis = 3 * vertices;
        CellCounts { cells: vertices, vertices, edges: by_axis, faces: by_axis, boundary_faces: by_axis }
    }

    /// Waits, and gives the live counts.
    pub fn counts(&self, stream: &Stream) -> Result<CellCounts> {
        Ok(self.storage.counts.get(stream, 0)?)
    }

    /// The live counts on the device, in the order of [`CellCounts`], for [`Stream::launch_counted`].
    /// Only read them.
    pub fn device_counts(&self) -> Result<Buffer<u32>> {
        Ok(self.storage.counts.cast()?)
    }

    /// Waits, and says how the rebuilds and refreshes went.
    pub fn status(&self, stream: &Stream) -> Result<CellStatus> {
        let (State { flags, sticky, volume_sticky }, dual) =
            (self.state.get(stream, 0)?, self.dual.status(stream)?);
        Ok(CellStatus {
            flags,
            sticky: sticky | dual.sticky,
            volume_sticky,
            needed: dual.needed,
            peak: dual.peak,
        })
    }

    /// Clears the sticky flags and the peaks. The volume keeps its own.
    pub fn reset_status(&self, stream: &Stream) -> Result<()> {
        self.dual.reset_status(stream)?;
        Ok(self.state.cast::<Flags>()?.range(1..3)?.clear(stream)?)
    }
}

impl fmt::Debug for CellGrid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CellGrid")
            .field("device", &self.device())
            .field("capacity", &self.capacity())
            .finish_non_exhaustive()
    }
}
