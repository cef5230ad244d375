//! Point and mesh files, and the command.

use std::ffi::OsString;
use std::path::PathBuf;

use broadleaf::device::ScalarType;
use broadleaf::io::{Positions, ReadOptions};
use pyo3::prelude::*;

use crate::error::{Result, detached};
use crate::records::{Named, named};
use crate::view::View;

fn view_of(positions: Positions) -> Result<View> {
    match positions {
        Positions::F32(rows) => View::of_vec(rows, ScalarType::F32),
        other => View::of_vec(other.into_f64(), ScalarType::F64),
    }
}

fn limited(max_bytes: Option<u64>) -> ReadOptions {
    max_bytes.into_iter().fold(ReadOptions::new(), ReadOptions::max_bytes)
}

#[pyfunction]
pub fn read_points(path: PathBuf, max_bytes: Option<u64>) -> Result<View> {
    detached(|| view_of(limited(max_bytes).read_points(path)?))
}

#[pyfunction]
pub fn read_mesh(
    py: Python<'_>,
    path: PathBuf,
    max_bytes: Option<u64>,
    weld: Option<f64>,
) -> Result<Named<'_>> {
    let options = weld.into_iter().fold(limited(max_bytes), ReadOptions::weld);
    let mesh = detached(|| Ok(options.read_mesh(path)?))?;
    Ok(named!(py,;
        vertices = view_of(mesh.vertices)?,
        triangles = View::of_vec(mesh.triangles, ScalarType::I32)?,
        edges = View::of_vec(mesh.edges, ScalarType::I32)?
    ))
}

/// Without faces it writes points.
#[pyfunction]
pub fn write_mesh(path: PathBuf, vertices: &View, faces: Option<&View>) -> Result<()> {
    detached(|| {
        let vertices = match vertices.scalar {
            ScalarType::F32 => Positions::F32(vertices.to_vec()?),
            _ => Positions::F64(vertices.to_vec()?),
        };
        Ok(match faces {
            Some(faces) => broadleaf::io::write_mesh(path, &vertices, &faces.to_vec()?),
            None => broadleaf::io::write_points(path, &vertices),
        }?)
    })
}

#[pyfunction]
pub fn run_command(arguments: Vec<OsString>) -> Result<u8> {
    detached(|| Ok(broadleaf_cli::run(arguments)))
}
