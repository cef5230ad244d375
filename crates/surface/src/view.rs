//! Querying a surface from one thread of a kernel.

use core::cell::Cell;
use core::ops::{ControlFlow, Range};

use broadleaf_bvh::Ray;
use broadleaf_bvh::tree::{Scope, Tree};
use broadleaf_device::math::{Real, by_axis, is_finite, last_where};
use broadleaf_device::{Crew, KernelArg, LaneRow, Lanes, Place, Slice, repeat_in_step};
use broadleaf_geometry::Point;
use broadleaf_geometry::triangle::{self, RayFrame};
use broadleaf_geometry::vector::{accurate_cross, add_scaled, normalized, scale, sub, taxicab_length};

use crate::Boundary;
use crate::faces::Faces;
use crate::outline::Outlines;

const NO_FACE: u32 = u32::MAX;

/// A point on a surface that a query has found.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SurfacePoint<R = f64> {
    /// The index of its face.
    pub face: u32,
    /// How far it is. Along a ray, that is in lengths of the direction.
    pub distance: R,
    /// Where it is.
    pub position: [R; 3],
    /// The weights of the face's vertices.
    pub barycentric: [R; 3],
    /// The face's unit normal, on the side from which its vertices run anticlockwise. It is zero if the face has no area.
    pub normal: [R; 3],
}

/// A [`Surface`](crate::Surface) as a kernel sees it. It follows the rebuilds before it in a graph.
///
/// A `group` limits a query to the faces of that group; a surface without groups ignores it. A query that is not finite finds
/// nothing, and is outside.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct SurfaceView<'a> {
    pub(crate) tree: Tree<'a>,
    pub(crate) faces: Faces<'a>,
    pub(crate) outlines: Outlines<'a>,
    /// The groups' ids in rising order, or none.
    pub(crate) ids: Slice<'a, i32>,
    /// Each group's first leaf, and then the end. Without groups there is one.
    pub(crate) starts: Slice<'a, u32>,
}

impl SurfaceView<'_> {
    /// The numbers of the groups that a query sees.
    #[inline(always)]
    fn groups(&self, group: Option<i32>) -> Range<u32> {
        let mut numbers = 0..self.starts.len() as u32 - 1;
        if let Some(id) = group.filter(|_| !self.ids.is_empty()) {
            let number = last_where(self.ids.len() as u32, |number| self.ids.load(number) <= id);
            numbers = number..number + u32::from(self.ids.load(number) == id);
        }
        numbers
    }

    #[inline(always)]
    fn leaves(&self, groups: &Range<u32>, is_valid: bool) -> Range<u32> {
        self.starts.load(groups.start)..if is_valid { self.starts.load(groups.end) } else { 0 }
    }

    #[inline(always)]
    fn point_on<R: Real>(&self, face: u32, distance: R, weights @ [s, t]: [R; 2]) -> SurfacePoint<R> {
        let ([a, b, c], order) = self.faces.load::<R>(face);
        let (u, v) = (sub(b, a), sub(c, a));
        let normal = accurate_cross(u, v);
        // Its square could leave the range of `f32`.
        let longest = by_axis(|axis| normal[axis].at_least(-normal[axis]));
        let longest =
            R::from(f32::MIN_POSITIVE).at_least(longest[0]).at_least(longest[1]).at_least(longest[2]);
        SurfacePoint {
            face,
            distance,
            position: add_scaled(add_scaled(a, s, u), t, v),
            barycentric: order.weights(weights),
            normal: normalized(scale(
                normal,
                R::from(if order.is_reversed() { -1.0 } else { 1.0 }) / longest,
            )),
        }
    }

    /// The closest point that is at most `max_distance` away. A tie goes to the lowest face.
    #[inline(always)]
    pub fn closest(&self, point: Point, max_distance: f64, group: Option<i32>) -> Option<SurfacePoint> {
        self.closest_with(None, point, max_distance, group)
    }

    #[inline(always)]
    pub(crate) fn closest_with(
        &self,
        crew: Option<Crew>,
        point: Point,
        max_distance: f64,
        group: Option<i32>,
    ) -> Option<SurfacePoint> {
        if self.faces.discs.is_empty() {
            return None;
        }
        let (leaves, from_first) = (
            self.leaves(&self.groups(group), is_finite(point)),
            sub(point, self.outlines.vertices.load(0u32)),
        );
        let (rounded, rounding) =
            (by_axis(|axis| from_first[axis] as f32), 4.0 * f32::EPSILON * taxicab_length(from_first) as f32);
        let widened = |squared: f64| {
            let reach = Real::mul_add(
                Real::sqrt(squared as f32 + f32::MIN_POSITIVE),
                1.0 + 16.0 * f32::EPSILON,
                rounding,
            );
            reach * reach
        };
        // The square's rounding must not lose a face at exactly the limit.
        let (mut squared, mut face, mut weights) =
            (max_distance * max_distance * (1.0 + 4.0 * f64::EPSILON), NO_FACE, [0.0; 2]);
        let reach = Cell::new(widened(squared));
        self.tree.for_each_near(
            Scope { leaves, crew },
            (point, 0.0),
            squared,
            #[inline(always)]
            |leaf, _| !self.faces.discs.load(leaf.id()).is_beyond(rounded, reach.get()),
            #[inline(always)]
            |leaf| {
                let (own, found) = triangle::closest(self.faces.load(leaf.id()).0, point);
                if (own < squared) | (own == squared) & (leaf.id() < face) {
                    (squared, face, weights) = (own, leaf.id(), found);
                    reach.set(widened(squared));
                }
                squared
            },
        );
        let distance = Real::sqrt(squared);
        if face != NO_FACE && distance <= max_distance {
            Some(self.point_on(face, distance, weights))
        } else {
            None
        }
    }

    /// The generalised winding number: 1 inside a closed mesh that faces outward, 0 outside, and between them near a hole.
    #[inline(always)]
    pub fn winding_number(&self, point: Point, group: Option<i32>) -> f64 {
        self.winding(None, point, group, true)
    }

    /// Whether the winding number is beyond a half, either way.
    #[inline(always)]
    pub fn contains(&self, point: Point, group: Option<i32>) -> bool {
        self.winding(None, point, group, false).abs() > 0.5
    }

    /// The distance, which is negative inside, and infinite beyond `max_distance`.
    #[inline(always)]
    pub fn signed_distance(&self, point: Point, max_distance: f64, group: Option<i32>) -> f64 {
        let distance = self.closest(point, max_distance, group).map_or(f64::INFINITY, |found| found.distance);
        if self.contains(point, group) { 0.0 - distance } else { distance }
    }

    /// Unless it is to be exact, it is only near enough to be on the right side of a half.
    #[inline(always)]
    pub(crate) fn winding(
        &self,
        crew: Option<Crew>,
        point: Point,
        group: Option<i32>,
        is_exact: bool,
    ) -> f64 {
        let (groups, mut crossings) = (self.groups(group), 0);
        self.tree.for_each_above(
            Scope { leaves: self.leaves(&groups, is_finite(point)), crew },
            point,
            #[inline(always)]
            |leaf| {
                let (corners, order) = self.faces.load(leaf.id());
                crossings +=
                    triangle::crossing_above(corners, point) * if order.is_reversed() { -1 } else { 1 };
            },
        );
        let is_enough = |share: f64, error: f64| error <= ((f64::from(crossings) + share).abs() - 0.5).abs();
        f64::from(crossings) + self.boundary_share(point, group, if is_exact { 0.0 } else { 1e-2 }, is_enough)
    }

    /// What the boundary adds to the signed count of faces above a point, to make its winding number. Runs of edges that are
    /// in error by less than `tolerance` are merged, and fewer of them until `is_enough` holds of the share and a bound on its error.
    #[inline(always)]
    #[doc(hidden)]
    pub fn boundary_share(
        &self,
        point: Point,
        group: Option<i32>,
        mut tolerance: f64,
        is_enough: impl Fn(f64, f64) -> bool,
    ) -> f64 {
        let (edges, mut share) = (self.outlines.edges_of(self.groups(group)), 0.0);
        repeat_in_step(
            #[inline(always)]
            || {
                let error;
                (share, error) = self.outlines.winding(edges.clone(), point, tolerance);
                tolerance = if tolerance > 1e-6 { tolerance / 32.0 } else { 0.0 };
                error > 0.0 && !is_enough(share, error)
            },
        );
        share
    }

    /// The boundary as the box between two corners sees it. A closed mesh's has no parts.
    #[inline(always)]
    #[doc(hidden)]
    pub fn boundary(&self, corners: [Point; 2], group: Option<i32>) -> Boundary<'_> {
        Boundary { outlines: self.outlines, edges: self.outlines.edges_of(self.groups(group)), corners }
    }

    /// A face's corners in [sorted](triangle::sorted) order, and whether that has turned it over. They are NaN if one was not finite.
    #[inline(always)]
    pub fn face(&self, face: u32) -> ([Point; 3], bool) {
        let (corners, order) = self.faces.load(face);
        (corners, order.is_reversed())
    }

    /// The id of a face's group, or 0.
    #[inline(always)]
    pub fn group_of(&self, face: u32) -> i32 {
        self.ids.load_or_zero(self.faces.groups.load_or_zero(face as usize) as usize)
    }

    /// For a block of 32 lanes: calls `visit` with rows of faces, and the lanes of each that may meet a box. Its top may be infinite.
    #[inline(always)]
    #[doc(hidden)]
    pub fn for_each_packet_in(
        &self,
        lanes: Lanes,
        corners: [Point; 2],
        group: Option<i32>,
        visit: impl FnMut(Place<'_, LaneRow<u32>>, u32),
    ) {
        self.tree.for_each_packet_in(lanes, self.leaves(&self.groups(group), true), None, corners, visit);
    }

    /// The first hit, from either side. No ray slips between faces that share an edge or a vertex.
    #[inline(always)]
    pub fn cast_ray<R: Real>(&self, ray: Ray<R>, group: Option<i32>) -> Option<SurfacePoint<R>> {
        if size_of::<R>() == 8 || self.faces.doubles.is_empty() {
            return self.cast(ray, group, false);
        }
        let SurfacePoint { face, distance, position, barycentric, normal } =
            self.cast(ray.cast::<f64>(), group, false)?;
        let narrowed = |vector: Point| by_axis(|axis| R::from_f64(vector[axis]));
        Some(SurfacePoint {
            face,
            distance: R::from_f64(distance),
            position: narrowed(position),
            barycentric: narrowed(barycentric),
            normal: narrowed(normal),
        })
    }

    /// Whether there is any hit.
    #[inline(always)]
    pub fn is_occluded<R: Real>(&self, ray: Ray<R>, group: Option<i32>) -> bool {
        if size_of::<R>() == 8 || self.faces.doubles.is_empty() {
            return self.cast(ray, group, true).is_some();
        }
        self.cast(ray.cast::<f64>(), group, true).is_some()
    }

    /// For a mesh that `R` can hold.
    #[inline(always)]
    pub(crate) fn cast<R: Real>(
        &self,
        ray: Ray<R>,
        group: Option<i32>,
        takes_any: bool,
    ) -> Option<SurfacePoint<R>> {
        let (Ray { origin, direction, length }, zero) = (ray, R::from(0.0));
        let all = |test: fn(R) -> bool, vector: [R; 3]| test(vector[0]) & test(vector[1]) & test(vector[2]);
        let is_number = |number: R| number * R::from(0.0) == R::from(0.0);
        let is_valid = all(is_number, origin)
            & all(is_number, direction)
            & !all(|number| number == R::from(0.0), direction);
        let (frame, mut distance, mut face, mut weights) =
            (RayFrame::new(origin, direction), length, NO_FACE, [zero; 2]);
        self.tree.with_origins_if(size_of::<R>() == 8).for_each_along(
            self.leaves(&self.groups(group), is_valid),
            &ray,
            #[inline(always)]
            |leaf| {
                if let Some((own, found)) = frame.hit(self.faces.load(leaf.id()).0)
                    && (own < distance) | (own == distance) & (leaf.id() < face)
                {
                    (distance, face, weights) = (own, leaf.id(), found);
                    if takes_any {
                        return ControlFlow::Break(());
                    }
                }
                ControlFlow::Continue(distance)
            },
        );
        if face == NO_FACE { None } else { Some(self.point_on(face, distance, weights)) }
    }
}
