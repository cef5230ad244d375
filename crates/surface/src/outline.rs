//! What a mesh's boundary adds to a winding number.
//!
//! A *curtain* that hangs straight down from the boundary closes the mesh, and a vertical line never crosses it. So the winding
//! number is the count of crossings above a point, less the curtain's solid angle.
//!
//! The boundary's edges are listed loop after loop. A *span* is 8, 64 or 512 in a row. From afar its curtain is that of at most two
//! chords, and a dipole for the patch between them, whose area and size bound the error.

use core::f64::consts::{FRAC_PI_2, FRAC_PI_4, PI};
use core::ops::Range;

use broadleaf_device::math::{Real, by_axis, is_finite};
use broadleaf_device::{Block, BlockKernel, KernelArg, Place, Slice, SliceMut, field, repeat_in_step};
use broadleaf_geometry::Point;
use broadleaf_geometry::triangle::{area, turn};
use broadleaf_geometry::vector::{Vector, add, add_scaled, cross, dot, length_squared, scale, sub};
use bytemuck::{Pod, Zeroable};

pub(crate) const LEVELS: u32 = 3;
/// The edges in the longest span.
pub(crate) const LONGEST: u32 = 1 << (3 * LEVELS);
/// The spans of all levels within one of those.
pub(crate) const SPANS: u32 = (LONGEST - 1) / 7;

/// The span of `8^level` edges that starts at an edge.
#[inline(always)]
pub(crate) fn span_at(level: u32, edge: u32) -> u32 {
    edge / LONGEST * SPANS + (SPANS >> (3 * level)) + ((edge % LONGEST) >> (3 * level))
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub(crate) struct Span {
    pub min: Point,
    pub max: Point,
    /// At least the patch's area.
    pub area: f64,
    /// The sum of its triangles' normals, each as long as the triangle's area.
    pub facing: Vector,
    /// A chord from a vertex to itself is none.
    pub chords: [[u32; 2]; 2],
}

impl Span {
    /// A bound on the error of its dipole, at a squared distance from its box.
    #[inline(always)]
    pub fn error(&self, squared: f64) -> f64 {
        // A dipole's field changes by at most 2 / r³ a unit of length, and is at most 1 / r².
        let spread = Real::sqrt(length_squared(sub(self.max, self.min)) / squared).at_most(2.0);
        self.area * spread / (4.0 * PI * squared)
    }
}

/// The boundary of the welded mesh, and that by indices alone, which holds once welded vertices have parted.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Outlines<'a> {
    pub edges: Slice<'a, [u32; 2]>,
    pub spans: SliceMut<'a, Span>,
    /// For each of the two: each group's first edge, and then the end.
    pub starts: Slice<'a, u32>,
    pub vertices: Slice<'a, Point>,
    /// One number: 1 once welded vertices have parted, and else 0.
    pub is_torn: Slice<'a, u32>,
}

/// The angle of a point in the upper half plane.
#[inline(always)]
fn angle(x: f64, y: f64) -> f64 {
    let (low, high) = (x.abs().min(y), x.abs().max(y));
    let is_steep = low > 0.4142 * high;
    let (over, under) = if is_steep { (low - high, low + high) } else { (low, high) };
    // The tangent of half the angle is below 0.2, where eleven terms of the series give every digit.
    let half = over / (under + Real::sqrt(over * over + under * under)).max(f64::MIN_POSITIVE);
    macro_rules! series {
        ($($odd:literal)*) => {{
            let mut sum = 0.0;
            $(sum = Real::mul_add(-half * half, sum, 2.0 / $odd);)*
            half * sum
        }};
    }
    let within_octant =
        series!(21.0 19.0 17.0 15.0 13.0 11.0 9.0 7.0 5.0 3.0 1.0) + if is_steep { FRAC_PI_4 } else { 0.0 };
    let within_quadrant = if y > x.abs() { FRAC_PI_2 - within_octant } else { within_octant };
    if x < 0.0 { PI - within_quadrant } else { within_quadrant }
}

/// A vertex as a point sees it: its offset, and how much longer that is than high.
#[derive(Clone, Copy)]
struct Seen {
    offset: Vector,
    below: f64,
}

impl Seen {
    #[inline(always)]
    fn new(offset @ [x, y, z]: Vector) -> Self {
        let (across, length) = (x * x + y * y, Real::sqrt(length_squared(offset)));
        let mut below = length - z;
        // Nearly overhead, that difference has lost its digits.
        if below < 1e-3 * z {
            below = across / (length + z);
        }
        Self { offset, below }
    }

    /// Straight above the point, it stands where [`turn`] takes it to be.
    #[inline(always)]
    fn flat(&self) -> Vector {
        let [x, y, _] = self.offset;
        [if (x == 0.0) & (y == 0.0) & (self.below == 0.0) { -1.0 } else { x }, y, 0.0]
    }
}

/// What an edge adds to a winding number.
#[inline(always)]
fn curtain(start: Vector, end: Vector) -> f64 {
    let (from, to) = (Seen::new(start), Seen::new(end));
    let (a, b) = (from.flat(), to.flat());
    let x = a[0] * b[0] + a[1] * b[1] + from.below * to.below;
    // An edge that ends at a vertex which is not finite is as absent as its face.
    let share = angle(x, area(a, b).abs()) * f64::from(turn(start, end)) * (-0.5 / PI);
    if is_finite(start) & is_finite(end) { share } else { 0.0 }
}

impl Outlines<'_> {
    /// The edges of a range of groups. The second outline's starts follow the first's.
    #[inline(always)]
    pub fn edges_of(&self, groups: Range<u32>) -> Range<u32> {
        let skipped = self.is_torn.load(0u32) * (self.starts.len() as u32 / 2);
        self.starts.load(skipped + groups.start)..self.starts.load(skipped + groups.end)
    }

    /// What these edges add to a point's winding number, and a bound on its error, to which no span adds more than `tolerance`.
    #[inline(always)]
    pub fn winding(&self, edges: Range<u32>, point: Point, tolerance: f64) -> (f64, f64) {
        let (mut edge, mut sum, mut error, mut highest) = (edges.start, 0.0, 0.0, LEVELS);
        repeat_in_step(
            #[inline(always)]
            || {
                if edge >= edges.end {
                    return false;
                }
                let level = highest.min(edge.trailing_zeros() / 3).min((edges.end - edge).ilog2() / 3);
                let (mut chord, mut other) = (self.edges.load(edge), [0; 2]);
                if level > 0 {
                    let span = self.spans.load(span_at(level, edge));
                    let [x, y, z] = by_axis(|axis| {
                        (span.min[axis] - point[axis]).max(point[axis] - span.max[axis]).max(0.0)
                    });
                    let (squared, diagonal) = (length_squared([x, y, z]), sub(span.max, span.min));
                    let is_crossed = (x + y == 0.0) & (point[2] <= span.max[2]);
                    let bound = span.error(squared);
                    let is_far = !is_crossed && bound < tolerance;
                    if !is_far {
                        highest = level - 1;
                        return true;
                    }
                    let middle = add_scaled(sub(span.min, point), 0.5, diagonal);
                    let squared = length_squared(middle);
                    sum += dot(span.facing, middle) / (4.0 * PI * squared * Real::sqrt(squared));
                    ([chord, other], error) = (span.chords, error + bound);
                }
                while (chord[0] != chord[1]) | (other[0] != other[1]) {
                    let seen = |vertex: u32| sub(self.vertices.load(vertex), point);
                    sum += curtain(seen(chord[0]), seen(chord[1]));
                    (chord, other) = (other, [0; 2]);
                }
                (edge, highest) = (edge + (1 << (3 * level)), if tolerance > 0.0 { LEVELS } else { 0 });
                true
            },
        );
        (sum, error)
    }
}

/// Finds the spans' boxes and areas. Its work items are the longest spans.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct FitOutline<'a> {
    pub outlines: Outlines<'a>,
    pub groups: u32,
}

impl BlockKernel for FitOutline<'_> {
    type Shared = ();
    const THREADS: u32 = LONGEST / 8;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let edges = self.outlines.edges_of(0..self.groups);
        for item in block.items((edges.end - edges.start).div_ceil(LONGEST)) {
            let first = edges.start + item * LONGEST;
            for level in 1..=LEVELS {
                let spans = LONGEST.min(edges.end - first) >> (3 * level);
                block.for_each(
                    spans,
                    #[inline(always)]
                    |span| self.fit(level, first + (span << (3 * level))),
                );
            }
        }
    }
}

impl FitOutline<'_> {
    /// The patch is those of its eight parts, and a fan from its first vertex over their chords and its own.
    #[inline(always)]
    fn fit(&self, level: u32, first: u32) {
        let Outlines { edges, spans, vertices, .. } = &self.outlines;
        let apex = vertices.load(edges.load(first)[0]);
        let fan = |[start, end]: [u32; 2]| {
            scale(cross(sub(vertices.load(start), apex), sub(vertices.load(end), apex)), 0.5)
        };
        let area_of = |facing: Vector| Real::sqrt(length_squared(facing));
        let own = spans.at(span_at(level, first));
        let [chord, other] = field!(own, chords).load();
        let (a, b) = (fan(chord), fan(other));
        let (mut min, mut max, mut area, mut facing) =
            (apex, apex, area_of(a) + area_of(b), scale(add(a, b), -1.0));
        for edge in (0..8).map(|part| first + (part << (3 * (level - 1)))) {
            let ends @ [start, end] = edges.load(edge);
            let mut part = Span {
                min: vertices.load(start),
                max: vertices.load(end),
                chords: [ends, [start; 2]],
                ..Span::zeroed()
            };
            if level > 1 {
                part = spans.load(span_at(level - 1, edge));
            }
            min = by_axis(|axis| min[axis].min(part.min[axis]).min(part.max[axis]));
            max = by_axis(|axis| max[axis].max(part.min[axis]).max(part.max[axis]));
            let (a, b) = (fan(part.chords[0]), fan(part.chords[1]));
            (area, facing) =
                (area + part.area + area_of(a) + area_of(b), add(add(facing, part.facing), add(a, b)));
        }
        own.store(Span { min, max, area, facing, chords: [chord, other] });
    }
}
