//! Building and rebuilding a cell grid.

use std::fmt;
use std::iter::zip;

use broadleaf_algorithms::{Flags, Subject, require};
use broadleaf_device::{Arena, Buffer, Device, SliceMut, Stream};
use broadleaf_volume::{
    Capacity, Coord, Counts, Grids, Points, RebuildOptions, Status, Volume, VolumeOptions,
};

use super::packer::Packer;
use super::particles::Particles;
use crate::Result;
use crate::environments::Packing;
use crate::numbering::{LEAF_SHARES, LinkLeaves, NumberParts};
use crate::view::*;

/// Every edge then has an `i32` index, however the cells lie.
const MOST_CELLS: u32 = i32::MAX as u32 / 12;
const MOST_LEAVES: u32 = u32::MAX / LEAF_SHARES;

/// All of it is by cell or by leaf, so whatever fits the volume fits here.
struct Tables {
    header: Buffer<Header>,
    cells: Buffer<Cell>,
    numbers: Buffer<Numbers>,
    leaves: Buffer<Leaf>,
    chunks: Buffer<[u32; 4]>,
}

impl Tables {
    fn new(stream: &Stream, Counts { voxels, leaves, .. }: Counts) -> Result<Self> {
        require!(
            voxels <= MOST_CELLS && leaves <= MOST_LEAVES,
            "a cell grid has room for at most {MOST_CELLS} cells in {MOST_LEAVES} leaves, not {voxels} in {leaves}"
        );
        Ok(Arena::zeroed(stream, |arena| {
            Ok(Self {
                header: arena.take(1)?,
                cells: arena.take(voxels as usize)?,
                numbers: arena.take(voxels as usize)?,
                leaves: arena.take(leaves as usize)?,
                chunks: arena.take(voxels.div_ceil(CHUNK) as usize)?,
            })
        })?)
    }
}

/// The scratch for sorting particles by cell.
pub(crate) struct BinScratch {
    pub ranks: Buffer<u32>,
    pub counters: Buffer<u32>,
    pub within_chunk: Buffer<u32>,
    pub chunk_starts: Buffer<[u32; 1]>,
    pub state: Buffer<u32>,
}

/// The voxels of a volume as hexahedral cells, with numbered vertices, edges and faces.
///
/// The same cells give the same numbers on every device and in every run.
pub struct CellGrid {
    volume: Volume,
    tables: Tables,
    packer: Option<Packer>,
    pub(super) bin_scratch: Option<BinScratch>,
}

impl CellGrid {
    /// The kernels that number cells. See `Stream::expect_kernels`.
    #[doc(hidden)]
    pub const KERNELS: &str = "LinkLeaves NumberParts";

    /// The kernels that environments add. See `Stream::expect_kernels`.
    #[doc(hidden)]
    pub const PACKING_KERNELS: &str = "BoundEnvironments PackParticles";

    /// The cells are the voxels that have an index: the active ones, or where whole leaves are active all of each leaf.
    /// Not capturable.
    pub fn from_volume(stream: &Stream, volume: Volume) -> Result<Self> {
        stream.device().expect_same(&volume.device())?;
        let mut grid =
            Self { tables: Tables::new(stream, volume.capacity())?, volume, packer: None, bin_scratch: None };
        grid.refresh(stream)?;
        Ok(grid)
    }

    /// A rebuildable grid of the cells that hold these points. Not capturable.
    pub fn from_points<'a>(
        stream: &Stream,
        points: impl Into<Points<'a>>,
        options: &VolumeOptions,
    ) -> Result<Self> {
        stream.expect_kernels(&[Grids::KERNELS, Grids::POINT_KERNELS, Self::KERNELS]);
        Self::from_volume(stream, Volume::from_points(stream, points, &options.clone().rebuildable())?)
    }

    /// A rebuildable grid of several environments, which share no cell, vertex, edge or face even where they
    /// overlap in space. Not capturable.
    pub fn from_environments<'a>(
        stream: &Stream,
        particles: impl Into<Particles<'a>>,
        environments: u32,
        options: &VolumeOptions,
    ) -> Result<Self> {
        stream.expect_kernels(&[Grids::KERNELS, Grids::POINT_KERNELS, Self::KERNELS, Self::PACKING_KERNELS]);
        let packer = Packer::new(stream, environments)?;
        let mut grid = Self::from_points(stream, &[[0i32; 3]; 0], options)?;
        require!(
            grid.volume.grid_type() == broadleaf_volume::GridType::OnIndex,
            "a grid of environments must be of voxels, and not of whole leaves"
        );
        grid.packer = Some(packer);
        grid.rebuild(stream, particles)?;
        Ok(grid)
    }

    /// Replaces the cells with those that hold these particles, as [`Grids::rebuild`](broadleaf_volume::Grids::rebuild)
    /// does a volume's voxels. Capturable. It gives the status if it waited for it.
    pub fn rebuild<'a>(
        &mut self,
        stream: &Stream,
        particles: impl Into<Particles<'a>>,
    ) -> Result<Option<Status>> {
        let particles = particles.into();
        let status = self.rebuild_as(stream, &particles, &RebuildOptions::new())?;
        if status.is_none() || self.packer.is_none() {
            return Ok(status);
        }
        // Packing amends the status after the volume has read it.
        let record = self.volume.monitor().read(stream)?;
        require!(
            !record.flags.intersects(Flags::UNPLACED),
            "the environments are too wide: along x they span more than 2^31 cells between them"
        );
        let fault =
            "is not finite, or its voxel or its environment is out of range; mask it, or use skip_invalid";
        Subject { item: "point", fault }
            .refuse(&record.skipped.unless_skipping(particles.points.skips_invalid()))?;
        Ok(Some(record.into()))
    }

    /// Only submits a [`rebuild`](Self::rebuild), as in a capture: an overflow shows in the status alone.
    pub fn rebuild_without_waiting<'a>(
        &mut self,
        stream: &Stream,
        particles: impl Into<Particles<'a>>,
    ) -> Result<()> {
        self.rebuild_as(stream, &particles.into(), &RebuildOptions::new().without_waiting()).map(drop)
    }

    fn rebuild_as(
        &mut self,
        stream: &Stream,
        particles: &Particles<'_>,
        options: &RebuildOptions,
    ) -> Result<Option<Status>> {
        if stream.is_capturing()? {
            // It fails before anything is recorded.
            self.follow_growth(stream)?;
        }
        let Some(packer) = &mut self.packer else {
            particles.check(None)?;
            let rebuilt = self.volume.rebuild_with(stream, particles.points.clone(), options)?;
            return self.refresh(stream).map(|()| rebuilt.status);
        };
        let (voxels, mask) =
            packer.pack(stream, particles.resolve(stream, &self.volume, Some(packer.environments()))?)?;
        let rebuilt = self.volume.rebuild_with(stream, Points::new(&voxels).mask(&mask), options)?;
        self.number(stream, true).map(|()| rebuilt.status)
    }

    /// Lets go of the scratch that grows with the particles, for a grid that will not be rebuilt.
    pub(crate) fn release_scratch(&mut self, stream: &Stream) -> Result<()> {
        if let Some(packer) = &mut self.packer {
            (packer.voxels, packer.mask) = (Buffer::empty(stream)?, Buffer::empty(stream)?);
        }
        Ok(())
    }

    /// Numbers the cells again, after the volume was changed through [`volume_mut`](Self::volume_mut).
    /// Capturable, unless the volume has grown since the last time. Environments keep their offsets.
    pub fn refresh(&mut self, stream: &Stream) -> Result<()> {
        self.number(stream, false)
    }

    /// Waits, and says whether its cells are the volume's voxels, as they are unless that was rebuilt since the last refresh.
    pub fn is_current(&self, stream: &Stream) -> Result<bool> {
        Ok(self.tables.header.get(stream, 0)?.version == self.volume.monitor().peek(stream)?.version)
    }

    fn follow_growth(&mut self, stream: &Stream) -> Result<()> {
        let capacity = self.volume.capacity();
        if capacity.voxels as usize > self.capacity() || capacity.leaves as usize > self.tables.leaves.len() {
            stream.refuse_capture("the first refresh after a volume has grown")?;
            std::mem::replace(&mut self.tables, Tables::new(stream, capacity)?).header.retire();
        }
        Ok(())
    }

    fn number(&mut self, stream: &Stream, was_packed: bool) -> Result<()> {
        self.follow_growth(stream)?;
        let packing = self.packer.as_ref().filter(|_| was_packed).map_or_else(Packing::absent, Packer::view);
        let (grid, _alone) = (self.view(), self.tables.header.exclusively());
        let shares = self.volume.capacity().leaves * LEAF_SHARES;
        stream.launch_threads(shares as usize, LinkLeaves { grid, packing })?;
        Ok(stream.launch_blocks(self.tables.chunks.len(), NumberParts { grid, packing })?)
    }

    /// Moves to more memory, as [`Grids::reserve`](broadleaf_volume::Grids::reserve) does. Not capturable.
    pub fn reserve(&mut self, stream: &Stream, capacity: impl Into<Capacity>) -> Result<()> {
        self.volume.reserve(stream, capacity)?;
        self.refresh(stream)
    }

    /// The volume, in which each environment is moved by its offset.
    pub fn volume(&self) -> &Volume {
        &self.volume
    }

    /// The volume, to change. The grid has its old cells until [`refresh`](Self::refresh).
    pub fn volume_mut(&mut self) -> &mut Volume {
        &mut self.volume
    }

    /// The device that holds it.
    pub fn device(&self) -> Device {
        self.volume.device()
    }

    /// The number of environments, or `None` if it was made without them.
    pub fn environment_count(&self) -> Option<u32> {
        self.packer.as_ref().map(Packer::environments)
    }

    /// Waits, and gives what is added, with wrapping, to each environment's voxel coordinates in the volume.
    /// It is `None` for one that the last rebuild had no room for.
    pub fn environment_offsets(&self, stream: &Stream) -> Result<Vec<Option<Coord>>> {
        let Some(packer) = &self.packer else { return Ok(Vec::new()) };
        self.volume.check(stream)?;
        let (placements, extents) = (packer.accepted.to_vec(stream)?, packer.extents.to_vec(stream)?);
        Ok(zip(placements, extents)
            .map(|(at, extent)| (extent.is_placed != 0).then_some(at.offset))
            .collect())
    }

    /// Waits, and says how the rebuilds went. It is the volume's status, which covers the whole grid.
    pub fn status(&self, stream: &Stream) -> Result<Status> {
        self.volume.status(stream)
    }

    /// Waits, and gives the live counts.
    pub fn counts(&self, stream: &Stream) -> Result<CellCounts> {
        self.volume.check(stream)?;
        Ok(self.tables.header.get(stream, 0)?.counts)
    }

    /// Waits, and says whether `f32` positions would be too coarse: whether the first or the last cell is more than 4,096
    /// cells from the world's origin, beyond which an `f32` has fewer than 11 bits within a cell.
    pub fn is_far(&self, stream: &Stream) -> Result<bool> {
        self.is_far_at(stream, 1.0)
    }

    /// [`is_far`](Self::is_far) where each cell stands for so many voxels along each axis.
    pub(crate) fn is_far_at(&self, stream: &Stream, scale: f64) -> Result<bool> {
        let (cells, transform) = (self.counts(stream)?.cells as usize, self.volume.transform());
        let reach = 4096.0 * transform.voxel_size().into_iter().fold(f64::MAX, f64::min);
        for cell in [0, cells.wrapping_sub(1)].into_iter().filter(|&cell| cell < cells) {
            let coord = self.tables.cells.get(stream, cell)?.coord;
            if transform.index_to_world(coord.map(|c| scale * f64::from(c))).iter().any(|c| c.abs() > reach) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The live counts on the device, in the order of [`CellCounts`], until the grid grows. One item of it
    /// can be the count of a [launch](Stream::launch_counted).
    pub fn live_counts(&self) -> Result<Buffer<u32>> {
        Ok(self.tables.header.cast::<u32>()?.range(0..size_of::<CellCounts>() / size_of::<u32>())?)
    }

    /// The most cells that it has room for.
    pub fn capacity(&self) -> usize {
        self.tables.cells.len()
    }

    /// A view for kernels. That of a CPU grid also answers on the host.
    pub fn view(&self) -> CellView<'_> {
        let Tables { header, cells, numbers, leaves, chunks } = &self.tables;
        let placements =
            self.packer.as_ref().map_or_else(SliceMut::empty, |packer| packer.accepted.slice_mut());
        CellView {
            volume: self.volume.view(),
            header: header.slice_mut(),
            cells: cells.slice_mut(),
            numbers: numbers.slice_mut(),
            leaves: leaves.slice_mut(),
            chunks: chunks.slice_mut(),
            placements,
        }
    }
}

impl fmt::Debug for CellGrid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CellGrid")
            .field("device", &self.device())
            .field("capacity", &self.capacity())
            .field("environments", &self.environment_count())
            .finish_non_exhaustive()
    }
}
