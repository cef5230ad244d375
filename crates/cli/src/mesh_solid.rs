//! Between the meshes of files and level sets.

use anyhow::{Result, ensure};
use broadleaf::io::Positions;
use broadleaf::levelset::{Contour, Isosurface, LevelSetOptions};
use broadleaf::volume::Counts;
use broadleaf::{LevelSet, Stream, Transform};
use broadleaf_geometry::vector::{cross, length_squared, sub};
use indicatif::HumanBytes;

use crate::memory;

/// A value in the grid, and one in the build's scratch.
const BYTES_A_VOXEL: f64 = 8.4;

/// Voxel (0, 0, 0) is at the origin, unless this vertex of a mesh is too far from there for `i32`. Then it moves to the vertex, by whole voxels.
pub fn placement(vertex: [f64; 3], voxel_size: f64) -> Result<Transform> {
    let is_far = |voxel: &f64| voxel.is_finite() && voxel.abs() > f64::from(1 << 30);
    let origin =
        vertex.map(|along| Some((along / voxel_size).round()).filter(is_far).unwrap_or(0.0) * voxel_size);
    Ok(Transform::uniform(voxel_size)?.with_origin(origin)?)
}

/// Refuses a voxel size that cannot fit, before any work is spent on it.
pub fn level_set(
    stream: &Stream,
    vertices: &[[f64; 3]],
    triangles: &[[u32; 3]],
    options: LevelSetOptions,
    [voxel_size, half_width]: [f64; 2],
) -> Result<LevelSet> {
    const REMEDY: &str = "give a larger --voxel-size";
    let area = |face: &[u32; 3]| {
        let [a, b, c] = face.map(|vertex| vertices[vertex as usize]);
        0.5 * length_squared(cross(sub(b, a), sub(c, a))).sqrt()
    };
    // Leaves are stored whole, so a band takes at least 7 voxels more than its width.
    let voxels = triangles.iter().map(area).filter(|area| area.is_finite()).sum::<f64>() / voxel_size.powi(2)
        * (2.0 * half_width + 7.0);
    let (needed, (owner, memory)) = (voxels * BYTES_A_VOXEL, memory::of(&stream.device()));
    let estimate = format!("that would be about {voxels:.1e} voxels in {}", HumanBytes(needed as u64));
    ensure!(
        memory.is_none_or(|memory| needed <= memory as f64),
        "{estimate}, and {owner} has {}; {REMEDY}",
        HumanBytes(memory.unwrap_or(0))
    );
    ensure!(
        voxels <= Counts::LIMIT.voxels.into(),
        "{estimate}, and a volume holds {:.1e}; {REMEDY}",
        f64::from(Counts::LIMIT.voxels)
    );
    Ok(LevelSet::from_mesh(stream, vertices, triangles, &options.half_width(half_width))?)
}

/// Its vertices are `f32` where that holds their digits.
pub fn mesh(stream: &Stream, contour: &Contour<'_>) -> Result<(Positions, Vec<[u32; 3]>)> {
    Ok(if contour.needs_f64(stream)? {
        let mesh = Isosurface::<f64>::new(stream, contour)?;
        (Positions::F64(mesh.vertices(stream)?.to_vec(stream)?), mesh.faces(stream)?.to_vec(stream)?)
    } else {
        let mesh = Isosurface::<f32>::new(stream, contour)?;
        (Positions::F32(mesh.vertices(stream)?.to_vec(stream)?), mesh.faces(stream)?.to_vec(stream)?)
    })
}
