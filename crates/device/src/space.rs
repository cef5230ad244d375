//! Telling the GPU's compiler which memory a pointer is in. It otherwise emits generic accesses, which
//! need 64-bit addresses even for shared memory, and which it dare not reorder.

#[cfg(target_arch = "nvptx64")]
unsafe extern "unadjusted" {
    #[link_name = "llvm.nvvm.isspacep.global"]
    fn is_global(pointer: *const u8) -> bool;
    #[link_name = "llvm.nvvm.isspacep.shared"]
    pub(crate) fn is_shared(pointer: *const u8) -> bool;
}

/// # Safety
///
/// On a GPU, `pointer` is in a buffer.
#[inline(always)]
pub(crate) unsafe fn in_global<T>(pointer: *const T) -> *const T {
    #[cfg(target_arch = "nvptx64")]
    // SAFETY: the caller's promise.
    unsafe {
        core::hint::assert_unchecked(is_global(pointer.cast()))
    };
    pointer
}

/// # Safety
///
/// `pointer` is in a block's shared memory.
#[cfg(target_arch = "nvptx64")]
#[inline(always)]
pub(crate) unsafe fn in_shared<T>(pointer: *mut T) -> *mut T {
    // SAFETY: the caller's promise.
    unsafe { core::hint::assert_unchecked(is_shared(pointer.cast())) };
    pointer
}
