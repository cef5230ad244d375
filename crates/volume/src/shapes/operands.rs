//! An operation on both operands, leaves and constant tiles alike, as one shape.

use broadleaf_device::KernelArg;

use super::derived::ByRule;
use super::{Derived, LeafSink, Rule, Shape, Tiles};

/// Its items are those of the source's leaves, the other operand's leaves, and then the tiles of each. It is for one rule,
/// since a kernel for all is slow to compile.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Operands<'a, const RULE: u32> {
    pub derived: Derived<'a>,
    pub draws_other: bool,
    pub draws_tiles: [bool; 2],
}

impl<'a, const RULE: u32> Operands<'a, RULE> {
    #[inline(always)]
    fn operand(&self, is_other: bool) -> Derived<'a> {
        let rule = ByRule::<RULE, RULE> { derived: self.derived }.rule();
        // Only these two rules draw the other operand.
        match is_other && (rule == Rule::CLIP || rule == Rule::INTERSECT) {
            true => Derived { rule, ..self.derived.swapped() },
            false => Derived { rule, ..self.derived },
        }
    }

    /// Where the items of each part end.
    #[inline(always)]
    fn ends(&self) -> [u32; 4] {
        let (own, other) = (self.operand(false), self.operand(true));
        let first = own.source.totals().leaves;
        let second = first + if self.draws_other { other.source.totals().leaves } else { 0 };
        let third = second + if self.draws_tiles[0] { Tiles { derived: own }.items() } else { 0 };
        [first, second, third, third + if self.draws_tiles[1] { Tiles { derived: other }.items() } else { 0 }]
    }
}

impl<const RULE: u32> Shape for Operands<'_, RULE> {
    #[inline(always)]
    fn items(&self) -> u32 {
        self.ends()[3]
    }

    #[inline(always)]
    fn draw(&self, sink: &impl LeafSink, item: u32, slice: u32, slices: u32) {
        let [first, second, third, _] = self.ends();
        let (start, end) = if item < second { (0, first) } else { (second, third) };
        let (derived, within) = (self.operand(item >= end), item - if item >= end { end } else { start });
        if item < second {
            ByRule::<RULE, RULE> { derived }.draw(sink, within, slice, slices);
        } else {
            Tiles { derived }.draw(sink, within, slice, slices);
        }
    }
}
