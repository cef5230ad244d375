//! Two files as the frames of one mesh.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use broadleaf::contact::edges_of;
use broadleaf::io::{Mesh, ReadOptions};

pub struct Frames {
    pub start: Vec<[f64; 3]>,
    pub end: Vec<[f64; 3]>,
    pub edges: Vec<[u32; 2]>,
    pub faces: Vec<[u32; 3]>,
}

impl Frames {
    /// Without a second file the mesh stands still.
    pub fn read(options: &ReadOptions, first: &Path, second: Option<&Path>) -> Result<Self> {
        let mesh = options.read_mesh(first)?;
        let start = finite(first, &mesh)?;
        let end = match second {
            Some(second) => {
                let later = options.read_mesh(second)?;
                follow(&mesh, &later, finite(second, &later)?).with_context(|| {
                    format!("{} and {} are not frames of one mesh", first.display(), second.display())
                })?
            }
            None => start.clone(),
        };
        // A line is a triangle with no area, so this lists each edge once.
        let all: Vec<_> =
            mesh.triangles.iter().copied().chain(mesh.edges.iter().map(|&[a, b]| [a, b, b])).collect();
        Ok(Self { start, end, edges: edges_of(&all), faces: mesh.triangles })
    }
}

/// Where each vertex of `mesh` has gone, given the `positions` of the vertices of `later`.
fn follow(mesh: &Mesh, later: &Mesh, positions: Vec<[f64; 3]>) -> Result<Vec<[f64; 3]>> {
    let (one, other) = (mesh.vertices.len(), positions.len());
    if one != other {
        return unweld(mesh, later, &positions)
            .with_context(|| format!("they have {one} and {other} vertices"));
    }
    // A later frame may hold positions alone.
    if !later.triangles.is_empty() {
        let (one, other) = (&mesh.triangles, &later.triangles);
        ensure!(one.len() == other.len(), "they have {} and {} triangles", one.len(), other.len());
        if let Some(face) = mesh.first_differing_triangle(later) {
            bail!("triangle {face} is {:?} and {:?}", one[face], other[face]);
        }
    }
    ensure!(later.edges.is_empty() || later.edges == mesh.edges, "their lines differ");
    Ok(positions)
}

/// Vertices that meet in a later STL file are welded there, and are told apart by the corners that they are.
fn unweld(mesh: &Mesh, later: &Mesh, positions: &[[f64; 3]]) -> Option<Vec<[f64; 3]>> {
    if positions.len() > mesh.vertices.len() || later.triangles.len() != mesh.triangles.len() {
        return None;
    }
    let mut successors = vec![None; mesh.vertices.len()];
    for (&vertex, &successor) in mesh.triangles.as_flattened().iter().zip(later.triangles.as_flattened()) {
        if *successors[vertex as usize].get_or_insert(successor) != successor {
            return None;
        }
    }
    successors.into_iter().map(|successor| Some(positions[successor? as usize])).collect()
}

fn finite(path: &Path, mesh: &Mesh) -> Result<Vec<[f64; 3]>> {
    let vertices = mesh.vertices.clone().into_f64();
    match vertices.iter().position(|vertex| !vertex.iter().all(|c| c.is_finite())) {
        Some(vertex) => bail!("{}: vertex {vertex} is not finite", path.display()),
        None => Ok(vertices),
    }
}
