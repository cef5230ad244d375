//! One value in memory that many threads can reach.

use core::marker::PhantomData;

use crate::slice::{Element, Position, check_bounds};

/// One value in device or block-shared memory. Integers and floats also have atomic operations.
///
/// Threads that race on a place get an unspecified mix of the values written. A plain [`load`] may
/// go on giving a value that another block has replaced, until a [`fence`](crate::fence).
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

    /// Reads the value.
    #[inline(always)]
    pub fn load(self) -> T {
        // SAFETY: a place is valid and aligned.
        unsafe { access::load(self.pointer) }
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

#[cfg(target_arch = "nvptx64")]
pub(crate) mod access {
    pub use core::ptr::{read as load, write as store};
}

/// Relaxed atomic accesses, a word at a time, so that a race in a safe kernel is not undefined.
#[cfg(not(target_arch = "nvptx64"))]
pub(crate) mod access {
    use core::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering::Relaxed};

    use crate::Element;

    macro_rules! by_alignment {
        ($type:ty, $words:ident) => {
            match align_of::<$type>() {
                1 => $words!(u8, AtomicU8),
                2 => $words!(u16, AtomicU16),
                4 => $words!(u32, AtomicU32),
                _ => $words!(u64, AtomicU64),
            }
        };
    }

    #[inline(always)]
    pub unsafe fn load<T: Element>(source: *const T) -> T {
        let mut value = T::zeroed();
        macro_rules! copy {
            ($word:ty, $atomic:ty) => {
                for at in 0..size_of::<T>() / size_of::<$word>() {
                    // SAFETY: `T` is a whole number of aligned words, and any bits make a `T`.
                    unsafe {
                        *(&raw mut value).cast::<$word>().add(at) =
                            (*source.cast::<$atomic>().add(at)).load(Relaxed)
                    }
                }
            };
        }
        by_alignment!(T, copy);
        value
    }

    #[inline(always)]
    pub unsafe fn store<T: Element>(target: *mut T, value: T) {
        macro_rules! copy {
            ($word:ty, $atomic:ty) => {
                for at in 0..size_of::<T>() / size_of::<$word>() {
                    // SAFETY: `T` is a whole number of aligned words, without padding.
                    unsafe {
                        (*target.cast::<$atomic>().add(at))
                            .store(*(&raw const value).cast::<$word>().add(at), Relaxed)
                    }
                }
            };
        }
        by_alignment!(T, copy);
    }
}
