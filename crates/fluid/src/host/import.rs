//! Checking the particles at the start, and copying them in.

use broadleaf_device::{Buffer, Stream};

use super::error::expect;
use super::memory::Lasting;
use crate::particles::ImportParticles;
use crate::{FluidOptions, Result, Start};

pub(crate) fn import(stream: &Stream, start: &Start<'_>, options: &FluidOptions) -> Result<Lasting> {
    let (rows, count) = (start.positions.table()?.rows(), start.environment_count);
    expect((1..=1 << 24).contains(&count), || {
        format!("there can be from 1 to 16777216 environments, not {count}")
    })?;
    expect(!start.positions.table()?.is_absent(), || "the positions must have 3 columns".into())?;
    for (name, array, columns) in [
        ("positions", &start.positions, 3),
        ("velocities", &start.velocities, 3),
        ("affine matrices", &start.affine, 9),
    ] {
        let table = array.table()?;
        let fits = (table.rows(), table.columns()) == (rows, columns) || table.is_absent();
        expect(fits, || {
            format!(
                "the {name} must be {rows} rows of {columns} numbers, not {} of {}",
                table.rows(),
                table.columns()
            )
        })?;
    }
    for (name, array) in [("mask", &start.mask), ("environments", &start.environments)] {
        let table = array.table()?;
        let fits =
            (table.rows(), table.columns()) == (rows, 1) && !table.scalar().is_float() || table.is_absent();
        expect(fits, || format!("the {name} must be {rows} integers"))?;
    }

    let (lasting, first_bad) =
        (Lasting::new(stream, rows as usize, count as usize)?, Buffer::from_slice(stream, &[u32::MAX; 3])?);
    let [positions, velocities, affine, mask, environments] = &mut [const { None }; 5];
    let kernel = ImportParticles {
        particles: lasting.particles(options.domain),
        environments: lasting.environments.slice_mut(),
        given_positions: start.positions.resolve(stream, positions)?,
        given_velocities: start.velocities.resolve(stream, velocities)?,
        given_affine: start.affine.resolve(stream, affine)?,
        given_mask: start.mask.resolve(stream, mask)?,
        given_environments: start.environments.resolve(stream, environments)?,
        environment_count: count,
        first_bad: first_bad.slice_mut(),
    };
    stream.launch(rows as usize, kernel)?;
    let faults = [
        "a position that is not finite",
        "a velocity or a gradient that is not finite",
        "an environment outside the count",
    ];
    for (particle, fault) in first_bad.to_vec(stream)?.into_iter().zip(faults) {
        expect(particle == u32::MAX, || format!("particle {particle} has {fault}"))?;
    }
    Ok(lasting)
}
