//! The kernels that go between a cell grid and positions.

use broadleaf_device::math::by_axis;
use broadleaf_device::{Block, BlockKernel, Kernel, KernelArg, Place, ScalarType, SliceMut};
use broadleaf_volume::Coord;

use crate::around::{CENTRE, offset_of};
use crate::environments::ParticleSource;
use crate::tables::{Part, Parts, fitting_rows, for_each_part};
use crate::view::{CellView, Kind};

/// Rows of three `f32` or `f64`.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Vectors<'a> {
    pub(crate) bytes: SliceMut<'a, u8>,
    pub(crate) is_double: bool,
}

impl Vectors<'_> {
    #[inline(always)]
    fn len(&self) -> usize {
        self.bytes.len() / if self.is_double { 24 } else { 12 }
    }

    /// Writes a row, rounded to their precision.
    #[inline(always)]
    pub fn store(&self, row: u32, vector: [f64; 3]) {
        if self.is_double {
            self.bytes.cast().store(row, vector);
        } else {
            self.bytes.cast().store(row, by_axis(|axis| vector[axis] as f32));
        }
    }
}

/// Its work items are runs of as many cells as a block has threads.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct WritePositions<'a> {
    pub grid: CellView<'a>,
    pub positions: Vectors<'a>,
    pub part: Part,
}

impl WritePositions<'_> {
    #[inline(always)]
    fn write(&self, row: u32, (cell, place): (u32, u32)) {
        let offset = offset_of(place);
        self.positions
            .store(row, self.grid.position(cell, by_axis(|axis| 0.5 + 0.5 * f64::from(offset[axis]))));
    }
}

impl BlockKernel for WritePositions<'_> {
    type Shared = Parts;

    #[inline(always)]
    fn run(&self, block: Block, parts: Place<'_, Parts>) {
        let (grid, part) = (&self.grid, self.part);
        let rows = fitting_rows(block, grid, part.count(&grid.counts()), self.positions.len());
        let kind = match part {
            Part::Cell => {
                return block.share(
                    rows,
                    #[inline(always)]
                    |cell| self.write(cell, (cell, CENTRE)),
                );
            }
            Part::Vertex => Kind::Vertex,
            Part::Edge => Kind::Edge,
            Part::Face => Kind::Face,
        };
        for_each_part(
            block,
            parts,
            grid,
            (kind, rows),
            |_| (),
            #[inline(always)]
            |row, owner| self.write(row, owner),
        );
    }
}

/// Finds each particle's cell and local coordinates in a grid of either kind, or gives -1 and zeros.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Locate<'a, G> {
    pub grid: G,
    pub particles: ParticleSource<'a>,
    pub cells: SliceMut<'a, i32>,
    pub local: Vectors<'a>,
}

impl Kernel for Locate<'_, CellView<'_>> {
    #[inline(always)]
    fn run(&self, particle: u32) {
        self.locate(
            &self.grid,
            particle,
            #[inline(always)]
            |environment, voxel, local| Some((self.grid.cell_at(environment, voxel)?, local)),
        );
    }
}

impl<G> Locate<'_, G> {
    /// `in_cell` finds a particle's results from its environment, its voxel of `grid` and its place in that. Flaws in the
    /// particles' count are reported to `grid`.
    #[inline(always)]
    pub fn locate(
        &self,
        grid: &CellView<'_>,
        particle: u32,
        in_cell: impl Fn(u32, Coord, [f64; 3]) -> Option<(u32, [f64; 3])>,
    ) {
        let (points, mut found) = (&self.particles.points, None);
        points.report_flaws(grid.volume.status(), particle);
        if let Some((environment, voxel)) = self.particles.read(particle) {
            let in_voxel = match points.positions.scalar() {
                ScalarType::F32 => grid.local::<f32>(points.positions.row(particle)).map(f64::from),
                ScalarType::F64 => grid.local::<f64>(points.positions.row(particle)),
                _ => [0.5; 3],
            };
            found = in_cell(environment, voxel, in_voxel);
        }
        let (cell, local) = found.map_or((-1, [0.0; 3]), |(cell, local)| (cell as i32, local));
        self.cells.store(particle, cell);
        self.local.store(particle, local);
    }
}
