//! What is fixed about a mesh.

use core::ops::Range;

use broadleaf_device::{KernelArg, Slice};
use broadleaf_geometry::Point;
use broadleaf_geometry::vector::{Vector, accurate_cross, length_squared, sub};

/// Its *items* are the vertices, then the edges, then the faces.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct MeshTables<'a> {
    /// By item. A vertex or an edge repeats its last.
    pub corners: Slice<'a, [u32; 3]>,
    /// Each vertex's edges, each edge's opposite vertices, and each face's three sides, as items.
    pub adjacent: Slice<'a, u32>,
    pub adjacent_starts: Slice<'a, u32>,
    /// The area that each vertex and edge stands for at rest. It is empty if terms are not weighted by area.
    pub areas: Slice<'a, f64>,
    pub rest: Slice<'a, Point>,
    pub first_edge: u32,
    pub first_face: u32,
}

impl MeshTables<'_> {
    #[inline(always)]
    pub fn ends(&self, edge: u32) -> [u32; 2] {
        let [start, end, _] = self.corners.load(edge);
        [start, end]
    }

    /// The vertex at a corner that is known only at run time.
    #[inline(always)]
    pub fn corner(&self, item: u32, corner: u32) -> u32 {
        self.corners.cast::<u32>().load(3 * item as usize + corner as usize)
    }

    /// From the start of an edge to its end.
    #[inline(always)]
    fn along(&self, edge: u32, positions: &Slice<'_, Point>) -> Vector {
        let [start, end] = self.ends(edge);
        sub(positions.load(end), positions.load(start))
    }

    /// The places of an item's adjacent items.
    #[inline(always)]
    pub fn around(&self, item: u32) -> Range<u32> {
        self.adjacent_starts.load(item)..self.adjacent_starts.load(item + 1)
    }

    /// The edge from a corner of a face to the next.
    #[inline(always)]
    pub fn side(&self, face: u32, corner: u32) -> u32 {
        self.adjacent.load(self.adjacent_starts.load(face) + corner)
    }

    /// A share of an item's area, or else 1.
    #[inline(always)]
    pub fn weight(&self, share: f64, item: u32) -> f64 {
        if self.areas.is_empty() { 1.0 } else { share * self.areas.load(item) }
    }

    /// A share of two items' areas, or else 1.
    #[inline(always)]
    pub fn joint_weight(&self, share: f64, [first, second]: [u32; 2]) -> f64 {
        if self.areas.is_empty() { 1.0 } else { share * (self.areas.load(first) + self.areas.load(second)) }
    }

    /// The squared cross product below which two edges are mollified.
    #[inline(always)]
    pub fn threshold(&self, [first, second]: [u32; 2]) -> f64 {
        1e-3 * (length_squared(self.along(first, &self.rest))
            * length_squared(self.along(second, &self.rest)))
    }

    #[inline(always)]
    pub fn are_mollified(&self, edges: [u32; 2], positions: &Slice<'_, Point>) -> bool {
        let product = accurate_cross(self.along(edges[0], positions), self.along(edges[1], positions));
        length_squared(product) < self.threshold(edges)
    }
}
