//! Where a depth-first walk of a tree is.

use core::ops::Range;

use broadleaf_device::Lanes;

use super::WIDTH;

/// Its stack is the children left at each level above the present one: at most five words, kept in registers.
pub(crate) struct Walk {
    pub level: u32,
    pub node: u32,
    pub left: u32,
    above: (u128, u32),
}

impl Walk {
    #[inline(always)]
    pub fn at_root(top: u32) -> Self {
        Self { level: top, node: 0, left: 0, above: (0, 0) }
    }

    /// At the lowest node that has all these leaves, with its children that have any.
    #[inline(always)]
    pub fn over(leaves: &Range<u32>) -> Self {
        if leaves.is_empty() {
            return Self::at_root(0);
        }
        let level = ((leaves.start ^ (leaves.end - 1)) | 1).ilog2() / 5;
        let node = leaves.start >> 5 >> (5 * level);
        Self { node, left: children_with(leaves, level, node), ..Self::at_root(level) }
    }

    /// Goes up to the first node that has children left, and says whether there is one up to the level `top`.
    #[inline(always)]
    pub fn resume(&mut self, top: u32) -> bool {
        while self.left == 0 {
            if self.level == top {
                return false;
            }
            let (near, far) = self.above;
            (self.left, self.above) = (near as u32, (near >> 32 | u128::from(far) << 96, 0));
            (self.level, self.node) = (self.level + 1, self.node / WIDTH);
        }
        true
    }

    /// The next child, by its number in its node, which is then `self.node`.
    #[inline(always)]
    pub fn next(&mut self, top: u32) -> Option<u32> {
        if !self.resume(top) {
            return None;
        }
        let child = self.left.trailing_zeros();
        self.left &= self.left - 1;
        Some(child)
    }

    /// Goes into a child. The caller then sets `left`.
    #[inline(always)]
    pub fn enter(&mut self, child: u32) {
        let near = self.above.0;
        self.above = (near << 32 | u128::from(self.left), (near >> 96) as u32);
        (self.level, self.node) = (self.level - 1, self.node * WIDTH + child);
    }

    /// Goes into a child, with its children that have any of these leaves.
    #[inline(always)]
    pub fn enter_within(&mut self, child: u32, leaves: &Range<u32>) {
        self.enter(child);
        self.left = children_with(leaves, self.level, self.node);
    }
}

/// The children that have any of these leaves, of a node that has some.
#[inline(always)]
pub(super) fn children_with(leaves: &Range<u32>, level: u32, node: u32) -> u32 {
    let before = |leaf: u32| (leaf >> (5 * level)).saturating_sub(node * WIDTH);
    Lanes::first(before(leaves.end - 1) + 1) & !Lanes::first(before(leaves.start))
}
