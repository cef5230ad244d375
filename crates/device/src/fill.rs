//! The kernel behind `Buffer::fill`.

use crate::{Kernel, KernelArg, SliceMut};

/// Repeats the first `period` bytes of `pattern`; one index writes one byte or, with `in_words`, four.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Fill<'a> {
    pub bytes: SliceMut<'a, u8>,
    pub pattern: [u64; 8],
    pub period: u32,
    pub in_words: bool,
}

impl Kernel for Fill<'_> {
    #[inline(always)]
    fn run(&self, index: u32) {
        let unit = if self.in_words { 4 } else { 1 };
        let byte = index % (self.period / unit) * unit;
        // A chain of selects: indexing the array at run time would put it in local memory.
        let word =
            (0..8).fold(0, |chosen, at| if byte as usize / 8 == at { self.pattern[at] } else { chosen });
        let bits = word >> (byte % 8 * 8);
        if self.in_words {
            self.bytes.at_byte(index as usize * 4).store(bits as u32);
        } else {
            self.bytes.store(index, bits as u8);
        }
    }
}
