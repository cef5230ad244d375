//! Exact signs of determinants of any finite doubles, in a fixed number of registers.
//!
//! A determinant is a signed sum of products of its entries, and each product is an integer times a
//! power of two. The sum may span 6,300 bits, so it is never stored: it is formed 64 bits at a time from
//! the top, with the products recomputed for each limb, until the rest cannot change its sign.

use crate::vector::{Vector, select};

/// The sign of the determinant with these rows.
#[inline(always)]
pub fn sign_3x3([a, b, c]: [Vector; 3]) -> i32 {
    sign_of_terms::<6>([a, b, c, c])
}

/// The sign of the determinant with these rows, each followed by a 1.
#[inline(always)]
pub fn sign_4x4(rows: [Vector; 4]) -> i32 {
    sign_of_terms::<24>(rows)
}

#[inline(always)]
fn sign_of_terms<const TERMS: u32>(rows: [Vector; 4]) -> i32 {
    // In units of 2^position. The first limb is above every product, and serves to find the highest.
    let (mut sum, mut position) = (0i128, 3 * 2048 + Product::BITS);
    loop {
        let mut unread_top = 0;
        let [mut a, mut b, mut c, mut d] = rows;
        let mut is_odd = false;
        for term in 0..TERMS {
            let product = Product::new(a[0], b[1], c[2]);
            let limb = i128::from(product.limb_at(position));
            sum += if product.is_negative == is_odd { limb } else { -limb };
            if !product.is_zero() && product.exponent < position {
                unread_top = unread_top.max(position.min(product.exponent + Product::BITS));
            }

            // Swapping the first and the last two of three rows in turn visits their six orders and
            // restores them. Rotating all four then leaves another row out. Each move is odd.
            let front = term % 2 == 0;
            (a, b, c) = (select(front, b, a), select(front, a, c), select(front, c, b));
            if TERMS > 6 && term % 6 == 5 {
                (a, b, c, d) = (b, c, d, a);
            } else {
                is_odd = !is_odd;
            }
        }
        // What is unread of each term is less than one unit.
        if unread_top == 0 || sum.unsigned_abs() >= u128::from(TERMS) {
            return sum.signum() as i32;
        }
        position = if sum == 0 { unread_top } else { position } - 64;
        sum <<= 64;
    }
}

/// The exact product of three doubles, times a power of two that is the same for all products.
struct Product {
    low: u64,
    middle: u64,
    high: u64,
    /// The position of the lowest bit, which is positive.
    exponent: i32,
    is_negative: bool,
}

impl Product {
    const BITS: i32 = 3 * f64::MANTISSA_DIGITS as i32;

    #[inline(always)]
    fn new(x: f64, y: f64, z: f64) -> Self {
        let pair = significand(x) * significand(y);
        let lower = u128::from(pair as u64) * significand(z);
        let upper = (pair >> 64) * significand(z) + (lower >> 64);
        Self {
            low: lower as u64,
            middle: upper as u64,
            high: (upper >> 64) as u64,
            exponent: exponent_field(x).max(1) + exponent_field(y).max(1) + exponent_field(z).max(1),
            is_negative: x.is_sign_negative() ^ y.is_sign_negative() ^ z.is_sign_negative(),
        }
    }

    #[inline(always)]
    fn is_zero(&self) -> bool {
        self.low | self.middle | self.high == 0
    }

    /// The 64 bits of the magnitude from `position` upwards.
    #[inline(always)]
    fn limb_at(&self, position: i32) -> u64 {
        let by = position - self.exponent;
        shifted_down(self.low, by) | shifted_down(self.middle, by - 64) | shifted_down(self.high, by - 128)
    }
}

#[inline(always)]
fn exponent_field(value: f64) -> i32 {
    (value.to_bits() >> 52) as i32 & 0x7ff
}

#[inline(always)]
fn significand(value: f64) -> u128 {
    let implicit_bit = u64::from(exponent_field(value) != 0) << 52;
    u128::from(value.to_bits() & ((1 << 52) - 1) | implicit_bit)
}

/// A negative count shifts up.
#[inline(always)]
fn shifted_down(word: u64, by: i32) -> u64 {
    word.unbounded_shr(by as u32) | word.unbounded_shl(-by as u32)
}
