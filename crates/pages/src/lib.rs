//! Huge pages. Without them, page faults and TLB misses take most of the time of filling a large array.

use std::mem::MaybeUninit;

/// Asks Linux to back this memory with huge pages when it is first touched. Other systems have no such advice.
pub fn ask_for_huge_pages<T>(memory: &mut [MaybeUninit<T>]) {
    const HUGE_PAGE: usize = 2 << 20;
    let start = memory.as_mut_ptr() as usize;
    let (first, end) =
        (start.next_multiple_of(HUGE_PAGE), (start + size_of_val(memory)) / HUGE_PAGE * HUGE_PAGE);
    if end > first {
        #[cfg(target_os = "linux")]
        // SAFETY: the range is inside the slice, and advice changes no contents.
        unsafe {
            libc::madvise(first as _, end - first, libc::MADV_HUGEPAGE)
        };
    }
}
