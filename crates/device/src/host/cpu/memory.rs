//! Allocating and copying host memory.

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::Element;
use crate::place::access;

/// The alignment of every allocation's start.
pub const ALIGNMENT: usize = 64;

pub static ALLOCATED: AtomicUsize = AtomicUsize::new(0);

/// Asking the allocator for the alignment would make it write the zeros; with byte alignment it maps
/// pages that cost nothing until they are used. So we align by hand, and keep the shift in the byte
/// before the block.
fn padded(bytes: usize) -> Option<Layout> {
    Layout::from_size_align(bytes.checked_add(ALIGNMENT)?, 1).ok()
}

/// Linux may grant any amount, and kill the process later when the pages are used.
#[cfg(target_os = "linux")]
fn exceeds_the_machine(bytes: usize) -> bool {
    // SAFETY: zeros make a valid `sysinfo`, which the call fills in.
    bytes > 1 << 30
        && unsafe {
            let mut machine = std::mem::zeroed();
            libc::sysinfo(&mut machine) == 0
                && bytes as u64 / u64::from(machine.mem_unit) > machine.totalram + machine.totalswap
        }
}

/// Without huge pages, page faults and TLB misses take most of the time of filling a large array.
#[cfg(target_os = "linux")]
fn ask_for_huge_pages(start: usize, bytes: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    let (first, end) = (start.next_multiple_of(HUGE_PAGE), (start + bytes) / HUGE_PAGE * HUGE_PAGE);
    if end > first {
        // SAFETY: advice changes no contents.
        unsafe { libc::madvise(first as _, end - first, libc::MADV_HUGEPAGE) };
    }
}

/// The memory is zeroed.
pub fn allocate(bytes: usize) -> Option<usize> {
    #[cfg(target_os = "linux")]
    if exceeds_the_machine(bytes) {
        return None;
    }
    // SAFETY: the layout is not empty and holds `bytes`, and the shift is between 1 and the padding.
    unsafe {
        let start = alloc_zeroed(padded(bytes)?);
        if start.is_null() {
            return None;
        }
        #[cfg(target_os = "linux")]
        ask_for_huge_pages(start as usize, bytes);
        let shift = ALIGNMENT - start as usize % ALIGNMENT;
        start.add(shift - 1).write(shift as u8);
        ALLOCATED.fetch_add(bytes, Ordering::Relaxed);
        Some(start.add(shift) as usize)
    }
}

/// # Safety
///
/// `allocate(bytes)` gave `address`, which is not used again.
pub unsafe fn free(address: usize, bytes: usize) {
    ALLOCATED.fetch_sub(bytes, Ordering::Relaxed);
    // SAFETY: this undoes `allocate`, for which the layout was valid.
    unsafe {
        let block = address as *mut u8;
        dealloc(block.sub(block.sub(1).read().into()), padded(bytes).unwrap_unchecked());
    }
}

/// Copies `bytes` bytes, or without a source writes zeros. Another thread may be using the same buffer, so this
/// goes through relaxed atomics as kernels do: a race leaves a mix of values, and is not undefined.
///
/// # Safety
///
/// Both addresses must be valid for `bytes` bytes.
pub unsafe fn copy(to: usize, from: Option<usize>, bytes: usize) {
    /// Copies the whole words, and returns how many bytes they have.
    unsafe fn words<W: Element>(to: usize, from: Option<usize>, bytes: usize) -> usize {
        let count = bytes / size_of::<W>();
        for word in 0..count {
            // SAFETY: the word is in range, and the caller has aligned both addresses for it.
            unsafe {
                let value = from.map_or(W::zeroed(), |from| access::load((from as *const W).add(word)));
                access::store((to as *mut W).add(word), value);
            }
        }
        count * size_of::<W>()
    }
    // SAFETY: the caller's promise, with a word that suits both addresses.
    unsafe {
        let done = match (to | from.unwrap_or(0)).trailing_zeros() {
            3.. => words::<[u64; 4]>(to, from, bytes),
            2 => words::<[u32; 4]>(to, from, bytes),
            _ => 0,
        };
        words::<u8>(to + done, from.map(|from| from + done), bytes - done);
    }
}
