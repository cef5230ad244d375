//! Deciding which cubes are split: by seeds or by a field, and then by grading.

use broadleaf_device::math::by_axis;
use broadleaf_device::{Kernel, KernelArg, field};
use broadleaf_volume::ValueView;

use crate::adaptive::cube::Cube;
use crate::adaptive::draft::Draft;
use crate::adaptive::seeds::Seeds;

/// Splits all that lies above each seed.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct PlantSeeds<'a> {
    pub draft: Draft<'a>,
    pub seeds: Seeds<'a>,
}

impl Kernel for PlantSeeds<'_> {
    #[inline(always)]
    fn run(&self, seed: u32) {
        let (draft, seeds) = (&self.draft, &self.seeds);
        if seeds.mask.load(seed) == 0 {
            return;
        }
        let environment = if seeds.environments.is_empty() { 0 } else { seeds.environments.load(seed) };
        let Some(root) = draft.roots.grid.cell_at(environment, seeds.roots.load(seed)) else { return };
        let cube = Cube::unpack(root, seeds.cubes.load(seed));
        if let Some(slot) = draft.split(cube.parent()) {
            field!(draft.node(slot), given).set_bits(1 << cube.octant());
        }
    }
}

/// Marks as holes the cubes that are not in a seed. An index is a slot.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct CarveHoles<'a> {
    pub draft: Draft<'a>,
}

impl Kernel for CarveHoles<'_> {
    #[inline(always)]
    fn run(&self, slot: u32) {
        let draft = &self.draft;
        let Some(mut cube) = draft.cube_in(slot) else { return };
        while !draft.is_above_root(cube) {
            let Some(parent) = draft.find(cube.parent()) else { return };
            if field!(draft.node(parent), given).load() >> cube.octant() & 1 != 0 {
                return;
            }
            cube = cube.parent();
        }
        field!(draft.node(slot), holes).store(!field!(draft.node(slot), given).load());
    }
}

/// Splits, keeps or removes the children of a level's nodes. An index is an octant of a candidate.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct RefineLevel<'a> {
    pub draft: Draft<'a>,
    pub field: ValueView<'a, f32>,
    pub level: u32,
    /// Along each axis.
    pub samples: u32,
}

impl Kernel for RefineLevel<'_> {
    const GRAIN: u32 = 1024;

    #[inline(always)]
    fn run(&self, index: u32) {
        let draft = &self.draft;
        // A super-root has one child, and giving it eight threads would leave most of them idle.
        let (candidate, octant) =
            if self.level > draft.roots.level { (index, 0) } else { (index / 8, index % 8) };
        let Some((slot, node)) = draft.candidate(self.level, candidate) else { return };
        let (cube, samples, mut is_inside) = (node.child(octant), self.samples, false);
        let (spacing, level_count) = (1.0 / f64::from(samples), (draft.roots.level + 1) as f32);
        for sample in 0..samples * samples * samples {
            let step = [sample / (samples * samples), sample / samples % samples, sample % samples];
            let world = draft.roots.position(cube, by_axis(|axis| (f64::from(step[axis]) + 0.5) * spacing));
            let Some(voxel) = self.field.volume().transform().voxel_at(world) else { continue };
            let value = self.field.lookup(voxel);
            if value >= 0.0 {
                if value * level_count < cube.level as f32 {
                    draft.split(cube);
                    return;
                }
                if cube.level == 0 {
                    return;
                }
                is_inside = true;
            }
        }
        if !is_inside {
            field!(draft.node(slot), holes).fetch_or(1 << octant);
        }
    }
}

/// Splits the cells that are too coarse to touch those of a level's nodes. An index is a candidate.
///
/// It makes only nodes of higher levels, so one pass a level, from the finest up, settles the grid.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct GradeLevel<'a> {
    pub draft: Draft<'a>,
    /// Below that of the roots.
    pub level: u32,
    /// The most axes along which two cells may be apart and still touch: 1 by faces, or 3 by vertices.
    pub most_axes: u32,
}

impl Kernel for GradeLevel<'_> {
    const GRAIN: u32 = 2048;

    #[inline(always)]
    fn run(&self, index: u32) {
        let draft = &self.draft;
        let Some((slot, node)) = draft.candidate(self.level, index) else { return };
        let mut cells = 0;
        for octant in 0..8 {
            let is_cell = !draft.is_hole(slot, octant) && draft.find(node.child(octant)).is_none();
            cells |= u32::from(is_cell) << octant;
        }
        // The node is in a corner of its parent, so its cells can touch only the parent's neighbours there.
        let is_high = by_axis(|axis| node.octant() >> (2 - axis) & 1 != 0);
        for axes in 1..8u32 {
            let offset = by_axis(|axis| (axes >> (2 - axis) & 1) as i32 * if is_high[axis] { 1 } else { -1 });
            let [x, y, z] = by_axis(|axis| match offset[axis] {
                0 => 0xff,
                1 => HIGH_OCTANTS[axis],
                _ => !HIGH_OCTANTS[axis],
            });
            if axes.count_ones() <= self.most_axes
                && cells & x & y & z != 0
                && let Some(neighbor) = draft.roots.beside(node.parent(), offset)
                && self.is_in_a_cell(neighbor)
            {
                draft.split(neighbor);
            }
        }
    }
}

const HIGH_OCTANTS: [u32; 3] = [0xf0, 0xcc, 0xaa];

impl GradeLevel<'_> {
    /// A node that another thread has just made was in a cell and has no holes, so it does no harm to see it
    /// or to miss it.
    #[inline(always)]
    fn is_in_a_cell(&self, mut cube: Cube) -> bool {
        let mut from = None;
        loop {
            if let Some(slot) = self.draft.find(cube) {
                return from.is_some_and(|octant| !self.draft.is_hole(slot, octant));
            }
            (from, cube) = (Some(cube.octant()), cube.parent());
        }
    }
}
