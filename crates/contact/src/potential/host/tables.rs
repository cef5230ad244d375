//! A mesh's adjacency and areas, which are worked out once, on the host.

use crate::CollisionMesh;
use broadleaf_algorithms::require;
use broadleaf_device::math::is_finite;
use broadleaf_device::{Buffer, Stream};
use broadleaf_geometry::Point;
use broadleaf_geometry::vector::{cross, length, sub};

use crate::Result;
use crate::potential::active::MeshTables;

/// The owner of [`MeshTables`].
pub(super) struct Tables {
    corners: Buffer<[u32; 3]>,
    adjacent: Buffer<u32>,
    adjacent_starts: Buffer<u32>,
    areas: Buffer<f64>,
    pub rest: Buffer<Point>,
    /// The first vertex, edge and face among the items.
    pub firsts: [u32; 3],
    /// The length of the diagonal of the bounding box at rest.
    pub diagonal: f64,
}

impl Tables {
    pub fn new(stream: &Stream, mesh: &CollisionMesh, is_area_weighted: bool) -> Result<Self> {
        mesh.expect_all_edges()?;
        let rest: Vec<_> = mesh.motion(stream)?.0.into_iter().map(|[start, _]| start).collect();
        let unsound = rest.iter().position(|&point| !is_finite(point));
        require!(unsound.is_none(), "vertex {} is not finite at rest", unsound.unwrap_or(0));
        let (edges, faces) = (mesh.edges(), mesh.faces());
        let firsts = [0, rest.len(), rest.len() + edges.len()].map(|first| first as u32);

        let mut adjacent = vec![Vec::new(); firsts[2] as usize + faces.len()];
        for (edge, &[start, end]) in (firsts[1]..).zip(&edges) {
            require!(start != end, "edge {} has vertex {start} at both ends", edge - firsts[1]);
            adjacent[start as usize].push(edge);
            adjacent[end as usize].push(edge);
        }
        for (face, corners) in faces.iter().enumerate() {
            for side in 0..3 {
                let [from, to, opposite] = [0, 1, 2].map(|turn| corners[(side + turn) % 3]);
                require!(from != to, "face {face} has vertex {from} twice");
                // The end with fewer edges is searched, so that a fan of many faces takes linear time.
                let [from, to] = if adjacent[from as usize].len() <= adjacent[to as usize].len() {
                    [from, to]
                } else {
                    [to, from]
                };
                let leads_there = |edge: &u32| edges[(edge - firsts[1]) as usize].contains(&to);
                let edge =
                    adjacent[from as usize].iter().copied().find(leads_there).expect("each side is an edge");
                adjacent[firsts[2] as usize + face].push(edge);
                if !adjacent[edge as usize].contains(&opposite) {
                    adjacent[edge as usize].push(opposite);
                }
            }
        }

        let areas = if is_area_weighted {
            areas(&rest, &edges, &faces, &adjacent[firsts[2] as usize..])
        } else {
            Vec::new()
        };
        let vertices = (0..firsts[1]).map(|vertex| [vertex; 3]);
        let corners: Vec<_> =
            vertices.chain(edges.iter().map(|&[start, end]| [start, end, end])).chain(faces).collect();
        let ends = adjacent.iter().scan(0, |end, own| {
            *end += own.len() as u32;
            Some(*end)
        });
        let extent = |axis: usize| {
            let along = || rest.iter().map(|point| point[axis]);
            along().reduce(f64::max).unwrap_or(0.0) - along().reduce(f64::min).unwrap_or(0.0)
        };
        Ok(Self {
            corners: Buffer::from_slice(stream, &corners)?,
            adjacent_starts: Buffer::from_slice(stream, &[0].into_iter().chain(ends).collect::<Vec<_>>())?,
            adjacent: Buffer::from_slice(stream, &adjacent.concat())?,
            areas: Buffer::from_slice(stream, &areas)?,
            diagonal: length([0, 1, 2].map(extent)),
            rest: Buffer::from_slice(stream, &rest)?,
            firsts,
        })
    }

    pub fn items(&self) -> u32 {
        self.corners.len() as u32
    }

    pub fn view(&self) -> MeshTables<'_> {
        MeshTables {
            corners: self.corners.slice(),
            adjacent: self.adjacent.slice(),
            adjacent_starts: self.adjacent_starts.slice(),
            areas: self.areas.slice(),
            rest: self.rest.slice(),
            first_edge: self.firsts[1],
            first_face: self.firsts[2],
        }
    }
}

/// A vertex or an edge has a third of each of its faces. Without one, an edge has its length, and a vertex half of each edge's, or else 1.
fn areas(rest: &[Point], edges: &[[u32; 2]], faces: &[[u32; 3]], sides: &[Vec<u32>]) -> Vec<f64> {
    let side = |from: u32, to: u32| sub(rest[to as usize], rest[from as usize]);
    let (mut of_faces, mut of_edges) =
        (vec![None; rest.len() + edges.len()], vec![None; rest.len() + edges.len()]);
    for (corners @ &[a, b, c], sides) in faces.iter().zip(sides) {
        let third = length(cross(side(a, b), side(a, c))) / 6.0;
        corners.iter().chain(sides).for_each(|&item| *of_faces[item as usize].get_or_insert(0.0) += third);
    }
    for (item, &[start, end]) in (rest.len()..).zip(edges) {
        let length = length(side(start, end));
        of_edges[item] = Some(length);
        for vertex in [start, end] {
            *of_edges[vertex as usize].get_or_insert(0.0) += 0.5 * length;
        }
    }
    of_faces.into_iter().zip(of_edges).map(|(area, length)| area.or(length).unwrap_or(1.0)).collect()
}
