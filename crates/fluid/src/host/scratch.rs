//! The arrays that a step fills afresh, which move when the grid grows.

use broadleaf_cells::{Bins, CellGrid};
use broadleaf_device::{Arena, Barrier, Buffer, Quad, Stream};

use super::memory::Lasting;
use crate::conjugate::{Iteration, Sums, Systems, TURNS};
use crate::links::{Links, Live, PARTS};
use crate::nodal::{Mobility, work as nodal};
use crate::staggered::work::*;
use crate::{FluidOptions, Method, Result};

pub(crate) struct Scratch {
    pub bins: Bins,
    pub live: Buffer<Live>,
    pub barrier: Buffer<Barrier>,
    sums: Buffer<Sums>,
    iterations: Buffer<[Iteration; TURNS as usize]>,
    pub cell_vertices: Buffer<Links>,
    pub vertex_cells: Buffer<Links>,
    /// Empty if there is one environment.
    pub vertex_environments: Buffer<u32>,
    pub arrays: Arrays,
}

pub(crate) enum Arrays {
    Nodal(NodalArrays),
    Staggered(StaggeredArrays),
}

/// See [`nodal::Solver`].
pub(crate) struct NodalArrays {
    pub shares: Buffer<nodal::Quad>,
    pub firsts: Buffer<nodal::Quad>,
    pub seconds: Buffer<nodal::Quad>,
    pub searches: Buffer<nodal::Search>,
    pub pressures: Buffer<f64>,
    pub residuals: Buffer<f32>,
    pub cell_environments: Buffer<u32>,
    pub mobilities: Buffer<Mobility>,
    pub velocities: Buffer<nodal::Quad>,
    pub responses: Buffer<nodal::Quad>,
}

/// See [`Solver`].
pub(crate) struct StaggeredArrays {
    pub shares: Buffer<Share>,
    pub sides: Buffer<Sides>,
    pub positions: Buffer<Quad<f32>>,
    pub halves: Buffer<[Quad<f32>; 3]>,
    pub contents: Buffer<Contents>,
    pub planes: Buffer<Planes>,
    pub depths: Buffer<Depth>,
    pub faces: Buffer<[Faces; 3]>,
    pub diagonals: Buffer<f32>,
    pub rows: Buffer<Row>,
    pub searches: Buffer<Search>,
    pub solutions: [Buffer<f32>; 2],
}

impl Scratch {
    pub fn new(stream: &Stream, lasting: &Lasting, options: &FluidOptions, grid: &CellGrid) -> Result<Self> {
        // Vertices get the headroom that the cells have, and an eighth more, since a splash has more of them a cell.
        let (counts, cells) = (grid.counts(stream)?, grid.capacity());
        let vertices = counts.vertices as usize * cells / counts.cells.max(1) as usize * 9 / 8;
        let vertices = vertices.max(counts.vertices as usize * 3 / 2).clamp(cells, 8 * cells);
        let (particles, environments, with_spare) = (lasting.alive.len(), lasting.solves.len(), vertices + 1);
        let systems = if options.method == Method::Nodal { environments } else { 2 * environments };
        Ok(Arena::zeroed(stream, |arena| {
            Ok(Self {
                bins: Bins {
                    cells: arena.take(particles)?,
                    offsets: arena.take(cells + 1)?,
                    order: arena.take(particles)?,
                },
                live: arena.take(1)?,
                barrier: arena.take(1)?,
                sums: arena.take(systems)?,
                iterations: arena.take(systems)?,
                cell_vertices: arena.take(cells)?,
                vertex_cells: arena.take(vertices)?,
                vertex_environments: arena.take(if environments > 1 { vertices } else { 0 })?,
                arrays: match options.method {
                    Method::Nodal => Arrays::Nodal(NodalArrays {
                        shares: arena.take(8 * cells)?,
                        firsts: arena.take(cells + 1)?,
                        seconds: arena.take(cells + 1)?,
                        searches: arena.take(cells + 1)?,
                        pressures: arena.take(cells + 1)?,
                        residuals: arena.take(cells)?,
                        cell_environments: arena.take(if environments > 1 { cells } else { 0 })?,
                        mobilities: arena.take(vertices)?,
                        velocities: arena.take(vertices)?,
                        responses: arena.take(vertices)?,
                    }),
                    Method::Staggered => Arrays::Staggered(StaggeredArrays {
                        shares: arena.take(PARTS as usize * PLACES * cells)?,
                        sides: arena.take(with_spare)?,
                        positions: arena.take(with_spare)?,
                        halves: arena.take(with_spare)?,
                        contents: arena.take(with_spare)?,
                        planes: arena.take(if options.level_set.is_some() { with_spare } else { 0 })?,
                        depths: arena.take(with_spare)?,
                        faces: arena.take(with_spare)?,
                        diagonals: arena.take(with_spare)?,
                        rows: arena.take(with_spare)?,
                        searches: arena.take(4 * with_spare)?,
                        solutions: [arena.take(with_spare)?, arena.take(with_spare)?],
                    }),
                },
            })
        })?)
    }

    pub fn systems(&self) -> Systems<'_> {
        Systems { sums: self.sums.slice_mut(), iterations: self.iterations.slice_mut() }
    }
}
