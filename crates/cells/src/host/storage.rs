//! The memory of the tables, and the launches that fill it.

use broadleaf_device::{Arena, Buffer, Element, Stream};
use broadleaf_volume::{BatchView, Coord, Counts, Result, VolumeView};

use super::require;
use crate::count::{CHUNK, CountPlanes, Plane};
use crate::lattice::{Lattice, LinkLeaves, Links};
use crate::tables::{CellCounts, Corners, State, Tables, Vertex};
use crate::write::WriteTables;

/// A face keeps its inner cell in 29 bits.
const MOST_VERTICES: u32 = 1 << 29;
/// A launch counts eight items for each leaf of cells and of vertices.
pub(super) const MOST_LEAVES: u32 = 1 << 27;

pub(super) struct Storage {
    /// The capacity of the dual that it was made for.
    pub room: Counts,
    pub counts: Buffer<CellCounts>,
    vertices: Buffer<Vertex>,
    coords: Buffer<Coord>,
    corners: Buffer<Corners>,
    edges: Buffer<u32>,
    faces: Buffer<[u32; 2]>,
    boundary: Buffer<u32>,
    links: Buffer<Links>,
    planes: Buffer<Plane>,
    chunks: Buffer<[u32; 3]>,
    arrivals: Buffer<u32>,
}

impl Storage {
    pub fn new(stream: &Stream, room: Counts) -> Result<Self> {
        require!(
            room.voxels <= MOST_VERTICES && room.leaves <= MOST_LEAVES,
            "a cell grid can have room for {MOST_VERTICES} vertices in {MOST_LEAVES} leaves, not for {room}"
        );
        let (vertices, leaves) = (room.voxels as usize, room.leaves as usize);
        Ok(Arena::zeroed(stream, |arena| {
            Ok(Self {
                room,
                counts: arena.take(1)?,
                vertices: arena.take(vertices)?,
                coords: arena.take(vertices)?,
                corners: arena.take(vertices)?,
                edges: arena.take(3 * vertices)?,
                faces: arena.take(3 * vertices)?,
                boundary: arena.take(3 * vertices)?,
                links: arena.take(leaves)?,
                planes: arena.take(8 * leaves)?,
                chunks: arena.take((8 * leaves).div_ceil(CHUNK as usize))?,
                arrivals: arena.take(1)?,
            })
        })?)
    }

    /// The live part of the tables in memory with other room, which must hold it.
    pub fn moved(&self, stream: &Stream, room: Counts) -> Result<Self> {
        fn copy<T: Element>(stream: &Stream, to: &Buffer<T>, from: &Buffer<T>, len: u32) -> Result<()> {
            Ok(to.range(0..len as usize)?.copy_from(stream, &from.range(0..len as usize)?)?)
        }
        let (new, live) = (Self::new(stream, room)?, self.counts.get(stream, 0)?);
        copy(stream, &new.counts, &self.counts, 1)?;
        copy(stream, &new.vertices, &self.vertices, live.vertices)?;
        copy(stream, &new.coords, &self.coords, live.vertices)?;
        copy(stream, &new.corners, &self.corners, live.cells)?;
        copy(stream, &new.edges, &self.edges, live.edges)?;
        copy(stream, &new.faces, &self.faces, live.faces)?;
        copy(stream, &new.boundary, &self.boundary, live.boundary_faces)?;
        Ok(new)
    }

    pub fn tables(&self) -> Tables<'_> {
        Tables {
            counts: self.counts.slice_mut(),
            vertices: self.vertices.slice_mut(),
            coords: self.coords.slice_mut(),
            corners: self.corners.slice_mut(),
            edges: self.edges.slice_mut(),
            faces: self.faces.slice_mut(),
            boundary: self.boundary.slice_mut(),
        }
    }

    pub fn fill(
        &self,
        stream: &Stream,
        cells: BatchView<'_>,
        dual: VolumeView<'_>,
        state: &Buffer<State>,
    ) -> Result<()> {
        let (_alone, tables) = (state.exclusively(), self.tables());
        let lattice = Lattice { cells, dual, links: self.links.slice_mut() };
        let (planes, chunks) = (self.planes.slice_mut(), self.chunks.slice_mut());
        let (arrivals, state) = (self.arrivals.slice_mut(), state.slice_mut());
        stream.launch_blocks(2 * chunks.len(), LinkLeaves { lattice })?;
        stream.launch_blocks(
            chunks.len(),
            CountPlanes { lattice, planes, chunks, arrivals, counts: tables.counts, state },
        )?;
        Ok(stream.launch_blocks(
            self.links.len(),
            WriteTables { lattice, planes: *planes, chunks: *chunks, tables },
        )?)
    }
}
