//! `sph_step DEVICE POSITIONS VELOCITIES FORCES`: our side of the benchmark's SPH step. It writes the forces and prints the milliseconds.

mod timing;

use broadleaf_device::{Buffer, Stream};
use broadleaf_io::{Positions, read_points, write_points};
use broadleaf_neighbors::{GridOptions, HashGrid};
use broadleaf_testkit::Outcome;
use broadleaf_user_kernels::{Particles, SphDensities, SphForces};

fn read(stream: &Stream, path: &str) -> Outcome<Buffer<[f32; 3]>> {
    let rows: Vec<_> = read_points(path)?.into_f64().iter().map(|row| row.map(|c| c as f32)).collect();
    Ok(Buffer::from_slice(stream, &rows)?)
}

fn main() -> Outcome {
    let [_, device, positions, velocities, result] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: sph_step DEVICE POSITIONS VELOCITIES FORCES".into());
    };
    let stream = Stream::new(&device.parse()?)?;
    let (positions, velocities) = (read(&stream, positions)?, read(&stream, velocities)?);
    let (count, mut grid) = (positions.len(), HashGrid::new(&stream, &positions, &GridOptions::new(1.0))?);
    let (states, forces) = (Buffer::zeros(&stream, count)?, Buffer::zeros(&stream, count)?);
    let ms = timing::time_ms(&stream, |stream| {
        grid.rebuild(stream, &positions)?;
        let particles = Particles { grid: grid.view_within(1.0)?, states: states.slice_mut() };
        stream.launch(count, SphDensities { particles, velocities: velocities.slice() })?;
        Ok(stream.launch(count, SphForces { particles, forces: forces.slice_mut() })?)
    })?;
    write_points(result, &Positions::F32(forces.to_vec(&stream)?))?;
    println!("{ms}");
    Ok(())
}
