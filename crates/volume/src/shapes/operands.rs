//! Any operation on both operands, leaves and constant tiles alike, as one shape.

use broadleaf_device::KernelArg;

use super::derived::AnyRule;
use super::{Derived, LeafSink, Rule, Selecting, Shape, Tiles};

/// Its items are those of the source's leaves, the other operand's leaves, and then the tiles of each. Its kernel is
/// slow to compile, so the common operations have shapes of their own.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Operands<'a> {
    pub derived: Derived<'a>,
    /// Whether the element's reach leaves all of its box.
    pub is_box: bool,
    pub draws_other: bool,
    pub draws_tiles: [bool; 2],
}

impl<'a> Operands<'a> {
    #[inline(always)]
    fn parts(&self) -> (AnyRule<'a>, Selecting<'a>, Tiles<'a>, Tiles<'a>) {
        let Self { derived, is_box, .. } = *self;
        // Only these two rules draw the other operand, and saying so leaves out the code of the rest.
        let rule = if derived.rule == Rule::CLIP { Rule::CLIP } else { Rule::INTERSECT };
        let other = Derived { rule, ..derived.swapped() };
        (
            AnyRule { derived },
            Selecting { derived: other },
            Tiles { derived, is_box },
            Tiles { derived: other, is_box },
        )
    }

    /// Where the items of each part end.
    #[inline(always)]
    fn ends(&self) -> [u32; 4] {
        let (leaves, other_leaves, tiles, other_tiles) = self.parts();
        let first = leaves.items();
        let second = first + if self.draws_other { other_leaves.items() } else { 0 };
        let third = second + if self.draws_tiles[0] { tiles.items() } else { 0 };
        [first, second, third, third + if self.draws_tiles[1] { other_tiles.items() } else { 0 }]
    }
}

impl Shape for Operands<'_> {
    #[inline(always)]
    fn items(&self) -> u32 {
        self.ends()[3]
    }

    #[inline(always)]
    fn draw(&self, sink: &impl LeafSink, item: u32, slice: u32, slices: u32) {
        let ((leaves, other_leaves, tiles, other_tiles), [first, second, third, _]) =
            (self.parts(), self.ends());
        if item < first {
            leaves.draw(sink, item, slice, slices);
        } else if item < second {
            other_leaves.draw(sink, item - first, slice, slices);
        } else if item < third {
            tiles.draw(sink, item - second, slice, slices);
        } else {
            other_tiles.draw(sink, item - third, slice, slices);
        }
    }
}
