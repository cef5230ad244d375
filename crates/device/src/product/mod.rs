//! A block's product of two matrices whose rows are gathered, on the tensor cores, and the 16-bit floats that it takes.
//!
//! On a GPU it needs compute capability 8.0. Only the kernels that use it are compiled for that.

#[cfg(not(target_arch = "nvptx64"))]
mod cpu;
#[cfg(target_arch = "nvptx64")]
mod gpu;

#[cfg(not(target_arch = "nvptx64"))]
use cpu as backend;
#[cfg(target_arch = "nvptx64")]
use gpu as backend;

use crate::element::check_bounds;
use crate::{Block, Place, Quad, Slice};

/// The rows of a result.
pub const ROWS: u32 = 128;

/// The threads of a kernel that multiplies.
pub const THREADS: u32 = 128;

/// The row that stands for zeros, as any beyond the end of its matrix does.
pub const NO_ROW: u32 = u32::MAX;

/// The comment that marks the PTX of a kernel that multiplies.
#[cfg(not(target_arch = "nvptx64"))]
pub(crate) const MARK: &str = "// needs tensor cores";

/// PTX with the target that its instructions need.
#[cfg(not(target_arch = "nvptx64"))]
pub fn retargeted(ptx: String) -> String {
    if ptx.contains(MARK) { ptx.replacen(".target sm_75", ".target sm_80", 1) } else { ptx }
}

/// The value of the bits of a `float16` or a `bfloat16`.
#[inline(always)]
pub fn widen(bits: u16, is_bfloat: bool) -> f32 {
    if is_bfloat { f32::from_bits(u32::from(bits) << 16) } else { backend::from_half(bits) }
}

/// The bits of the nearest such number, with ties to even.
#[inline(always)]
pub fn narrow(number: f32, is_bfloat: bool) -> u16 {
    let bits = number.to_bits();
    match is_bfloat {
        true if number.is_nan() => 0x7fff,
        true => ((bits + 0x7fff + (bits >> 16 & 1)) >> 16) as u16,
        false => backend::to_half(number),
    }
}

/// A matrix in memory, and which of its numbers each step takes.
pub struct Operand<'a, F> {
    quads: Slice<'a, Quad<u32>>,
    rows: u32,
    width: u32,
    locate: F,
}

impl<'a, F: Fn(u32, u32, u32) -> [u32; 2]> Operand<'a, F> {
    /// Its rows lie end to end, each of `width` quads.
    ///
    /// `locate` goes from a step, a line of its panel and a quad of that line, to a row of the matrix and a quad of that row.
    /// What is beyond the matrix counts as zeros. A GPU looks a few steps past the last, and a branch here would make it wait for loads.
    #[inline(always)]
    pub fn new(quads: Slice<'a, Quad<u32>>, [rows, width]: [u32; 2], locate: F) -> Self {
        quads.expect_reachable(rows as usize * width as usize);
        // The bytes of a row must fit in 32 bits.
        check_bounds(width as usize, 1 << 28);
        Self { quads, rows, width, locate }
    }

    /// How many rows have this quad.
    #[inline(always)]
    fn rows_with(&self, quad: u32) -> u32 {
        if quad < self.width { self.rows } else { 0 }
    }
}

/// The shared memory for results of so many columns: three steps' panels of each operand.
pub type Panels<const COLUMNS: usize> = [PanelPair<COLUMNS>; 3];

/// One step's panels.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct PanelPair<const COLUMNS: usize>([[Quad<u32>; 4]; ROWS as usize], [[Quad<u32>; 4]; COLUMNS]);

// SAFETY: it is all quads, so it has no padding.
unsafe impl<const COLUMNS: usize> bytemuck::Zeroable for PanelPair<COLUMNS> {}
// SAFETY: as for `Zeroable`.
unsafe impl<const COLUMNS: usize> bytemuck::Pod for PanelPair<COLUMNS> {}

/// A sum of products of *panels*, with [`ROWS`] rows and 32 or 64 columns, or 128 of 16-bit numbers, in `f32`.
///
/// The numbers are `f32` if `IS_WIDE`, and else have 16 bits. A panel has a line for each row, or on the right for each column, and
/// a line is four quads along the axis that is summed over. If `IS_TRANSPOSED`, it has a line for each place on that axis instead.
/// An `f32` is split into two of the tensor cores' shorter numbers, so a product is right to about 10⁻⁶.
pub struct Product<const COLUMNS: usize, const IS_WIDE: bool, const IS_TRANSPOSED: bool>;

impl<const COLUMNS: usize, const IS_WIDE: bool, const IS_TRANSPOSED: bool>
    Product<COLUMNS, IS_WIDE, IS_TRANSPOSED>
{
    /// The numbers in a quad.
    pub const PER_QUAD: u32 = if IS_WIDE { 4 } else { 8 };

    /// The places that a step sums over.
    pub const DEPTH: u32 = 4 * Self::PER_QUAD;

    /// The quads in a line of a panel for so many rows or columns.
    const fn line(side: u32) -> u32 {
        if IS_TRANSPOSED { side / Self::PER_QUAD } else { 4 }
    }

    /// Sums so many steps, at least one, and gives `visit` each row, each even column, and the results there and in the next column.
    /// `start` gives what the sums of such a pair of columns start from.
    /// All the block's threads call it.
    #[inline(always)]
    pub fn sum(
        block: Block,
        panels: Place<'_, Panels<COLUMNS>>,
        (steps, is_bfloat): (u32, bool),
        left: Operand<'_, impl Fn(u32, u32, u32) -> [u32; 2]>,
        right: Operand<'_, impl Fn(u32, u32, u32) -> [u32; 2]>,
        start: impl Fn(u32) -> [f32; 2],
        visit: impl Fn(u32, u32, [f32; 2]),
    ) {
        const { assert!(COLUMNS == 32 || COLUMNS == 64 || COLUMNS == 128 && !IS_WIDE) };
        Self::sum_on(block, panels, (steps, is_bfloat), left, right, start, visit);
    }
}
