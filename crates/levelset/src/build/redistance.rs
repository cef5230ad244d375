//! Making a draft's values distances again: to the triangles that marching cubes would give, which are never stored.

use broadleaf_device::math::{Real, by_axis, set_bits};
use broadleaf_device::{Block, BlockKernel, KernelArg, Lanes, Place, SliceMut, field};

use super::facet::{Facet, Nearest};
use super::{Draft, FURTHEST, LEAST_DEPTH, Leaf, ROWS, Rows, value_at};
use crate::cells::{INSIDE, OUTSIDE, Plane, Sides};

/// The surface on which a draft's values are `level`.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Level<'a> {
    pub draft: Draft<'a>,
    pub sides: SliceMut<'a, Sides>,
    pub level: f32,
}

impl Level<'_> {
    #[inline(always)]
    fn filled(&self) -> u32 {
        field!(self.draft.tally(), filled).load()
    }

    /// Whether a place that has no leaf is inside. A band has no gaps, so that shows in the first leaf on the way back to `from`.
    /// The sign says so and not the level, which a voxel beside a gap may be as near as rounding.
    #[inline(always)]
    fn is_gap_inside(&self, from: &Leaf, mut step: [i32; 3], filled: u32) -> bool {
        loop {
            let back = [
                step[0].signum(),
                if step[0] == 0 { step[1].signum() } else { 0 },
                if step[0] | step[1] == 0 { step[2].signum() } else { 0 },
            ];
            step = by_axis(|axis| step[axis] - back[axis]);
            if let Some(leaf) = self.draft.find(from.member, from.beside(step), filled) {
                let facing_gap = by_axis(|axis| if back[axis] > 0 { 7 } else { 0 });
                return value_at(self.draft.values.at(leaf), facing_gap).load() < 0.0;
            }
        }
    }

    /// How far above the level the voxel is that is up to 8 from a leaf's first.
    #[inline(always)]
    fn height(&self, leaf: u32, [x, y, z]: [u32; 3]) -> f32 {
        let value = match field!(self.sides.at(leaf), links).at(x / 8 * 4 + y / 8 * 2 + z / 8).load() {
            OUTSIDE => self.draft.half_width,
            INSIDE => -self.draft.half_width,
            leaf => value_at(self.draft.values.at(leaf), [x % 8, y % 8, z % 8]).load(),
        };
        value - self.level
    }
}

/// Fills in each leaf's [`Sides`]. Its work items are the leaves.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct FindSigns<'a> {
    pub surface: Level<'a>,
}

impl BlockKernel for FindSigns<'_> {
    type Shared = ();
    const THREADS: u32 = 32;
    const GRAIN: u32 = 64;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let (surface @ Level { draft, sides, level }, lanes, live) =
            (&self.surface, block.lanes(), self.surface.draft.live());
        if block.index() == 0 {
            block.once(|| field!(draft.tally(), filled).store(live));
        }
        for number in block.items(live) {
            let leaf = draft.leaves.load(number);
            Sides::store(
                lanes,
                sides.at(number),
                #[inline(always)]
                |row| {
                    let values = lanes.load(draft.values.at(number).at(row));
                    lanes.mask(|lane| values.of(lane) < *level)
                },
                #[inline(always)]
                |step| match draft.find(leaf.member, leaf.beside(step), live) {
                    Some(other) => other,
                    None if surface.is_gap_inside(&leaf, step, live) => INSIDE,
                    None => OUTSIDE,
                },
            );
        }
    }
}

/// Adds the leaves that are within the band's width of a crossed cell. Its work items are runs of as many leaves as a block has threads.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Widen<'a> {
    pub surface: Level<'a>,
}

impl BlockKernel for Widen<'_> {
    type Shared = ();
    const THREADS: u32 = 64;
    const GRAIN: u32 = 4;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let (surface @ Level { draft, sides, .. }, filled) = (&self.surface, self.surface.filled());
        block.share(
            filled,
            #[inline(always)]
            |number| {
                let (leaf, mut xs, mut cells) = (draft.leaves.load(number), 0u32, 0u64);
                for x in 0..8 {
                    let crossed = Plane::of(sides, number, x).crossed();
                    (xs, cells) = (xs | u32::from(crossed != 0) << x, cells | crossed);
                }
                field!(draft.leaves.at(number), is_crossed).store(xs);
                let zs = (0..8).fold(0, |zs, y| zs | (cells >> (8 * y)) as u32 & 255);
                let (low, high) = (
                    [xs.trailing_zeros(), cells.trailing_zeros() / 8, zs.trailing_zeros()],
                    [(xs | 1).ilog2(), (cells | 1).ilog2() / 8, (zs | 1).ilog2()],
                );
                let reach = -Real::floor(-draft.half_width) as i32;
                let (first, last) = (
                    by_axis(|axis| (low[axis] as i32 + 1 - reach) >> 3),
                    by_axis(|axis| (high[axis] as i32 + reach) >> 3),
                );
                let [wide, high, deep] = by_axis(|axis| last[axis] - first[axis] + 1);
                for place in 0..if xs == 0 { 0 } else { wide * high * deep } {
                    let step = [
                        first[0] + place / deep / high,
                        first[1] + place / deep % high,
                        first[2] + place % deep,
                    ];
                    let fits = |axis: usize| {
                        (f64::from(leaf.origin[axis]) + f64::from(8 * step[axis])).abs() <= FURTHEST
                    };
                    if !(fits(0) & fits(1) & fits(2)) {
                        draft.skip(broadleaf_algorithms::Rejects::UNNAMED);
                    } else if let Some(added) = draft.add(leaf.member, leaf.beside(step)) {
                        field!(added, is_inside).store(surface.is_gap_inside(&leaf, step, filled).into());
                    }
                }
            },
        );
    }
}

/// The values that are known to be distances already. They are better than those to triangles, and keep the surface where it is.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Trusted {
    pub outside: bool,
    pub inside: bool,
    /// The values within a voxel of the surface.
    pub nearest: bool,
    /// All values of the leaves that are marked as exact.
    pub exact_leaves: bool,
}

/// Writes each voxel's signed distance to the triangles, unless its value is trusted. Its work items are the leaves.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Redistance<'a> {
    pub surface: Level<'a>,
    pub result: SliceMut<'a, Rows>,
    pub trusted: Trusted,
}

impl Redistance<'_> {
    /// Takes in the triangles of the cells of another leaf, which is so many voxels away.
    #[inline(always)]
    fn add_cells(&self, lanes: Lanes, nearest: Place<'_, Nearest>, other: u32, offset: [i32; 3]) {
        let (Level { draft, sides, .. }, reach) = (&self.surface, self.surface.draft.half_width);
        let whole = -Real::floor(-reach) as i32;
        let below = |cell: i32| (1u32 << cell.clamp(0, 8)) - 1;
        let [xs, ys, zs] = by_axis(|axis| below(7 + whole - offset[axis]) & !below(-whole - offset[axis]));
        let within = (0..8).fold(0, |cells, y| cells | u64::from(zs * (ys >> y & 1)) << (8 * y));
        for x in set_bits(xs & field!(draft.leaves.at(other), is_crossed).load()) {
            let plane = Plane::of(sides, other, x);
            for half in 0..2 {
                let (mut cells, mut triangle) = (((plane.crossed() & within) >> (32 * half)) as u32, 0);
                while cells != 0 {
                    let staged = lanes.filter(
                        cells,
                        #[inline(always)]
                        |lane| {
                            let cell = 32 * half + lane.index();
                            let (triangles, lowest) = (plane.triangles(cell), [x, cell / 8, cell % 8]);
                            let corners = by_axis(
                                #[inline(always)]
                                |vertex| {
                                    let (start, along) = triangles.edge(triangle, vertex);
                                    let (start, is_along) = (
                                        by_axis(|axis| lowest[axis] + start[axis]),
                                        by_axis(|axis| axis as u32 == along),
                                    );
                                    let from = self.surface.height(other, start);
                                    let to = self.surface.height(
                                        other,
                                        by_axis(|axis| start[axis] + u32::from(is_along[axis])),
                                    );
                                    by_axis(|axis| {
                                        (start[axis] as i32 + offset[axis]) as f32
                                            + if is_along[axis] { from / (from - to) } else { 0.0 }
                                    })
                                },
                            );
                            Facet::stage(field!(nearest, facets).at(lane.index()), corners, reach)
                        },
                    );
                    Nearest::add(lanes, nearest, staged);
                    triangle += 1;
                    cells = lanes
                        .filter(cells, |lane| plane.triangles(32 * half + lane.index()).count() > triangle);
                }
            }
        }
    }
}

impl BlockKernel for Redistance<'_> {
    type Shared = Nearest;
    const THREADS: u32 = 32;
    const REGISTERS: u32 = 96;
    const GRAIN: u32 = 2;

    #[inline(always)]
    fn run(&self, block: Block, nearest: Place<'_, Nearest>) {
        let (Level { draft, level, .. }, lanes, filled) =
            (&self.surface, block.lanes(), self.surface.filled());
        let (trusted, reach) = (self.trusted, draft.half_width);
        let side = 2 * (-Real::floor(-reach / 8.0)) as i32 + 1;
        for number in block.items(draft.live()) {
            let leaf = draft.leaves.load(number);
            let is_exact = trusted.exact_leaves && leaf.is_exact != 0;
            Nearest::begin(lanes, nearest, reach);
            for place in 0..if is_exact { 0 } else { side * side * side } {
                let step =
                    [place / side / side - side / 2, place / side % side - side / 2, place % side - side / 2];
                if let Some(other) = draft.find(leaf.member, leaf.beside(step), filled) {
                    self.add_cells(lanes, nearest, other, by_axis(|axis| 8 * step[axis]));
                }
            }
            for row in 0..ROWS {
                let gap = lanes.each(|_| if leaf.is_inside != 0 { -reach } else { reach });
                let old = if number < filled { lanes.load(draft.values.at(number).at(row)) } else { gap };
                let squared = lanes.load(field!(nearest, squared).at(row));
                lanes.store(
                    self.result.at(number).at(row),
                    lanes.each(
                        #[inline(always)]
                        |lane| {
                            let (old, distance) =
                                (old.of(lane) - level, Nearest::distance(squared.of(lane), reach));
                            let is_trusted = is_exact
                                | trusted.nearest & (distance <= 1.0)
                                | if old < 0.0 { trusted.inside } else { trusted.outside };
                            let signed = if old < 0.0 { -distance.at_least(LEAST_DEPTH) } else { distance };
                            if is_trusted { old } else { signed }
                        },
                    ),
                );
            }
        }
    }
}
