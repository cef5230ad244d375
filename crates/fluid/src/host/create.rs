//! Making a fluid.

use broadleaf_algorithms::require;
use broadleaf_cells::CellGrid;
use broadleaf_device::{Buffer, Stream};
use broadleaf_volume::{Capacity, Grids, Transform, VolumeOptions};

use super::import::import;
use super::scratch::{Arrays, Scratch};
use crate::{Error, Fluid, FluidOptions, Method, Result, Start};

fn expect_kernels(stream: &Stream, options: &FluidOptions) {
    let shared = "FindAnchor ImportParticles ShiftChildren CountParticles SumBins PlaceParticles LinkCorners StartSolve";
    let (method, solids) = match (options.method, options.level_set.is_some()) {
        (Method::Nodal, has_level_set) => (
            "GatherParticles PrepareCells IterateOne IterateSeveral ApplyPressure MoveNodal FinishNodal",
            if has_level_set { "PrepareVerticesInLevelSet" } else { "PrepareVertices" },
        ),
        (_, has_level_set) => (
            "SumParticles SumCells FindSurface Assemble RelaxOne RelaxSeveral Project FinishStaggered",
            if has_level_set {
                "UnburyFromLevelSet FindPlanes CloseSides MoveStaggeredInLevelSet"
            } else {
                "Unbury MoveStaggered"
            },
        ),
    };
    let grid = [Grids::KERNELS, Grids::POINT_KERNELS, CellGrid::KERNELS, CellGrid::PACKING_KERNELS];
    stream.expect_kernels(&[&grid[..], &[shared, method, solids]].concat());
}

impl Fluid {
    /// Copies the particles to the stream's device, and builds their grid. Not capturable.
    pub fn new<'a>(stream: &Stream, start: impl Into<Start<'a>>, options: FluidOptions) -> Result<Self> {
        stream.refuse_capture("creating a fluid")?;
        options.check()?;
        if let Some(level_set) = &options.level_set {
            stream.device().expect_same(&level_set.device())?;
        }
        expect_kernels(stream, &options);
        let lasting = import(stream, &start.into(), &options)?;
        let settings = VolumeOptions::new(Transform::uniform(options.voxel_size)?).capacity(options.capacity);
        let grid = match lasting.solves.len() as u32 {
            1 => CellGrid::from_points(stream, lasting.points(), &settings)?,
            count => CellGrid::from_environments(stream, lasting.for_grid(), count, &settings)?,
        };
        let scratch = Scratch::new(stream, &lasting, &options, &grid)?;
        let mut fluid = Self { options, lasting, grid, scratch, graph: None, known: None };
        fluid.settle_in(stream)?;
        Ok(fluid)
    }

    /// For the staggered method, finds the density of water at rest unless it was given, and moves the particles out of
    /// the solids.
    fn settle_in(&mut self, stream: &Stream) -> Result<()> {
        let Arrays::Staggered(arrays) = &self.scratch.arrays else { return Ok(()) };
        let (buried, stuck) = (Buffer::zeros(stream, self.lasting.alive.len())?, Buffer::zeros(stream, 1)?);
        self.on(stream).unbury(&buried, &stuck, false)?;
        let has_buried = self.lasting.status.get(stream, 0)?.moved_out > 0;
        if has_buried {
            self.grid.rebuild(stream, self.lasting.for_grid())?;
        }
        let environments = self.lasting.solves.len();
        let densities = match self.options.particles_per_cell[..] {
            [] => {
                self.grid.bin_into(stream, self.lasting.for_grid(), &self.scratch.bins)?;
                self.on(stream).measure_density(arrays)?
            }
            [density] => vec![density; environments],
            ref given => given.to_vec(),
        };
        let count = densities.len();
        require!(count == environments, "there are {count} densities for {environments} environments");
        self.lasting.particles_per_cell.write(stream, &densities)?;
        if has_buried {
            self.on(stream).unbury(&buried, &stuck, true)?;
            if let Some(particle) = stuck.get(stream, 0)?.first() {
                let cause =
                    format!("particle {particle} starts inside a solid, and there is no way out of it");
                return Err(Error::Invalid(cause));
            }
            self.lasting.sync_positions(stream, false)?;
            self.reserve(stream, Capacity::new())?;
        }
        Ok(())
    }
}
