//! The tests that follow the overlap of two primitives' boxes.

use broadleaf_algorithms::{PairWriter, Staged};
use broadleaf_device::math::by_axis;
use broadleaf_device::{Block, Kernel, KernelArg, Place, Slice, SliceMut, Table};
use broadleaf_geometry::{
    DEFAULT_MAX_ITERATIONS, Impact, Point, Primitives, distance_squared, may_have_impact,
    segment_meets_triangle, segments_meet_2d, time_of_impact,
};

use super::{FilterView, Path, Primitive};
use broadleaf_bvh::tree::Sink;

/// The two kinds of primitive in a type of pair.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Sides<'a> {
    pub primitives: Slice<'a, Primitive>,
    pub paths: Slice<'a, Path>,
    /// For each side: its first item, its number of primitives, and the vertices of one.
    pub first_item: [u32; 2],
    pub counts: [u32; 2],
    pub corners: [u32; 2],
}

impl Sides<'_> {
    #[inline(always)]
    pub fn vertices(&self, pair: [u32; 2]) -> [[u32; 3]; 2] {
        let side = |side: usize| self.primitives.load(self.first_item[side] + pair[side]).vertices;
        [side(0), side(1)]
    }

    #[inline(always)]
    fn primitives(&self) -> Primitives {
        Primitives::with_corners(self.corners)
    }

    /// The four points of a distance, at the start and at the end.
    #[inline(always)]
    fn points(&self, [first, second]: [[u32; 3]; 2]) -> [[Point; 4]; 2] {
        let third = if self.corners[0] == 3 { first[2] } else { second[0] };
        let [a, b, c, d] = [
            self.paths.load(first[0]),
            self.paths.load(first[1]),
            self.paths.load(third),
            self.paths.load(second[1]),
        ];
        [[a.start, b.start, c.start, d.start], [a.end, b.end, c.end, d.end]]
    }

    /// False for most pairs that have no [`impact`](Self::impact), and for no other.
    #[inline(always)]
    pub fn may_have_impact(&self, vertices: [[u32; 3]; 2], min_distance: f64, latest: f64) -> bool {
        let [start, end] = self.points(vertices);
        may_have_impact(self.primitives(), start, end, min_distance, latest)
    }

    #[inline(always)]
    pub fn impact(&self, vertices: [[u32; 3]; 2], min_distance: f64, latest: f64) -> Option<Impact> {
        let [start, end] = self.points(vertices);
        time_of_impact(self.primitives(), start, end, min_distance, latest, DEFAULT_MAX_ITERATIONS)
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct PairRule<'a> {
    pub sides: Sides<'a>,
    pub filter: FilterView<'a>,
    /// The radius, if the `f64` boxes must overlap too; else empty.
    pub exact_radius: Slice<'a, f64>,
}

impl PairRule<'_> {
    #[inline(always)]
    pub fn passes(&self, [first, second]: [[u32; 3]; 2]) -> bool {
        (self.exact_radius.is_empty() || self.overlap_exactly(first, second))
            && self.filter.passes(first, second)
    }

    #[inline(always)]
    fn overlap_exactly(&self, first: [u32; 3], second: [u32; 3]) -> bool {
        // An axis at a time, so that this rare test takes few of the kernel's registers.
        (0..3).all(
            #[inline(always)]
            |axis| {
                let ([low, high], [other_low, other_high]) =
                    (self.exact_range(first, axis), self.exact_range(second, axis));
                (low <= other_high) & (other_low <= high)
            },
        )
    }

    #[inline(always)]
    fn exact_range(&self, vertices: [u32; 3], axis: usize) -> [f64; 2] {
        Path::range_of(&self.sides.paths, vertices, axis, Some(self.exact_radius.load(0u32)))
    }
}

/// Stores the pairs that pass the rule.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Candidates<'a> {
    pub rule: PairRule<'a>,
    pub list: PairWriter<'a>,
}

impl Sink for Candidates<'_> {
    const REGISTERS: u32 = 96;
    const MARKS_DEPTH: bool = true;

    #[inline(always)]
    fn take(&self, block: Block, staged: Place<'_, Staged>, count: u32) {
        let kept = Self::retain(
            block,
            staged,
            count,
            #[inline(always)]
            |pair, is_deep| {
                // Boxes that overlap deeply do so in `f64` too.
                let exact_radius =
                    if is_deep { self.rule.exact_radius.range(0..0) } else { self.rule.exact_radius };
                let rule = PairRule { exact_radius, ..self.rule };
                let is_settled = exact_radius.is_empty() && rule.filter.truth.is_empty();
                is_settled || rule.passes(rule.sides.vertices(pair))
            },
        );
        self.list.append(block.lanes(), staged, kept);
    }

    #[inline(always)]
    fn finish(&self) {
        self.list.finish();
    }
}

/// Stores the edges and faces, or in 2D the edges, that pass the rule and meet at the start.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Intersections<'a> {
    pub rule: PairRule<'a>,
    pub list: PairWriter<'a>,
}

impl Sink for Intersections<'_> {
    const IS_LARGE: bool = true;

    #[inline(always)]
    fn take(&self, block: Block, staged: Place<'_, Staged>, count: u32) {
        let sides = &self.rule.sides;
        let kept = Self::retain(
            block,
            staged,
            count,
            #[inline(always)]
            |pair, _| {
                let [edge, other] = sides.vertices(pair);
                let start = |vertex: u32| sides.paths.load(vertex).start;
                let flat = |vertex: u32| [start(vertex)[0], start(vertex)[1]];
                self.rule.filter.passes(edge, other)
                    && match sides.corners[1] {
                        3 => segment_meets_triangle(
                            [start(edge[0]), start(edge[1])],
                            by_axis(|corner| start(other[corner])),
                        ),
                        _ => {
                            segments_meet_2d([flat(edge[0]), flat(edge[1])], [flat(other[0]), flat(other[1])])
                        }
                    }
            },
        );
        self.list.append(block.lanes(), staged, kept);
    }

    #[inline(always)]
    fn finish(&self) {
        self.list.finish();
    }
}

/// Each given pair's distance at the start or, with a minimum distance, its time of impact.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Measure<'a> {
    pub sides: Sides<'a>,
    pub pairs: Table<'a>,
    pub results: SliceMut<'a, f64>,
    pub min_distance: f64,
    pub wants_time: bool,
}

impl Kernel for Measure<'_> {
    const GRAIN: u32 = 256;

    #[inline(always)]
    fn run(&self, row: u32) {
        let ([first, second], sides) = (self.pairs.integers(row), &self.sides);
        let mut result = f64::NAN;
        if (0..sides.counts[0].into()).contains(&first) && (0..sides.counts[1].into()).contains(&second) {
            let vertices = sides.vertices([first as u32, second as u32]);
            let [start, _] = sides.points(vertices);
            if !(start[0][0].is_nan() | start[1][0].is_nan() | start[2][0].is_nan() | start[3][0].is_nan()) {
                result = match self.wants_time {
                    true => sides
                        .impact(vertices, self.min_distance, 1.0)
                        .map_or(f64::INFINITY, |impact| impact.time),
                    false => broadleaf_device::math::Real::sqrt(distance_squared(sides.primitives(), start)),
                };
            }
        }
        self.results.store(row, result);
    }
}
