//! Zeroed, aligned host memory.

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::host::buffer::ALIGNMENT;

pub static ALLOCATED: AtomicUsize = AtomicUsize::new(0);

/// Asking the allocator for the alignment would make it write the zeros; with byte alignment it maps
/// pages that cost nothing until they are used. So we align by hand, and keep the shift in the byte
/// before the block.
fn padded(bytes: usize) -> Option<Layout> {
    Layout::from_size_align(bytes.checked_add(ALIGNMENT)?, 1).ok()
}

/// Linux may grant any amount, and kill the process later when the pages are used.
fn exceeds_the_machine(bytes: usize) -> bool {
    let kilobytes = |text: String| -> usize {
        let totals = text
            .lines()
            .filter_map(|line| line.strip_prefix("MemTotal:").or(line.strip_prefix("SwapTotal:")));
        totals.filter_map(|rest| rest.split_whitespace().next()?.parse::<usize>().ok()).sum()
    };
    bytes > 1 << 30
        && std::fs::read_to_string("/proc/meminfo")
            .map(kilobytes)
            .is_ok_and(|total| total > 0 && bytes / 1024 > total)
}

pub fn allocate(bytes: usize) -> Option<usize> {
    if exceeds_the_machine(bytes) {
        return None;
    }
    // SAFETY: the layout is not empty and holds `bytes`, and the shift is between 1 and the padding.
    unsafe {
        let start = alloc_zeroed(padded(bytes)?);
        if start.is_null() {
            return None;
        }
        broadleaf_pages::ask_for_huge_pages::<u8>(std::slice::from_raw_parts_mut(start.cast(), bytes));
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
