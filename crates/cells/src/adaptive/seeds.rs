//! Reading each kind of input as seeds: the cubes that it names as cells.

use broadleaf_algorithms::Rejects;
use broadleaf_device::math::by_axis;
use broadleaf_device::{Kernel, KernelArg, SliceMut, Table};
use broadleaf_volume::{Coord, VolumeView};

use crate::adaptive::cube::{Cube, Roots};
use crate::environments::ParticleSource;

/// What can be wrong with an input.
#[derive(Clone, Copy)]
pub(crate) enum Fault {
    Count,
    Position,
    Environment,
    Level,
    Range,
}

/// The first three arrays are the particles from which the grid of roots is built.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Seeds<'a> {
    pub roots: SliceMut<'a, Coord>,
    pub mask: SliceMut<'a, u8>,
    /// Empty in a grid without environments.
    pub environments: SliceMut<'a, u32>,
    /// Each [packed](Cube::packed).
    pub cubes: SliceMut<'a, u32>,
    /// By [`Fault`], the points or the levels that have it.
    pub faults: SliceMut<'a, Rejects>,
    pub root_level: u32,
}

impl Seeds<'_> {
    #[inline(always)]
    fn put(&self, seed: u32, voxel: Coord, level: u32) {
        let (root, corner) = Roots::divide(self.root_level, voxel, level);
        self.roots.store(seed, root);
        self.mask.store(seed, 1);
        self.cubes.store(seed, Cube { root: 0, level, corner }.packed());
    }

    #[inline(always)]
    fn blame(&self, fault: Fault, culprit: u32) {
        Rejects::add(self.faults.at(fault as u32), culprit);
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct SeedPoints<'a> {
    pub particles: ParticleSource<'a>,
    pub levels: Table<'a>,
    pub seeds: Seeds<'a>,
}

impl Kernel for SeedPoints<'_> {
    #[inline(always)]
    fn run(&self, point: u32) {
        let (points, seeds) = (&self.particles.points, &self.seeds);
        if point == 0 && points.live().1 {
            seeds.blame(Fault::Count, 0);
        }
        if points.live_member(point).is_none() {
            return;
        }
        let Some((environment, voxel)) = self.particles.read(point) else {
            let fault = if points.live_voxel(point).is_none() { Fault::Position } else { Fault::Environment };
            return seeds.blame(fault, point);
        };
        let [level] = self.levels.integers(point);
        if !(0..=seeds.root_level.into()).contains(&level) {
            return seeds.blame(Fault::Level, point);
        }
        seeds.put(point, voxel, level as u32);
        if !seeds.environments.is_empty() {
            seeds.environments.store(point, environment);
        }
    }
}

/// The rows of eight voxels in a leaf.
pub(crate) const LEAF_ROWS: u32 = 64;

/// An index is a row of a leaf.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct SeedVoxels<'a> {
    pub volume: VolumeView<'a>,
    pub seeds: Seeds<'a>,
    pub first_seed: u32,
    pub level: u32,
}

impl Kernel for SeedVoxels<'_> {
    #[inline(always)]
    fn run(&self, index: u32) {
        let (leaf, x, y) = (index / LEAF_ROWS, index / 8 % 8, index % 8);
        let Some(origin) = self.volume.leaf_origin(leaf) else { return };
        let (bits, first) = self.volume.leaf_plane(leaf, x);
        let mut seed = self.first_seed + first + (bits & ((1 << (8 * y)) - 1)).count_ones();
        let mut row = (bits >> (8 * y)) as u32 & 0xff;
        while row != 0 {
            let within = [x, y, row.trailing_zeros()];
            let coord = by_axis(|axis| origin[axis] | within[axis] as i32);
            let [x, y, z] = by_axis(|axis| coord[axis] << self.level >> self.level == coord[axis]);
            if x && y && z {
                self.seeds.put(seed, by_axis(|axis| coord[axis] << self.level), self.level);
            } else {
                self.seeds.blame(Fault::Range, self.level);
            }
            (row, seed) = (row & (row - 1), seed + 1);
        }
    }
}
