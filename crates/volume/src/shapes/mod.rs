//! Sources of voxels that work a leaf at a time, on whole masks, and never list voxels.
//!
//! A shape draws leaves twice: in the mark stage, which asks only whether each is empty, and in the fill stage.

mod dense;
mod derived;
mod element;
mod padding;
mod surface;
mod tiles;

use broadleaf_device::math::by_axis;
use broadleaf_device::{Block, BlockKernel, KernelArg, Place, field};

use crate::build::{Leaves, Nodes};
use crate::coord::{Coord, LOWER};
pub(crate) use dense::Dense;
pub(crate) use derived::{Derived, Rule, Scaling, Selecting, Shrinking, Spreading};
pub(crate) use element::Element;
pub(crate) use padding::Padding;
pub(crate) use surface::{Corners, Surface};
pub(crate) use tiles::Tiles;

/// The position of a leaf in units of leaves, which may be outside the range of a grid.
pub(crate) type LeafPosition = [i64; 3];

/// The first voxel of a leaf, unless that is out of range.
#[inline(always)]
fn origin_of(position: LeafPosition) -> Option<Coord> {
    let fits = |axis: usize| (-1 << 28..1 << 28).contains(&position[axis]);
    (fits(0) & fits(1) & fits(2)).then_some(by_axis(|axis| (position[axis] as i32) << 3))
}

pub(crate) trait Shape: KernelArg {
    fn items(&self) -> u32;

    /// Draws the leaves of an item whose number is `slice` modulo `slices`.
    fn draw(&self, pen: &Pen<'_>, item: u32, slice: u32, slices: u32);

    /// Whether something was wrong with the input as a whole.
    #[inline(always)]
    fn is_flawed(&self, _block: Block) -> bool {
        false
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Pen<'a> {
    pub nodes: Nodes<'a>,
    /// Unused while marking.
    pub leaves: Leaves<'a>,
    pub is_filling: bool,
}

impl Pen<'_> {
    /// Adds to a leaf the 64 voxels that `plane` gives for each x: bit `8 y + z`.
    #[inline(always)]
    pub fn leaf(&self, member: u32, position: LeafPosition, plane: impl Fn(u32) -> u64) {
        let mut rank = None;
        for x in 0..8 {
            let bits = plane(x);
            if bits == 0 {
                continue;
            }
            let Some(origin) = origin_of(position) else { return self.skip() };
            if !self.is_filling {
                return self.nodes.mark(member, origin);
            }
            if rank.is_none() {
                rank = self
                    .nodes
                    .find_lower(member, origin)
                    .and_then(|lower| self.nodes.leaf_rank(lower, LOWER.slot(origin)));
            }
            if let Some(rank) = rank {
                self.leaves.masks.cast::<u64>().at(rank as usize * 8 + x as usize).fetch_or(bits);
            }
        }
    }

    /// [`leaf`](Self::leaf) for a mask that is at hand. `last_lower` spares the hash sets a second look for
    /// the same node of the same member.
    #[inline(always)]
    pub fn whole_leaf(
        &self,
        member: u32,
        position: LeafPosition,
        planes: [u64; 8],
        last_lower: &mut Option<(Coord, u32)>,
    ) {
        let ([a, b, c, d, e, f, g, h], nodes) = (planes, &self.nodes);
        if a | b | c | d | e | f | g | h == 0 {
            return;
        }
        let Some(origin) = origin_of(position) else { return self.skip() };
        let node = LOWER.origin(origin);
        if !last_lower
            .is_some_and(|(last, _)| (last[0] == node[0]) & (last[1] == node[1]) & (last[2] == node[2]))
        {
            let slot = if self.is_filling {
                nodes.find_lower(member, origin)
            } else {
                nodes.insert_lower(member, origin)
            };
            *last_lower = slot.map(|slot| (node, slot));
        }
        let Some((_, lower)) = *last_lower else { return };
        if !self.is_filling {
            return nodes.leaf_bit(lower, LOWER.slot(origin)).set();
        }
        let Some(rank) = nodes.leaf_rank(lower, LOWER.slot(origin)) else { return };
        let mask = self.leaves.masks.cast::<[u64; 8]>().at(rank);
        let add = |x: usize| {
            if planes[x] != 0 {
                mask.at(x).fetch_or(planes[x]);
            }
        };
        _ = (add(0), add(1), add(2), add(3), add(4), add(5), add(6), add(7));
    }

    /// Counts something that is invalid or out of range.
    #[inline(always)]
    pub fn skip(&self) {
        if !self.is_filling {
            field!(self.nodes.plan(), skipped).fetch_add(1);
        }
    }
}

/// Its work items are runs of as many slices as a block has threads.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Draw<'a, S> {
    pub shape: S,
    pub pen: Pen<'a>,
    /// The base-2 logarithm of the threads that share an item.
    pub slice_bits: u32,
}

impl<S: Shape> BlockKernel for Draw<'_, S> {
    type Shared = ();
    const THREADS: u32 = 128;
    const REGISTERS: u32 = 128;
    const GRAIN: u32 = 8;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let Self { shape, pen, slice_bits } = self;
        if pen.is_filling && pen.leaves.live(&pen.nodes) == 0 {
            return;
        }
        if !pen.is_filling && shape.is_flawed(block) {
            block.once(|| field!(pen.nodes.plan(), count_was_clamped).store(1));
        }
        let slices = 1 << slice_bits;
        block.share(
            shape.items() << slice_bits,
            #[inline(always)]
            |part| shape.draw(pen, part >> slice_bits, part % slices, slices),
        );
    }
}

/// The leaves that a box of voxels touches.
#[derive(Clone, Copy)]
pub(crate) struct LeafRange {
    first: LeafPosition,
    sides: [u32; 3],
}

impl LeafRange {
    #[inline(always)]
    pub fn over(min: [i64; 3], max: [i64; 3]) -> Self {
        Self {
            first: by_axis(|axis| min[axis] >> 3),
            sides: by_axis(|axis| ((max[axis] >> 3) - (min[axis] >> 3) + 1) as u32),
        }
    }

    #[inline(always)]
    pub fn count(&self) -> u32 {
        self.sides[0].saturating_mul(self.sides[1]).saturating_mul(self.sides[2])
    }

    #[inline(always)]
    pub fn at(&self, number: u32) -> LeafPosition {
        let [_, ys, zs] = self.sides;
        let within = [number / zs / ys, number / zs % ys, number % zs];
        by_axis(|axis| self.first[axis] + i64::from(within[axis]))
    }

    #[inline(always)]
    pub fn for_each(&self, slice: u32, slices: u32, mut visit: impl FnMut(LeafPosition)) {
        let mut number = slice;
        while number < self.count() {
            visit(self.at(number));
            number = number.saturating_add(slices);
        }
    }
}

/// The voxels of plane `x` of a leaf that are inside a box.
#[inline(always)]
pub(crate) fn box_plane(min: [i64; 3], max: [i64; 3], leaf: LeafPosition, x: u32) -> u64 {
    let first = by_axis(|axis| (min[axis] - 8 * leaf[axis]).clamp(0, 8) as u32);
    let end = by_axis(|axis| (max[axis] + 1 - 8 * leaf[axis]).clamp(0, 8) as u32);
    let below = |bits: u32| if bits >= 64 { u64::MAX } else { (1 << bits) - 1 };
    let rows = (below(end[2]) & !below(first[2])) * element::EACH_ROW;
    if (first[0]..end[0]).contains(&x) { rows & below(8 * end[1]) & !below(8 * first[1]) } else { 0 }
}

/// The bits of `plane` that pass a test of their position.
#[inline(always)]
pub(crate) fn retain(plane: u64, passes: impl Fn(u32) -> bool) -> u64 {
    let (mut left, mut kept) = (plane, 0);
    while left != 0 {
        kept |= u64::from(passes(left.trailing_zeros())) << left.trailing_zeros();
        left &= left - 1;
    }
    kept
}
