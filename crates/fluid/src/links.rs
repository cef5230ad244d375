//! The corners of cells, and the links between a grid's cells and its vertices.
//!
//! Corner `4 x + 2 y + z` of a cell is at offset (x, y, z).

use broadleaf_algorithms::Reporter;
use broadleaf_cells::CellView;
use broadleaf_device::math::{Real, by_axis, by_eight};
use broadleaf_device::{Block, BlockKernel, KernelArg, Place, SliceMut, field};
use broadleaf_volume::Flags;
use bytemuck::{Pod, Zeroable};

use crate::status::FluidStatus;

/// The threads that share the sums of one cell.
pub(crate) const PARTS: u32 = 4;

pub(crate) type Vector = [f32; 3];

/// `a * b + c` in one instruction, which the compiler never makes of it by itself.
#[inline(always)]
pub(crate) fn fused(a: f32, b: f32, c: f32) -> f32 {
    Real::mul_add(a, b, c)
}

/// Which way a corner is from the centre, along each axis.
#[inline(always)]
pub(crate) fn signs(corner: usize) -> Vector {
    by_axis(|axis| if corner >> (2 - axis) & 1 == 0 { -1.0 } else { 1.0 })
}

/// An index for each corner.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(32))]
pub(crate) struct Links(pub [u32; 8]);

/// What this step works on. All are 0 if it has to stand still, so that its launches change nothing.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Live {
    pub cells: u32,
    /// The cells times [`PARTS`].
    pub cell_parts: u32,
    /// The systems of equations of all environments.
    pub systems: u32,
    pub vertices: u32,
    pub particles: u32,
    pub environments: u32,
}

/// Decides whether the step goes on, and links cells and vertices. Its work items are runs of as many
/// corners as a block has threads.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct LinkCorners<'a> {
    pub grid: CellView<'a>,
    pub cell_vertices: SliceMut<'a, Links>,
    pub vertex_cells: SliceMut<'a, Links>,
    pub live: SliceMut<'a, Live>,
    pub status: SliceMut<'a, FluidStatus>,
    pub failures: Reporter<'a>,
    pub particles: u32,
    pub environments: u32,
    pub systems: u32,
}

impl BlockKernel for LinkCorners<'_> {
    type Shared = ();

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let (grid, counts) = (&self.grid, self.grid.counts());
        let fits = counts.cells as usize <= self.cell_vertices.len()
            && counts.vertices as usize <= self.vertex_cells.len();
        let flags = grid.flags() | if fits { Flags::NONE } else { Flags::VOXEL_OVERFLOW };
        let live = match flags.intersects(Flags::OVERFLOW | Flags::STALE | Flags::UNPLACED) {
            true => Live::zeroed(),
            false => Live {
                cells: counts.cells,
                cell_parts: counts.cells.saturating_mul(PARTS),
                systems: self.systems,
                vertices: counts.vertices,
                particles: self.particles,
                environments: self.environments,
            },
        };
        if block.index() == 0 {
            block.once(|| {
                self.live.store(0u32, live);
                field!(self.status.at(0u32), flags).store(flags);
                self.failures.raise(flags.without(Flags::INVALID_INPUT));
            });
        }
        block.share(
            8 * live.cells,
            #[inline(always)]
            |item| {
                let vertex = grid.vertex_of(item / 8, item % 8);
                self.cell_vertices.cast().store(item, vertex);
                self.vertex_cells.cast::<[u32; 8]>().at(vertex).at(item % 8).store(item / 8);
            },
        );
    }
}

/// By corner, the cell of which a vertex is that corner, and whether there is one among the `live`.
///
/// Links are never cleared: one that is left from an earlier step does not lead back to the vertex.
#[inline(always)]
pub(crate) fn cells_round(
    vertex: u32,
    vertex_cells: &SliceMut<'_, Links>,
    cell_vertices: &SliceMut<'_, Links>,
    live: u32,
) -> ([u32; 8], [bool; 8]) {
    let (Links(claimed), corners) = (vertex_cells.load(vertex), cell_vertices.cast::<[u32; 8]>());
    let is_linked = by_eight(
        #[inline(always)]
        |corner| claimed[corner] < live && corners.at(claimed[corner]).at(corner).load() == vertex,
    );
    (claimed, is_linked)
}
