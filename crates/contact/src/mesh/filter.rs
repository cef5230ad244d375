//! A filter as the device runs it: some tests on two vertices, and a truth table over their results.

use broadleaf_device::math::last_where;
use broadleaf_device::{KernelArg, Slice, rolled};
use bytemuck::{Pod, Zeroable};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Atom {
    pub kind: u32,
    /// Its words in the data.
    pub start: u32,
    pub len: u32,
}

impl Atom {
    /// The two vertices' words differ.
    pub const DIFFER: u32 = 0;
    /// Either vertex's word is not zero.
    pub const EITHER: u32 = 1;
    /// The data is sorted pairs of a lower and a higher vertex, and these two are among them.
    pub const LISTED: u32 = 2;

    #[inline(always)]
    pub fn holds(&self, data: &Slice<'_, u32>, a: u32, b: u32) -> bool {
        let word = |at: u32| data.load(self.start + at);
        match self.kind {
            Self::DIFFER => word(a) != word(b),
            Self::EITHER => word(a) | word(b) != 0,
            _ => {
                let (wanted, pair) = ((a.min(b), a.max(b)), |at: u32| (word(2 * at), word(2 * at + 1)));
                self.len > 0 && pair(last_where(self.len / 2, |at| pair(at) <= wanted)) == wanted
            }
        }
    }
}

/// Without a truth table, every pair passes.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct FilterView<'a> {
    pub atoms: Slice<'a, Atom>,
    pub data: Slice<'a, u32>,
    /// Entry n is for the atoms whose bits are set in n holding, and the others not.
    pub truth: Slice<'a, u8>,
}

impl FilterView<'_> {
    /// Whether any vertex of one primitive passes with any of the other.
    #[inline(always)]
    pub fn passes(&self, mut first: [u32; 3], mut second: [u32; 3]) -> bool {
        if self.truth.is_empty() {
            return true;
        }
        // Rotating and not indexing keeps the arrays in registers.
        for crossing in rolled(9) {
            let holds =
                |atom: u32| u32::from(self.atoms.load(atom).holds(&self.data, first[0], second[0])) << atom;
            if self.truth.load(rolled(self.atoms.len() as u32).map(holds).sum::<u32>()) != 0 {
                return true;
            }
            first = [first[1], first[2], first[0]];
            if crossing % 3 == 2 {
                second = [second[1], second[2], second[0]];
            }
        }
        false
    }
}
