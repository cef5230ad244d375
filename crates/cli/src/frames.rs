//! Two files as the frames of one mesh.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use broadleaf::contact::edges_of;
use broadleaf::device::math::is_finite;
use broadleaf::io::{Mesh, ReadOptions};

pub struct Frames {
    pub start: Vec<[f64; 3]>,
    pub end: Vec<[f64; 3]>,
    pub edges: Vec<[u32; 2]>,
    pub faces: Vec<[u32; 3]>,
}

impl Frames {
    /// Without a second file the mesh stands still.
    pub fn read(
        options: &ReadOptions,
        weld: Option<f64>,
        first: &Path,
        second: Option<&Path>,
    ) -> Result<Self> {
        let mut mesh = options.read_mesh(first)?;
        let (written_count, kept) = (mesh.vertices.len(), weld.map(|distance| mesh.weld(distance)));
        let start = finite(first, &mesh)?;
        let end = match second {
            Some(second) => {
                let written = options.read_mesh(second)?;
                let positions = finite(second, &written)?;
                let has_cells = !(written.triangles.is_empty() && written.edges.is_empty());
                match (weld, kept) {
                    // Positions alone cannot say what is joined, so they follow the first frame.
                    (_, Some(kept)) if !has_cells && positions.len() == written_count => {
                        Ok(kept.into_iter().map(|vertex| positions[vertex as usize]).collect())
                    }
                    (Some(distance), _) if has_cells => follow_welded(&mesh, &written, positions, distance),
                    _ => follow(&mesh, &written, &written, positions),
                }
                .with_context(|| {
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

fn follow_welded(
    mesh: &Mesh,
    written: &Mesh,
    positions: Vec<[f64; 3]>,
    distance: f64,
) -> Result<Vec<[f64; 3]>> {
    let mut later = written.clone();
    let kept = later.weld(distance);
    // Welding has also joined the vertices that are near each other only in this frame.
    if kept.len() < mesh.vertices.len() {
        return follow(mesh, &later, written, positions);
    }
    follow(mesh, &later, &later, kept.into_iter().map(|vertex| positions[vertex as usize]).collect())
}

/// Where each vertex of `mesh` has gone, given the `positions` of the vertices of `written`. That is `later`,
/// before welding if welding left it with fewer vertices than `mesh`.
fn follow(mesh: &Mesh, later: &Mesh, written: &Mesh, positions: Vec<[f64; 3]>) -> Result<Vec<[f64; 3]>> {
    let (one, other) = (mesh.vertices.len(), later.vertices.len());
    if one != other {
        return unweld(mesh, later, written, &positions)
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

/// Vertices that meet in a later frame are welded there, and are told apart by the corners that they are.
fn unweld(mesh: &Mesh, later: &Mesh, written: &Mesh, positions: &[[f64; 3]]) -> Option<Vec<[f64; 3]>> {
    if later.vertices.len() > mesh.vertices.len() || later.triangles.len() != mesh.triangles.len() {
        return None;
    }
    let [corners, welded, originals] = [mesh, later, written].map(|frame| frame.triangles.as_flattened());
    let mut successors = vec![None; mesh.vertices.len()];
    for ((&vertex, &welded), &original) in corners.iter().zip(welded).zip(originals) {
        let (successor, earliest) = successors[vertex as usize].get_or_insert((welded, original));
        if *successor != welded {
            return None;
        }
        // Welding keeps the earliest, in the first frame too.
        *earliest = original.min(*earliest);
    }
    successors.into_iter().map(|successor| Some(positions[successor?.1 as usize])).collect()
}

fn finite(path: &Path, mesh: &Mesh) -> Result<Vec<[f64; 3]>> {
    let vertices = mesh.vertices.clone().into_f64();
    match vertices.iter().position(|&vertex| !is_finite(vertex)) {
        Some(vertex) => bail!("{}: vertex {vertex} is not finite", path.display()),
        None => Ok(vertices),
    }
}
