//! The level set that `--collider` names.

use std::path::Path;

use anyhow::{Result, bail};
use broadleaf::sampling::{Field, Interpolation};
use broadleaf::volume::LoadOptions;
use broadleaf::{Stream, Volume};

pub struct Solid(pub Volume);

impl Solid {
    /// The file may hold other grids beside its one level set.
    pub fn load(stream: &Stream, path: &Path, options: &LoadOptions) -> Result<Self> {
        let (mut level_sets, others): (Vec<_>, Vec<_>) = Volume::load_with(stream, path, options)?
            .into_iter()
            .partition(|grid| grid.background::<f32>().is_ok_and(|background| background != 0.0));
        let list = |grids: &[Volume]| {
            let describe = |grid: &Volume| {
                let fault = if grid.background::<f32>().is_ok_and(|value| value == 0.0) {
                    ", background 0"
                } else {
                    ""
                };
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
