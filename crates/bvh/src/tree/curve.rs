//! Hilbert's curve. Unlike Morton's it never jumps, so a run of leaves along it has a small box, and a search visits about a
//! third fewer nodes.

use broadleaf_device::math::by_axis;

/// For each of the curve's orientations and six bits of a Morton code: the next orientation, above the curve's six bits.
type Steps = [u16; 24 * 64];

/// The orientation of a cell is the corner at which the curve enters it, and the axis along which it leaves (Hamilton
/// 2006, "Compact Hilbert Indices").
const fn steps(axes: u32) -> Steps {
    const fn turned(bits: u32, by: u32, axes: u32) -> u32 {
        (bits << (by % axes) | bits >> (axes - by % axes)) & ((1 << axes) - 1)
    }
    let (mut table, mut at) = ([0; 24 * 64], 0);
    while at < 64 * (axes << axes) {
        let (mut entry, mut axis) = (at / 64 % (1 << axes), at / 64 / (1 << axes));
        let (mut digits, mut shift) = (0, 6);
        while shift > 0 {
            shift -= axes;
            let gray = turned((at >> shift & ((1 << axes) - 1)) ^ entry, 2 * axes - axis - 1, axes);
            let digit = gray ^ gray >> 1 ^ gray >> 2;
            let (before, turn) = match digit {
                0 => (0, 0),
                _ => ((digit - 1) & !1, ((digit - 1) | 1).trailing_ones()),
            };
            entry ^= turned(before ^ before >> 1, axis + 1, axes);
            (axis, digits) = ((axis + turn + 1) % axes, digits << axes | digit);
        }
        table[at as usize] = ((axis << axes | entry) << 6 | digits) as u16;
        at += 1;
    }
    table
}

/// Moves each of the low 10 bits to three times its position.
#[inline(always)]
fn spread_thrice(bits: u32) -> u32 {
    [(16, 0x0300_00ff), (8, 0x0300_f00f), (4, 0x030c_30c3), (2, 0x0924_9249)]
        .into_iter()
        .fold(bits, |bits, (by, keep)| (bits | bits << by) & keep)
}

/// Moves each of the low 16 bits to twice its position.
#[inline(always)]
fn spread_twice(bits: u32) -> u32 {
    [(8, 0x00ff_00ff), (4, 0x0f0f_0f0f), (2, 0x3333_3333), (1, 0x5555_5555)]
        .into_iter()
        .fold(bits, |bits, (by, keep)| (bits | bits << by) & keep)
}

/// The bits that each axis has in a position.
#[inline(always)]
pub(super) fn axis_bits(is_flat: bool) -> u32 {
    if is_flat { 15 } else { 10 }
}

/// The position of a cell within a larger one, where the curve has this orientation, and that within the cell itself.
#[inline(always)]
fn descend([x, y, z]: [u32; 3], is_flat: bool, mut orientation: u32) -> (u32, u32) {
    let (morton, steps) = match is_flat {
        true => (spread_twice(x) << 1 | spread_twice(y), const { &steps(2) }),
        false => (spread_thrice(x) << 2 | spread_thrice(y) << 1 | spread_thrice(z), const { &steps(3) }),
    };
    let mut position = 0;
    for shift in [24, 18, 12, 6, 0] {
        let step = u32::from(steps[(orientation | morton >> shift & 63) as usize]);
        (position, orientation) = (position << 6 | step & 63, step & !63);
    }
    (position, orientation)
}

/// How far along the curve a cell is, in 30 bits: 10 an axis, or 15 of x and y if it is flat.
#[inline(always)]
pub(super) fn position(cell: [u32; 3], is_flat: bool) -> u32 {
    descend(cell, is_flat, 0).0
}

/// A cube that the curve runs through.
#[derive(Clone, Copy)]
pub(super) struct Cube {
    pub corner: [f64; 3],
    pub inverse_side: f64,
    pub is_flat: bool,
}

impl Cube {
    /// How far along the curve a point is, in so many times 30 bits, up to four. One outside is clamped.
    #[inline(always)]
    pub fn position(&self, point: [f64; 3], parts: u32) -> u128 {
        let bits = axis_bits(self.is_flat);
        let mut fractions = by_axis(|axis| {
            ((point[axis] - self.corner[axis]) * self.inverse_side * (1u128 << 64) as f64) as u64
        });
        let (mut position, mut orientation) = (0, 0);
        for _ in broadleaf_device::rolled(parts) {
            let cell = by_axis(|axis| (fractions[axis] >> (64 - bits)) as u32);
            let (part, next) = descend(cell, self.is_flat, orientation);
            (position, orientation) = (position << 30 | u128::from(part), next);
            fractions = by_axis(|axis| fractions[axis] << bits);
        }
        position
    }
}

#[cfg(test)]
#[test]
fn the_curve_moves_one_cell_at_a_time() {
    for (is_flat, side, cell_bits) in [(false, 32u32, 0), (false, 32, 5), (true, 128, 0), (true, 128, 8)] {
        let count = side.pow(if is_flat { 2 } else { 3 });
        let mut cells: Vec<_> =
            (0..count).map(|at| [at % side, at / side % side, at / side / side]).collect();
        cells.sort_by_key(|cell| position(cell.map(|c| c << cell_bits), is_flat));
        for pair in cells.windows(2) {
            assert_eq!((0..3).map(|axis| pair[0][axis].abs_diff(pair[1][axis])).sum::<u32>(), 1);
        }
    }
}
