//! The leaves and the constant tiles of valued grids, for kernels that work on a whole one at a time.

use broadleaf_device::math::last_where;
use broadleaf_device::{Place, field};

use crate::coord::{LEAF, LOWER, Level, UPPER, root_origin};
use crate::layout::*;
use crate::{BatchView, Coord, Counts};

/// A leaf, or a constant tile that stands in the place of a node.
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub struct Cube {
    /// Its first voxel.
    pub origin: Coord,
    /// The voxels along an edge: 8, or for a tile also 128 or 4,096.
    pub side: i32,
    /// The offset of a tile's value, or of the first of a leaf's 512, for [`BatchView::place`]. Voxel (x, y, z) of a leaf is number `64 x + 8 y + z`.
    pub offset: usize,
    /// Whether it is a leaf.
    pub is_leaf: bool,
}

/// An upper or a lower node.
#[derive(Clone, Copy)]
pub(crate) struct InternalAt {
    pub member: u32,
    pub offset: usize,
    pub level: Level,
    pub layout: Internal,
}

impl Counts {
    /// The items of [`BatchView::for_each_tile`] in so many members with these nodes.
    #[inline(always)]
    pub fn tile_items(&self, members: u32) -> u32 {
        self.slot_runs(members, 32)
    }

    /// One for each member's root, and one for each `width` slots of the upper nodes and then of the lower nodes.
    #[inline(always)]
    pub(crate) fn slot_runs(&self, members: u32, width: u32) -> u32 {
        members + self.upper_nodes * (UPPER.slots() / width) + self.lower_nodes * (LOWER.slots() / width)
    }
}

impl<'a> BatchView<'a> {
    /// The offset of a member's grid.
    #[inline(always)]
    pub(crate) fn start_of(&self, member: u32) -> usize {
        field!(self.spans.at(member), start).load() as usize
    }

    /// The offset of a member's first leaf (level 0), lower node (1) or upper node (2).
    #[inline(always)]
    fn level_start(&self, member: u32, level: u32) -> usize {
        let tree = self.start_of(member) + TREE;
        tree + field!(self.place::<TreeHeader>(tree), offsets).at(level).load() as usize
    }

    /// The member and the cube of a live leaf that is numbered over the whole batch.
    #[inline(always)]
    pub fn leaf(&self, leaf: u32) -> (u32, Cube) {
        let (member, within) = self.locate_leaf(leaf);
        let head = self.level_start(member, 0) + within as usize * self.layout.leaf_size as usize;
        let (origin, offset) = (LEAF.origin(self.read(head)), head + self.layout.leaf_values as usize);
        (member, Cube { origin, side: LEAF.side(), offset, is_leaf: true })
    }

    /// Which voxels of a leaf are active. After changing that, [update the statistics](crate::Grids::update_statistics).
    #[inline(always)]
    pub fn active_mask(&self, leaf: &Cube) -> Place<'a, [u32; 16]> {
        self.place(leaf.offset - self.layout.leaf_values as usize + LEAF_MASK)
    }

    /// A node that is numbered over the whole batch.
    #[inline(always)]
    pub(crate) fn internal(&self, is_upper: bool, number: u32) -> InternalAt {
        let before = |member: u32| {
            let first = self.first(member);
            if is_upper { first.upper_nodes } else { first.lower_nodes }
        };
        let member = last_where(self.member_count(), |member| before(member) <= number);
        let (level, layout) = if is_upper { (UPPER, self.layout.upper) } else { (LOWER, self.layout.lower) };
        let skipped = (number - before(member)) as usize * layout.size as usize;
        InternalAt {
            member,
            offset: self.level_start(member, 1 + u32::from(is_upper)) + skipped,
            level,
            layout,
        }
    }

    /// Calls `visit` with the member and the cube of each of a few constant tiles, active or not. Between them, the
    /// [items](Counts::tile_items) have all.
    #[inline(always)]
    pub fn for_each_tile(&self, item: u32, visit: impl FnMut(u32, Cube)) {
        self.for_each_tile_of_run::<32, false>(item, visit);
    }

    /// The same for one of the [runs](Counts::slot_runs) of 32 or 64 slots, and on request for the active tiles alone.
    #[inline(always)]
    pub(crate) fn for_each_tile_of_run<const WIDTH: u32, const ONLY_ACTIVE: bool>(
        &self,
        run: u32,
        mut visit: impl FnMut(u32, Cube),
    ) {
        let first_lower = self.member_count() + self.totals().upper_nodes * (UPPER.slots() / WIDTH);
        let (is_root, is_upper) = (run < self.member_count(), run < first_lower);
        let mut node = InternalAt { member: run, offset: 0, level: UPPER, layout: self.layout.upper };
        let (mut first, mut origin, mut tiles, mut count) = (0, [0; 3], 0u64, WIDTH);
        if is_root {
            node.offset = self.start_of(run);
            count = self.read(node.offset + ROOT + ROOT_TILE_COUNT);
        } else {
            let rest = run - if is_upper { self.member_count() } else { first_lower };
            let runs = if is_upper { UPPER.slots() } else { LOWER.slots() } / WIDTH;
            (node, first) = (self.internal(is_upper, rest / runs), rest % runs * WIDTH);
            origin = node.level.origin(self.read(node.offset));
            let bits = |at: usize| if WIDTH == 64 { self.read(at) } else { u64::from(self.read::<u32>(at)) };
            tiles = !bits(node.offset + (node.layout.child_mask + first / 8) as usize);
            if ONLY_ACTIVE {
                tiles &= bits(node.offset + VALUE_MASK + first as usize / 8);
                count = u64::BITS - tiles.leading_zeros();
            }
        }
        for number in 0..count {
            let slot = first + number % WIDTH;
            let (side, offset) = (node.level.slot_side(), node.offset + node.layout.slot(slot));
            let mut tile =
                Cube { origin: node.level.slot_origin(origin, slot), side, offset, is_leaf: false };
            let mut is_wanted = tiles >> (number % WIDTH) & 1 != 0;
            if is_root {
                let entry = node.offset + self.layout.tile(number);
                is_wanted = self.read::<u64>(entry + TILE_CHILD) == 0
                    && (!ONLY_ACTIVE || self.read::<u32>(entry + TILE_ACTIVE) != 0);
                (tile.origin, tile.side) = (root_origin(self.read(entry)), UPPER.side());
                tile.offset = entry + self.layout.tile_value as usize;
            }
            if is_wanted {
                visit(node.member, tile);
            }
        }
    }
}
