//! `sph [DEVICE]`: finds the densities of water and oil over a floor, and checks them against brute force.

use std::error::Error;
use std::f64::consts::PI;
use std::process::ExitCode;

use broadleaf_device::{Buffer, Graph, Stream};
use broadleaf_neighbors::{GridOptions, HashGrid, HashGridSet};
use sph::Density;

type Point = [f32; 3];

const SPACING: f32 = 0.05;
const RADIUS: f64 = 0.11;
/// Of a particle of water, of oil and of the floor.
const MASSES: [f64; 3] = [0.125, 0.11, 0.3];
/// Neighbours come in any order, so sums differ in their last bits.
const TOLERANCE: f64 = 1e-12;

fn main() -> ExitCode {
    match run(std::env::args().nth(1).as_deref().unwrap_or("auto")) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(device: &str) -> Result<(), Box<dyn Error>> {
    let stream = Stream::new(&device.parse()?)?;
    let (mut water, oil, floor) = (slab(0..8), slab(8..12), slab(-2..0));
    let (positions, masses) = (Buffer::from_slice(&stream, &water)?, Buffer::from_slice(&stream, &MASSES)?);
    let densities = Buffer::zeros(&stream, water.len())?;

    let options = GridOptions::new(RADIUS);
    let mut moving = HashGrid::new(&stream, &positions, &options)?;
    // The set keeps the memory of its grids, so the two that are never rebuilt need no other owner.
    let set = HashGridSet::new(
        &stream,
        &[&moving, &HashGrid::new(&stream, &oil, &options)?, &HashGrid::new(&stream, &floor, &options)?],
    )?;
    let kernel = Density {
        grids: set.view(),
        masses: masses.slice(),
        positions: positions.slice(),
        densities: densities.slice_mut(),
        radius: RADIUS,
    };
    stream.launch(water.len(), kernel)?;
    let resting = check(&densities.to_vec(&stream)?, [&water, &oil, &floor])?;

    let step = Graph::capture(&stream, |stream| -> Result<(), Box<dyn Error>> {
        moving.rebuild(stream, &positions)?;
        Ok(stream.launch(positions.len(), kernel)?)
    })?;
    water.iter_mut().for_each(|[_, y, _]| *y *= 0.8);
    positions.write(&stream, &water)?;
    step.launch(&stream)?;
    let squeezed = check(&densities.to_vec(&stream)?, [&water, &oil, &floor])?;

    println!("{}: {} densities match brute force", stream.device(), water.len());
    println!("mean density: {resting:.0} at rest, {squeezed:.0} squeezed");
    Ok(())
}

/// Layers of 16 by 16 particles, each a little off its lattice point.
fn slab(layers: std::ops::Range<i32>) -> Vec<Point> {
    let sites = layers.flat_map(|y| (-8..8).flat_map(move |x| (-8..8).map(move |z| [x, y, z])));
    let shaken = |site: [i32; 3]| {
        let phase = (site[0] * 31 + site[1] * 57 + site[2] * 91) as f32;
        [0, 1, 2].map(|axis| SPACING * (site[axis] as f32 + 0.2 * (phase * (axis + 1) as f32).sin()))
    };
    sites.map(shaken).collect()
}

/// Compares the densities of the first material with sums over all particles, and gives their mean.
fn check(densities: &[f64], materials: [&[Point]; 3]) -> Result<f64, String> {
    for (index, (&found, &position)) in densities.iter().zip(materials[0]).enumerate() {
        let of_material = |(particles, mass): (&&[Point], f64)| {
            mass * particles.iter().map(|&particle| weight(position, particle)).sum::<f64>()
        };
        let expected: f64 = materials.iter().zip(MASSES).map(of_material).sum();
        if !found.is_finite() || (found - expected).abs() > TOLERANCE * expected {
            return Err(format!("particle {index} has density {found}, and brute force gives {expected}"));
        }
    }
    Ok(densities.iter().sum::<f64>() / densities.len() as f64)
}

fn weight(a: Point, b: Point) -> f64 {
    let squared: f64 = a.into_iter().zip(b).map(|(a, b)| (f64::from(a) - f64::from(b)).powi(2)).sum();
    315.0 / (64.0 * PI * RADIUS.powi(9)) * (RADIUS * RADIUS - squared).max(0.0).powi(3)
}

#[test]
fn a_wrong_density_fails_the_check() {
    let (lone, own) = ([[0.0; 3]], MASSES[0] * weight([0.0; 3], [0.0; 3]));
    assert_eq!(check(&[own], [&lone, &[], &[]]), Ok(own));
    for wrong in [own * (1.0 + 1e-9), f64::NAN] {
        assert!(check(&[wrong], [&lone, &[], &[]]).is_err());
    }
}
