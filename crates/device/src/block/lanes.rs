//! 32 lanes in step: a warp on the GPU, and SIMD on the CPU.

#[cfg(target_arch = "nvptx64")]
use super::warp;
use crate::math::Real;
use crate::{Element, Place};

/// One value for each lane, as it lies in memory.
#[derive(Clone, Copy)]
#[repr(C, align(32))]
#[doc(hidden)]
pub struct LaneRow<T>(pub [T; 32]);

// SAFETY: 32 items are a multiple of 32 bytes, so there is no padding.
unsafe impl<T: Element> bytemuck::Zeroable for LaneRow<T> {}
// SAFETY: as for `Zeroable`.
unsafe impl<T: Element> bytemuck::Pod for LaneRow<T> {}

impl<'a, T: Element> Place<'a, LaneRow<T>> {
    /// One lane's value; `lane` is taken modulo 32.
    #[inline(always)]
    pub fn lane(self, lane: u32) -> Place<'a, T> {
        // SAFETY: the item is inside the row.
        unsafe { self.project(|row| row.cast::<T>().add(lane as usize % 32)) }
    }
}

/// One of the 32 lanes.
#[derive(Clone, Copy)]
pub struct Lane(u32);

impl Lane {
    /// Its number.
    #[inline(always)]
    pub fn index(self) -> u32 {
        self.0
    }
}

/// One value for each lane, in registers.
#[derive(Clone, Copy)]
#[doc(hidden)]
pub struct PerLane<T>(#[cfg(target_arch = "nvptx64")] T, #[cfg(not(target_arch = "nvptx64"))] LaneRow<T>);

impl<T: Copy> PerLane<T> {
    /// The value of the lane that a closure was given.
    #[inline(always)]
    pub fn of(&self, _lane: Lane) -> T {
        #[cfg(target_arch = "nvptx64")]
        return self.0;
        #[cfg(not(target_arch = "nvptx64"))]
        self.0.0[_lane.0 as usize % 32]
    }
}

impl<R: Real> PerLane<R> {
    /// `self * factor + term` in each lane, with one rounding.
    #[inline(always)]
    pub fn mul_add(self, factor: Self, term: Self) -> Self {
        Lanes(()).each(
            #[inline(always)]
            |lane| Real::mul_add(self.of(lane), factor.of(lane), term.of(lane)),
        )
    }
}

macro_rules! lane_by_lane {
    ($($trait:ident::$method:ident),*) => {$(
        impl<R: Real> core::ops::$trait for PerLane<R> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Lanes(()).each(#[inline(always)] |lane| self.of(lane).$method(other.of(lane)))
            }
        }
    )*};
}
lane_by_lane!(Add::add, Sub::sub, Mul::mul);

/// The threads of a block of 32. As in any block kernel, code outside the closures takes the same path in
/// every thread and writes nothing. Sets of lanes are bit masks.
#[derive(Clone, Copy)]
pub struct Lanes(pub(super) ());

impl Lanes {
    /// The lanes that one thread has to itself: its SIMD registers on a CPU, and none on a GPU.
    #[inline(always)]
    pub fn of_one_thread() -> Option<Self> {
        cfg!(not(target_arch = "nvptx64")).then_some(Self(()))
    }

    /// A value for each lane.
    #[inline(always)]
    pub fn each<T: Element>(self, value: impl Fn(Lane) -> T) -> PerLane<T> {
        #[cfg(target_arch = "nvptx64")]
        return PerLane(value(Lane(warp::lane())));
        #[cfg(not(target_arch = "nvptx64"))]
        {
            let mut row = [T::zeroed(); 32];
            for (lane, item) in row.iter_mut().enumerate() {
                *item = value(Lane(lane as u32));
            }
            PerLane(LaneRow(row))
        }
    }

    /// The same value for each lane.
    #[inline(always)]
    pub fn splat<T: Element>(self, value: T) -> PerLane<T> {
        self.each(
            #[inline(always)]
            |_| value,
        )
    }

    /// Reads a row, with vector loads on a CPU.
    #[inline(always)]
    pub fn load<T: Element>(self, row: Place<'_, LaneRow<T>>) -> PerLane<T> {
        #[cfg(target_arch = "x86_64")]
        {
            use core::arch::x86_64::__m256i;
            let mut loaded: LaneRow<T> = bytemuck::Zeroable::zeroed();
            for at in 0..size_of::<T>() {
                // SAFETY: a row is `size_of::<T>()` aligned vectors. There are no atomic vectors; a volatile
                // read is the nearest, in that each word is read once.
                unsafe {
                    *(&raw mut loaded).cast::<__m256i>().add(at) =
                        row.pointer().cast::<__m256i>().add(at).read_volatile()
                }
            }
            PerLane(loaded)
        }
        #[cfg(not(target_arch = "x86_64"))]
        self.each(|lane| row.lane(lane.0).load())
    }

    /// Writes a row, with vector stores on a CPU.
    #[inline(always)]
    pub fn store<T: Element>(self, row: Place<'_, LaneRow<T>>, values: PerLane<T>) {
        #[cfg(target_arch = "x86_64")]
        for at in 0..size_of::<T>() {
            use core::arch::x86_64::__m256i;
            // SAFETY: as in `load`.
            unsafe {
                let vector = *(&raw const values.0).cast::<__m256i>().add(at);
                row.pointer().cast::<__m256i>().add(at).write_volatile(vector);
            }
        }
        #[cfg(not(target_arch = "x86_64"))]
        self.for_each_below(32, |lane| row.lane(lane.0).store(values.of(lane)));
    }

    /// The lanes for which `test` holds. It becomes SIMD if it has no branches: use `&` and not `&&`.
    #[inline(always)]
    pub fn mask(self, test: impl Fn(Lane) -> bool) -> u32 {
        #[cfg(target_arch = "nvptx64")]
        return warp::vote(test(Lane(warp::lane())));
        #[cfg(not(target_arch = "nvptx64"))]
        sign_bits(
            self.each(
                #[inline(always)]
                |lane| -i32::from(test(lane)),
            )
            .0,
        )
    }

    /// The least of the lanes' values, none of which is NaN.
    #[inline(always)]
    pub fn least(self, values: PerLane<f32>) -> f32 {
        #[cfg(target_arch = "nvptx64")]
        return f32::from_bits(
            warp::reduce([values.0.to_bits()], &|a, b| {
                [f32::from_bits(a[0]).min(f32::from_bits(b[0])).to_bits()]
            })[0],
        );
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 processor has SSE, and the row is eight vectors.
        unsafe {
            use core::arch::x86_64::*;
            let [a, b, c, d, e, f, g, h]: [__m128; 8] = core::mem::transmute(values.0);
            let four = _mm_min_ps(
                _mm_min_ps(_mm_min_ps(a, c), _mm_min_ps(e, g)),
                _mm_min_ps(_mm_min_ps(b, d), _mm_min_ps(f, h)),
            );
            let two = _mm_min_ps(four, _mm_movehl_ps(four, four));
            _mm_cvtss_f32(_mm_min_ss(two, _mm_shuffle_ps::<1>(two, two)))
        }
        #[cfg(not(any(target_arch = "nvptx64", target_arch = "x86_64")))]
        values.0.0.into_iter().fold(f32::INFINITY, f32::min)
    }

    /// The bits of `lanes` for which `test` holds. It is called for no other lane.
    #[inline(always)]
    pub fn filter(self, lanes: u32, test: impl Fn(Lane) -> bool) -> u32 {
        #[cfg(target_arch = "nvptx64")]
        return self.mask(|lane| lanes >> lane.0 & 1 != 0 && test(lane));
        #[cfg(not(target_arch = "nvptx64"))]
        {
            let (mut left, mut kept) = (lanes, 0);
            while left != 0 {
                kept |= u32::from(test(Lane(left.trailing_zeros()))) << left.trailing_zeros();
                left &= left - 1;
            }
            kept
        }
    }

    /// Runs `body` for each of `lanes`, with the number of them before it. Other lanes see what it wrote
    /// only after [`sync`](Self::sync).
    #[inline(always)]
    pub fn for_each(self, lanes: u32, body: impl Fn(Lane, u32)) {
        #[cfg(target_arch = "nvptx64")]
        if lanes >> warp::lane() & 1 != 0 {
            body(Lane(warp::lane()), (lanes & ((1 << warp::lane()) - 1)).count_ones());
        }
        #[cfg(not(target_arch = "nvptx64"))]
        {
            let (mut left, mut rank) = (lanes, 0);
            while left != 0 {
                body(Lane(left.trailing_zeros()), rank);
                (left, rank) = (left & (left - 1), rank + 1);
            }
        }
    }

    /// Runs `body` for the lowest `count` lanes, or all of them.
    #[inline(always)]
    pub fn for_each_below(self, count: u32, body: impl Fn(Lane)) {
        #[cfg(target_arch = "nvptx64")]
        if warp::lane() < count {
            body(Lane(warp::lane()));
        }
        #[cfg(not(target_arch = "nvptx64"))]
        for lane in 0..count.min(32) {
            body(Lane(lane));
        }
    }

    /// Runs `body` on one lane, and gives all lanes its result.
    #[inline(always)]
    pub fn once(self, body: impl Fn() -> u64) -> u64 {
        #[cfg(target_arch = "nvptx64")]
        {
            let result = if warp::lane() == 0 { body() } else { 0 };
            let half = |half: u64| u64::from(warp::read_lane(warp::ALL, half as u32, 0));
            half(result) | half(result >> 32) << 32
        }
        #[cfg(not(target_arch = "nvptx64"))]
        body()
    }

    /// Orders the lanes' memory accesses before it against those after it.
    #[inline(always)]
    pub fn sync(self) {
        #[cfg(target_arch = "nvptx64")]
        warp::sync();
    }

    /// The lowest `count` lanes, or all of them.
    #[inline(always)]
    pub fn first(count: u32) -> u32 {
        if count >= 32 { u32::MAX } else { (1 << count) - 1 }
    }
}

#[cfg(not(target_arch = "nvptx64"))]
#[inline(always)]
fn sign_bits(row: LaneRow<i32>) -> u32 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE2, and the row is eight vectors.
    unsafe {
        use core::arch::x86_64::*;
        let [a, b, c, d, e, f, g, h]: [__m128i; 8] = core::mem::transmute(row);
        let half = |a, b, c, d| {
            _mm_movemask_epi8(_mm_packs_epi16(_mm_packs_epi32(a, b), _mm_packs_epi32(c, d))) as u32
        };
        half(a, b, c, d) | half(e, f, g, h) << 16
    }
    #[cfg(not(target_arch = "x86_64"))]
    (0..32).fold(0, |bits, lane| bits | (row.0[lane] as u32 & 1 << lane))
}
