//! The product on a CPU: the panels are widened, and each row of the result is summed in SIMD registers.

use half::f16;

use super::{Operand, Panels, Product, ROWS, widen};
use crate::{Block, Place};

#[inline(always)]
pub fn from_half(bits: u16) -> f32 {
    f16::from_bits(bits).to_f32_const()
}

#[inline(always)]
pub fn to_half(number: f32) -> u16 {
    f16::from_f32_const(number).to_bits()
}

/// The deepest step.
const DEEPEST: usize = 32;

impl<const COLUMNS: usize, const IS_WIDE: bool, const IS_TRANSPOSED: bool>
    Product<COLUMNS, IS_WIDE, IS_TRANSPOSED>
{
    /// Gives `store` the row or column, the depth and the value of each number of a step that is not a missing row's.
    #[inline(always)]
    fn unpack(
        operand: &Operand<'_, impl Fn(u32, u32, u32) -> [u32; 2]>,
        (side, step, is_bfloat): (u32, u32, bool),
        mut store: impl FnMut(usize, usize, f32),
    ) {
        for item in 0..4 * side {
            let (line, quad) = (item / Self::line(side), item % Self::line(side));
            let [row, along] = (operand.locate)(step, line, quad);
            if row >= operand.rows_with(along) {
                continue;
            }
            let words = operand.quads.load(row as usize * operand.width as usize + along as usize).0;
            for within in 0..Self::PER_QUAD as usize {
                let value = match IS_WIDE {
                    true => f32::from_bits(words[within]),
                    false => widen((words[within / 2] >> (within % 2 * 16)) as u16, is_bfloat),
                };
                let along = (quad * Self::PER_QUAD) as usize + within;
                if IS_TRANSPOSED {
                    store(along, line as usize, value)
                } else {
                    store(line as usize, along, value)
                }
            }
        }
    }

    #[inline(always)]
    pub(super) fn sum_on(
        _: Block,
        _: Place<'_, Panels<COLUMNS>>,
        (steps, is_bfloat): (u32, bool),
        left: Operand<'_, impl Fn(u32, u32, u32) -> [u32; 2]>,
        right: Operand<'_, impl Fn(u32, u32, u32) -> [u32; 2]>,
        start: impl Fn(u32) -> [f32; 2],
        visit: impl Fn(u32, u32, [f32; 2]),
    ) {
        let mut sums = [core::array::from_fn::<_, COLUMNS, _>(|column| start(column as u32 & !1)[column % 2]);
            ROWS as usize];
        for step in 0..steps {
            let (mut rows, mut columns, mut is_present) =
                ([[0.0; DEEPEST]; ROWS as usize], [[0.0; COLUMNS]; DEEPEST], [false; ROWS as usize]);
            Self::unpack(
                &left,
                (ROWS, step, is_bfloat),
                #[inline(always)]
                |row, depth, value| (rows[row][depth], is_present[row]) = (value, true),
            );
            Self::unpack(
                &right,
                (COLUMNS as u32, step, is_bfloat),
                #[inline(always)]
                |column, depth, value| columns[depth][column] = value,
            );
            for row in (0..ROWS as usize).filter(|&row| is_present[row]) {
                let mut own = sums[row];
                for depth in 0..Self::DEPTH as usize {
                    for column in 0..COLUMNS {
                        own[column] = rows[row][depth].mul_add(columns[depth][column], own[column]);
                    }
                }
                sums[row] = own;
            }
        }
        for (row, own) in (0..).zip(&sums) {
            for column in (0..COLUMNS).step_by(2) {
                visit(row, column as u32, [own[column], own[column + 1]]);
            }
        }
    }
}
