//! A looping GIF. Its frames share one palette, so that nothing flickers and each stores only what changed.

use std::path::Path;

use anyhow::Result;
use color_quant::NeuQuant;
use gif::{DisposalMethod, Encoder, Frame, Repeat};
use rayon::prelude::*;

use super::image::Image;

/// The last index of the palette, which lets the frame before show through.
const UNCHANGED: u8 = 255;
/// In hundredths of a second. Browsers slow anything shorter down to 10.
const DELAY: u16 = 2;
/// The palette is fitted to one swatch in this many.
const SWATCH_STRIDE: i32 = 3;
/// The bits of each channel that choose an index.
const BITS: usize = 6;
/// Bayer's ordered dither, which hides bands and is the same in every frame.
const DITHER: [[i16; 4]; 4] = [[0, 8, 2, 10], [12, 4, 14, 6], [3, 11, 1, 9], [15, 7, 13, 5]];

/// It stays in memory until it is saved, so a run that is stopped leaves no part of a file.
pub struct Animation {
    encoder: Encoder<Vec<u8>>,
    index_of_colour: Vec<u8>,
    shown: Vec<u8>,
}

impl Animation {
    /// `swatches` has the colours that frames will have, in about their proportions.
    pub fn new([width, height]: [usize; 2], swatches: &Image) -> Result<Self> {
        let opaque: Vec<_> = swatches.pixels.iter().flat_map(|&[r, g, b]| [r, g, b, u8::MAX]).collect();
        let palette = NeuQuant::new(SWATCH_STRIDE, UNCHANGED.into(), &opaque);
        let nearest = |colour: usize| {
            let [r, g, b] =
                [2, 1, 0].map(|place| ((colour >> (place * BITS) << (8 - BITS)) + (128 >> BITS)) as u8);
            palette.index_of(&[r, g, b, u8::MAX]) as u8
        };
        let mut encoder = Encoder::new(Vec::new(), width as u16, height as u16, &palette.color_map_rgb())?;
        encoder.set_repeat(Repeat::Infinite)?;
        Ok(Self {
            encoder,
            index_of_colour: (0..1 << (3 * BITS)).into_par_iter().map(nearest).collect(),
            shown: vec![UNCHANGED; width * height],
        })
    }

    pub fn add(&mut self, image: &Image) -> Result<()> {
        let [width, height] = image.size;
        let change = |(at, (pixel, shown)): (usize, (&[u8; 3], &mut u8))| {
            let nudge = DITHER[at / width % 4][at % width % 4] / 2 - 4;
            let level =
                |channel: usize| (i16::from(pixel[channel]) + nudge).clamp(0, 255) as usize >> (8 - BITS);
            let index = self.index_of_colour[(level(0) << BITS | level(1)) << BITS | level(2)];
            if std::mem::replace(shown, index) == index { UNCHANGED } else { index }
        };
        Ok(self.encoder.write_frame(&Frame {
            width: width as u16,
            height: height as u16,
            buffer: image.pixels.iter().zip(&mut self.shown).enumerate().map(change).collect(),
            delay: DELAY,
            dispose: DisposalMethod::Keep,
            transparent: Some(UNCHANGED),
            ..Frame::default()
        })?)
    }

    pub fn save(self, path: &Path) -> Result<()> {
        let bytes = self.encoder.into_inner()?;
        crate::outputs::write(path, |file| file.write_all(&bytes))
    }
}
