//! The product on a GPU. Each of four warps has a quarter of the result in its registers. While half a step is multiplied, the next
//! half is on its way to registers, two more steps to shared memory, and the rows of another are being looked up.
//!
//! The loop has no branch, so that the assembler can put all of that between the multiplications.

use core::arch::asm;
use core::convert::identity;

use super::{NO_ROW, Operand, PanelPair, Panels, Product, ROWS, THREADS};
use crate::math::by_four;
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
fn thread() -> u32 {
    crate::block::warp::thread() % THREADS
}

/// A warp's sums: by 16 rows, by 16 columns, and by 8 of those. Those beyond its part are never used.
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
    let leading = by_four(|at| fragment[at] & 0xffff_e000);
    [leading, by_four(|at| (f32::from_bits(fragment[at]) - f32::from_bits(leading[at])).to_bits())]
}

/// The rows and quads of one step that a thread fetches.
type Found = [[u32; 2]; 4];

impl<const COLUMNS: usize, const IS_WIDE: bool, const IS_TRANSPOSED: bool>
    Product<COLUMNS, IS_WIDE, IS_TRANSPOSED>
{
    /// The rows and the columns of the result.
    const SIDES: [u32; 2] = [ROWS, COLUMNS as u32];

    /// The rows and columns of a warp's part, which is as near to a square as can be.
    const PART: [u32; 2] = if COLUMNS == 32 { [ROWS / 4, 32] } else { [ROWS / 2, COLUMNS as u32 / 2] };

    /// This warp's first row and column.
    #[inline(always)]
    fn corner() -> [u32; 2] {
        let (warp, across) = (thread() / 32, COLUMNS as u32 / Self::PART[1]);
        [warp / across * Self::PART[0], warp % across * Self::PART[1]]
    }

    /// The byte offset of a quad of the left or right panel in its pair. Quads are shuffled so that those that a warp reads together lie in different banks.
    #[inline(always)]
    fn offset(side: usize, line: u32, quad: u32) -> u32 {
        let width = Self::line(Self::SIDES[side]);
        let shuffle = if width == 4 {
            line / 2 % 4
        } else if IS_WIDE {
            line % 4 * 2
        } else {
            line % 8
        };
        64 * ROWS * side as u32 + 16 * (line * width + (quad ^ shuffle))
    }

    #[inline(always)]
    fn locate(operand: &Operand<'_, impl Fn(u32, u32, u32) -> [u32; 2]>, side: usize, step: u32) -> Found {
        let width = Self::line(Self::SIDES[side]);
        by_four(
            #[inline(always)]
            |turn| {
                if (turn as u32) < Self::SIDES[side] / 32 {
                    (operand.locate)(step, thread() / width + THREADS / width * turn as u32, thread() % width)
                } else {
                    [NO_ROW; 2]
                }
            },
        )
    }

    #[inline(always)]
    fn fetch(
        operand: &Operand<'_, impl Fn(u32, u32, u32) -> [u32; 2]>,
        side: usize,
        pair: u32,
        found: Found,
    ) {
        let width = Self::line(Self::SIDES[side]);
        let first = pair + Self::offset(side, thread() / width, thread() % width);
        macro_rules! copy {
            ($cache:literal, $turn:ident) => {
                asm!(
                    "{{ .reg .u64 source; .reg .u32 target, size; .reg .pred is_there;",
                    "cvta.to.global.u64 source, {column}; mad.wide.u32 source, {row}, {stride}, source;",
                    "setp.lt.u32 is_there, {row}, {rows}; selp.u32 size, 16, 0, is_there; add.u32 target, {first}, {further};",
                    concat!("cp.async.", $cache, ".shared.global [target], [source], 16, size; }}"),
                    column = in(reg64) operand.quads.pointer().wrapping_add(found[$turn][1] as usize),
                    row = in(reg32) found[$turn][0], stride = in(reg32) 16 * operand.width,
                    rows = in(reg32) operand.rows_with(found[$turn][1]),
                    first = in(reg32) first, further = in(reg32) 16 * THREADS * $turn as u32, options(nostack),
                )
            };
        }
        // SAFETY: the target is in the panel. The source is in bounds, or else no byte of it is read.
        by_four(
            #[inline(always)]
            |turn| unsafe {
                match side {
                    _ if turn as u32 >= Self::SIDES[side] / 32 => {}
                    // Gathered rows come again at other taps, so the nearest cache is kept for them.
                    0 => copy!("ca", turn),
                    _ => copy!("cg", turn),
                }
            },
        );
    }

    /// This warp's fragments of one panel, in one half of a step.
    #[inline(always)]
    fn fragments(side: usize, pair: u32, half: u32) -> [Fragment; 4] {
        let (lane, corner, width) = (thread() % 32, Self::corner()[side], Self::line(Self::SIDES[side]));
        // Which eight rows or columns a word is of, and which half of the depth. The words of one product must be neighbours.
        let halves = |word: u32| if side == 0 { [word % 2, word / 2] } else { [word / 2, word % 2] };
        let [along, deep] = halves(lane / 8);
        let own = match (IS_TRANSPOSED, IS_WIDE) {
            (true, true) => Self::offset(side, lane % 4, corner / 4 + lane / 16) + lane / 4 % 4 * 4,
            (true, false) => Self::offset(side, lane % 8 + 8 * deep, corner / 8 + along),
            (false, _) => Self::offset(side, corner + lane % 8 + 8 * along, deep),
        };
        // A register and a constant. They are added in the assembly, where the sum cannot be given a register of its own.
        let address = |lines: u32, quads: u32| {
            [pair + (own ^ (16 * (quads % 8))), 16 * (lines * width + quads / 8 * 8)]
        };
        macro_rules! load_matrices {
            ($order:literal, $address:expr) => {{
                let [base, further] = $address;
                let (a, b, c, d);
                asm!(
                    "{{ .reg .u32 at; add.u32 at, {}, {};",
                    concat!("ldmatrix.sync.aligned.m8n8.x4", $order, ".shared.b16 {{{}, {}, {}, {}}}, [at]; }}"),
                    in(reg32) base, in(reg32) further, out(reg32) a, out(reg32) b, out(reg32) c, out(reg32) d, options(nostack),
                );
                [a, b, c, d]
            }};
        }
        // SAFETY: the addresses are in the panel, and all lanes run it.
        by_four(
            #[inline(always)]
            |which| unsafe {
                let first = 16 * which as u32;
                match (IS_TRANSPOSED, IS_WIDE) {
                    _ if first >= Self::PART[side] => [0; 4],
                    (true, true) => by_four(
                        #[inline(always)]
                        |word| {
                            let [along, deep] = halves(word as u32);
                            let [base, further] = address(8 * half + 4 * deep, first / 4 + 2 * along);
                            let word;
                            asm!(
                                "{{ .reg .u32 at; add.u32 at, {}, {}; ld.shared.b32 {}, [at]; }}",
                                in(reg32) base, in(reg32) further, out(reg32) word, options(nostack),
                            );
                            word
                        },
                    ),
                    (true, false) => load_matrices!(".trans", address(16 * half, first / 8)),
                    (false, _) => load_matrices!("", address(first, 2 * half)),
                }
            },
        )
    }

    /// Adds the product of 16 rows and the first or second 8 of 16 columns.
    #[inline(always)]
    fn add_eight<const IS_BFLOAT: bool>(
        sums: [f32; 4],
        rows: Fragment,
        columns: Fragment,
        which: usize,
    ) -> [f32; 4] {
        let part = |whole: Fragment| [whole[2 * which], whole[2 * which + 1]];
        if IS_WIDE {
            let ([rows, rest_of_rows], [columns, rest_of_columns]) = (split(rows), split(columns));
            // Tensor cores round sums towards zero, so a long one would shrink steadily. They sum only these terms, and plain adds do the rest.
            let terms =
                multiply_add!("m16n8k8.row.col.f32.tf32.tf32.f32", [0.0; 4], rest_of_rows, part(columns));
            let terms =
                multiply_add!("m16n8k8.row.col.f32.tf32.tf32.f32", terms, rows, part(rest_of_columns));
            let terms = multiply_add!("m16n8k8.row.col.f32.tf32.tf32.f32", terms, rows, part(columns));
            by_four(|place| sums[place] + terms[place])
        } else if IS_BFLOAT {
            multiply_add!("m16n8k16.row.col.f32.bf16.bf16.f32", sums, rows, part(columns))
        } else {
            multiply_add!("m16n8k16.row.col.f32.f16.f16.f32", sums, rows, part(columns))
        }
    }

    #[inline(always)]
    fn is_in_part(down: usize, across: usize) -> bool {
        16 * (down as u32) < Self::PART[0] && 16 * (across as u32) < Self::PART[1]
    }

    #[inline(always)]
    fn add_half<const IS_BFLOAT: bool>(sums: Sums, [rows, columns]: [[Fragment; 4]; 2]) -> Sums {
        by_four(
            #[inline(always)]
            |down| {
                by_four(
                    #[inline(always)]
                    |across| {
                        let [first, second] = sums[down][across];
                        if !Self::is_in_part(down, across) {
                            return [first, second];
                        }
                        [
                            Self::add_eight::<IS_BFLOAT>(first, rows[down], columns[across], 0),
                            Self::add_eight::<IS_BFLOAT>(second, rows[down], columns[across], 1),
                        ]
                    },
                )
            },
        )
    }

    /// Starts to fetch a step into a pair of panels.
    #[inline(always)]
    fn fetch_pair(
        left: &Operand<'_, impl Fn(u32, u32, u32) -> [u32; 2]>,
        right: &Operand<'_, impl Fn(u32, u32, u32) -> [u32; 2]>,
        (step, pair): (u32, u32),
        found: Found,
    ) {
        Self::fetch(left, 0, pair, found);
        Self::fetch(right, 1, pair, Self::locate(right, 1, step));
        // SAFETY: it only closes a group of copies.
        unsafe { asm!("cp.async.commit_group;", options(nostack)) };
    }

    #[inline(always)]
    fn add_steps<const IS_BFLOAT: bool>(
        mut sums: Sums,
        (steps, panels): (u32, u32),
        left: &Operand<'_, impl Fn(u32, u32, u32) -> [u32; 2]>,
        right: &Operand<'_, impl Fn(u32, u32, u32) -> [u32; 2]>,
    ) -> Sums {
        let size = size_of::<PanelPair<COLUMNS>>() as u32;
        let [zeroth, next, after, mut found] = by_four(
            #[inline(always)]
            |step| Self::locate(left, 0, step as u32),
        );
        Self::fetch_pair(left, right, (0, panels), zeroth);
        Self::fetch_pair(left, right, (1, panels + size), next);
        Self::fetch_pair(left, right, (2, panels + 2 * size), after);
        // SAFETY: all threads run it. Afterwards the first step is whole.
        unsafe { asm!("cp.async.wait_group 2; barrier.sync.aligned 0;", options(nostack)) };
        let both = identity(
            #[inline(always)]
            |pair: u32, half: u32| [Self::fragments(0, pair, half), Self::fragments(1, pair, half)],
        );
        let (mut pair, mut second) = (panels, both(panels, 1));
        sums = Self::add_half::<IS_BFLOAT>(sums, both(panels, 0));
        for step in 1..steps {
            // Before the barrier, which keeps the assembler from putting the look-up off until just before it is needed.
            let later = Self::locate(left, 0, step + 3);
            // SAFETY: all threads run it. Afterwards this step is whole, and nobody still reads the panels of the last.
            unsafe { asm!("cp.async.wait_group 1; barrier.sync.aligned 0;", options(nostack)) };
            let free = pair;
            pair = if pair == panels + 2 * size { panels } else { pair + size };
            let first = both(pair, 0);
            Self::fetch_pair(left, right, (step + 2, free), found);
            found = later;
            sums = Self::add_half::<IS_BFLOAT>(sums, second);
            second = both(pair, 1);
            sums = Self::add_half::<IS_BFLOAT>(sums, first);
        }
        Self::add_half::<IS_BFLOAT>(sums, second)
    }

    #[inline(always)]
    pub(super) fn sum_on(
        _: Block,
        panels: Place<'_, Panels<COLUMNS>>,
        (steps, is_bfloat): (u32, bool),
        left: Operand<'_, impl Fn(u32, u32, u32) -> [u32; 2]>,
        right: Operand<'_, impl Fn(u32, u32, u32) -> [u32; 2]>,
        start: impl Fn(u32) -> [f32; 2],
        visit: impl Fn(u32, u32, [f32; 2]),
    ) {
        let address: u32;
        // SAFETY: it only converts an address, which is in shared memory.
        unsafe {
            asm!(
                "{{ .reg .u64 wide; cvta.to.shared.u64 wide, {}; cvt.u32.u64 {}, wide; }} // needs tensor cores",
                in(reg64) panels.pointer(), out(reg32) address, options(nomem, nostack),
            );
        }
        let [row, column] = Self::corner();
        let (row, column) = (row + thread() % 32 / 4, column + thread() % 4 * 2);
        let starts = by_four(
            #[inline(always)]
            |across| {
                if !Self::is_in_part(0, across) {
                    return [[0.0; 4]; 2];
                }
                let ([a, b], [c, d]) =
                    (start(column + 16 * across as u32), start(column + 16 * across as u32 + 8));
                [[a, b, a, b], [c, d, c, d]]
            },
        );
        let sums = if is_bfloat && !IS_WIDE {
            Self::add_steps::<true>([starts; 4], (steps, address), &left, &right)
        } else {
            Self::add_steps::<false>([starts; 4], (steps, address), &left, &right)
        };
        // SAFETY: all threads run it. Afterwards nothing reads or writes the panels.
        unsafe { asm!("cp.async.wait_all; barrier.sync 0;", options(nostack)) };
        by_four(
            #[inline(always)]
            |down| {
                by_four(
                    #[inline(always)]
                    |across| {
                        by_four(
                            #[inline(always)]
                            |part| {
                                let (own, lower) = (sums[down][across][part % 2], part / 2);
                                if Self::is_in_part(down, across) {
                                    visit(
                                        row + (16 * down + 8 * lower) as u32,
                                        column + (16 * across + 8 * (part % 2)) as u32,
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
