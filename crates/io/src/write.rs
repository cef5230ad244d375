//! Writing meshes and points, with all their digits.

use std::io::{self, Write};
use std::path::Path;

use crate::output::write_atomically;
use crate::{Error, Positions, Result};

type Faces<'a> = Option<&'a [[u32; 3]]>;
type Writer = fn(&mut dyn Write, &Positions, Faces<'_>) -> io::Result<()>;

/// Writes a mesh as binary PLY, OBJ or STL, by the name's extension. STL is binary if `f32` holds the vertices exactly, and
/// else text. A failure leaves an existing file as it was.
pub fn write_mesh(path: impl AsRef<Path>, vertices: &Positions, triangles: &[[u32; 3]]) -> Result<()> {
    write(path.as_ref(), &[("ply", ply), ("obj", obj), ("stl", stl)], vertices, Some(triangles))
}

/// Writes points as binary PLY, OBJ, XYZ or CSV, in the same way.
pub fn write_points(path: impl AsRef<Path>, points: &Positions) -> Result<()> {
    let xyz: Writer = |file, points, _| rows(file, points, "", ' ');
    let csv: Writer = |file, points, _| writeln!(file, "x,y,z").and_then(|()| rows(file, points, "", ','));
    write(path.as_ref(), &[("ply", ply), ("obj", obj), ("xyz", xyz), ("csv", csv)], points, None)
}

fn write(path: &Path, formats: &[(&str, Writer)], vertices: &Positions, faces: Faces<'_>) -> Result<()> {
    let invalid = |cause: String| Error::Invalid { path: path.into(), cause };
    let extension = path.extension().unwrap_or_default();
    let Some((_, writer)) = formats.iter().find(|(own, _)| extension.eq_ignore_ascii_case(own)) else {
        let known: Vec<_> = formats.iter().map(|(own, _)| format!(".{own}")).collect();
        return Err(invalid(format!("the name must end with one of {}", known.join(", "))));
    };
    let (indices, count) = (faces.unwrap_or_default().as_flattened(), vertices.len());
    if let Some(at) = indices.iter().position(|&vertex| vertex as usize >= count.min(1 << 31)) {
        return Err(invalid(format!(
            "face {} has vertex {}, and there are {count} vertices",
            at / 3,
            indices[at]
        )));
    }
    write_atomically(path, |file| writer(file, vertices, faces))
        .map_err(|cause| Error::Io { path: path.into(), cause })
}

/// Text is read as `f64`, so it has the digits that give the very same number there.
fn rows(file: &mut dyn Write, positions: &Positions, prefix: &str, separator: char) -> io::Result<()> {
    let mut all = (0..positions.len()).map(|at| positions.get(at));
    all.try_for_each(|[x, y, z]| writeln!(file, "{prefix}{x:?}{separator}{y:?}{separator}{z:?}"))
}

fn obj(file: &mut dyn Write, vertices: &Positions, faces: Faces<'_>) -> io::Result<()> {
    // An empty file would be taken for a damaged one.
    writeln!(file, "# {} vertices", vertices.len())?;
    rows(file, vertices, "v ", ' ')?;
    faces
        .unwrap_or_default()
        .iter()
        .try_for_each(|[a, b, c]| writeln!(file, "f {} {} {}", a + 1, b + 1, c + 1))
}

fn ply(file: &mut dyn Write, vertices: &Positions, faces: Faces<'_>) -> io::Result<()> {
    let scalar = if matches!(vertices, Positions::F32(_)) { "float" } else { "double" };
    writeln!(file, "ply\nformat binary_little_endian 1.0\nelement vertex {}", vertices.len())?;
    ["x", "y", "z"].iter().try_for_each(|axis| writeln!(file, "property {scalar} {axis}"))?;
    if let Some(faces) = faces {
        writeln!(file, "element face {}\nproperty list uchar int vertex_indices", faces.len())?;
    }
    writeln!(file, "end_header")?;
    match vertices {
        Positions::F32(rows) => {
            rows.iter().try_for_each(|row| file.write_all(row.map(f32::to_le_bytes).as_flattened()))
        }
        Positions::F64(rows) => {
            rows.iter().try_for_each(|row| file.write_all(row.map(f64::to_le_bytes).as_flattened()))
        }
    }?;
    faces.unwrap_or_default().iter().try_for_each(|face| {
        file.write_all(&[3])?;
        file.write_all(face.map(u32::to_le_bytes).as_flattened())
    })
}

fn stl(file: &mut dyn Write, vertices: &Positions, faces: Faces<'_>) -> io::Result<()> {
    let faces = faces.unwrap_or_default();
    let mut facets = faces.iter().map(|face| {
        let [a, b, c] = face.map(|vertex| vertices.get(vertex as usize));
        let across = |u: usize, v: usize| (b[u] - a[u]) * (c[v] - a[v]) - (b[v] - a[v]) * (c[u] - a[u]);
        let normal @ [x, y, z] = [across(1, 2), across(2, 0), across(0, 1)];
        [normal.map(|part| part / x.hypot(y).hypot(z).max(f64::MIN_POSITIVE)), a, b, c]
    });
    let is_single =
        facets.clone().all(|facet| facet[1..].as_flattened().iter().all(|&c| f64::from(c as f32) == c));
    if let (true, Ok(count)) = (is_single, u32::try_from(faces.len())) {
        file.write_all(&[0; 80])?;
        file.write_all(&count.to_le_bytes())?;
        return facets.try_for_each(|facet| {
            file.write_all(
                facet.map(|row| row.map(|c| (c as f32).to_le_bytes())).as_flattened().as_flattened(),
            )?;
            file.write_all(&[0; 2])
        });
    }
    writeln!(file, "solid mesh")?;
    for [[x, y, z], corners @ ..] in facets {
        writeln!(file, "facet normal {x:e} {y:e} {z:e}\nouter loop")?;
        corners.iter().try_for_each(|[x, y, z]| writeln!(file, "vertex {x:e} {y:e} {z:e}"))?;
        writeln!(file, "endloop\nendfacet")?;
    }
    writeln!(file, "endsolid mesh")
}
