//! Passing over the GPS times, version 2, that are interleaved with the coordinates of a LAZ file.
//!
//! The `laz` crate's decoder recurses for each switch between sequences, so a few bytes of nothing but
//! switches overflow its stack. This one follows only what steers the decoding, and never forms a time.

use std::io::{self, Read};

use laz::decoders::ArithmeticDecoder;
use laz::decompressors::{IntegerDecompressor, IntegerDecompressorBuilder};
use laz::models::{ArithmeticModel, ArithmeticModelBuilder};
use laz::record::FieldDecompressor;

/// Times are coded in several sequences, each with its usual step from one time to the next.
const SEQUENCES: usize = 4;

#[derive(Clone, Copy, Default)]
struct Sequence {
    step: i32,
    /// The steps far from the usual one since that was last seen. The fourth becomes the usual one.
    outliers: u8,
}

pub(super) struct SkippedTimes {
    /// The models of the symbol that says what comes next, in a sequence without a step and with one.
    at_rest: ArithmeticModel,
    moving: ArithmeticModel,
    integers: IntegerDecompressor,
    sequences: [Sequence; SEQUENCES],
    current: usize,
    newest: usize,
}

enum Event {
    Repeat,
    FirstStep,
    /// A step near this multiple of the usual one.
    Multiple(i32),
    NewSequence,
    /// To a sequence so many places on, after which comes another event.
    Switch(u32),
}

impl SkippedTimes {
    pub fn new() -> Self {
        Self {
            at_rest: ArithmeticModelBuilder::new(6).build(),
            moving: ArithmeticModelBuilder::new(516).build(),
            integers: IntegerDecompressorBuilder::new().bits(32).contexts(9).build_initialized(),
            sequences: Default::default(),
            current: 0,
            newest: 0,
        }
    }

    fn next_event<R: Read>(&mut self, decoder: &mut ArithmeticDecoder<R>) -> io::Result<Event> {
        if self.sequences[self.current].step == 0 {
            return Ok(match decoder.decode_symbol(&mut self.at_rest)? {
                0 => Event::Repeat,
                1 => Event::FirstStep,
                2 => Event::NewSequence,
                symbol => Event::Switch(symbol - 2),
            });
        }
        Ok(match decoder.decode_symbol(&mut self.moving)? {
            symbol @ 0..=500 => Event::Multiple(symbol as i32),
            symbol @ 501..=510 => Event::Multiple(500 - symbol as i32),
            511 => Event::Repeat,
            512 => Event::NewSequence,
            symbol => Event::Switch(symbol - 512),
        })
    }

    fn skip_step<R: Read>(&mut self, decoder: &mut ArithmeticDecoder<R>, multiple: i32) -> io::Result<()> {
        let context = match multiple {
            1 => 1,
            2..10 => 2,
            10..500 => 3,
            500.. => 4,
            -9..0 => 5,
            ..-9 => 6,
            0 => 7,
        };
        let sequence = &mut self.sequences[self.current];
        let step = self.integers.decompress(decoder, multiple.wrapping_mul(sequence.step), context)?;
        match multiple {
            1 => sequence.outliers = 0,
            0 | 500 | -10 if sequence.outliers == 3 => *sequence = Sequence { step, outliers: 0 },
            0 | 500 | -10 => sequence.outliers += 1,
            _ => {}
        }
        Ok(())
    }
}

impl<R: Read> FieldDecompressor<R> for SkippedTimes {
    fn size_of_field(&self) -> usize {
        size_of::<f64>()
    }

    fn decompress_first(&mut self, source: &mut R, time: &mut [u8]) -> io::Result<()> {
        source.read_exact(time)
    }

    fn decompress_with(&mut self, decoder: &mut ArithmeticDecoder<R>, _: &mut [u8]) -> io::Result<()> {
        for _ in 0..SEQUENCES {
            match self.next_event(decoder)? {
                Event::Repeat => {}
                Event::FirstStep => {
                    let step = self.integers.decompress(decoder, 0, 0)?;
                    self.sequences[self.current] = Sequence { step, outliers: 0 };
                }
                Event::Multiple(multiple) => self.skip_step(decoder, multiple)?,
                Event::NewSequence => {
                    self.integers.decompress(decoder, 0, 8)?;
                    decoder.read_int()?;
                    self.newest = (self.newest + 1) % SEQUENCES;
                    self.current = self.newest;
                    self.sequences[self.current] = Sequence::default();
                }
                Event::Switch(places) => {
                    self.current = (self.current + places as usize) % SEQUENCES;
                    continue;
                }
            }
            return Ok(());
        }
        Err(io::Error::other("a time keeps switching between sequences"))
    }
}
