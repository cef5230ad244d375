//! Convolution as a product of matrices. One has, for each voxel, the rows of all its taps end to end. It is never stored: its panels
//! are gathered through the table. The weights have a row like that for each output channel.

use core::marker::PhantomData;

use broadleaf_device::math::{Divisor, by_four};
use broadleaf_device::product::{Operand, Panels, Product, ROWS, THREADS, narrow};
use broadleaf_device::{Block, BlockKernel, KernelArg, Place};

use super::rows::{Rows, add_scaled};
use super::table::Table;
use crate::access::Sum;

/// The features that the taps of each row of a table meet.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Gathered<'a> {
    pub table: Table<'a>,
    pub rows: Rows<'a>,
    /// The quads in a row of the features.
    pub quads: Divisor,
}

impl Gathered<'_> {
    /// `place` gives a row of the table, and a quad of all its taps' rows.
    #[inline(always)]
    fn operand(
        &self,
        place: impl Fn(u32, u32, u32) -> [u32; 2],
    ) -> Operand<'_, impl Fn(u32, u32, u32) -> [u32; 2]> {
        let Table { indices, rows, taps, is_flipped, .. } = self.table;
        let (last_row, last_tap) = (rows.max(1) - 1, taps.max(1) - 1);
        indices.expect_reachable((last_tap as usize + 1) * (last_row as usize + 1));
        Operand::new(
            self.rows.quads(),
            [self.rows.count, self.quads.get()],
            #[inline(always)]
            move |step, line, quad| {
                let [row, quad] = place(step, line, quad);
                let (tap, within) = self.quads.split(quad);
                let column = if is_flipped { last_tap - tap.min(last_tap) } else { tap.min(last_tap) };
                // SAFETY: the whole table was checked above.
                let source = unsafe {
                    indices.load_unchecked(column as usize * rows as usize + row.min(last_row) as usize)
                };
                [source, if tap <= last_tap { within } else { u32::MAX }]
            },
        )
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Convolution<'a> {
    pub input: Gathered<'a>,
    pub weights: Rows<'a>,
    /// One row, or none.
    pub bias: Rows<'a>,
    pub out: Rows<'a>,
}

/// For rows that are whole quads. Its work items are runs of [`ROWS`] voxels and `COLUMNS` channels.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Convolve<'a, const COLUMNS: usize, const IS_WIDE: bool> {
    pub work: Convolution<'a>,
}

impl<const COLUMNS: usize, const IS_WIDE: bool> BlockKernel for Convolve<'_, COLUMNS, IS_WIDE> {
    type Shared = Panels<COLUMNS>;
    const THREADS: u32 = THREADS;
    const REGISTERS: u32 = registers(COLUMNS, IS_WIDE);
    const GRAIN: u32 = 1;

    #[inline(always)]
    fn run(&self, block: Block, panels: Place<'_, Self::Shared>) {
        let Convolution { input, weights, bias, out } = &self.work;
        let (depth, across) = (input.table.taps * input.quads.get(), out.channels.div_ceil(COLUMNS as u32));
        for item in block.items(out.count.div_ceil(ROWS) * across) {
            let (first_row, first_channel) = (item / across * ROWS, item % across * COLUMNS as u32);
            Product::<COLUMNS, IS_WIDE, false>::sum(
                block,
                panels,
                (depth.div_ceil(4), out.is_bfloat),
                input.operand(|step, line, quad| [first_row + line, 4 * step + quad]),
                Operand::new(weights.quads(), [weights.count, depth], |step, line, quad| {
                    [first_channel + line, 4 * step + quad]
                }),
                #[inline(always)]
                |channel| {
                    let (bias, channel) = (Rows { is_narrow: !IS_WIDE, ..*bias }, first_channel + channel);
                    if bias.count > 0 && channel < out.channels {
                        [bias.number(0, channel), bias.number(0, channel + 1)]
                    } else {
                        [0.0; 2]
                    }
                },
                #[inline(always)]
                |row, channel, [first, second]| {
                    let (row, channel) = (first_row + row, first_channel + channel);
                    if row < out.count && channel < out.channels {
                        let pair = (row as usize * out.channels as usize + channel as usize) / 2;
                        let bits = |number: f32| u32::from(narrow(number, out.is_bfloat));
                        match IS_WIDE {
                            true => out
                                .bytes
                                .cast()
                                .store(pair, u64::from(first.to_bits()) | u64::from(second.to_bits()) << 32),
                            false => out.bytes.cast().store(pair, bits(first) | bits(second) << 16),
                        }
                    }
                },
            );
        }
    }
}

/// The limit on a thread's registers. Its sums take one for each column.
const fn registers(columns: usize, is_wide: bool) -> u32 {
    match (columns, is_wide) {
        (32, false) => 96,
        (32, true) => 128,
        (64, _) => 168,
        _ => 255,
    }
}

/// For any rows. Its work items are runs of [`ROWS`] voxels.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct ConvolvePlainly<'a, R> {
    pub work: Convolution<'a>,
    pub sum: PhantomData<R>,
}

impl<R: Sum> BlockKernel for ConvolvePlainly<'_, R> {
    type Shared = ();
    const GRAIN: u32 = 1;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let Convolution { input: Gathered { table, rows: input, .. }, weights, bias, out } = &self.work;
        for item in block.items(out.count.div_ceil(ROWS)) {
            out.for_each_four(
                block,
                [item * ROWS, ROWS],
                #[inline(always)]
                |row, four| {
                    let mut sums = if bias.count > 0 { bias.load(0, four) } else { [R::from(0.0); 4] };
                    for tap in 0..table.taps {
                        let source = table.at(row, tap);
                        for channel in 0..if source < input.count { input.channels } else { 0 } {
                            let weight = by_four(
                                #[inline(always)]
                                |within| {
                                    weights.number(
                                        (4 * four + within as u32).min(out.channels - 1),
                                        tap * input.channels + channel,
                                    )
                                },
                            );
                            sums = add_scaled(sums, input.number(source, channel), weight);
                        }
                    }
                    out.store(row, four, sums);
                },
            );
        }
    }
}

/// The gradient of the weights: for each tap, the sum over the voxels of the output's gradient times the input that it meets.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Correlation<'a> {
    pub input: Gathered<'a>,
    pub gradient: Rows<'a>,
    /// In the type that is summed in. It starts at zero.
    pub out: Rows<'a>,
    /// The voxels that are summed before the result is added to.
    pub slice: u32,
}

/// For rows that are whole quads. Its work items are slices of the voxels, for [`ROWS`] of all taps' input channels and `COLUMNS` of the output's.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Correlate<'a, const COLUMNS: usize, const IS_WIDE: bool> {
    pub work: Correlation<'a>,
}

impl<const COLUMNS: usize, const IS_WIDE: bool> BlockKernel for Correlate<'_, COLUMNS, IS_WIDE> {
    type Shared = Panels<COLUMNS>;
    const THREADS: u32 = THREADS;
    const REGISTERS: u32 = registers(COLUMNS, IS_WIDE);
    const GRAIN: u32 = 1;

    #[inline(always)]
    fn run(&self, block: Block, panels: Place<'_, Self::Shared>) {
        let Correlation { input, gradient, out, slice } = &self.work;
        let (per_quad, depth) =
            (Product::<COLUMNS, IS_WIDE, true>::PER_QUAD, Product::<COLUMNS, IS_WIDE, true>::DEPTH);
        let (down, across, voxels) = (
            out.channels.div_ceil(ROWS),
            out.count.div_ceil(COLUMNS as u32),
            gradient.count.min(input.table.live()),
        );
        for item in block.items(voxels.div_ceil(*slice) * down * across) {
            let (first_voxel, first_row, first_channel) =
                (item / across / down * slice, item / across % down * ROWS, item % across * COLUMNS as u32);
            Product::<COLUMNS, IS_WIDE, true>::sum(
                block,
                panels,
                ((voxels - first_voxel).min(*slice).div_ceil(depth), gradient.is_bfloat),
                input.operand(|step, line, quad| {
                    [first_voxel + depth * step + line, first_row / per_quad + quad]
                }),
                // Spare rows may hold anything, so they are left out.
                Operand::new(gradient.quads(), [voxels, gradient.channels / per_quad], |step, line, quad| {
                    [first_voxel + depth * step + line, first_channel / per_quad + quad]
                }),
                |_| [0.0; 2],
                #[inline(always)]
                |row, channel, [first, second]| {
                    if first_channel + channel < out.count {
                        out.accumulate(first_channel + channel, first_row + row, first);
                        out.accumulate(first_channel + channel + 1, first_row + row, second);
                    }
                },
            );
        }
    }
}

/// For any rows. Its work items are slices of the voxels, for a tap.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct CorrelatePlainly<'a, R> {
    pub work: Correlation<'a>,
    pub sum: PhantomData<R>,
}

impl<R: Sum> BlockKernel for CorrelatePlainly<'_, R> {
    type Shared = ();
    const THREADS: u32 = 64;
    const GRAIN: u32 = 1;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let Correlation { input: Gathered { table, rows: input, .. }, gradient, out, slice } = &self.work;
        let voxels = gradient.count.min(table.live());
        for item in block.items(voxels.div_ceil(*slice) * table.taps) {
            let (first, tap) = (item / table.taps * slice, item % table.taps);
            block.for_each(
                input.channels * gradient.fours.get(),
                #[inline(always)]
                |part| {
                    let ((channel, four), mut sums) = (gradient.fours.split(part), [R::from(0.0); 4]);
                    for voxel in first..voxels.min(first + slice) {
                        let source = table.at(voxel, tap);
                        if source < input.count {
                            sums =
                                add_scaled(sums, input.number(source, channel), gradient.load(voxel, four));
                        }
                    }
                    by_four(
                        #[inline(always)]
                        |within| {
                            if 4 * four + (within as u32) < out.count {
                                out.accumulate(
                                    4 * four + within as u32,
                                    tap * input.channels + channel,
                                    sums[within],
                                );
                            }
                        },
                    );
                },
            );
        }
    }
}
