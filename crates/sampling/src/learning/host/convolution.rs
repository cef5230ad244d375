//! Convolution, its transpose, and the gradient of its weights.

use std::marker::PhantomData;

use broadleaf_device::Stream;
use broadleaf_device::math::Divisor;
use broadleaf_device::product::ROWS;
use broadleaf_volume::Result;

use super::features::{Features, Format};
use super::map::KernelMap;
use super::window::Way;
use crate::learning::convolve::{
    Convolution, Convolve, ConvolvePlainly, Correlate, CorrelatePlainly, Correlation, Gathered,
};
use crate::learning::table::Table;

/// The columns of a block's product, if the device has one and it takes these rows. `channels` are those of the output.
fn columns(stream: &Stream, channels: usize, rows: &[&Features]) -> Option<usize> {
    let has_product = stream.device().info().compute_capability.is_none_or(|capability| capability >= (8, 0));
    let suit = rows.iter().all(|rows| rows.format != Format::Float64 && rows.quads().is_some());
    // A wider block gathers less often, but may compute more columns than there are. The widest has no registers to split `f32` in.
    let least_waste = [128, 64, 32]
        .into_iter()
        .skip(usize::from(rows[0].format == Format::Float32))
        .min_by_key(|&columns| channels.div_ceil(columns) * (columns + 48));
    least_waste.filter(|_| has_product && suit)
}

fn gathered<'a>(table: Table<'a>, input: &'a Features) -> Gathered<'a> {
    Gathered { table, rows: input.view(), quads: Divisor::new(input.quads().unwrap_or(1)) }
}

/// Launches the kernel for these columns and this format.
macro_rules! launch {
    ($stream:ident, $items:expr, $product:ident, $plain:ident, $work:ident, $columns:expr, $format:expr) => {
        match ($columns, $format) {
            (None, Format::Float64) => {
                $stream.launch_blocks($items, $plain::<f64> { $work, sum: PhantomData })
            }
            (None, _) => $stream.launch_blocks($items, $plain::<f32> { $work, sum: PhantomData }),
            (Some(32), Format::Float32) => $stream.launch_blocks($items, $product::<32, true> { $work }),
            (Some(_), Format::Float32) => $stream.launch_blocks($items, $product::<64, true> { $work }),
            (Some(32), _) => $stream.launch_blocks($items, $product::<32, false> { $work }),
            (Some(64), _) => $stream.launch_blocks($items, $product::<64, false> { $work }),
            (Some(_), _) => $stream.launch_blocks($items, $product::<128, false> { $work }),
        }
    };
}

impl KernelMap {
    /// From the fine grid to the coarse one. The weights have a row for each output channel, with a number for each tap and then each
    /// input channel. `bias` is one row.
    ///
    /// All have one type, and are summed in `f32` or `f64`. Rows of a multiple of 16 bytes go to the tensor cores, but for `f64`.
    pub fn convolve(
        &mut self,
        stream: &Stream,
        fine: &Features,
        weights: &Features,
        bias: Option<&Features>,
        out: &Features,
    ) -> Result<()> {
        self.multiply(stream, Way::Coarse, [fine, weights, out], bias)
    }

    /// The same pairs the other way. With the input and output channels of the weights exchanged, it is the transpose.
    pub fn convolve_transposed(
        &mut self,
        stream: &Stream,
        coarse: &Features,
        weights: &Features,
        bias: Option<&Features>,
        out: &Features,
    ) -> Result<()> {
        self.multiply(stream, Way::Fine, [coarse, weights, out], bias)
    }

    fn multiply(
        &mut self,
        stream: &Stream,
        way: Way,
        all @ [input, weights, out]: [&Features; 3],
        bias: Option<&Features>,
    ) -> Result<()> {
        out.expect("result", input.format, [out.rows, weights.rows])?;
        weights.expect("weights", input.format, [out.channels, self.taps() * input.channels])?;
        bias.map_or(Ok(()), |bias| bias.expect("bias", input.format, [1, out.channels]))?;
        out.expect_apart([input, weights].into_iter().chain(bias))?;
        let table = self.table(stream, way, [("result", out), ("features", input)])?;
        let work = Convolution {
            input: gathered(table, input),
            weights: weights.view(),
            bias: bias.map_or(out.none(), Features::view),
            out: out.view(),
        };
        let columns = columns(stream, out.channels, &all);
        let items =
            out.rows.div_ceil(ROWS as usize) * columns.map_or(1, |columns| out.channels.div_ceil(columns));
        Ok(launch!(stream, items, Convolve, ConvolvePlainly, work, columns, input.format)?)
    }

    /// The gradient of the weights of [`convolve`](Self::convolve), from its input and the gradient of its output. `out` has the
    /// [type of their sums](Format::of_sums). It adds atomically, so its last bits can differ between runs.
    pub fn weight_gradient(
        &mut self,
        stream: &Stream,
        fine: &Features,
        coarse: &Features,
        out: &Features,
    ) -> Result<()> {
        let taps = self.taps();
        coarse.expect("coarse features", fine.format, [coarse.rows, coarse.channels])?;
        out.expect("result", fine.format.of_sums(), [coarse.channels, taps * fine.channels])?;
        out.expect_apart([fine, coarse])?;
        stream.device().expect_same(&out.bytes.device())?;
        let table =
            self.table(stream, Way::Coarse, [("coarse features", coarse), ("fine features", fine)])?;
        let columns = columns(stream, coarse.channels, &[fine, coarse]);
        let pieces =
            columns.map_or(taps, |columns| out.channels.div_ceil(ROWS as usize) * out.rows.div_ceil(columns));
        // Short slices fill the device, and long ones make fewer atomics. The tensor cores' sums drift in very long ones.
        let slice = (coarse.rows * pieces / 4096).clamp(256, 4096).next_multiple_of(ROWS as usize);
        let work = Correlation {
            input: gathered(table, fine),
            gradient: coarse.view(),
            out: out.view(),
            slice: slice as u32,
        };
        out.bytes.clear(stream)?;
        Ok(launch!(
            stream,
            coarse.rows.div_ceil(slice) * pieces,
            Correlate,
            CorrelatePlainly,
            work,
            columns,
            fine.format
        )?)
    }
}
