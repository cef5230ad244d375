//! Vertices, and what joins them.

use crate::Positions;

/// A triangle mesh. Indices count from 0, and each is less than the number of vertices.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Mesh {
    /// Every vertex of the file, in its order.
    pub vertices: Positions,
    /// The faces in the file's order, each polygon as a fan around its first corner.
    pub triangles: Vec<[u32; 3]>,
    /// The segments of the file's lines, edges and two-cornered faces. The sides of triangles are not added.
    pub edges: Vec<[u32; 2]>,
}

/// What a run of vertex indices describes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Shape {
    Polygon,
    Polyline,
}

impl Mesh {
    pub(crate) fn unconnected(vertices: Positions) -> Self {
        Self { vertices, triangles: Vec::new(), edges: Vec::new() }
    }

    pub(crate) fn connect(&mut self, shape: Shape, corners: &[u32]) -> Result<(), String> {
        match (shape, corners) {
            (_, [] | [_]) => {
                return Err(format!("a face or line needs at least 2 vertices, not {}", corners.len()));
            }
            (Shape::Polyline, _) | (Shape::Polygon, [_, _]) => {
                self.edges.extend(corners.windows(2).map(|ends| [ends[0], ends[1]]));
            }
            (Shape::Polygon, [hub, rim @ ..]) => {
                self.triangles.extend(rim.windows(2).map(|side| [*hub, side[0], side[1]]));
            }
        }
        Ok(())
    }
}
