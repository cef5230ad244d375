//! A mesh's boundary as a whole box of points sees it.

use core::f64::consts::PI;
use core::ops::Range;

use broadleaf_device::math::{Real, by_axis, is_finite};
use broadleaf_geometry::Point;
use broadleaf_geometry::vector::{Vector, add, add_scaled, cross, length_squared, scale, sub};

use crate::outline::{LEVELS, Outlines, Span, span_at};

/// How a mesh's boundary bears on a box.
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub struct BoundaryReach {
    /// The most by which the winding number changes in a unit of length there, other than across a face.
    pub slope: f64,
    /// Whether an edge may lie straight above it.
    pub is_overhead: bool,
}

/// What the boundary's [share](crate::SurfaceView::boundary_share) of a winding number is the sum of.
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub enum BoundaryPart {
    /// Minus the solid angle, over 4π, of the curtain that hangs straight down from an edge between two points.
    Curtain(Point, Point),
    /// The solid angle, over 4π, of a small patch at a point, whose normal is as long as its area.
    Dipole(Point, Vector),
}

/// The boundary of some faces, and a box.
#[derive(Clone)]
#[doc(hidden)]
pub struct Boundary<'a> {
    pub(crate) outlines: Outlines<'a>,
    pub(crate) edges: Range<u32>,
    pub(crate) corners: [Point; 2],
}

impl Boundary<'_> {
    /// The squared distance to another box, and whether any of that is straight above.
    #[inline(always)]
    fn gap(&self, min: Point, max: Point) -> (f64, bool) {
        let [low, high] = self.corners;
        let gap = by_axis(|axis| (min[axis] - high[axis]).max(low[axis] - max[axis]).max(0.0));
        (length_squared(gap), (gap[0] + gap[1] == 0.0) & (low[2] <= max[2]))
    }

    /// Visits the parts. `merges` gets a span that is not overhead and its squared distance, and says whether chords and a dipole
    /// are to stand for it.
    #[inline(always)]
    fn walk(&self, mut merges: impl FnMut(&Span, f64) -> bool, mut visit: impl FnMut(BoundaryPart)) {
        let Self { outlines, edges, .. } = self;
        let (mut edge, mut highest) = (edges.start, LEVELS);
        while edge < edges.end {
            let level = highest.min(edge.trailing_zeros() / 3).min((edges.end - edge).ilog2() / 3);
            let (mut chord, mut other) = (outlines.edges.load(edge), [0; 2]);
            if level > 0 {
                let span = outlines.spans.load(span_at(level, edge));
                let (squared, is_overhead) = self.gap(span.min, span.max);
                if is_overhead || !merges(&span, squared) {
                    highest = level - 1;
                    continue;
                }
                visit(BoundaryPart::Dipole(add_scaled(span.min, 0.5, sub(span.max, span.min)), span.facing));
                [chord, other] = span.chords;
            }
            while (chord[0] != chord[1]) | (other[0] != other[1]) {
                let (a, b) = (outlines.vertices.load(chord[0]), outlines.vertices.load(chord[1]));
                if (chord[0] != chord[1]) & is_finite(a) & is_finite(b) {
                    visit(BoundaryPart::Curtain(a, b));
                }
                (chord, other) = (other, [0; 2]);
            }
            (edge, highest) = (edge + (1 << (3 * level)), LEVELS);
        }
    }

    /// The slope is bounded by the law of Biot and Savart, edge by edge.
    #[inline(always)]
    pub fn reach(&self) -> BoundaryReach {
        let (mut of_patches, mut of_edges, mut is_overhead) = (0.0, 0.0, false);
        self.walk(
            #[inline(always)]
            |span, squared| {
                let is_far = squared > length_squared(sub(span.max, span.min));
                of_patches += if is_far { 2.0 * span.area / (squared * Real::sqrt(squared)) } else { 0.0 };
                is_far
            },
            #[inline(always)]
            |part| {
                let BoundaryPart::Curtain(a, b) = part else { return };
                let (boxed, is_above) =
                    self.gap(by_axis(|axis| a[axis].min(b[axis])), by_axis(|axis| a[axis].max(b[axis])));
                // A long slanting edge's own box says little.
                let (along, half) = (sub(b, a), scale(sub(self.corners[1], self.corners[0]), 0.5));
                let to_middle =
                    length_squared(cross(along, sub(add(self.corners[0], half), a))) / length_squared(along);
                let to_line = 0f64.at_least(Real::sqrt(to_middle) - Real::sqrt(length_squared(half)));
                let squared = boxed.max(to_line * to_line);
                of_edges += (2.0 / Real::sqrt(squared)).at_most(Real::sqrt(length_squared(along)) / squared);
                is_overhead |= is_above;
            },
        );
        BoundaryReach { slope: (of_patches + of_edges) / (4.0 * PI), is_overhead }
    }

    /// Visits parts whose sum is within `allowed` of the boundary's share, anywhere in the box.
    #[inline(always)]
    pub fn for_each_part(&self, allowed: f64, visit: impl FnMut(BoundaryPart)) {
        let mut tolerance = allowed;
        loop {
            let mut error = 0.0;
            self.walk(
                #[inline(always)]
                |span, squared| {
                    let bound = span.error(squared);
                    error += if bound < tolerance { bound } else { 0.0 };
                    bound < tolerance
                },
                |_| {},
            );
            if error <= allowed {
                break;
            }
            tolerance /= 4.0;
        }
        self.walk(
            #[inline(always)]
            |span, squared| span.error(squared) < tolerance,
            visit,
        );
    }
}
