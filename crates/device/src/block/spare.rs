//! All the shared memory that a GPU allows a block, which is 64 to 227 KiB.

use core::arch::{asm, global_asm};

use crate::element::check_bounds;
use crate::space::in_shared;
use crate::{Element, Place};

global_asm!(".extern .shared .align 16 .b8 spare_shared[];");

/// What is left beside a kernel's `Shared`: nothing, unless it sets `TAKES_SPARE_SHARED`. It starts with arbitrary bits.
#[derive(Clone, Copy)]
#[doc(hidden)]
pub struct SpareShared {
    start: *mut u8,
    size: u32,
}

impl SpareShared {
    /// The running block's spare memory.
    #[inline(always)]
    pub fn get() -> Self {
        let (start, size);
        // SAFETY: it only takes an address and reads a special register.
        unsafe {
            asm!(
                "cvta.shared.u64 {}, spare_shared; mov.u32 {}, %dynamic_smem_size;",
                out(reg64) start, out(reg32) size, options(pure, nomem, nostack),
            );
        }
        Self { start, size }
    }

    /// Where it starts, which is a multiple of 16.
    #[inline(always)]
    pub(crate) fn start(self) -> *mut u8 {
        self.start
    }

    /// How many items of this type fit.
    #[inline(always)]
    pub fn room_for<T>(self) -> u32 {
        self.size / size_of::<T>() as u32
    }

    /// One item, with the memory taken as an array of them.
    #[inline(always)]
    pub fn at<T: Element>(self, index: u32) -> Place<'static, T> {
        const { assert!(align_of::<T>() <= 16) };
        check_bounds(index as usize, self.room_for::<T>() as usize);
        // SAFETY: the item is in bounds and aligned, and the memory lasts as long as any thread of the block.
        unsafe { Place::from_raw(in_shared(self.start).cast::<T>().add(index as usize)) }
    }
}
