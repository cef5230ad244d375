//! A first test in `f32`, which settles all but about one pair in a million.

use broadleaf_device::math::{Real, by_axis};
use broadleaf_device::{Lanes, Slice};
use broadleaf_geometry::Point;
use broadleaf_geometry::matrix::Matrix;
use broadleaf_geometry::vector::sub;

use crate::layout::Single;
use crate::unit_cell::{Shift, combine};

/// Entries are read four at a time, so their array has this many to spare.
pub(crate) const OVERREAD: u32 = 3;

#[derive(Clone, Copy)]
pub(crate) struct Screen {
    centre: [f32; 3],
    /// Squared distances up to the first are within the radius, and those beyond the second are not.
    limits: [f32; 2],
}

impl Screen {
    /// Whether `f32` can hold the squares of distances near this one.
    #[inline(always)]
    pub fn can_square(distance: f64) -> bool {
        (1e-15..1e15).contains(&distance)
    }

    /// `slack` bounds how far rounding the centre and the entries to `f32` has changed a distance.
    #[inline(always)]
    pub fn new(centre: Point, radius: f64, slack: f64) -> Self {
        // A squared distance in `f32` has five roundings, a limit one more, and the gap between the limits two.
        const DOUBT: f64 = 10.0 * f32::EPSILON as f64 / 2.0;
        let (inner, outer) = (radius - slack, radius + slack);
        let inner =
            if slack == 0.0 || Self::can_square(inner) { inner * inner * (1.0 - DOUBT) } else { -1.0 };
        let limits = [inner as f32, (outer * outer * (1.0 + DOUBT)) as f32];
        Self { centre: by_axis(|axis| centre[axis] as f32), limits }
    }

    /// The same for entries that lie these periods further on than they are stored.
    #[inline(always)]
    pub fn beyond(&self, image: Shift, periods: Matrix<f32>) -> Self {
        let factors = by_axis(|axis| image[axis] as f32);
        let shift = combine(factors, periods);
        let size = |[x, y, z]: [f32; 3]| x.abs() + y.abs() + z.abs();
        let moved = size(by_axis(|axis| factors[axis] * size(periods[axis])));
        // The shift's rounding, and that of entries which are that much further from the anchor.
        let slack = 4.0 * f32::EPSILON * (moved + size(self.centre));
        let doubt = slack * (2.0 * Real::sqrt(self.limits[1]) + slack);
        Self { centre: sub(self.centre, shift), limits: [self.limits[0] - doubt, self.limits[1] + doubt] }
    }

    #[inline(always)]
    pub fn centre(&self) -> Point {
        by_axis(|axis| self.centre[axis].into())
    }

    /// Whether one entry is within the radius beyond doubt.
    #[inline(always)]
    pub fn is_sure(&self, entry: Single) -> bool {
        let [x, y, z] = sub(entry.position, self.centre);
        x * x + (y * y + z * z) <= self.limits[0]
    }

    /// The bits of those of up to 32 entries that may be within the radius, and whether any is in doubt.
    #[inline(always)]
    pub fn test(&self, entries: Slice<'_, Single>, first: u32, count: u32) -> (u32, bool) {
        #[cfg(target_arch = "x86_64")]
        return self.test_with_sse(entries, first, count);
        #[cfg(not(target_arch = "x86_64"))]
        self.test_plainly(entries, first, count)
    }

    /// Each test is the sign of a squared distance less the outer limit, which one instruction shifts into the bits.
    #[cfg(any(test, not(target_arch = "x86_64")))]
    #[inline(always)]
    fn test_plainly(&self, entries: Slice<'_, Single>, first: u32, count: u32) -> (u32, bool) {
        entries.expect_reachable((first + count + OVERREAD) as usize);
        let ([inner, outer], mut signs, mut nearest, mut at) = (self.limits, 0u32, f32::MAX, 0);
        while at < count {
            broadleaf_device::keep_rolled();
            // All four loads come first, so that their waits overlap.
            // SAFETY: checked above.
            let load = |offset: usize| unsafe {
                entries.load_whole_unchecked((first + at) as usize + offset).position
            };
            let [a, b, c, d] = [load(0), load(1), load(2), load(3)];
            let mut push = |position: [f32; 3]| {
                let [x, y, z] = sub(position, self.centre);
                let beyond = Real::mul_add(x, x, Real::mul_add(y, y, Real::mul_add(z, z, -outer)));
                (signs, nearest) = (signs << 1 | beyond.to_bits() >> 31, nearest.min(beyond.abs()));
            };
            _ = (push(a), push(b), push(c), push(d));
            at += 4;
        }
        (signs.reverse_bits().unbounded_shr(32 - at) & Lanes::first(count), nearest <= outer - inner)
    }

    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn test_with_sse(&self, entries: Slice<'_, Single>, first: u32, count: u32) -> (u32, bool) {
        use core::arch::x86_64::*;
        let (mut sure, mut near) = (0, 0);
        for at in (0..count).step_by(4) {
            // SAFETY: every x86-64 processor has SSE.
            unsafe {
                let [a, b, c, d] = entries.load_vectors::<4>((first + at) as usize);
                let (low, high) = (
                    [_mm_unpacklo_ps(a, b), _mm_unpacklo_ps(c, d)],
                    [_mm_unpackhi_ps(a, b), _mm_unpackhi_ps(c, d)],
                );
                let x = _mm_sub_ps(_mm_movelh_ps(low[0], low[1]), _mm_set1_ps(self.centre[0]));
                let y = _mm_sub_ps(_mm_movehl_ps(low[1], low[0]), _mm_set1_ps(self.centre[1]));
                let z = _mm_sub_ps(_mm_movelh_ps(high[0], high[1]), _mm_set1_ps(self.centre[2]));
                let squares = _mm_add_ps(_mm_add_ps(_mm_mul_ps(x, x), _mm_mul_ps(y, y)), _mm_mul_ps(z, z));
                sure |= (_mm_movemask_ps(_mm_cmple_ps(squares, _mm_set1_ps(self.limits[0]))) as u32) << at;
                near |= (_mm_movemask_ps(_mm_cmple_ps(squares, _mm_set1_ps(self.limits[1]))) as u32) << at;
            }
        }
        (near & Lanes::first(count), near != sure)
    }
}

#[cfg(test)]
#[test]
fn the_simd_form_agrees_with_the_plain_one() {
    let points = broadleaf_testkit::cube(&mut broadleaf_testkit::Rng::with_seed(0), 400, 3.0);
    let mut entries: Vec<_> =
        points.into_iter().map(|position| Single { position, index: u32::MAX }).collect();
    entries[100].position = [1.0, 0.0, 0.0];
    let (screen, entries) = (Screen::new([0.0; 3], 1.0, 0.0), Slice::from(&entries[..]));
    for first in 0..360 {
        assert_eq!(screen.test(entries, first, first % 33), screen.test_plainly(entries, first, first % 33));
    }
    assert_eq!(screen.test(entries, 100, 1), (1, true));
}
