//! Rows of floats of any width, as kernels read and write them: four at a time.

use broadleaf_device::math::{Divisor, Real, by_four};
use broadleaf_device::product::{narrow, widen};
use broadleaf_device::{Block, KernelArg, Quad, Slice, SliceMut};

use crate::access::Sum;

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Rows<'a> {
    pub bytes: SliceMut<'a, u8>,
    /// The runs of four channels in a row, of which the last may be short.
    pub fours: Divisor,
    pub count: u32,
    pub channels: u32,
    /// Whether the numbers have 16 bits, and whether those are `bfloat16`.
    pub is_narrow: bool,
    pub is_bfloat: bool,
    /// Whether every run of four is whole and aligned.
    pub has_whole_fours: bool,
}

impl<'a> Rows<'a> {
    #[inline(always)]
    fn index(&self, row: u32, channel: u32) -> usize {
        row as usize * self.channels as usize + channel as usize
    }

    #[inline(always)]
    pub fn quads(&self) -> Slice<'a, Quad<u32>> {
        *self.bytes.cast()
    }

    #[inline(always)]
    pub fn number<R: Sum>(&self, row: u32, channel: u32) -> R {
        match self.is_narrow && size_of::<R>() == 4 {
            true => widen(self.bytes.cast().load(self.index(row, channel)), self.is_bfloat).into(),
            false => self.bytes.cast().load(self.index(row, channel)),
        }
    }

    /// The channels from `4 four` on, with zeros beyond the last.
    #[inline(always)]
    pub fn load<R: Sum>(&self, row: u32, four: u32) -> [R; 4] {
        if self.has_whole_fours && size_of::<R>() == 4 {
            let at = self.index(row, 4 * four) / 4;
            if self.is_narrow {
                let bits: u64 = self.bytes.cast().load(at);
                return by_four(|within| widen((bits >> (16 * within)) as u16, self.is_bfloat).into());
            }
            let Quad(numbers): Quad<f32> = self.bytes.cast().load(at);
            return by_four(|within| numbers[within].into());
        }
        by_four(
            #[inline(always)]
            |within| {
                let channel = 4 * four + within as u32;
                if channel < self.channels { self.number(row, channel) } else { R::from(0.0) }
            },
        )
    }

    #[inline(always)]
    pub fn store<R: Sum>(&self, row: u32, four: u32, values: [R; 4]) {
        let (at, singles) = (self.index(row, 4 * four), by_four(|within| values[within].into() as f32));
        let narrowed = |within: usize| narrow(singles[within], self.is_bfloat);
        if self.has_whole_fours && size_of::<R>() == 4 {
            let [a, b, c, d] = by_four(|within| u64::from(narrowed(within)) << (16 * within));
            return if self.is_narrow {
                self.bytes.cast().store(at / 4, a | b | c | d)
            } else {
                self.bytes.cast().store(at / 4, Quad(singles))
            };
        }
        by_four(
            #[inline(always)]
            |within| match 4 * four + (within as u32) < self.channels {
                true if self.is_narrow => self.bytes.cast().store(at + within, narrowed(within)),
                true => self.bytes.cast().store(at + within, values[within]),
                false => {}
            },
        );
    }

    /// For rows of the type that is summed in. It adds nothing beyond the last channel.
    #[inline(always)]
    pub fn accumulate<R: Sum>(&self, row: u32, channel: u32, value: R) {
        if channel < self.channels {
            R::accumulate(self.bytes.cast().at(self.index(row, channel)), value);
        }
    }

    /// Calls `body` with each row from `first` on, up to `rows` of them, and each run of four.
    #[inline(always)]
    pub fn for_each_four(&self, block: Block, [first, rows]: [u32; 2], body: impl Fn(u32, u32)) {
        block.for_each(
            rows.min(self.count - first) * self.fours.get(),
            #[inline(always)]
            |item| {
                let (row, four) = self.fours.split(item);
                body(first + row, four);
            },
        );
    }
}

/// `sums + factor * values`.
#[inline(always)]
pub fn add_scaled<R: Sum>(sums: [R; 4], factor: R, values: [R; 4]) -> [R; 4] {
    by_four(|within| Real::mul_add(factor, values[within], sums[within]))
}
