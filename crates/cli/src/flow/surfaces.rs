//! The water's surface as a mesh.

use std::path::PathBuf;

use anyhow::Result;
use broadleaf::levelset::{self, LevelSetOptions, Recipe};
use broadleaf::{LevelSet, Stream};

use super::{Particles, Scene};
use crate::mesh_solid;

/// In cells. Balls this large leave no gaps among jittered particles half a cell apart.
const RADIUS: f64 = 0.7;

/// Writes each environment's to the file that `path` gives for its number, or for `None` if it is the only one.
pub fn save(
    stream: &Stream,
    scene: &Scene,
    particles: &Particles,
    path: impl Fn(Option<usize>) -> PathBuf,
) -> Result<()> {
    let (size, options) = (scene.voxel_size, LevelSetOptions::new(scene.voxel_size / 2.0)?);
    for environment in 0..scene.environments {
        let [first, end] =
            [environment, environment + 1].map(|id| particles.environments.partition_point(|&own| own < id));
        let balls =
            Recipe::Particles(levelset::Particles::new(&particles.positions[first..end], RADIUS * size));
        let water: LevelSet = LevelSet::new(stream, &balls, &options)?;
        // The water ends a quarter of a cell beyond its last particles.
        let (vertices, faces) =
            mesh_solid::mesh(stream, &water.smooth(stream, 2)?.band().contour(-0.45 * size)?)?;
        broadleaf::io::write_mesh(
            path((scene.environments > 1).then_some(environment as usize)),
            &vertices,
            &faces,
        )?;
    }
    Ok(())
}
