//! The mesh on which a grid's values have one level.

use broadleaf_algorithms::{Flags, Monitor, Room, Scanner, Subject, require, with_headroom};
use broadleaf_device::math::Real;
use broadleaf_device::{Arena, Buffer, Input, ScalarType, Stream};
use broadleaf_volume::{
    Canvas, Capacity, Contents, Drawing, GridType, Grids, Transform, VolumeBatch, VolumeOptions,
};

use crate::Result;
use crate::cells::Sides;
use crate::contour::{Blocks, ClassifyBlocks, CountCells, DecideMesh, Emit, MarkBlocks, Scalars};

/// A rough count of the vertices in a block that a surface crosses. As many blocks again lie beside the crossed ones.
const VERTICES_A_CROSSED_BLOCK: u32 = 64;

/// Values and a level. The outside is the side that the background is on, or below the level if it is just that.
#[derive(Clone)]
pub struct Contour<'a> {
    grids: &'a Grids,
    channel: Input<'a>,
    scalar: ScalarType,
    background: f64,
    level: f64,
}

impl<'a> Contour<'a> {
    /// The values of grids of single numbers, whether or not they are active.
    pub fn stored(grids: &'a Grids, level: f64) -> Result<Self> {
        let (scalar, background) = match grids.grid_type() {
            GridType::F32 => (ScalarType::F32, grids.background::<f32>()?.into()),
            GridType::F64 => (ScalarType::F64, grids.background()?),
            GridType::I32 => (ScalarType::I32, grids.background::<i32>()?.into()),
            GridType::U32 => (ScalarType::U32, grids.background::<u32>()?.into()),
            GridType::I64 => (ScalarType::I64, grids.background::<i64>()? as f64),
            other => {
                return Err(crate::Error::Invalid(format!(
                    "a mesh needs one number for each voxel, and the grid's type is {}",
                    other.name()
                )));
            }
        };
        Ok(Self { grids, channel: Input::absent(), scalar, background, level })
    }

    /// A number for each voxel index. A voxel without an index has `background`.
    pub fn channel(
        grids: &'a Grids,
        values: impl Into<Input<'a>>,
        background: f64,
        level: f64,
    ) -> Result<Self> {
        let channel = values.into();
        let (scalar, columns) = (channel.table()?.scalar(), channel.table()?.columns());
        require!(columns == 1, "a mesh needs one number for each voxel, and the channel has {columns}");
        Ok(Self { grids, channel, scalar, background, level })
    }

    /// Whether `f32` would put the vertices more than a thousandth of a voxel off. It waits.
    pub fn needs_f64(&self, stream: &Stream) -> Result<bool> {
        let is_far = |(bounds, transform): (Option<broadleaf_volume::BoundingBox>, &Transform)| {
            let (size, origin) =
                (transform.voxel_size().into_iter().fold(f64::MAX, f64::min), transform.origin());
            let corners = bounds
                .into_iter()
                .flat_map(|bounds| [bounds.min, bounds.max])
                .map(|corner| transform.index_to_world(corner.map(f64::from)));
            corners
                .chain(bounds.is_none().then_some(origin))
                .flatten()
                .any(|along| along.abs() > 8192.0 * size)
        };
        Ok(self.grids.bounding_boxes(stream)?.into_iter().zip(self.grids.transforms()).any(is_far))
    }

    fn scalars(&self, stream: &Stream) -> Result<Scalars<'_>> {
        let Self { grids, scalar, background, level, .. } = *self;
        require!(
            level.is_finite() && !background.is_nan(),
            "the level and the background must be numbers, not {level} and {background}"
        );
        let channel = self.channel.resolve(stream)?;
        if !stream.is_capturing()? {
            grids.check(stream)?;
        }
        if !channel.is_absent() {
            grids.expect_voxel_rows(stream, "channel", channel.rows() as usize)?;
        }
        Ok(Scalars {
            grids: grids.members(stream)?,
            channel,
            scalar,
            missing: background,
            level,
            sign: if background > level { 1.0 } else { -1.0 },
        })
    }

    fn draw(&self, stream: &Stream, values: Scalars<'_>, canvas: Canvas<'_>) -> Result<()> {
        let room = self.grids.capacity();
        let items = room.leaves.max(6 * room.tile_items(self.grids.member_count() as u32));
        Ok(stream.launch_threads(items as usize, MarkBlocks { values, canvas })?)
    }
}

/// A number of vertices and of faces.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub struct MeshCounts {
    pub vertices: u32,
    pub faces: u32,
}

impl MeshCounts {
    fn of(needs: broadleaf_algorithms::Needs) -> Self {
        Self { vertices: needs[0] as u32, faces: needs[1] as u32 }
    }
}

/// How an isosurface's rebuilds went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct IsosurfaceStatus {
    /// Whether the last did not fit, and so left the mesh as it was.
    pub overflowed: bool,
    /// Whether any has not since the status was reset.
    pub ever_overflowed: bool,
    /// The most that was needed since then. It is a lower bound if the grid itself has grown.
    pub peak: MeshCounts,
}

/// See [`Blocks`].
struct BlockMemory {
    sides: Buffer<Sides>,
    edges: Buffer<[u64; 3]>,
    sums: [Scanner; 2],
    planes: Buffer<u32>,
}

impl BlockMemory {
    fn new(stream: &Stream, blocks: usize) -> Result<Self> {
        let (sums, planes) = Arena::zeroed(stream, |arena| {
            Ok(([Scanner::take(arena, 8 * blocks)?, Scanner::take(arena, 8 * blocks)?], arena.take(2)?))
        })?;
        Ok(Self {
            sides: Buffer::for_overwrite(stream, blocks)?,
            edges: Buffer::for_overwrite(stream, 8 * blocks)?,
            sums,
            planes,
        })
    }
}

/// A mesh by marching cubes, on the device of its grid: welded, closed, a manifold, facing outward, and the same on every device.
///
/// The members of a batch lie end to end, and faces count vertices from the first of all.
pub struct Isosurface<R: Real = f32> {
    blocks: VolumeBatch,
    memory: BlockMemory,
    vertices: Buffer<[R; 3]>,
    faces: Buffer<[u32; 3]>,
    offsets: Buffer<[u32; 2]>,
    monitor: Monitor,
}

impl<R: Real> Isosurface<R> {
    /// Builds one with room for half as much again. Not capturable.
    pub fn new(stream: &Stream, contour: &Contour<'_>) -> Result<Self> {
        stream.refuse_capture("creating a mesh")?;
        let emit = if size_of::<R>() == 4 { "EmitSingles" } else { "EmitDoubles" };
        stream.expect_kernels(&[
            Grids::KERNELS,
            "MarkBlocks ClassifyBlocks CountCells SumChunks WriteSums DecideMesh",
            emit,
        ]);
        let (values, transforms) = (contour.scalars(stream)?, contour.grids.transforms());
        let options = VolumeOptions::new(Transform::uniform(1.0)?).contents(Contents::tiles()).rebuildable();
        let blocks = VolumeBatch::from_drawing(
            stream,
            &Drawing::new(&|canvas| contour.draw(stream, values, canvas)),
            transforms,
            &options,
        )?;
        let mut mesh = Self {
            memory: BlockMemory::new(stream, blocks.capacity().leaves as usize)?,
            blocks,
            vertices: Buffer::empty(stream)?,
            faces: Buffer::empty(stream)?,
            offsets: Buffer::zeros(stream, transforms.len() + 1)?,
            monitor: Monitor::new(stream, Subject { item: "value", fault: "is invalid" })?,
        };
        mesh.count_and_emit(stream, values).map(|()| mesh)
    }

    /// Replaces the mesh in place. Capturable. A direct call grows it, unless a graph relies on it; a replay that does not fit leaves
    /// it as it was, and says so in the [`status`](Self::status).
    pub fn rebuild(&mut self, stream: &Stream, contour: &Contour<'_>) -> Result<()> {
        let (values, members) = (contour.scalars(stream)?, contour.grids.member_count());
        require!(
            members == self.blocks.member_count(),
            "the mesh has {} members, and the grids {members}",
            self.blocks.member_count()
        );
        if self
            .blocks
            .redraw(stream, &Drawing::new(&|canvas| contour.draw(stream, values, canvas)), true)?
            .grew
        {
            self.memory = BlockMemory::new(stream, self.blocks.capacity().leaves as usize)?;
        }
        self.count_and_emit(stream, values)
    }

    fn view(&self, stream: &Stream) -> Result<Blocks<'_>> {
        let BlockMemory { sides, edges, sums: [vertices, faces], planes } = &self.memory;
        let (sides, edges, planes) = (sides.slice_mut(), edges.slice_mut(), planes.slice_mut());
        Ok(Blocks {
            grids: self.blocks.members(stream)?,
            sides,
            edges,
            vertices: vertices.view(),
            faces: faces.view(),
            part_bits: if stream.device().is_cuda() { 3 } else { 0 },
            planes,
        })
    }

    fn decide(&self, stream: &Stream, will_grow: Flags) -> Result<()> {
        let (capacity, offsets) =
            ([self.vertices.len() as u32, self.faces.len() as u32], self.offsets.slice_mut());
        Ok(stream.launch_blocks(
            1,
            DecideMesh {
                blocks: self.view(stream)?,
                status: self.monitor.reporter(),
                offsets,
                capacity,
                will_grow,
            },
        )?)
    }

    fn count_and_emit(&mut self, stream: &Stream, values: Scalars<'_>) -> Result<()> {
        let (blocks, planes, is_captured) =
            (self.view(stream)?, self.memory.edges.len(), stream.is_capturing()?);
        let (live, is_held) =
            (self.memory.planes.slice().range(0..1), self.faces.is_held() || self.vertices.is_held());
        stream.launch_blocks(self.memory.sides.len(), ClassifyBlocks { values, blocks })?;
        stream.launch_counted(planes, live, CountCells { blocks })?;
        self.memory
            .sums
            .iter()
            .try_for_each(|sums| sums.run_with(stream, live, broadleaf_algorithms::PairWriter::absent()))?;
        self.decide(stream, Flags::OVERFLOW.when(!is_captured && !is_held))?;
        if is_captured {
            self.monitor.defer();
        } else if let record = self.monitor.read(stream)?
            && record.flags.intersects(Flags::OVERFLOW)
        {
            let room = |capacity| Room { capacity, limit: i32::MAX as usize, is_fixed: false, is_held };
            let vertices = room(self.vertices.len()).capacity_for("vertices", record.needed[0])?;
            let faces = room(self.faces.len()).capacity_for("faces", record.needed[1])?;
            (self.vertices, self.faces) =
                (Buffer::for_overwrite(stream, vertices)?, Buffer::for_overwrite(stream, faces)?);
            self.decide(stream, Flags::NONE)?;
        }
        let (blocks, written, faces) =
            (self.view(stream)?, self.memory.planes.slice().range(1..2), self.faces.slice_mut());
        let (most, out) = (planes << blocks.part_bits, self.vertices.slice_mut());
        Ok(match size_of::<R>() {
            4 => stream.launch_counted(
                most,
                written,
                Emit::<f32> { values, blocks, vertices: out.cast(), faces },
            ),
            _ => stream.launch_counted(
                most,
                written,
                Emit::<f64> { values, blocks, vertices: out.cast(), faces },
            ),
        }?)
    }

    /// Moves it, mesh and all, to memory for at least these counts and for the status's peak. Earlier graphs are then stale. Not capturable.
    pub fn reserve(&mut self, stream: &Stream, least: MeshCounts) -> Result<()> {
        let (mut peak, [vertices, faces]) = (
            MeshCounts::of(self.monitor.peek(stream)?.peak),
            self.offsets.get(stream, self.offsets.len() - 1)?,
        );
        let (blocks, blocks_needed) =
            (self.blocks.capacity().leaves, self.blocks.status(stream)?.peak.leaves);
        if blocks_needed > blocks {
            // The cells were never counted, so the mesh's size is estimated. A closed mesh has two faces a vertex.
            peak.vertices = peak.vertices.max(blocks_needed.saturating_mul(VERTICES_A_CROSSED_BLOCK / 2));
            peak.faces = peak.faces.max(peak.vertices.saturating_mul(2));
        }
        fn moved<T: broadleaf_device::Element>(
            stream: &Stream,
            old: &Buffer<T>,
            [live, peak, least]: [u32; 3],
        ) -> Result<Buffer<T>> {
            let len = with_headroom(peak.into()).max(least.into()).min(i32::MAX as u64) as usize;
            let (new, live) = (Buffer::for_overwrite(stream, len.max(old.len()))?, 0..live as usize);
            new.range(live.clone())?.copy_from(stream, &old.range(live)?)?;
            Ok(new)
        }
        let (vertices, faces) = (
            moved(stream, &self.vertices, [vertices, peak.vertices, least.vertices])?,
            moved(stream, &self.faces, [faces, peak.faces, least.faces])?,
        );
        let blocks = blocks
            .max(with_headroom(blocks_needed.max(least.vertices / (VERTICES_A_CROSSED_BLOCK / 2)).into())
                as u32);
        self.blocks.reserve(stream, Capacity::new().leaves(blocks).growable())?;
        self.memory = BlockMemory::new(stream, self.blocks.capacity().leaves as usize)?;
        self.monitor.leave(stream, &self.faces)?;
        (self.vertices, self.faces) = (vertices, faces);
        Ok(())
    }

    /// Waits, and gives each member's first vertex and face, and then the totals.
    pub fn offsets(&self, stream: &Stream) -> Result<Vec<MeshCounts>> {
        self.monitor.check(stream, |record, reason| broadleaf_algorithms::Error::Overflow {
            what: "faces",
            needed: record.needed[1],
            capacity: self.faces.len(),
            reason,
        })?;
        Ok(self
            .offsets
            .to_vec(stream)?
            .into_iter()
            .map(|[vertices, faces]| MeshCounts { vertices, faces })
            .collect())
    }

    /// Waits, and gives the live vertices in place.
    pub fn vertices(&self, stream: &Stream) -> Result<Buffer<[R; 3]>> {
        Ok(self.vertices.range(0..self.offsets(stream)?[self.blocks.member_count()].vertices as usize)?)
    }

    /// Waits, and gives the live faces in place.
    pub fn faces(&self, stream: &Stream) -> Result<Buffer<[u32; 3]>> {
        Ok(self.faces.range(0..self.offsets(stream)?[self.blocks.member_count()].faces as usize)?)
    }

    /// The vertices and the faces with their spare room, for the work that follows in a graph.
    pub fn buffers(&self) -> (&Buffer<[R; 3]>, &Buffer<[u32; 3]>) {
        (&self.vertices, &self.faces)
    }

    /// The [`offsets`](Self::offsets) on the device.
    pub fn offsets_buffer(&self) -> &Buffer<[u32; 2]> {
        &self.offsets
    }

    /// Waits, and says how the rebuilds went.
    pub fn status(&self, stream: &Stream) -> Result<IsosurfaceStatus> {
        let record = self.monitor.read(stream)?;
        let [overflowed, ever_overflowed] =
            [record.flags, record.sticky].map(|flags| flags.intersects(Flags::OVERFLOW));
        Ok(IsosurfaceStatus { overflowed, ever_overflowed, peak: MeshCounts::of(record.peak) })
    }

    /// Clears what the status keeps of earlier rebuilds.
    pub fn reset_status(&self, stream: &Stream) -> Result<()> {
        Ok(self.monitor.reset(stream)?)
    }
}

impl<R: Real> std::fmt::Debug for Isosurface<R> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "Isosurface(room for {} vertices and {} faces on {})",
            self.vertices.len(),
            self.faces.len(),
            self.offsets.device()
        )
    }
}
