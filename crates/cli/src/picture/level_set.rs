//! A level set, drawn with its own rays: one to see each point, and more from there for the sky and the sun.

use anyhow::Result;
use broadleaf::levelset::{RayHits, Rays};
use broadleaf::{LevelSet, Stream};
use broadleaf_geometry::vector::{add_scaled, dot, length_squared, sub};

use super::camera::{Camera, SAMPLES, SIZE, Up};
use super::image::Image;
use super::shade::{self, AMBIENT, PALETTE};

pub fn draw(stream: &Stream, level_set: &LevelSet, up: Up) -> Result<Image> {
    let (size, transform) = (SIZE.map(|side| side * SAMPLES), *level_set.volume().transform());
    let to_grid =
        |[x, y, z]: [f32; 3]| if matches!(up, Up::Y) { [x, y, z] } else { [x, -z, y] }.map(f64::from);
    let upright = |vector: [f64; 3]| up.upright(vector).map(|along| along as f32);
    // The scene is measured in leaves from the first, which the camera takes for its unit cubes.
    let leaves = level_set.leaves(stream)?.to_vec(stream)?;
    let first = leaves.first().map_or([0.0; 3], |leaf| leaf.map(f64::from));
    let centres: Vec<_> =
        leaves.iter().map(|leaf| upright(sub(leaf.map(f64::from), first).map(|along| along / 8.0))).collect();
    let world = |point: [f32; 3]| {
        transform.index_to_world(add_scaled(first.map(|along| along + 3.5), 8.0, to_grid(point)))
    };
    let cast = |origins: &Vec<[f64; 3]>, toward: [f32; 3]| -> Result<RayHits<f32>> {
        Ok(level_set.cast_rays(
            stream,
            &Rays::new(origins, &vec![sub(world(toward), world([0.0; 3])); origins.len()]),
        )?)
    };

    let camera = Camera::for_still(&centres);
    let (near, away) = (
        centres.iter().map(|&centre| length_squared(centre)).fold(0.0, f32::max).sqrt() + 2.0,
        camera.toward.map(|along| -along),
    );
    let start = |sample: usize| {
        camera.unproject([(sample % size[0]) as f32 + 0.5, (sample / size[0]) as f32 + 0.5, near])
    };
    let seen = cast(&(0..size[0] * size[1]).map(|sample| world(start(sample))).collect(), away)?;
    let (distances, normals) = (seen.distances.to_vec(stream)?, seen.normals.to_vec(stream)?);
    let hits: Vec<_> = (0..distances.len()).filter(|&sample| distances[sample].is_finite()).collect();
    let (point, normal) = (
        |sample: usize| add_scaled(start(sample), distances[sample], away),
        |sample: usize| upright(normals[sample].map(f64::from)),
    );

    // The samples of a pixel share out the lights.
    let (mut light, lights) = (vec![[AMBIENT; 3]; distances.len()], shade::lights());
    for (number, (toward, colour)) in lights.into_iter().enumerate() {
        let takes = |&sample: &usize| {
            sample % SAMPLES + sample / size[0] % SAMPLES * SAMPLES == number % SAMPLES.pow(2)
        };
        let facing: Vec<_> = hits
            .iter()
            .copied()
            .filter(|sample| takes(sample) && dot(normal(*sample), toward) > 0.0)
            .collect();
        let lifted =
            facing.iter().map(|&sample| world(add_scaled(point(sample), 0.05, normal(sample)))).collect();
        for (&sample, distance) in facing.iter().zip(cast(&lifted, toward)?.distances.to_vec(stream)?) {
            let strength =
                if distance.is_finite() { 0.0 } else { dot(normal(sample), toward) * SAMPLES.pow(2) as f32 };
            light[sample] = add_scaled(light[sample], strength, colour);
        }
    }
    let [low, high] =
        centres.iter().fold([0f32; 2], |[low, high], centre| [low.min(centre[1]), high.max(centre[1])]);
    Ok(Image::from_samples(SIZE, SAMPLES, |x, y| match y * size[0] + x {
        sample if distances[sample].is_finite() => {
            let paint = shade::gradient(&PALETTE, (point(sample)[1] - low + 0.5) / (high - low + 1.0));
            [0, 1, 2].map(|channel| paint[channel] * light[sample][channel])
        }
        _ => shade::backdrop(y as f32 / size[1] as f32),
    }))
}
