//! Pixels, and their file.

use std::path::Path;

use anyhow::Result;
use broadleaf_geometry::vector::add;
use rayon::prelude::*;

/// Red, green and blue, in proportion to the light.
pub type Colour = [f32; 3];

const GAMMA: f32 = 2.2;

pub struct Image {
    pub size: [usize; 2],
    pub pixels: Vec<[u8; 3]>,
}

impl Image {
    /// Makes each pixel the mean of a square of `samples` by `samples`.
    pub fn from_samples(
        size: [usize; 2],
        samples: usize,
        sample: impl Fn(usize, usize) -> Colour + Sync,
    ) -> Self {
        let per_pixel = samples * samples;
        let pixel = |index: usize| {
            let (left, top) = (index % size[0] * samples, index / size[0] * samples);
            let colours = (0..per_pixel).map(|at| sample(left + at % samples, top + at / samples));
            let sum = colours.fold([0.0; 3], add);
            sum.map(|channel| (255.0 * (channel / per_pixel as f32).powf(GAMMA.recip())).round() as u8)
        };
        Self { size, pixels: (0..size[0] * size[1]).into_par_iter().map(pixel).collect() }
    }

    pub fn save_png(&self, path: &Path) -> Result<()> {
        crate::outputs::write(path, |file| {
            let mut encoder = png::Encoder::new(file, self.size[0] as u32, self.size[1] as u32);
            encoder.set_color(png::ColorType::Rgb);
            let mut writer = encoder.write_header()?;
            writer.write_image_data(self.pixels.as_flattened())?;
            Ok(writer.finish()?)
        })
    }
}
