//! A first test in `f32`, which settles all but about one pair in a million.

use broadleaf_device::Slice;
use broadleaf_device::math::Real;

use crate::cells::{Point, by_axis};
use crate::view::Single;

#[derive(Clone, Copy)]
pub(crate) struct Screen {
    centre: [f32; 3],
    /// Squared distances up to the first are within the radius, and those beyond the second are not.
    limits: [f32; 2],
}

impl Screen {
    /// `None` where `f32` cannot hold the centre, or the square of the radius.
    #[inline(always)]
    pub fn new(centre: Point, radius: f64) -> Option<Self> {
        let is_held = |axis: usize| f64::from(centre[axis] as f32) == centre[axis];
        (is_held(0) & is_held(1) & is_held(2) & (1e-15..1e15).contains(&radius))
            .then_some(Self::unchecked(centre, radius))
    }

    #[inline(always)]
    pub fn unchecked(centre: Point, radius: f64) -> Self {
        // A squared distance in `f32` has five roundings, and a limit one more.
        const DOUBT: f64 = 8.0 * f32::EPSILON as f64 / 2.0;
        let limit = |factor: f64| (radius * radius * factor) as f32;
        Self { centre: by_axis(|axis| centre[axis] as f32), limits: [limit(1.0 - DOUBT), limit(1.0 + DOUBT)] }
    }

    #[inline(always)]
    pub fn centre(&self) -> Point {
        by_axis(|axis| self.centre[axis].into())
    }

    /// The bits of those of up to 32 entries that may be within the radius, and whether any is in doubt.
    #[inline(always)]
    pub fn test(&self, entries: Slice<'_, Single>, first: u32, count: u32) -> (u32, bool) {
        #[cfg(target_arch = "x86_64")]
        if (first + count.next_multiple_of(4)) as usize <= entries.len() {
            return self.test_by_fours(entries, first, count);
        }
        self.test_singly(entries, first, count)
    }

    #[inline(always)]
    fn test_singly(&self, entries: Slice<'_, Single>, first: u32, count: u32) -> (u32, bool) {
        entries.expect_reachable((first + count) as usize);
        let (mut near, mut furthest) = (0, 0.0f32);
        for at in (0..count).rev() {
            // SAFETY: checked above.
            let Single { position, .. } = unsafe { entries.load_unchecked(first as usize + at as usize) };
            let [x, y, z] = by_axis(|axis| position[axis] - self.centre[axis]);
            let square = if cfg!(target_arch = "nvptx64") {
                Real::mul_add(x, x, Real::mul_add(y, y, z * z))
            } else {
                x * x + y * y + z * z
            };
            near *= 2;
            if square <= self.limits[1] {
                (near, furthest) = (near + 1, furthest.max(square));
            }
        }
        (near, furthest > self.limits[0])
    }

    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn test_by_fours(&self, entries: Slice<'_, Single>, first: u32, count: u32) -> (u32, bool) {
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
        let live = broadleaf_device::Lanes::first(count);
        (near & live, (near ^ sure) & live != 0)
    }
}

#[cfg(test)]
#[test]
fn the_simd_form_agrees_with_the_plain_one() {
    let points = broadleaf_testkit::cube(&mut broadleaf_testkit::Rng::with_seed(0), 400, 3.0);
    let mut entries: Vec<_> =
        points.into_iter().map(|position| Single { position, index: u32::MAX }).collect();
    entries[100].position = [1.0, 0.0, 0.0];
    let (screen, entries) = (Screen::new([0.0; 3], 1.0).unwrap(), Slice::from(&entries[..]));
    for first in 0..360 {
        assert_eq!(screen.test(entries, first, first % 33), screen.test_singly(entries, first, first % 33));
    }
    assert_eq!(screen.test(entries, 100, 1), (1, true));
}
