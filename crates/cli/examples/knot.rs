//! Writes the sample point cloud and mesh, a tube around a trefoil knot:
//!
//! ```sh
//! cargo run -p broadleaf-cli --example knot -- samples/knot.ply samples/knot-mesh.ply
//! ```

use std::f64::consts::TAU;
use std::path::Path;

use anyhow::{Context, Result};
use broadleaf::io::Positions;

const RINGS: usize = 520;
const POINTS_PER_RING: usize = 46;
const TUBE_RADIUS: f64 = 0.45;

type Vector = [f64; 3];

fn centre_line(t: f64) -> Vector {
    [t.sin() + 2.0 * (2.0 * t).sin(), t.cos() - 2.0 * (2.0 * t).cos(), -(3.0 * t).sin()]
}

fn unit_cross(a: Vector, b: Vector) -> Vector {
    let cross = [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
    let length = cross.iter().map(|c| c * c).sum::<f64>().sqrt();
    cross.map(|c| c / length)
}

fn ring(index: usize) -> impl Iterator<Item = Vector> {
    let at = |offset: f64| centre_line(TAU * (index as f64 + offset) / RINGS as f64);
    let (centre, behind, ahead) = (at(0.0), at(-0.5), at(0.5));
    let tangent = [0, 1, 2].map(|axis| ahead[axis] - behind[axis]);
    // The curve never runs along z, so this frame is defined everywhere and closes on itself.
    let side = unit_cross(tangent, [0.0, 0.0, 1.0]);
    let top = unit_cross(side, tangent);
    (0..POINTS_PER_RING).map(move |step| {
        let (sin, cos) = (TAU * step as f64 / POINTS_PER_RING as f64).sin_cos();
        [0, 1, 2].map(|axis| centre[axis] + TUBE_RADIUS * (cos * side[axis] + sin * top[axis]))
    })
}

/// On every other point of every other ring.
fn write_mesh(path: &Path) -> Result<()> {
    let points = (0..RINGS).step_by(2).flat_map(|index| ring(index).step_by(2));
    let vertices = Positions::F32(points.map(|point| point.map(|c| c as f32)).collect());
    let [rings, each] = [RINGS, POINTS_PER_RING].map(|count| count as u32 / 2);
    let quad = |first: u32| {
        let at = |along: u32, round: u32| (first / each + along) % rings * each + (first + round) % each;
        [[at(0, 0), at(1, 0), at(1, 1)], [at(0, 0), at(1, 1), at(0, 1)]]
    };
    Ok(broadleaf::io::write_mesh(path, &vertices, &(0..rings * each).flat_map(quad).collect::<Vec<_>>())?)
}

fn main() -> Result<()> {
    let argument = |at| std::env::args_os().nth(at).context("usage: knot POINTS.ply MESH.ply");
    let path = argument(1)?;
    write_mesh(Path::new(&argument(2)?))?;
    Ok(broadleaf::io::output::write_atomically(Path::new(&path), |file| {
        writeln!(file, "ply\nformat binary_little_endian 1.0\ncomment A tube around a trefoil knot")?;
        writeln!(file, "element vertex {}", RINGS * POINTS_PER_RING)?;
        writeln!(file, "property float x\nproperty float y\nproperty float z\nend_header")?;
        (0..RINGS).flat_map(ring).flatten().try_for_each(|c| file.write_all(&(c as f32).to_le_bytes()))
    })?)
}
