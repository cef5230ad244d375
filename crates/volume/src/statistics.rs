//! Working out each node's bounding box and range of values from the active voxels below it.

use core::mem::offset_of;

use broadleaf_device::math::{by_axis, set_bits};
use broadleaf_device::{Block, BlockKernel, Kernel, KernelArg, Place, ScalarType, SliceMut, Table, field};
use bytemuck::{Pod, Zeroable, must_cast};

use crate::coord::{LEAF, UPPER, root_origin};
use crate::layout::*;
use crate::mask::LeafMask;
use crate::{BatchView, BoundingBox, Coord, Transform};

/// Where a leaf has its least value, and then its greatest.
const LEAF_RANGE: usize = offset_of!(LeafHead, first_index);

/// What is known of some active voxels. Values are given by keys that are in their order.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Digest {
    bounds: BoundingBox,
    range: [i64; 2],
    /// The active voxels that no lower level has yet added to the count in the tree's header.
    uncounted: u64,
}

const NO_RANGE: [i64; 2] = [i64::MAX, i64::MIN];

impl Digest {
    const EMPTY: Self = Self { bounds: BoundingBox::EMPTY, range: NO_RANGE, uncounted: 0 };

    #[inline(always)]
    fn and(self, other: Self) -> Self {
        let (a, b) = (self.bounds, other.bounds);
        Self {
            bounds: BoundingBox {
                min: by_axis(|axis| a.min[axis].min(b.min[axis])),
                max: by_axis(|axis| a.max[axis].max(b.max[axis])),
            },
            range: [self.range[0].min(other.range[0]), self.range[1].max(other.range[1])],
            uncounted: self.uncounted.saturating_add(other.uncounted),
        }
    }
}

/// Turns a float's bits into a key, and back.
#[inline(always)]
fn in_order(bits: i64) -> i64 {
    bits ^ ((bits >> 63) & i64::MAX)
}

/// Does one level, from the leaves at 0 up to the roots at 3. Its work items are runs of as many leaves as a block has threads, or nodes.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Summarize<'a> {
    pub grids: BatchView<'a>,
    pub level: u32,
    pub scalar: ScalarType,
    /// Vectors have no range.
    pub is_scalar: bool,
}

impl Summarize<'_> {
    /// The range that holds just the value at an offset. It is empty for NaN.
    #[inline(always)]
    fn range_at(&self, offset: usize) -> [i64; 2] {
        let of_float =
            |value: f64| if value.is_nan() { NO_RANGE } else { [in_order(value.to_bits() as i64); 2] };
        match self.scalar {
            _ if !self.is_scalar => NO_RANGE,
            ScalarType::F32 => of_float(self.grids.read::<f32>(offset).into()),
            ScalarType::F64 => of_float(self.grids.read(offset)),
            ScalarType::I32 => [self.grids.read::<i32>(offset).into(); 2],
            ScalarType::U32 => [self.grids.read::<u32>(offset).into(); 2],
            _ => [self.grids.read(offset); 2],
        }
    }

    #[inline(always)]
    fn stored_range(&self, offset: usize) -> [i64; 2] {
        [self.range_at(offset)[0], self.range_at(offset + self.grids.layout.value_size as usize)[1]]
    }

    /// Floats that have no range get NaN, and integers zero.
    #[inline(always)]
    fn store_range(&self, offset: usize, [least, greatest]: [i64; 2]) {
        let store = |offset: usize, key: i64| {
            let (float, integer) =
                if least <= greatest { (f64::from_bits(in_order(key) as u64), key) } else { (f64::NAN, 0) };
            match self.scalar {
                _ if !self.is_scalar => {}
                ScalarType::F32 => {
                    self.grids.place(offset).store(if float.is_nan() { f32::NAN } else { float as f32 })
                }
                ScalarType::F64 => self.grids.place(offset).store(float),
                ScalarType::I64 => self.grids.place(offset).store(integer),
                _ => self.grids.place(offset).store(integer as u32),
            }
        };
        store(offset, least);
        store(offset + self.grids.layout.value_size as usize, greatest);
    }

    #[inline(always)]
    fn active_voxels(&self, member: u32) -> Place<'_, u64> {
        field!(self.grids.place::<TreeHeader>(self.grids.start_of(member) + TREE), active_voxels)
    }

    #[inline(always)]
    fn leaf(&self, number: u32) {
        let ((_, leaf), layout) = (self.grids.leaf(number), &self.grids.layout);
        let start = leaf.offset - layout.leaf_values as usize;
        let (head, mut range) = (self.grids.place::<LeafHead>(start), NO_RANGE);
        for word in 0..8 {
            for bit in set_bits(field!(head, mask).cast::<[u64; 8]>().at(word).load()) {
                let [least, greatest] =
                    self.range_at(leaf.offset + ((64 * word + bit) * layout.value_size) as usize);
                range = [range[0].min(least), range[1].max(greatest)];
            }
        }
        let (mask, mut own) =
            (field!(head, mask).load(), LeafHead { min: leaf.origin, ..LeafHead::zeroed() });
        if mask.count() > 0 {
            own = LeafHead::new(leaf.origin, mask);
        }
        field!(head, min).store(own.min);
        field!(head, extent_and_flags).store(own.extent_and_flags);
        self.store_range(start + LEAF_RANGE, range);
    }

    #[inline(always)]
    fn of_tile(&self, min: Coord, side: i32, value: usize) -> Digest {
        let bounds = BoundingBox::cube(min, side);
        Digest { bounds, range: self.range_at(value), uncounted: side as u64 * side as u64 * side as u64 }
    }

    #[inline(always)]
    fn of_leaf(&self, start: usize) -> Digest {
        let (min, mask) = (self.grids.read(start), self.grids.read::<LeafMask>(start + LEAF_MASK));
        if mask.count() == 0 {
            return Digest::EMPTY;
        }
        Digest {
            bounds: mask.bounds(LEAF.origin(min)),
            range: self.stored_range(start + LEAF_RANGE),
            uncounted: mask.count().into(),
        }
    }

    #[inline(always)]
    fn of_internal(&self, start: usize, layout: &Internal) -> Digest {
        let bounds: BoundingBox = self.grids.read(start);
        if bounds.min[0] > bounds.max[0] {
            return Digest::EMPTY;
        }
        Digest { bounds, range: self.stored_range(start + layout.range()), uncounted: 0 }
    }

    #[inline(always)]
    fn fold(block: Block, count: u32, each: impl Fn(u32) -> Digest) -> Digest {
        let (cast, uncast) = (must_cast::<Digest, [u32; 12]>, must_cast::<[u32; 12], Digest>);
        uncast(block.reduce(
            count,
            cast(Digest::EMPTY),
            #[inline(always)]
            |item| cast(each(item)),
            #[inline(always)]
            |a, b| cast(uncast(a).and(uncast(b))),
        ))
    }

    #[inline(always)]
    fn internal(&self, block: Block, number: u32) {
        let (grids, node) = (&self.grids, self.grids.internal(self.level == 2, number));
        let origin = node.level.origin(grids.read(node.offset));
        let mut all = Self::fold(
            block,
            node.level.slots() / 16,
            #[inline(always)]
            |part| {
                let bits = |mask: usize| u64::from(grids.read::<u16>(node.offset + mask + 2 * part as usize));
                let (children, mut all) = (bits(node.layout.child_mask as usize), Digest::EMPTY);
                for bit in set_bits(children | bits(VALUE_MASK)) {
                    let (slot, entry) = (16 * part + bit, node.offset + node.layout.slot(16 * part + bit));
                    let child = || node.offset + grids.read::<u64>(entry) as usize;
                    all = all.and(match (children >> bit & 1, self.level) {
                        (0, _) => {
                            self.of_tile(node.level.slot_origin(origin, slot), node.level.slot_side(), entry)
                        }
                        (_, 1) => self.of_leaf(child()),
                        _ => self.of_internal(child(), &grids.layout.lower),
                    });
                }
                all
            },
        );
        if all.bounds.min[0] > all.bounds.max[0] {
            // Only its box says where a node is, so an empty one still starts within it.
            all.bounds = BoundingBox { min: by_axis(|axis| origin[axis] | 1), max: origin };
        }
        block.once(|| {
            grids.place(node.offset).store(all.bounds);
            grids.place(node.offset + size_of::<BoundingBox>()).store(u64::from(HAS_BOUNDS));
            self.store_range(node.offset + node.layout.range(), all.range);
            self.active_voxels(node.member).fetch_add(all.uncounted);
        });
    }

    #[inline(always)]
    fn root(&self, block: Block, member: u32) {
        let (grids, layout, start) = (&self.grids, &self.grids.layout, self.grids.start_of(member));
        let all = Self::fold(
            block,
            grids.read(start + ROOT + ROOT_TILE_COUNT),
            #[inline(always)]
            |number| {
                let tile = start + layout.tile(number);
                match grids.read::<u64>(tile + TILE_CHILD) {
                    0 if grids.read::<u32>(tile + TILE_ACTIVE) == 0 => Digest::EMPTY,
                    0 => self.of_tile(
                        root_origin(grids.read(tile)),
                        UPPER.side(),
                        tile + layout.tile_value as usize,
                    ),
                    upper => self.of_internal(start + ROOT + upper as usize, &layout.upper),
                }
            },
        );
        block.once(
            #[inline(always)]
            || {
                let header = grids.place::<GridHeader>(start);
                grids.place(start + ROOT).store(all.bounds);
                self.store_range(start + ROOT + (layout.background + layout.value_size) as usize, all.range);
                self.active_voxels(member)
                    .store(self.active_voxels(member).load().saturating_add(all.uncounted));
                let transform = Transform::of(field!(header, map).load());
                field!(header, world_bounds).store(transform.world_bounds(&all.bounds));
                let flags = field!(header, flags).load() & !HAS_STATISTICS | HAS_BOUNDS;
                field!(header, flags).store(flags | if self.is_scalar { HAS_RANGE } else { 0 });
            },
        );
    }
}

impl BlockKernel for Summarize<'_> {
    type Shared = ();
    const THREADS: u32 = 128;
    const GRAIN: u32 = 2;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let (members, totals) = (self.grids.member_count(), self.grids.totals());
        if self.level == 0 {
            block.share(members, |member| self.active_voxels(member).store(0));
            block.share(
                totals.leaves,
                #[inline(always)]
                |leaf| self.leaf(leaf),
            );
        } else if self.level == 3 {
            for member in block.items(members) {
                self.root(block, member);
            }
        } else {
            for node in block.items(if self.level == 1 { totals.lower_nodes } else { totals.upper_nodes }) {
                self.internal(block, node);
            }
        }
    }
}

/// Copies the active masks from `given`, or if that is absent to `wanted`. An index is a word of 32 voxels.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct CopyActive<'a> {
    pub grids: BatchView<'a>,
    pub given: Table<'a>,
    pub wanted: SliceMut<'a, u8>,
}

impl Kernel for CopyActive<'_> {
    const GRAIN: u32 = 512;

    #[inline(always)]
    fn run(&self, word: u32) {
        if word / 16 >= self.grids.totals().leaves {
            return;
        }
        let place = self.grids.active_mask(&self.grids.leaf(word / 16).1).at(word % 16);
        let mut bits = if self.given.is_absent() { place.load() } else { 0 };
        for bit in 0..32 {
            if self.given.is_absent() {
                self.wanted.store(32 * word + bit, (bits >> bit & 1) as u8);
            } else {
                bits |= u32::from(self.given.integers(32 * word + bit) != [0]) << bit;
            }
        }
        if !self.given.is_absent() {
            place.store(bits);
        }
    }
}
