//! The ways to make an adaptive grid, and the checks on their arguments.

use broadleaf_algorithms::require;
use broadleaf_device::{Input, Stream};
use broadleaf_volume::{Grids, Operation, Transform, Volume, VolumeOptions};

use super::seeds::SeedMemory;
use super::stages::build;
use crate::adaptive::seeds::SeedPoints;
use crate::adaptive::{AdaptiveGrid, AdaptiveOptions, Result};
use crate::{CellGrid, Particles};

const KERNELS: &str = "SeedVoxels SeedPoints PlantSeeds CarveHoles RefineLevel GradeLevel GatherLevel SumChunks WriteSums \
                       WriteForest DivideSides WriteFaces ListBoundary";
const MOST_LEVELS: usize = 8;
const MOST_SAMPLES: u32 = 16;

/// The checks that every build starts with. It gives the level of the roots.
fn begin(stream: &Stream, level_count: usize) -> Result<u32> {
    stream.refuse_capture("building an adaptive grid")?;
    require!(
        (1..=MOST_LEVELS).contains(&level_count),
        "an adaptive grid has from 1 to {MOST_LEVELS} levels, not {level_count}"
    );
    stream.expect_kernels(&[Grids::KERNELS, Grids::POINT_KERNELS, CellGrid::KERNELS, KERNELS]);
    Ok(level_count as u32 - 1)
}

fn refuse_environments(options: &AdaptiveOptions) -> Result<()> {
    require!(options.environment_count.is_none(), "only a grid from points can have environments");
    Ok(())
}

/// Only the finest transform counts, so each volume's voxels must lie where their cells will. Voxels that were given as
/// coordinates have no place but their cells, so there it is enough to have the same origin, and the same size or the level's.
fn check_transforms(volumes: &[&Volume]) -> Result<()> {
    let finest = volumes[0].transform();
    for (level, volume) in volumes.iter().enumerate() {
        let (found, coarsened) = (volume.transform(), Operation::coarsen([1 << level; 3]).transform(finest)?);
        // Transforms from a file may have been rounded to `f32`.
        let agrees = |expected: &Transform| {
            let size = expected.voxel_size().into_iter().fold(f64::MAX, f64::min);
            let is_near = |a: &[f64], b: &[f64]| a.iter().zip(b).all(|(a, b)| (a - b).abs() <= 1e-4 * size);
            is_near(found.matrix().as_flattened(), expected.matrix().as_flattened())
                && is_near(&found.origin(), &expected.origin())
        };
        let shares_origin = [*finest, coarsened.with_origin(finest.origin())?].iter().any(agrees);
        require!(
            agrees(&coarsened) || shares_origin,
            "a hierarchy starts with its finest volume and doubles in voxel size from one origin, but volume 0 has \
             {finest:?} and volume {level} has {found:?}"
        );
        require!(
            agrees(&coarsened) || volume.is_from_coords(),
            "the voxels of volume {level} would move, since they do not line up with the finest ones; give it a voxel \
             size of {:?} and the origin {:?}, as coarsen does",
            coarsened.voxel_size(),
            coarsened.origin()
        );
    }
    Ok(())
}

impl AdaptiveGrid {
    /// Voxel `c` of volume `l` is a cell of level `l`, whose lowest finest voxel is `c * 2^l`. The first
    /// volume gives the transform. Not capturable.
    ///
    /// A cell that overlaps finer ones is split until they are cells of it, so the grid covers the union.
    pub fn from_hierarchy(stream: &Stream, volumes: &[&Volume], options: &AdaptiveOptions) -> Result<Self> {
        let root_level = begin(stream, volumes.len())?;
        refuse_environments(options)?;
        check_transforms(volumes)?;
        let seeds = SeedMemory::of_volumes(stream, volumes, root_level)?;
        build(stream, &seeds, None, volumes[0].transform(), options)
    }

    /// Refines the voxels of `coarse` as a volume of `f32` says. Not capturable.
    ///
    /// A cell reads the field's voxels at a lattice of [samples](AdaptiveOptions::samples). A value `v` of 0 or
    /// more asks for level `floor(v * level_count)`, and the cell is split if any sample asks for a finer one
    /// than its own. A cell with no such value at all is removed.
    pub fn from_field(
        stream: &Stream,
        coarse: &Volume,
        level_count: u32,
        field: &Volume,
        options: &AdaptiveOptions,
    ) -> Result<Self> {
        let root_level = begin(stream, level_count as usize)?;
        refuse_environments(options)?;
        require!(
            (1..=MOST_SAMPLES).contains(&options.samples),
            "a cell has from 1 to {MOST_SAMPLES} samples along each axis, not {}",
            options.samples
        );
        stream.device().expect_same(&field.device())?;
        field.check(stream)?;
        let (field, scale) = (field.values::<f32>()?, 1.0 / f64::from(1 << root_level));
        let finest = Transform::affine(
            coarse.transform().matrix().map(|row| row.map(|entry| entry * scale)),
            coarse.transform().index_to_world([(scale - 1.0) / 2.0; 3]),
        )?;
        build(stream, &SeedMemory::of_volumes(stream, &[coarse], root_level)?, Some(field), &finest, options)
    }

    /// Each point asks for the cell that holds it, at its entry in `levels`. Integer points are finest voxels,
    /// whose transform is `finest`. Cells that overlap are treated as in a [hierarchy](Self::from_hierarchy).
    /// Not capturable.
    ///
    /// It fails if a point that is not left out has an invalid position, level or environment.
    pub fn from_points<'a>(
        stream: &Stream,
        particles: impl Into<Particles<'a>>,
        levels: impl Into<Input<'a>>,
        level_count: u32,
        finest: &Transform,
        options: &AdaptiveOptions,
    ) -> Result<Self> {
        let root_level = begin(stream, level_count as usize)?;
        // Points are read through a volume, for its transform.
        let frame = Volume::from_points(stream, &[[0i32; 3]; 0], &VolumeOptions::new(*finest))?;
        let (particles, levels) = (particles.into(), levels.into());
        require!(options.environment_count != Some(0), "a grid has at least 1 environment, not 0");
        let particles = particles.resolve(stream, &frame, options.environment_count)?;
        let rows = particles.points.positions.rows();
        let levels = levels.resolve_integers(stream, "levels", rows)?;
        require!(!levels.is_absent(), "the points need levels");
        let seeds = SeedMemory::new(stream, rows as usize, root_level, options.environment_count)?;
        stream.launch(rows as usize, SeedPoints { particles, levels, seeds: seeds.view() })?;
        build(stream, &seeds, None, finest, options)
    }
}
