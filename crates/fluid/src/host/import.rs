//! Checking the particles at the start, and copying them in.

use broadleaf_algorithms::require;
use broadleaf_device::{Buffer, Stream, Table};

use super::memory::Lasting;
use crate::frame::{FindAnchor, local};
use crate::particles::ImportParticles;
use crate::{Error, FluidOptions, Method, Result, Start};

/// The default domain's reach, in cells. There an `f32` still has 8 bits within a cell.
const REACH: f32 = 32_768.0;
/// Within this many cells of the world's origin, where an `f32` has 11 bits within a cell, that is the frame's too.
const NEAR: f64 = 4096.0;

/// The origin of the solver's frame. It is a leaf's first voxel, so the cells are those of the world.
fn choose_origin(
    stream: &Stream,
    positions: Table<'_>,
    mask: Table<'_>,
    voxel_size: f64,
) -> Result<[f64; 3]> {
    let anchor = Buffer::zeros(stream, 1)?;
    stream.launch_blocks(1, FindAnchor { positions, mask, anchor: anchor.slice_mut() })?;
    let cell = anchor.get(stream, 0)?.map(|c| c / voxel_size);
    Ok(if cell.iter().all(|c| c.abs() <= NEAR) {
        [0.0; 3]
    } else {
        cell.map(|c| (c / 8.0).round() * 8.0 * voxel_size)
    })
}

pub(crate) fn import(stream: &Stream, start: &Start<'_>, options: &FluidOptions) -> Result<Lasting> {
    let (rows, count) = (start.positions.table()?.rows(), start.environment_count);
    require!((1..=1 << 24).contains(&count), "there can be from 1 to 16777216 environments, not {count}");
    require!(!start.positions.table()?.is_absent(), "the positions must have 3 columns");
    for (name, array, columns) in [
        ("positions", &start.positions, 3),
        ("velocities", &start.velocities, 3),
        ("affine matrices", &start.affine, 9),
    ] {
        let table = array.table()?;
        let shape @ (found_rows, found_columns) = (table.rows(), table.columns());
        require!(
            shape == (rows, columns) || table.is_absent(),
            "the {name} must be {rows} rows of {columns} numbers, not {found_rows} of {found_columns}"
        );
    }
    let (given_positions, given_mask) =
        (start.positions.resolve(stream)?, start.mask.resolve_integers(stream, "mask", rows)?);
    let origin = choose_origin(stream, given_positions, given_mask, options.voxel_size)?;
    let reach = REACH * options.voxel_size as f32;
    let domain = options
        .domain
        .map_or([[-reach; 3], [reach; 3]], |corners| corners.map(|corner| local(origin, corner)));
    let lasting = Lasting::new(stream, rows as usize, count as usize, origin, domain)?;
    for (offsets, given) in
        lasting.solid_offsets.iter().zip(start.solid_offsets).filter(|(_, given)| !given.is_empty())
    {
        require!(options.method == Method::Staggered, "the nodal method has no moving solids");
        require!(given.len() == offsets.len(), "there are {} offsets for {count} environments", given.len());
        offsets.write(stream, given)?;
    }
    let rejects = Buffer::zeros(stream, 4)?;
    let kernel = ImportParticles {
        particles: lasting.particles(),
        environments: lasting.environments.slice_mut(),
        given_positions,
        given_velocities: start.velocities.resolve(stream)?,
        given_affine: start.affine.resolve(stream)?,
        given_mask,
        given_environments: start.environments.resolve_integers(stream, "environments", rows)?,
        origin,
        environment_count: count,
        rejects: rejects.slice_mut(),
    };
    stream.launch(rows as usize, kernel)?;
    let faults = [
        "a position that is not finite",
        "a velocity or a gradient that is not finite",
        "an environment outside the count",
        "a position more than 32768 cells from the first particle, where f32 would lose its place in a cell",
    ];
    // Outside a domain that the user gave, a particle is only masked out.
    let errors = if options.domain.is_some() { &faults[..3] } else { &faults };
    for (rejects, fault) in rejects.to_vec(stream)?.iter().zip(errors) {
        if let Some(particle) = rejects.first() {
            return Err(Error::Invalid(format!("particle {particle} has {fault}")));
        }
    }
    lasting.sync_positions(stream, false)?;
    Ok(lasting)
}
