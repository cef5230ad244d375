//! Vertices, and what joins them.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::Positions;

/// A triangle mesh. Indices count from 0, and each is less than the number of vertices.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Mesh {
    /// Every vertex of the file, in its order.
    pub vertices: Positions,
    /// The faces in the file's order. A polygon of n corners gives n - 2 triangles that cover it and turn as
    /// it does: a fan around its first corner where that fits.
    pub triangles: Vec<[u32; 3]>,
    /// The segments of the file's lines, edges and two-cornered faces. The sides of triangles are not added.
    pub edges: Vec<[u32; 2]>,
    /// The triangles of each face of more than three corners, in order.
    pub(crate) polygons: Vec<Range<usize>>,
}

impl Mesh {
    /// The first triangle at which the faces of two meshes differ, or `None` if they are the same. Faces are
    /// compared by their vertices, since the split of a polygon depends on where those are, and so can change
    /// between the frames of one mesh.
    pub fn first_differing_triangle(&self, other: &Self) -> Option<usize> {
        let (mut polygons, mut first) = (self.polygons.iter().peekable(), 0);
        while first < self.triangles.len().max(other.triangles.len()) {
            let face = polygons.next_if(|face| face.start == first).cloned().unwrap_or(first..first + 1);
            let [own, others] = [self, other].map(|mesh| mesh.triangles.get(face.clone()));
            if own != others && own.map(corners) != others.map(corners) {
                return Some(first);
            }
            first = face.end;
        }
        None
    }
}

fn corners(triangles: &[[u32; 3]]) -> BTreeSet<&u32> {
    triangles.as_flattened().iter().collect()
}
