//! The 27 places in and round a cell, as bits.
//!
//! Place `9 (x + 1) + 3 (y + 1) + (z + 1)` is both the neighbour at offset (x, y, z), and the face, edge or
//! vertex in that direction. Of the cells that share such a part, the one at the highest place owns it.

use broadleaf_device::math::by_axis;

pub(crate) const CENTRE: u32 = 13;
const ALL: u32 = (1 << 27) - 1;
const STRIDES: [u32; 3] = [9, 3, 1];
/// By axis, the places whose offset along it is 0.
const MIDDLE: [u32; 3] = [0o000_777_000, 0o070_070_070, 0o222_222_222];

pub(crate) const VERTICES: u32 = 0o505_000_505;
pub(crate) const EDGES: u32 = 0o252_505_252;
pub(crate) const FACES: u32 = 0o020_252_020;

#[inline(always)]
pub(crate) fn place_of([x, y, z]: [i32; 3]) -> u32 {
    (9 * x + 3 * y + z + CENTRE as i32) as u32
}

#[inline(always)]
pub(crate) fn offset_of(place: u32) -> [i32; 3] {
    // Two bits for each place, which spare the divisions.
    const fn packed(axis: usize) -> u64 {
        let (mut bits, mut place) = (0, 0);
        while place < 27 {
            bits |= ((place / STRIDES[axis] % 3) as u64) << (2 * place);
            place += 1;
        }
        bits
    }
    const PACKED: [u64; 3] = [packed(0), packed(1), packed(2)];
    by_axis(|axis| (PACKED[axis] >> (2 * place % 64) & 3) as i32 - 1)
}

#[inline(always)]
pub(crate) fn vertex_place(corner: u32) -> u32 {
    18 * (corner >> 2 & 1) + 6 * (corner >> 1 & 1) + 2 * (corner & 1)
}

#[inline(always)]
pub(crate) fn edge_place(edge: u32) -> u32 {
    let (first, second) = (edge >> 1 & 1, edge & 1);
    match edge / 4 {
        0 => 9 + 6 * first + 2 * second,
        1 => 3 + 18 * first + 2 * second,
        _ => 1 + 18 * first + 6 * second,
    }
}

#[inline(always)]
pub(crate) fn stride(axis: u32) -> u32 {
    0x139 >> (4 * axis.min(2)) & 15
}

#[inline(always)]
pub(crate) fn face_place(side: u32) -> u32 {
    CENTRE + (side & 1) * 2 * stride(side / 2) - stride(side / 2)
}

/// The inverse of [`face_place`].
#[inline(always)]
pub(crate) fn side_of(place: u32) -> u32 {
    let [x, y, _] = offset_of(place);
    let axis = if x != 0 { 0 } else { 2 - u32::from(y != 0) };
    2 * axis + u32::from(place > CENTRE)
}

/// The places of the cells that would share the part at `place`.
#[inline(always)]
pub(crate) fn sharers(place: u32) -> u32 {
    let offset = offset_of(place);
    let along = |cells: u32, axis: usize| match offset[axis] {
        0 => cells,
        1 => cells | cells << STRIDES[axis],
        _ => cells | cells >> STRIDES[axis],
    };
    along(along(along(1 << CENTRE, 0), 1), 2)
}

/// The parts that a cell owns, given which cells there are round it.
#[inline(always)]
pub(crate) fn owned(around: u32) -> u32 {
    // A neighbour shares every part that agrees with its offset on the axes where that is not 0.
    let spread = |parts: u32, axis: usize| {
        parts | (parts & MIDDLE[axis]) << STRIDES[axis] | (parts & MIDDLE[axis]) >> STRIDES[axis]
    };
    ALL & !spread(spread(spread(around & u32::MAX << (CENTRE + 1), 0), 1), 2)
}

/// The position of set bit number `rank`.
#[inline(always)]
pub(crate) fn select(mut bits: u32, rank: u32) -> u32 {
    for _ in 0..rank.min(12) {
        bits &= bits.wrapping_sub(1);
    }
    bits.trailing_zeros()
}
