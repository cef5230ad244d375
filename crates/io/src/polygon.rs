//! Splitting polygons into triangles by clipping ears (Meisters, "Polygons have ears", 1975).
//!
//! Every corner is kept, those in the middle of a straight side too, so neighbouring faces stay joined.

use std::collections::VecDeque;

use crate::Mesh;
use crate::error::Fault;

/// A smaller sine is a straight line that `f32` coordinates have bent, and makes no triangle.
const STRAIGHT: f64 = 1e-6;

/// Clipping takes quadratic time at worst, so a file may test only so many corners against ears.
const TESTS_FOR_A_FILE: usize = 1 << 27;
const TESTS_FOR_A_TRIANGLE: usize = 256;

type Point = [f64; 2];

/// Replaces each polygon's fan that folds over or has a triangle of no area.
pub(crate) fn mend_fans(mesh: &mut Mesh) -> Result<(), Fault> {
    let mut tests_left = TESTS_FOR_A_FILE + TESTS_FOR_A_TRIANGLE * mesh.triangles.len();
    let (mut corners, mut positions, mut outline) = (Vec::new(), Vec::new(), Vec::new());
    for polygon in &mesh.polygons {
        let fan = &mut mesh.triangles[polygon.clone()];
        corners.clear();
        corners.extend(fan[0][..2].iter().chain(fan.iter().map(|[.., last]| last)));
        positions.clear();
        positions.extend(corners.iter().map(|&corner| mesh.vertices.get(corner as usize)));
        if !flatten(&positions, &mut outline)
            || outline[1..].array_windows().all(|&[a, b]| turn(outline[0], a, b) > 0)
        {
            continue;
        }
        let mut clipper = Clipper::new(&outline);
        for triangle in fan {
            let ear = clipper.clip(&mut tests_left).ok_or_else(|| {
                Fault::Unsupported(format!(
                    "the polygon of {} corners at triangle {} is too intricate to split; save the mesh as triangles",
                    corners.len(),
                    polygon.start
                ))
            })?;
            *triangle = ear.map(|corner| corners[corner]);
        }
    }
    Ok(())
}

/// Projects along the axis nearest the normal, so that the outline turns left. False if it has no area.
fn flatten(positions: &[[f64; 3]], outline: &mut Vec<Point>) -> bool {
    let area_along = |axis: usize| -> f64 {
        let flat =
            |position: &[f64; 3]| [(axis + 1) % 3, (axis + 2) % 3].map(|at| position[at] - positions[0][at]);
        positions.array_windows().map(|[a, b]| cross(flat(a), flat(b))).sum()
    };
    let areas = [0, 1, 2].map(area_along);
    let axis = (0..3).max_by(|&a, &b| areas[a].abs().total_cmp(&areas[b].abs())).unwrap_or(0);
    outline.clear();
    outline
        .extend(positions.iter().map(|at| [at[(axis + 1) % 3], at[(axis + 2) % 3] * areas[axis].signum()]));
    areas[axis].is_normal()
}

fn cross(a: Point, b: Point) -> f64 {
    a[0] * b[1] - a[1] * b[0]
}

/// The way that a path turns at `b`: 1 for left, -1 for right, and 0 for straight on or straight back.
fn turn(a: Point, b: Point, c: Point) -> i8 {
    let (first, second) = ([b[0] - a[0], b[1] - a[1]], [c[0] - b[0], c[1] - b[1]]);
    let (sine, cosine) = (cross(first, second), first[0] * second[0] + first[1] * second[1]);
    if sine.abs() <= STRAIGHT * cosine.abs() { 0 } else { sine.signum() as i8 }
}

struct Clipper<'a> {
    outline: &'a [Point],
    /// The corners before and after each one that is left.
    links: Vec<Option<[usize; 2]>>,
    /// Only a corner that does not turn left can spoil an ear. These are in order of x.
    dents: Vec<usize>,
    /// The corners that may be ears: clipping one changes only its two neighbours.
    candidates: VecDeque<usize>,
    any_corner: usize,
    corners_left: usize,
}

impl<'a> Clipper<'a> {
    fn new(outline: &'a [Point]) -> Self {
        let count = outline.len();
        let around = |corner: usize| [(corner + count - 1) % count, (corner + 1) % count];
        let is_dent = |&corner: &usize| {
            let [before, after] = around(corner);
            turn(outline[before], outline[corner], outline[after]) <= 0
        };
        let mut dents: Vec<_> = (0..count).filter(is_dent).collect();
        dents.sort_by(|&a, &b| outline[a][0].total_cmp(&outline[b][0]));
        let links = (0..count).map(|corner| Some(around(corner))).collect();
        Self { outline, links, dents, candidates: (0..count).collect(), any_corner: 0, corners_left: count }
    }

    /// Removes an ear and gives its corners, or `None` if the tests run out. An outline that crosses itself
    /// may have no ear, and then loses some other corner.
    fn clip(&mut self, tests_left: &mut usize) -> Option<[usize; 3]> {
        let mut tip = self.any_corner;
        while self.corners_left > 3
            && let Some(candidate) = self.candidates.pop_front()
        {
            if self.is_ear(candidate, tests_left)? {
                tip = candidate;
                break;
            }
        }
        let [before, after] = self.links[tip].take()?;
        self.links[before].as_mut()?[1] = after;
        self.links[after].as_mut()?[0] = before;
        self.candidates.extend([before, after]);
        self.any_corner = after;
        self.corners_left -= 1;
        Some([before, tip, after])
    }

    fn is_ear(&self, tip: usize, tests_left: &mut usize) -> Option<bool> {
        let Some([before, after]) = self.links[tip] else { return Some(false) };
        let ear @ [a, b, c] = [before, tip, after].map(|corner| self.outline[corner]);
        if turn(a, b, c) <= 0 {
            return Some(false);
        }
        let (low, high) = (a[0].min(b[0]).min(c[0]), a[0].max(b[0]).max(c[0]));
        let margin = (high - low) * STRAIGHT;
        let first = self.dents.partition_point(|&dent| self.outline[dent][0] < low - margin);
        for &dent in self.dents[first..].iter().take_while(|&&dent| self.outline[dent][0] <= high + margin) {
            *tests_left = tests_left.checked_sub(1)?;
            let point = self.outline[dent];
            // An outline that reaches a hole along a cut passes twice through the cut's ends.
            let is_in_the_way = self.links[dent].is_some()
                && [[c, a], [a, b], [b, c]].iter().all(|&[from, to]| turn(from, point, to) <= 0)
                && !ear.contains(&point);
            if is_in_the_way {
                return Some(false);
            }
        }
        Some(true)
    }
}
