//! Atomics at the scope of one device.
//!
//! The GPU forms are assembly because `core`'s atomics drop their ordering on that target, and its
//! fences have system scope, the slowest.

#[cfg(target_arch = "nvptx64")]
use core::arch::asm;
#[cfg(not(target_arch = "nvptx64"))]
use core::sync::atomic::{AtomicI32, AtomicU32, AtomicU64, Ordering};

use crate::Place;

/// A relaxed `atom` or `red` on `[at]`. Only one that names its kind of memory gets that memory's own instruction,
/// and needs no reply when its result is unused. The compiler mostly knows the kind, and drops the other branch.
#[cfg(target_arch = "nvptx64")]
macro_rules! relaxed {
    ($pointer:expr, $instruction:literal, $rest:expr, $($operands:tt)*) => {
        if crate::space::is_shared($pointer.cast()) {
            relaxed!(@in "shared", $pointer, $instruction, $rest, $($operands)*)
        } else {
            relaxed!(@in "global", $pointer, $instruction, $rest, $($operands)*)
        }
    };
    (@in $space:literal, $pointer:expr, $instruction:literal, $rest:expr, $($operands:tt)*) => {
        asm!(
            concat!(
                "{{ .reg .u64 at; cvta.to.", $space, ".u64 at, {pointer}; ",
                $instruction, ".relaxed.gpu.", $space, ".", $rest, "; }}"
            ),
            $($operands)*, pointer = in(reg64) $pointer, options(nostack),
        )
    };
}

macro_rules! update {
    ($(#[$doc:meta])* $name:ident, $type:ty, $atomic:ty, $register:ident, $operation:expr) => {
        $(#[$doc])*
        #[inline(always)]
        pub fn $name(self, value: $type) -> $type {
            // SAFETY: a place is valid and aligned.
            unsafe {
                #[cfg(target_arch = "nvptx64")]
                {
                    let old;
                    relaxed!(
                        self.pointer(), "atom", concat!($operation, " {}, [at], {}"),
                        out($register) old, in($register) value
                    );
                    old
                }
                #[cfg(not(target_arch = "nvptx64"))]
                <$atomic>::from_ptr(self.pointer()).$name(value, Ordering::Relaxed)
            }
        }
    };
}

macro_rules! integer_atomics {
    ($type:ty, $atomic:ty, $register:ident, $number:literal, $bits:literal) => {
        impl Place<'_, $type> {
            update!(
                /// Adds, wrapping, and returns the old value.
                fetch_add, $type, $atomic, $register, concat!("add.", $number)
            );
            update!(
                /// Keeps the smaller value and returns the old one.
                fetch_min, $type, $atomic, $register, concat!("min.", $number)
            );
            update!(
                /// Keeps the larger value and returns the old one.
                fetch_max, $type, $atomic, $register, concat!("max.", $number)
            );
            update!(
                /// Sets bits and returns the old value.
                fetch_or, $type, $atomic, $register, concat!("or.", $bits)
            );
            update!(
                /// Keeps only these bits and returns the old value.
                fetch_and, $type, $atomic, $register, concat!("and.", $bits)
            );
            update!(
                /// Stores a value and returns the old one.
                swap, $type, $atomic, $register, concat!("exch.", $bits)
            );

            /// Stores `new` if the place holds `expected`, and returns what it held.
            #[inline(always)]
            pub fn compare_and_swap(self, expected: $type, new: $type) -> $type {
                // SAFETY: a place is valid and aligned.
                unsafe {
                    #[cfg(target_arch = "nvptx64")]
                    {
                        let old;
                        relaxed!(
                            self.pointer(), "atom", concat!("cas.", $bits, " {}, [at], {}, {}"),
                            out($register) old, in($register) expected, in($register) new
                        );
                        old
                    }
                    #[cfg(not(target_arch = "nvptx64"))]
                    <$atomic>::from_ptr(self.pointer())
                        .compare_exchange(expected, new, Ordering::Relaxed, Ordering::Relaxed)
                        .unwrap_or_else(|old| old)
                }
            }

            /// Reads past the cache, so that other blocks' atomics show. Slower than `load`.
            #[inline(always)]
            pub fn load_latest(self) -> $type {
                #[cfg(target_arch = "nvptx64")]
                // SAFETY: a place is valid and aligned.
                unsafe {
                    let value;
                    asm!(
                        concat!("ld.relaxed.gpu.", $bits, " {}, [{}];"),
                        out($register) value, in(reg64) self.pointer(), options(nostack),
                    );
                    value
                }
                #[cfg(not(target_arch = "nvptx64"))]
                self.load()
            }
        }
    };
}
integer_atomics!(u32, AtomicU32, reg32, "u32", "b32");
integer_atomics!(i32, AtomicI32, reg32, "s32", "b32");
integer_atomics!(u64, AtomicU64, reg64, "u64", "b64");

macro_rules! float_atomics {
    ($type:ty, $atomic:ty, $register:ident) => {
        impl Place<'_, $type> {
            /// Adds to the value. The order of additions, and so the rounding, differs between runs.
            #[inline(always)]
            pub fn accumulate(self, value: $type) {
                // SAFETY: a place is valid and aligned.
                unsafe {
                    #[cfg(target_arch = "nvptx64")]
                    relaxed!(self.pointer(), "red", concat!("add.", stringify!($type), " [at], {}"), in($register) value);
                    #[cfg(not(target_arch = "nvptx64"))]
                    <$atomic>::from_ptr(self.pointer().cast()).update(Ordering::Relaxed, Ordering::Relaxed, |old| {
                        (<$type>::from_bits(old) + value).to_bits()
                    });
                }
            }
        }
    };
}
float_atomics!(f32, AtomicU32, reg32);
float_atomics!(f64, AtomicU64, reg64);

impl Place<'_, u32> {
    /// Sets bits, without the cost of an atomic where they are seen to be set already.
    #[inline(always)]
    pub fn set_bits(self, bits: u32) {
        if self.load() & bits != bits {
            self.fetch_or(bits);
        }
    }

    /// Adds one and returns the old value, releasing this thread's writes and acquiring those of earlier arrivals.
    #[inline(always)]
    pub(crate) fn arrive(self) -> u32 {
        // SAFETY: a place is valid and aligned.
        unsafe {
            #[cfg(target_arch = "nvptx64")]
            {
                let old;
                asm!("atom.acq_rel.gpu.add.u32 {}, [{}], 1;", out(reg32) old, in(reg64) self.pointer(), options(nostack));
                old
            }
            #[cfg(not(target_arch = "nvptx64"))]
            AtomicU32::from_ptr(self.pointer()).fetch_add(1, Ordering::AcqRel)
        }
    }

    /// Adds `arrival`, and gives the value once `is_full` holds of it. It releases this thread's writes and acquires
    /// the others', at about half the cost of two fences.
    #[cfg(target_arch = "nvptx64")]
    #[inline(always)]
    pub(crate) fn arrive_and_wait(self, arrival: u32, is_full: impl Fn(u32) -> bool) -> u32 {
        // SAFETY: a place is valid and aligned.
        unsafe {
            asm!("red.release.gpu.add.u32 [{}], {};", in(reg64) self.pointer(), in(reg32) arrival, options(nostack));
            loop {
                let seen;
                asm!("ld.acquire.gpu.b32 {}, [{}];", out(reg32) seen, in(reg64) self.pointer(), options(nostack));
                if is_full(seen) {
                    return seen;
                }
            }
        }
    }
}

impl Place<'_, u64> {
    /// Stores a non-zero `key` if the place holds zero, and returns what it held: zero for exactly
    /// one caller. This is `compare_and_swap(0, key)` for places that many threads want at once.
    #[inline(always)]
    pub fn claim(self, key: u64) -> u64 {
        #[cfg(target_arch = "nvptx64")]
        {
            use crate::block::warp;
            // Lanes that want the same place send one atomic between them.
            let peers = warp::peers(self.pointer() as u64);
            let leader = peers.trailing_zeros();
            let leads = warp::lane() == leader;
            let old = if leads { self.compare_and_swap(0, key) } else { 0 };
            let now = if old == 0 { key } else { old };
            let halves =
                [now as u32, (now >> 32) as u32].map(|half| u64::from(warp::read_lane(peers, half, leader)));
            if leads { old } else { halves[0] | halves[1] << 32 }
        }
        #[cfg(not(target_arch = "nvptx64"))]
        self.compare_and_swap(0, key)
    }
}
