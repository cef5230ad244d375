//! The level set that `--collider` names.

use std::ffi::OsStr;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use broadleaf::levelset::LevelSetOptions;
use broadleaf::sampling::{Field, Interpolation};
use broadleaf::volume::LoadOptions;
use broadleaf::{Stream, Volume};

use crate::limit::LimitArgument;
use crate::mesh_solid;

pub struct Solid(pub Volume);

impl Solid {
    /// The level set of a mesh, with voxels half as wide as the fluid's cells, or else a stored one.
    pub fn open(stream: &Stream, path: &Path, limit: &LimitArgument, cell_size: f64) -> Result<Self> {
        let is_mesh = |extension: &OsStr| {
            ["ply", "obj", "stl", "off"].iter().any(|known| extension.eq_ignore_ascii_case(known))
        };
        if !path.extension().is_some_and(is_mesh) {
            return Self::load(stream, path, &limit.load_options());
        }
        let (mesh, voxel_size) = (limit.options().read_mesh(path)?, cell_size / 2.0);
        let solid = mesh_solid::level_set(
            stream,
            &mesh.vertices.into_f64(),
            &mesh.triangles,
            LevelSetOptions::new(voxel_size)?,
            [voxel_size, 4.0],
        )
        .with_context(|| path.display().to_string())?;
        ensure!(
            solid.measures(stream)?[0].volume > 0.0,
            "{}: the mesh has no inside, or is thinner than half a cell",
            path.display()
        );
        Ok(Self(solid.into_volume()))
    }

    /// The file may hold other grids beside its one level set.
    fn load(stream: &Stream, path: &Path, options: &LoadOptions) -> Result<Self> {
        let (mut level_sets, others): (Vec<_>, Vec<_>) = Volume::load_with(stream, path, options)?
            .into_iter()
            .partition(|grid| grid.background::<f32>().is_ok_and(|background| background != 0.0));
        let list = |grids: &[Volume]| {
            let describe = |grid: &Volume| {
                let is_zero = grid.background::<f32>().is_ok_and(|value| value == 0.0);
                let fault = if is_zero { ", background 0" } else { "" };
                format!("{:?} ({}{fault})", grid.name(), grid.grid_type().name())
            };
            grids.iter().map(describe).collect::<Vec<_>>().join(", ")
        };
        match level_sets.len() {
            1 => Ok(Self(level_sets.remove(0))),
            0 => bail!(
                "{}: a collider must be a level set, a float grid whose background is not 0; this file has {}",
                path.display(),
                if others.is_empty() { "no grid".into() } else { list(&others) }
            ),
            count => bail!(
                "{}: a collider must be one level set; this file has {count}: {}",
                path.display(),
                list(&level_sets)
            ),
        }
    }

    /// They are negative inside it.
    pub fn distances(&self, stream: &Stream, points: &[[f32; 3]]) -> Result<Vec<f32>> {
        Ok(Field::stored(&self.0)?.sample(stream, points, Interpolation::Trilinear)?.to_vec(stream)?)
    }
}
