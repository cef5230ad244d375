//! The product on a GPU. Each of four warps has a quarter of the result in its registers. While one step is multiplied, the next is
//! on its way to shared memory, and the rows of the one after are being looked up.

use core::arch::{asm, nvptx};
use core::convert::identity;

use super::{NO_ROW, Operand, PanelPair, Panels, Product, ROWS, THREADS};
use crate::{Block, Place};

#[inline(always)]
pub fn from_half(bits: u16) -> f32 {
    let number;
    // SAFETY: a conversion touches no memory.
    unsafe { asm!("cvt.f32.f16 {}, {};", out(reg32) number, in(reg16) bits, options(pure, nomem, nostack)) };
    number
}

#[inline(always)]
pub fn to_half(number: f32) -> u16 {
    let bits;
    // SAFETY: a conversion touches no memory.
    unsafe {
        asm!("cvt.rn.f16.f32 {}, {};", out(reg16) bits, in(reg32) number, options(pure, nomem, nostack))
    };
    bits
}

#[inline(always)]
fn four<T>(value: impl Fn(usize) -> T) -> [T; 4] {
    [value(0), value(1), value(2), value(3)]
}

#[inline(always)]
fn thread() -> u32 {
    // SAFETY: special registers can always be read.
    unsafe { nvptx::_thread_idx_x() as u32 % THREADS }
}

/// A warp's sums: by 16 rows, by 16 columns, and by 8 of those. Those beyond its columns are never used.
type Sums = [[[[f32; 4]; 2]; 4]; 4];

/// A lane's part of 16 rows or columns, two quads deep.
type Fragment = [u32; 4];

macro_rules! multiply_add {
    ($instruction:literal, $sums:expr, $left:expr, $right:expr) => {{
        let ([mut a, mut b, mut c, mut d], left, right): ([f32; 4], Fragment, [u32; 2]) = ($sums, $left, $right);
        // SAFETY: it touches no memory, and all lanes run it.
        unsafe {
            asm!(
                concat!("mma.sync.aligned.", $instruction, " {{{0}, {1}, {2}, {3}}}, {{{4}, {5}, {6}, {7}}}, {{{8}, {9}}}, {{{0}, {1}, {2}, {3}}};"),
                inout(reg32) a, inout(reg32) b, inout(reg32) c, inout(reg32) d,
                in(reg32) left[0], in(reg32) left[1], in(reg32) left[2], in(reg32) left[3],
                in(reg32) right[0], in(reg32) right[1], options(nomem, nostack),
            );
        }
        [a, b, c, d]
    }};
}

/// The leading bits of each `f32`, which the tensor cores take whole, and the rest.
#[inline(always)]
fn split(fragment: Fragment) -> [Fragment; 2] {
    let leading = four(|at| fragment[at] & 0xffff_e000);
    [leading, four(|at| (f32::from_bits(fragment[at]) - f32::from_bits(leading[at])).to_bits())]
}

impl<const COLUMNS: usize, const IS_WIDE: bool, const IS_TRANSPOSED: bool>
    Product<COLUMNS, IS_WIDE, IS_TRANSPOSED>
{
    /// The byte offset of a quad in its panel. Quads are shuffled so that the same one of eight lines lies in different banks.
    #[inline(always)]
    fn offset(side: u32, line: u32, quad: u32) -> u32 {
        let width = Self::line(side);
        16 * (line * width + (quad ^ if width == 4 { line / 2 % 4 } else { line % 8 }))
    }

    /// Where this thread's quads of a step are.
    #[inline(always)]
    fn locate(
        operand: &Operand<'_, impl Fn(u32, u32, u32) -> [u32; 2]>,
        side: u32,
        step: u32,
    ) -> [[u32; 2]; 4] {
        four(
            #[inline(always)]
            |turn| {
                let item = thread() + THREADS * turn as u32;
                if (turn as u32) < side / 32 {
                    (operand.locate)(step, item / Self::line(side), item % Self::line(side))
                } else {
                    [NO_ROW; 2]
                }
            },
        )
    }

    #[inline(always)]
    fn fetch<F>(operand: &Operand<'_, F>, side: u32, panel: u32, found: [[u32; 2]; 4]) {
        four(
            #[inline(always)]
            |turn| {
                let (item, index) = (thread() + THREADS * turn as u32, operand.index(found[turn]));
                if (turn as u32) < side / 32 {
                    let target = panel + Self::offset(side, item / Self::line(side), item % Self::line(side));
                    // SAFETY: the target is in the panel. The source is in bounds, or else no byte of it is read.
                    unsafe {
                        asm!(
                            "{{ .reg .u64 source; cvta.to.global.u64 source, {}; cp.async.cg.shared.global [{}], [source], 16, {}; }}",
                            in(reg64) operand.quads.pointer().add(index.unwrap_or(0)), in(reg32) target,
                            in(reg32) if index.is_some() { 16 } else { 0 }, options(nostack),
                        );
                    }
                }
            },
        );
    }

    /// That of the 16 rows or columns from `first`, in one half of a step.
    #[inline(always)]
    fn fragment(side: u32, panel: u32, first: u32, half: u32) -> Fragment {
        let lane = thread() % 32;
        let (a, b, c, d);
        // SAFETY: the addresses are in the panel, and all lanes run it.
        unsafe {
            if IS_TRANSPOSED && IS_WIDE {
                return four(
                    #[inline(always)]
                    |at| {
                        let along = first + lane / 4 + 8 * (at as u32 % 2);
                        let offset = Self::offset(side, 8 * half + lane % 4 + 4 * (at as u32 / 2), along / 4);
                        let word;
                        asm!("ld.shared.b32 {}, [{}];", out(reg32) word, in(reg32) panel + offset + along % 4 * 4, options(nostack));
                        word
                    },
                );
            } else if IS_TRANSPOSED {
                asm!(
                    "ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {{{}, {}, {}, {}}}, [{}];",
                    out(reg32) a, out(reg32) b, out(reg32) c, out(reg32) d,
                    in(reg32) panel + Self::offset(side, 16 * half + lane % 8 + lane / 16 * 8, first / 8 + lane / 8 % 2), options(nostack),
                );
            } else {
                asm!(
                    "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {{{}, {}, {}, {}}}, [{}];",
                    out(reg32) a, out(reg32) b, out(reg32) c, out(reg32) d,
                    in(reg32) panel + Self::offset(side, first + lane % 16, 2 * half + lane / 16), options(nostack),
                );
            }
        }
        [a, b, c, d]
    }

    /// This warp's first row and column.
    #[inline(always)]
    fn corner() -> [u32; 2] {
        [thread() / 64 * (ROWS / 2), thread() / 32 % 2 * (COLUMNS as u32 / 2)]
    }

    #[inline(always)]
    fn add_half<const IS_BFLOAT: bool>(sums: Sums, [left, right]: [u32; 2], half: u32) -> Sums {
        let ([row, column], is_used) = (Self::corner(), |across: usize| across < COLUMNS / 32);
        let columns = four(
            #[inline(always)]
            |across| {
                if is_used(across) {
                    Self::fragment(COLUMNS as u32, right, column + 16 * across as u32, half)
                } else {
                    [0; 4]
                }
            },
        );
        four(
            #[inline(always)]
            |down| {
                let rows = Self::fragment(ROWS, left, row + 16 * down as u32, half);
                four(
                    #[inline(always)]
                    |across| {
                        let eight = identity(
                            #[inline(always)]
                            |which: usize| {
                                let (sums, part) = (sums[down][across][which], |whole: Fragment| {
                                    [whole[which], whole[2 + which]]
                                });
                                if !is_used(across) {
                                    sums
                                } else if IS_WIDE {
                                    let ([rows, rest_of_rows], [columns, rest_of_columns]) =
                                        (split(rows), split(columns[across]));
                                    // Tensor cores round sums towards zero, so a long one would shrink
                                    // steadily. They sum only these terms, and plain adds do the rest.
                                    let terms = multiply_add!(
                                        "m16n8k8.row.col.f32.tf32.tf32.f32",
                                        [0.0f32; 4],
                                        rest_of_rows,
                                        part(columns)
                                    );
                                    let terms = multiply_add!(
                                        "m16n8k8.row.col.f32.tf32.tf32.f32",
                                        terms,
                                        rows,
                                        part(rest_of_columns)
                                    );
                                    let terms = multiply_add!(
                                        "m16n8k8.row.col.f32.tf32.tf32.f32",
                                        terms,
                                        rows,
                                        part(columns)
                                    );
                                    four(
                                        #[inline(always)]
                                        |place| sums[place] + terms[place],
                                    )
                                } else if IS_BFLOAT {
                                    multiply_add!(
                                        "m16n8k16.row.col.f32.bf16.bf16.f32",
                                        sums,
                                        rows,
                                        part(columns[across])
                                    )
                                } else {
                                    multiply_add!(
                                        "m16n8k16.row.col.f32.f16.f16.f32",
                                        sums,
                                        rows,
                                        part(columns[across])
                                    )
                                }
                            },
                        );
                        [eight(0), eight(1)]
                    },
                )
            },
        )
    }

    #[inline(always)]
    pub(super) fn sum_on(
        _: Block,
        panels: Place<'_, Panels<COLUMNS>>,
        (steps, is_bfloat): (u32, bool),
        left: Operand<'_, impl Fn(u32, u32, u32) -> [u32; 2]>,
        right: Operand<'_, impl Fn(u32, u32, u32) -> [u32; 2]>,
        visit: impl Fn(u32, u32, [f32; 2]),
    ) {
        let start: u32;
        // SAFETY: it only converts an address, which is in shared memory.
        unsafe {
            asm!(
                "{{ .reg .u64 wide; cvta.to.shared.u64 wide, {}; cvt.u32.u64 {}, wide; }} // needs tensor cores",
                in(reg64) panels.pointer(), out(reg32) start, options(nomem, nostack),
            );
        }
        let panels_of = |step: u32| {
            let first = start + step % 2 * size_of::<PanelPair<COLUMNS>>() as u32;
            [first, first + 64 * ROWS]
        };
        let (mut sums, mut found) = ([[[[0.0; 4]; 2]; 4]; 4], [[[NO_ROW; 2]; 4]; 2]);
        // A turn looks up the rows of its own step, fetches the step before, and multiplies the one before that.
        for turn in 0..steps + 2 {
            // SAFETY: all threads run it. Afterwards the last fetch is whole, and nobody still reads the panels of the next.
            unsafe { asm!("cp.async.wait_all; barrier.sync 0;", options(nostack)) };
            if (1..=steps).contains(&turn) {
                Self::fetch(&left, ROWS, panels_of(turn - 1)[0], found[0]);
                Self::fetch(&right, COLUMNS as u32, panels_of(turn - 1)[1], found[1]);
            }
            if turn < steps {
                found = [Self::locate(&left, ROWS, turn), Self::locate(&right, COLUMNS as u32, turn)];
            }
            if turn >= 2 && is_bfloat && !IS_WIDE {
                sums = Self::add_half::<true>(
                    Self::add_half::<true>(sums, panels_of(turn), 0),
                    panels_of(turn),
                    1,
                );
            } else if turn >= 2 {
                sums = Self::add_half::<false>(
                    Self::add_half::<false>(sums, panels_of(turn), 0),
                    panels_of(turn),
                    1,
                );
            }
        }
        let [row, column] = Self::corner();
        four(
            #[inline(always)]
            |down| {
                four(
                    #[inline(always)]
                    |across| {
                        four(
                            #[inline(always)]
                            |part| {
                                let (own, lower) = (sums[down][across][part % 2], part / 2);
                                if across < COLUMNS / 32 {
                                    visit(
                                        row + (16 * down + 8 * lower) as u32 + thread() % 32 / 4,
                                        column + (16 * across + 8 * (part % 2)) as u32 + thread() % 4 * 2,
                                        [own[2 * lower], own[2 * lower + 1]],
                                    );
                                }
                            },
                        )
                    },
                )
            },
        );
    }
}
