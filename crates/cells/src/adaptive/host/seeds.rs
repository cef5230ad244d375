//! The seeds' memory, and the grid of their roots.

use broadleaf_algorithms::{Rejects, require};
use broadleaf_device::{Arena, Buffer, Stream};
use broadleaf_volume::{Coord, Points, Transform, Volume, VolumeOptions};

use crate::adaptive::seeds::{Fault, LEAF_ROWS, SeedVoxels, Seeds};
use crate::{CellGrid, Error, Particles, Result};

const FAULTS: [Fault; 5] = [Fault::Count, Fault::Position, Fault::Environment, Fault::Level, Fault::Range];

pub(super) struct SeedMemory {
    roots: Buffer<Coord>,
    mask: Buffer<u8>,
    environments: Buffer<u32>,
    cubes: Buffer<u32>,
    faults: Buffer<Rejects>,
    pub root_level: u32,
    environment_count: Option<u32>,
}

impl SeedMemory {
    /// All are masked out.
    pub fn new(stream: &Stream, len: usize, root_level: u32, environment_count: Option<u32>) -> Result<Self> {
        require!(len <= i32::MAX as usize, "{len} cells are too many for an adaptive grid");
        Ok(Arena::zeroed(stream, |arena| {
            Ok(Self {
                roots: arena.take(len)?,
                mask: arena.take(len)?,
                environments: arena.take(environment_count.map_or(0, |_| len))?,
                cubes: arena.take(len)?,
                faults: arena.take(FAULTS.len())?,
                root_level,
                environment_count,
            })
        })?)
    }

    /// The voxels of volumes of successive levels, the last of which is that of the roots.
    pub fn of_volumes(stream: &Stream, volumes: &[&Volume], root_level: u32) -> Result<Self> {
        let mut counts = Vec::new();
        for volume in volumes {
            stream.device().expect_same(&volume.device())?;
            volume.check(stream)?;
            counts.push(if volume.is_rebuildable() { volume.counts(stream)? } else { volume.capacity() });
        }
        let seeds =
            Self::new(stream, counts.iter().map(|counts| counts.voxels as usize).sum(), root_level, None)?;
        let mut first_seed = 0;
        for (level, (volume, counts)) in
            (root_level + 1 - volumes.len() as u32..).zip(volumes.iter().zip(counts))
        {
            let kernel = SeedVoxels { volume: volume.view(), seeds: seeds.view(), first_seed, level };
            stream.launch(counts.leaves as usize * LEAF_ROWS as usize, kernel)?;
            first_seed += counts.voxels;
        }
        Ok(seeds)
    }

    pub fn len(&self) -> usize {
        self.mask.len()
    }

    pub fn view(&self) -> Seeds<'_> {
        Seeds {
            roots: self.roots.slice_mut(),
            mask: self.mask.slice_mut(),
            environments: self.environments.slice_mut(),
            cubes: self.cubes.slice_mut(),
            faults: self.faults.slice_mut(),
            root_level: self.root_level,
        }
    }

    /// The grid of the seeds' roots, or what was wrong with the input.
    pub fn roots(&self, stream: &Stream, finest: &Transform) -> Result<CellGrid> {
        for (fault, rejects) in FAULTS.into_iter().zip(self.faults.to_vec(stream)?) {
            if let Some(culprit) = rejects.first() {
                return Err(Error::Invalid(self.describe(fault, culprit)));
            }
        }
        let (points, options) = (Points::new(&self.roots).mask(&self.mask), VolumeOptions::new(*finest));
        let Some(count) = self.environment_count else {
            return CellGrid::from_volume(stream, Volume::from_points(stream, points, &options)?);
        };
        let particles = Particles::new(points).environments(&self.environments);
        let mut roots = CellGrid::from_environments(stream, particles, count, &options)?;
        roots.release_scratch(stream)?;
        Ok(roots)
    }

    fn describe(&self, fault: Fault, culprit: u32) -> String {
        match fault {
            Fault::Count => format!("the point count must be from 0 to {}", self.len()),
            Fault::Position => {
                format!("point {culprit} is not finite, or its voxel is outside the range of int32")
            }
            Fault::Environment => format!(
                "the environment of point {culprit} must be from 0 to {}",
                self.environment_count.unwrap_or(1).saturating_sub(1)
            ),
            Fault::Level => format!("the level of point {culprit} must be from 0 to {}", self.root_level),
            Fault::Range => format!(
                "the voxels of level {culprit} must have coordinates from -2^{0} to 2^{0} - 1, so that those of \
                 the finest level fit int32",
                31 - culprit
            ),
        }
    }
}
