//! The cells' pressures and velocities as `.nvdb` grids.

use std::path::Path;

use anyhow::Result;
use broadleaf::cells::Relation;
use broadleaf::volume::{Codec, Contents, Coord};
use broadleaf::{Fluid, Stream, Transform, Volume, VolumeOptions};

use super::Scene;

#[derive(Clone, Default)]
struct Cells {
    coords: Vec<Coord>,
    pressures: Vec<f32>,
    velocities: Vec<[f32; 3]>,
}

/// Each environment gets its own two grids, since the fluid's one volume has them moved apart.
pub fn save(stream: &Stream, fluid: &Fluid, scene: &Scene, path: &Path) -> Result<()> {
    // Counting voxels from the domain's corner puts a grid in one upper node, where it would straddle eight.
    let first = scene.domain_corner().map(|along| (along / scene.voxel_size).floor() as i32);
    let origin = first.map(|cell| f64::from(cell) * scene.voxel_size);
    let options = VolumeOptions::new(Transform::uniform(scene.voxel_size)?.with_origin(origin)?);

    let mut grids = Vec::new();
    for (environment, cells) in by_environment(stream, fluid, scene, first)?.iter().enumerate() {
        let suffix = if scene.environments > 1 { format!("_{environment}") } else { String::new() };
        let build = |name: &str, contents: Contents| {
            let options = options.clone().contents(contents).name(format!("{name}{suffix}"));
            Volume::from_points(stream, &cells.coords, &options)
        };
        let (pressure, velocity) =
            (build("pressure", Contents::values(0.0f32))?, build("velocity", Contents::values([0.0f32; 3]))?);
        pressure.store(stream, &cells.coords, &cells.pressures)?;
        velocity.store(stream, &cells.coords, &cells.velocities)?;
        grids.extend([pressure, velocity]);
    }
    Ok(Volume::save_all(stream, &grids.iter().map(|grid| &**grid).collect::<Vec<_>>(), path, Codec::None)?)
}

fn by_environment(stream: &Stream, fluid: &Fluid, scene: &Scene, first: Coord) -> Result<Vec<Cells>> {
    let table = |relation| -> Result<Vec<i32>> { Ok(fluid.grid().table(stream, relation)?.to_vec(stream)?) };
    let (coords, owners, corners) =
        (table(Relation::CellCoords)?, table(Relation::CellEnvironments)?, table(Relation::CellVertices)?);
    let vertex_velocities = fluid.vertex_velocities(stream)?;

    let mut environments = vec![Cells::default(); scene.environments as usize];
    for (cell, pressure) in fluid.pressures(stream)?.into_iter().enumerate() {
        let around = corners[8 * cell..][..8].iter().map(|&vertex| vertex_velocities[vertex as usize]);
        let cells = &mut environments[owners[cell] as usize];
        cells.coords.push([0, 1, 2].map(|axis| coords[3 * cell + axis] - first[axis]));
        cells.pressures.push(pressure);
        cells.velocities.push([0, 1, 2].map(|axis| around.clone().map(|at| at[axis]).sum::<f32>() / 8.0));
    }
    Ok(environments)
}
