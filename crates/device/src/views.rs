//! Arrays of views, through which one kernel reaches any number of structures.

use core::marker::PhantomData;

use crate::Slice;
use crate::arg::{KernelArg, Layout, Owner};
use crate::element::check_bounds;
use crate::space::in_global;

/// An array of views in device memory. A launch that has it keeps, and is ordered by, all that they show.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Views<'a, V> {
    words: Slice<'a, u64>,
    /// On the host, and read only while a launch is submitted.
    owners: *const Owner,
    owner_count: usize,
    views: PhantomData<V>,
}

// SAFETY: the owners are only read, and the array that they are in outlives `'a`.
unsafe impl<V: KernelArg> Send for Views<'_, V> {}
// SAFETY: as for `Send`.
unsafe impl<V: KernelArg> Sync for Views<'_, V> {}

// SAFETY: the struct is `repr(C)`, and reports its own memory and that of every view in it.
unsafe impl<V: KernelArg> KernelArg for Views<'_, V> {
    const LAYOUT: Layout = Layout::of::<Self>().field("view", V::LAYOUT);

    fn visit_memory(&self, visit: &mut dyn FnMut(Owner)) {
        self.words.visit_memory(visit);
        // SAFETY: they are those of the array that this borrows.
        unsafe { core::slice::from_raw_parts(self.owners, self.owner_count) }.iter().copied().for_each(visit);
    }
}

impl<V: KernelArg> Views<'_, V> {
    const WORDS: usize = size_of::<V>().div_ceil(8);

    /// The number of views.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.words.len() / Self::WORDS
    }

    /// Whether there are none.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// One view. An index out of bounds panics on the CPU and traps on the GPU.
    #[inline(always)]
    pub fn get(&self, index: u32) -> V {
        check_bounds(index as usize, self.words.reachable() / Self::WORDS);
        // SAFETY: the words are views of this type, which nothing writes after they were stored.
        unsafe { in_global(self.words.pointer()).add(index as usize * Self::WORDS).cast::<V>().read() }
    }
}

#[cfg(not(target_arch = "nvptx64"))]
pub use host::ViewArray;

#[cfg(not(target_arch = "nvptx64"))]
mod host {
    use super::*;
    use crate::{Buffer, Hold, Result, Stream};

    /// The owner of [`Views`]. It holds the memory that they show, as a graph does.
    pub struct ViewArray {
        words: Buffer<u64>,
        holds: Vec<Hold>,
        owners: Vec<usize>,
    }

    impl ViewArray {
        /// Copies views to the stream's device, where they must all be. Not capturable.
        ///
        /// # Safety
        ///
        /// `V` must have no padding, and an alignment of 8.
        pub unsafe fn new<V: KernelArg>(stream: &Stream, views: &[V]) -> Result<Self> {
            let mut holds = Vec::new();
            for view in views {
                holds.extend(stream.hold_all(view)?);
            }
            // SAFETY: the caller's promise.
            let words = Buffer::from_slice(stream, unsafe {
                std::slice::from_raw_parts(views.as_ptr().cast(), size_of_val(views) / 8)
            })?;
            Ok(Self { words, owners: holds.iter().map(Hold::owner).collect(), holds })
        }

        /// # Safety
        ///
        /// `V` must be the type that it was made from, with a lifetime no longer than this borrow.
        pub unsafe fn views<V: KernelArg>(&self) -> Views<'_, V> {
            Views {
                words: self.words.slice(),
                owners: self.owners.as_ptr().cast(),
                owner_count: self.holds.len(),
                views: PhantomData,
            }
        }
    }
}
