//! Keeping the inside of a level set through a rebuild.

use broadleaf_device::math::set_bits;
use broadleaf_device::{Block, BlockKernel, KernelArg, Place, SliceMut, field};

use super::scratch::{LOWER_WORDS, Nodes, UPPER_WORDS};
use super::target::Target;
use crate::coord::{LOWER, UPPER};
use crate::{BatchView, GridClass};

/// Away from its leaves, a level set is minus its background inside the solid. A build writes the background to every
/// slot of a node that has no child, so this runs before it, to note where the old grid is negative, and after it, to
/// give those slots that sign. Its work items are runs of as many words of slots as a block has threads.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct KeepSigns<'a> {
    pub nodes: Nodes<'a>,
    pub old: BatchView<'a>,
    pub target: Target<'a>,
    /// A bit for each slot of the new lower nodes and then of the upper ones. If it is empty, all is outside.
    pub inside: SliceMut<'a, u32>,
    pub is_writing: bool,
}

impl BlockKernel for KeepSigns<'_> {
    type Shared = ();

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let plan = self.nodes.plan();
        if field!(plan, commits).load() != 0 {
            let needed = field!(plan, needed).load();
            let lower_words = needed.lower_nodes * LOWER_WORDS;
            block.share(
                lower_words + needed.upper_nodes * UPPER_WORDS,
                #[inline(always)]
                |item| match item.checked_sub(lower_words) {
                    None => self.visit::<false>(item, item / LOWER_WORDS, item % LOWER_WORDS),
                    Some(rest) => self.visit::<true>(item, rest / UPPER_WORDS, rest % UPPER_WORDS),
                },
            );
        }
    }
}

impl KeepSigns<'_> {
    #[inline(always)]
    fn visit<const IS_UPPER: bool>(&self, item: u32, rank: u32, word: u32) {
        let Self { nodes, old, target: Target { grid, layout, templates, .. }, inside, .. } = self;
        let (found, level, internal) = if IS_UPPER {
            (&nodes.uppers, UPPER, &layout.upper)
        } else {
            (&nodes.lowers, LOWER, &layout.lower)
        };
        let node = found.nodes.at(found.order.load(rank));
        let (member, origin) = (field!(node, member).load(), field!(node, origin).load());
        if field!(field!(templates.at(member), header), class).load() != GridClass::LevelSet as u32 {
            return;
        }
        // The sign is in the last word of an `f32` or an `f64`.
        let last_word = layout.value_size as usize - 4;
        if !self.is_writing {
            let (old, mut signs) = (old.member(member), 0);
            for bit in 0..32 {
                let (value, _) = old.value_offset(level.slot_origin(origin, 32 * word + bit));
                signs |= old.read::<u32>(value + last_word) >> 31 << bit;
            }
            return inside.store(item, signs);
        }
        let placement = self.target.place(nodes, member);
        let start = if IS_UPPER { placement.upper(layout, rank) } else { placement.lower(layout, rank) };
        let children: u32 = grid.at_byte(start + (internal.child_mask + 4 * word) as usize).load();
        let signs = if inside.is_empty() { 0 } else { inside.load(item) };
        for bit in set_bits(!children) {
            let place = grid.at_byte::<u32>(start + internal.slot(32 * word + bit) + last_word);
            place.store(place.load() & !(1 << 31) | signs >> bit << 31);
        }
    }
}
