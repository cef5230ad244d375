//! One value in memory that many threads can reach.

use core::marker::PhantomData;

use crate::element::{Element, Position, check_bounds};

/// One value in device or block-shared memory. Integers and floats also have atomic operations.
///
/// Threads that race on a place get an unspecified mix of the values written. A plain [`load`] may
/// go on giving a value that another block has replaced, until the next launch or round,
/// or [`finishes_last`](crate::Block::finishes_last).
///
/// [`load`]: Place::load
#[derive(Clone, Copy)]
pub struct Place<'a, T> {
    pointer: *mut T,
    borrow: PhantomData<&'a T>,
}

impl<'a, T: Element> Place<'a, T> {
    /// # Safety
    ///
    /// `pointer` must be aligned and valid for `'a`, and have no Rust reference to it meanwhile.
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn from_raw(pointer: *mut T) -> Self {
        Self { pointer, borrow: PhantomData }
    }

    /// # Safety
    ///
    /// `part` must return an aligned pointer into the value that it is given.
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn project<U: Element>(self, part: impl FnOnce(*mut T) -> *mut U) -> Place<'a, U> {
        // SAFETY: a part of a valid place is valid for as long.
        unsafe { Place::from_raw(part(self.pointer)) }
    }

    #[inline(always)]
    pub(crate) fn pointer(self) -> *mut T {
        self.pointer
    }

    /// The same memory as a type that is no larger and no more aligned.
    #[inline(always)]
    pub fn cast<U: Element>(self) -> Place<'a, U> {
        const { assert!(size_of::<U>() <= size_of::<T>() && align_of::<U>() <= align_of::<T>()) };
        // SAFETY: it is an aligned part of this place, and any bits make an element.
        unsafe { Place::from_raw(self.pointer.cast()) }
    }

    /// Reads the value.
    #[inline(always)]
    pub fn load(self) -> T {
        // SAFETY: a place is valid and aligned.
        unsafe { access::load(self.pointer) }
    }

    /// Starts fetching the value into a CPU's cache. A GPU hides the wait behind other threads.
    #[inline(always)]
    pub fn prefetch(self) -> Self {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a prefetch changes nothing.
        unsafe {
            core::arch::x86_64::_mm_prefetch(self.pointer.cast(), core::arch::x86_64::_MM_HINT_T0)
        };
        self
    }

    /// Writes the value.
    #[inline(always)]
    pub fn store(self, value: T) {
        // SAFETY: a place is valid and aligned.
        unsafe { access::store(self.pointer, value) }
    }
}

impl<'a, T: Element, const N: usize> Place<'a, [T; N]> {
    /// One item of the array. An index out of bounds panics on the CPU and traps on the GPU.
    #[inline(always)]
    pub fn at(self, index: impl Position) -> Place<'a, T> {
        check_bounds(index.get(), N);
        // SAFETY: the item is inside the array.
        unsafe { Place::from_raw(self.pointer.cast::<T>().add(index.get())) }
    }
}

/// The [`Place`] of one field of a struct: `field!(records.at(7u32), count).fetch_add(1)`.
#[macro_export]
macro_rules! field {
    ($place:expr, $field:ident) => {{
        let place = $place;
        // SAFETY: a field lies inside its struct. The reference, which is never made, stops the
        // compilation if the field is packed and so may be misaligned.
        unsafe {
            $crate::Place::project(place, |whole| {
                if false {
                    let _ = &(*whole).$field;
                }
                &raw mut (*whole).$field
            })
        }
    }};
}

/// Values move a word at a time. On the CPU the words are relaxed atomics, so that a race in a safe
/// kernel is not undefined. On the GPU a copy of a whole struct would go through local memory.
pub(crate) mod access {
    use crate::Element;

    trait Word: Copy {
        unsafe fn load(source: *const Self) -> Self;
        unsafe fn store(target: *mut Self, value: Self);
    }

    macro_rules! words {
        ($($word:ty: $atomic:ident),*) => {$(
            impl Word for $word {
                #[inline(always)]
                unsafe fn load(source: *const Self) -> Self {
                    // SAFETY: the caller passes a valid and aligned pointer.
                    unsafe {
                        #[cfg(target_arch = "nvptx64")]
                        return *source;
                        #[cfg(not(target_arch = "nvptx64"))]
                        (*source.cast::<core::sync::atomic::$atomic>()).load(core::sync::atomic::Ordering::Relaxed)
                    }
                }

                #[inline(always)]
                unsafe fn store(target: *mut Self, value: Self) {
                    // SAFETY: as for `load`.
                    unsafe {
                        #[cfg(target_arch = "nvptx64")]
                        target.write(value);
                        #[cfg(not(target_arch = "nvptx64"))]
                        (*target.cast::<core::sync::atomic::$atomic>()).store(value, core::sync::atomic::Ordering::Relaxed);
                    }
                }
            }
        )*};
    }
    words!(u8: AtomicU8, u16: AtomicU16, u32: AtomicU32, u64: AtomicU64);
    /// With `u128` in its place, the compiler loads some fields a second time.
    #[cfg(target_arch = "nvptx64")]
    type Quad = core::simd::u32x4;
    #[cfg(target_arch = "nvptx64")]
    words!(Quad: NoAtomic);

    macro_rules! by_alignment {
        ($function:ident::<$type:ty>($($argument:expr),*)) => {
            match align_of::<$type>() {
                1 => $function::<$type, u8>($($argument),*),
                2 => $function::<$type, u16>($($argument),*),
                4 => $function::<$type, u32>($($argument),*),
                #[cfg(target_arch = "nvptx64")]
                16.. => $function::<$type, Quad>($($argument),*),
                _ => $function::<$type, u64>($($argument),*),
            }
        };
    }

    #[inline(always)]
    unsafe fn load_words<T: Element, W: Word>(source: *const T) -> T {
        let mut value = T::zeroed();
        for at in 0..size_of::<T>() / size_of::<W>() {
            // SAFETY: `T` is a whole number of aligned words, and any bits make a `T`.
            unsafe { *(&raw mut value).cast::<W>().add(at) = W::load(source.cast::<W>().add(at)) }
        }
        value
    }

    #[inline(always)]
    unsafe fn store_words<T: Element, W: Word>(target: *mut T, value: T) {
        for at in 0..size_of::<T>() / size_of::<W>() {
            // SAFETY: `T` is a whole number of aligned words, without padding.
            unsafe { W::store(target.cast::<W>().add(at), *(&raw const value).cast::<W>().add(at)) }
        }
    }

    #[inline(always)]
    pub unsafe fn load<T: Element>(source: *const T) -> T {
        // SAFETY: the caller passes a valid and aligned pointer.
        unsafe { by_alignment!(load_words::<T>(source)) }
    }

    #[inline(always)]
    pub unsafe fn store<T: Element>(target: *mut T, value: T) {
        // SAFETY: as for `load`.
        unsafe { by_alignment!(store_words::<T>(target, value)) }
    }
}
