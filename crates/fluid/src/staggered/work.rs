//! The arrays on the grid, which every substep fills afresh.

use broadleaf_device::math::{Real, by_eight};
use broadleaf_device::{KernelArg, Place, Quad, Slice, SliceMut};
use bytemuck::{Pod, Zeroable};

use super::clock::Timing;
use crate::conjugate::Systems;
use crate::links::{Links, Live};

/// A value for each side. It has no loop, so on a GPU the array stays in registers.
#[inline(always)]
pub(crate) fn by_side<T>(value: impl Fn(usize) -> T) -> [T; 6] {
    [value(0), value(1), value(2), value(3), value(4), value(5)]
}

#[inline(always)]
pub(crate) fn sum_sides(value: impl Fn(usize) -> f32) -> f32 {
    let [a, b, c, d, e, f] = by_side(value);
    (a + b) + (c + d) + (e + f)
}

/// The sum of eight values, from first to last.
#[inline(always)]
pub(crate) fn sum_eight(value: impl Fn(usize) -> f32) -> f32 {
    let [a, b, c, d, e, f, g, h] = by_eight(value);
    a + b + c + d + e + f + g + h
}

/// Which way a side faces, along its axis.
#[inline(always)]
pub(crate) fn outward(side: usize) -> f32 {
    if side.is_multiple_of(2) { -1.0 } else { 1.0 }
}

/// What lies beyond a cube's sides.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(32))]
pub(crate) struct Sides {
    /// The spare vertex where no cell joins it to one.
    pub neighbors: [u32; 6],
    /// A byte for each side: its share that is outside the solids, in 255ths.
    pub openings: u64,
}

impl Sides {
    /// The openings of a cube that touches no wall.
    pub const OPEN: u64 = (1 << 48) - 1;

    #[inline(always)]
    pub fn opening(&self, side: usize) -> f32 {
        f32::from((self.openings >> (8 * side)) as u8) * (1.0 / 255.0)
    }

    #[inline(always)]
    pub fn touch_a_wall(&self) -> bool {
        self.openings != Self::OPEN
    }
}

/// A vertex's row of the matrix. That of most water is its six neighbours alone, as offsets of 21 bits, which is what lets a large
/// solve run from a GPU's cache.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub(crate) struct Row([u64; 2]);

impl Row {
    const IS_WATER: u64 = 1 << 63;
    const BIAS: u32 = 1 << 20;

    #[inline(always)]
    pub fn new(vertex: u32, sides: &Sides, diagonal: f32) -> Self {
        let [a, b, c, d, e, f] =
            by_side(|side| u64::from(sides.neighbors[side].wrapping_sub(vertex).wrapping_add(Self::BIAS)));
        let is_plain = !sides.touch_a_wall() && diagonal == 6.0 && (a | b | c | d | e | f) >> 21 == 0;
        let is_water = if diagonal > 0.0 { Self::IS_WATER } else { 0 };
        Self(if is_plain {
            [is_water | a | b << 21 | c << 42, is_water | d | e << 21 | f << 42]
        } else {
            [is_water, 0]
        })
    }

    #[inline(always)]
    pub fn is_water(&self) -> bool {
        self.0[0] & Self::IS_WATER != 0
    }

    /// Whether all its sides are open, to water.
    #[inline(always)]
    pub fn is_plain(&self) -> bool {
        self.0[1] != 0
    }

    /// The sides of the vertex of a plain row.
    #[inline(always)]
    pub fn sides(&self, vertex: u32) -> Sides {
        let offset = |side: usize| (self.0[side / 3] >> (21 * (side % 3))) as u32 % (2 * Self::BIAS);
        Sides {
            neighbors: by_side(|side| vertex.wrapping_add(offset(side)).wrapping_sub(Self::BIAS)),
            openings: Sides::OPEN,
        }
    }
}

/// Means over the eight cells round a vertex, under its trilinear weight.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub(crate) struct Contents {
    /// The particles' density, over that of water at rest.
    pub water: f32,
    /// The share that is outside the solids, and so the water that there is room for.
    pub room: f32,
    /// What the particles remember: see [`Faces::pressure`].
    pub pressure: f32,
    /// What moving solids bring into the cube through the closed parts of its sides.
    pub solid_inflow: f32,
}

/// A vertex's depth under the surface in cells, from -1 to 1. Zero bits are air.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Depth(f32);

impl Depth {
    /// The depth of water which is leaving a wall. The surface is then at the vertex itself.
    pub const LEAVING: Self = Self(1.0);

    /// A flat surface at this depth leaves this share of the vertex's weight under water.
    #[inline(always)]
    pub fn of_share(share: f32) -> Self {
        let beyond = Real::sqrt(2.0 * share.min(1.0 - share).max(0.0));
        Self(if share > 0.5 { 2.0 - beyond } else { beyond.min(0.999) })
    }

    #[inline(always)]
    pub fn is_water(self) -> bool {
        self.0 > 1.0
    }

    #[inline(always)]
    pub fn is_leaving(self) -> bool {
        self.0 == Self::LEAVING.0
    }

    /// How many times steeper the pressure falls to a neighbour in the air than to one a whole cell away.
    #[inline(always)]
    pub fn steepness(self, air: Self) -> f32 {
        ((self.0 - air.0) / (self.0 - 1.0)).min(50.0)
    }
}

/// A cube's two sides along one axis.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(32))]
pub(crate) struct Faces {
    /// Before the projection.
    pub velocities: [f32; 2],
    /// What the projection adds, or NaN for a side that has no water next to it.
    pub changes: [f32; 2],
    /// The correction of density, in cells.
    pub shifts: [f32; 2],
    /// For the particles to remember: the cube's pressure or, if it is leaving a wall, what flows into it.
    pub pressure: f32,
    pub padding: f32,
}

/// A weighted sum and the sum of its weights, in one load.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(8))]
pub(crate) struct Share(pub [f32; 2]);

/// A vertex's part in an iteration: its residual, the matrix times that, the matrix times the direction, all three over the
/// diagonal, and then the direction.
pub(crate) type Search = Quad<f32>;

/// A cell's sums have three parts of momentum, and then the density. Each has up to this many places.
pub(crate) const PLACES: usize = 12;

/// The most planes that stand for a level set at a vertex.
pub(crate) const PLANES: u32 = 4;

/// Each is a unit normal and the vertex's distance in cells. Zeros end the list.
pub(crate) type Planes = [Quad<f32>; PLANES as usize];

/// The arrays by vertex end in a spare one of zeros, which stands for any neighbour that a vertex lacks.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Solver<'a> {
    pub live: Slice<'a, Live>,
    pub systems: Systems<'a>,
    pub timing: Timing<'a>,
    pub cell_vertices: SliceMut<'a, Links>,
    pub vertex_cells: SliceMut<'a, Links>,
    /// See [`share`](Self::share).
    pub shares: SliceMut<'a, Share>,
    pub sides: SliceMut<'a, Sides>,
    /// In cells from the frame's origin.
    pub positions: SliceMut<'a, Quad<f32>>,
    /// By axis: the momentum and the mass that its own cells give its lower side, and then its upper.
    pub halves: SliceMut<'a, [Quad<f32>; 3]>,
    pub contents: SliceMut<'a, Contents>,
    /// Empty without a level set.
    pub planes: SliceMut<'a, Planes>,
    pub depths: SliceMut<'a, Depth>,
    pub faces: SliceMut<'a, [Faces; 3]>,
    /// Zero for a cube that is not water.
    pub diagonals: SliceMut<'a, f32>,
    pub rows: SliceMut<'a, Row>,
    /// See [`searches`](Self::searches).
    pub search_copies: SliceMut<'a, Search>,
    /// The pressure is times the substep, over the density and the cell's size.
    pub solutions: [SliceMut<'a, f32>; 2],
    /// Each vertex's, or none if there is one.
    pub environments: SliceMut<'a, u32>,
}

impl Solver<'_> {
    #[inline(always)]
    pub fn spare(&self) -> u32 {
        self.vertex_cells.len() as u32
    }

    #[inline(always)]
    pub fn environment(&self, vertex: u32) -> u32 {
        if self.environments.is_empty() { 0 } else { self.environments.load(vertex) }
    }

    /// What a round reads of one system. It writes the other copy.
    #[inline(always)]
    pub fn searches(&self, system: usize, round: u32) -> SliceMut<'_, Search> {
        let (len, copy) = (self.diagonals.len(), 2 * system + round as usize % 2);
        self.search_copies.range(copy * len..(copy + 1) * len)
    }

    #[inline(always)]
    pub fn solutions(&self, vertex: u32) -> [f32; 2] {
        [self.solutions[0].load(vertex), self.solutions[1].load(vertex)]
    }

    /// A weighted sum over a cell's particles, and the sum of the weights. They lie place by place, so that a warp reads
    /// whole cache lines of each.
    #[inline(always)]
    pub fn share(&self, cell: u32, part: u32, place: usize) -> Place<'_, Share> {
        self.shares.at((part as usize * PLACES + place) * self.cell_vertices.len() + cell as usize)
    }
}
