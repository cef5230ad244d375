//! Topology operations: each leaf of a source draws the leaves that it contributes to.

use broadleaf_device::math::by_axis;
use broadleaf_device::{KernelArg, Table};

use super::{Element, LeafPosition, LeafSink, Region, Shape, retain};
use crate::coord::LEAF;
use crate::layout::LEAF_MASK;
use crate::mask::LeafMask;
use crate::view::Found;
use crate::{Accessor, BatchView, BoundingBox, VolumeView};

#[derive(Clone, Copy, Debug, PartialEq, KernelArg)]
#[repr(C)]
pub(crate) struct Rule {
    number: u32,
}

impl Rule {
    /// Each voxel plus each offset.
    pub const SPREAD: Self = Self { number: 0 };
    /// The voxels whose sum with each offset is active.
    pub const SHRINK: Self = Self { number: 1 };
    pub const COARSEN: Self = Self { number: 2 };
    pub const REFINE: Self = Self { number: 3 };
    pub const INTERSECT: Self = Self { number: 4 };
    pub const SUBTRACT: Self = Self { number: 5 };
    pub const CLIP: Self = Self { number: 6 };
}

/// A kernel for the rules numbered `FIRST` to `LAST` alone, which needs far fewer registers than one for all.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct ByRule<'a, const FIRST: u32, const LAST: u32> {
    pub derived: Derived<'a>,
}

impl<const FIRST: u32, const LAST: u32> ByRule<'_, FIRST, LAST> {
    /// In a form from which the compiler can see the range.
    #[inline(always)]
    pub fn rule(&self) -> Rule {
        Rule { number: self.derived.rule.number.clamp(FIRST, LAST) }
    }
}

impl<const FIRST: u32, const LAST: u32> Shape for ByRule<'_, FIRST, LAST> {
    const FULL_GPU: u32 = if FIRST == Rule::SHRINK.number { 1 << 20 } else { 1 << 17 };

    #[inline(always)]
    fn items(&self) -> u32 {
        self.derived.source.totals().leaves
    }

    #[inline(always)]
    fn is_flawed(&self, block: broadleaf_device::Block) -> bool {
        let Derived { mask, source, .. } = &self.derived;
        block.index() == 0 && !mask.is_absent() && mask.rows() < source.totals().voxels
    }

    #[inline(always)]
    fn draw(&self, sink: &impl LeafSink, item: u32, slice: u32, slices: u32) {
        self.derived.draw(self.rule(), sink, item, slice, slices);
    }
}

pub(crate) type Spreading<'a> = ByRule<'a, 0, 0>;
pub(crate) type Shrinking<'a> = ByRule<'a, 1, 1>;
pub(crate) type Scaling<'a> = ByRule<'a, 2, 3>;
pub(crate) type Selecting<'a> = ByRule<'a, 4, 6>;

/// A topology operation and its operands. Its items are the leaves of the source.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Derived<'a> {
    pub source: BatchView<'a>,
    pub other: BatchView<'a>,
    /// Absent, or by the source's voxel index: whether the voxel takes part. A voxel beyond it does not.
    pub mask: Table<'a>,
    pub bounds: BoundingBox,
    pub factors: [i32; 3],
    pub rule: Rule,
    pub element: Element,
}

/// The active voxels where a leaf is or could be.
#[derive(Clone, Copy)]
pub(super) struct Planes<'a, 'b> {
    volume: &'b VolumeView<'a>,
    leaf: Option<usize>,
    /// Without a leaf, whether an active constant tile is there.
    is_full: bool,
}

impl<'a, 'b> Planes<'a, 'b> {
    #[inline(always)]
    fn absent(volume: &'b VolumeView<'a>) -> Self {
        Self { volume, leaf: None, is_full: false }
    }

    /// The planes of the second operand, for the rules that read it.
    #[inline(always)]
    pub fn of_other(rule: Rule, volume: &'b VolumeView<'a>, position: LeafPosition) -> Self {
        match rule {
            Rule::INTERSECT | Rule::SUBTRACT => Self::near(&volume.accessor(), volume, position),
            _ => Self::absent(volume),
        }
    }

    #[inline(always)]
    fn near(accessor: &Accessor<'_>, volume: &'b VolumeView<'a>, position: LeafPosition) -> Self {
        let Some(origin) = super::origin_of(position) else { return Self::absent(volume) };
        match accessor.descend(origin) {
            Found::Leaf(leaf) => Self { volume, leaf: Some(leaf), is_full: false },
            Found::Constant(_, is_full) => Self { volume, leaf: None, is_full },
        }
    }

    #[inline(always)]
    pub fn plane(self, x: u32) -> u64 {
        let constant = u64::from(self.is_full).wrapping_neg();
        self.leaf.map_or(constant, |leaf| self.volume.read(leaf + LEAF_MASK + 8 * x as usize))
    }
}

#[inline(always)]
fn gap(from: LeafPosition, to: LeafPosition) -> [i32; 3] {
    by_axis(|axis| 8 * (to[axis] - from[axis]) as i32)
}

/// For each of eight voxels in a row from `first`, four bits: its coordinate in a leaf `factor` times coarser.
#[inline(always)]
fn coarser(first: u32, factor: i32) -> u32 {
    let (mut nibbles, mut coarse, mut within) = (0, first / factor as u32, first % factor as u32);
    for at in 0..8 {
        nibbles |= coarse << (4 * at);
        (coarse, within) = if within + 1 == factor as u32 { (coarse + 1, 0) } else { (coarse, within + 1) };
    }
    nibbles
}

#[inline(always)]
fn nibble(nibbles: u32, at: u32) -> u32 {
    nibbles >> (4 * at) & 7
}

impl Derived<'_> {
    /// The offsets that take the source's voxels to all that the result may have, unless the rule scales.
    #[inline(always)]
    pub fn moves(&self, rule: Rule) -> Element {
        if rule == Rule::SHRINK { Element::single(self.element.anchor()) } else { self.element }
    }

    /// The same with the operands exchanged.
    #[inline(always)]
    pub fn swapped(&self) -> Self {
        Self { source: self.other, other: self.source, ..*self }
    }

    #[inline(always)]
    fn draw(&self, rule: Rule, sink: &impl LeafSink, item: u32, slice: u32, slices: u32) {
        let ((member, number), factors) = (self.source.locate_leaf(item), self.factors);
        let volume = self.source.member(member);
        let offset = volume.leaf_offset(number);
        let leaf = volume.read::<[i32; 3]>(offset).map(|c| i64::from(c >> 3));
        let own = Planes { volume: &volume, leaf: Some(offset), is_full: false };

        let element = self.moves(rule);
        let coarse = |axis: usize| i64::from((leaf[axis] as i32).div_euclid(factors[axis].max(1)));
        let targets = match rule {
            Rule::COARSEN => Region::of_leaf(by_axis(coarse)),
            Rule::REFINE => {
                // Only the box of its voxels, since a whole leaf can draw a billion.
                let mask: LeafMask = volume.read(offset + LEAF_MASK);
                if mask.count() == 0 {
                    return;
                }
                Region::of(mask.bounds(LEAF.origin(volume.read(offset)))).refined(factors)
            }
            _ => Region::of_leaf(leaf).plus(&element),
        };
        if rule == Rule::SHRINK {
            return self.shrink(sink, member, own, leaf, [slice, slices]);
        }
        targets.leaves().for_each(
            slice,
            slices,
            #[inline(always)]
            |target| {
                if !sink.wants(member, target) {
                    return;
                }
                let (fine, rough) = if rule == Rule::REFINE { (target, leaf) } else { (leaf, target) };
                let is_scaled = rule == Rule::REFINE || rule == Rule::COARSEN;
                let maps = by_axis(|axis| {
                    if is_scaled {
                        coarser(
                            8 * (fine[axis] - rough[axis] * i64::from(factors[axis])) as u32,
                            factors[axis].max(1),
                        )
                    } else {
                        0
                    }
                });
                let other = self.other.member(member);
                let theirs = Planes::of_other(rule, &other, target);
                sink.leaf(
                    member,
                    target,
                    #[inline(always)]
                    |x| match rule {
                        Rule::COARSEN => coarsened(maps, x, own),
                        Rule::REFINE => {
                            refined(maps, self.masked(member, own, nibble(maps[0], x), sampled(maps)))
                        }
                        Rule::INTERSECT => own.plane(x) & theirs.plane(x),
                        Rule::SUBTRACT => own.plane(x) & !theirs.plane(x),
                        Rule::CLIP => self.masked(member, own, x, Region::of(self.bounds).plane(target, x)),
                        _ => element.spread(gap(leaf, target), x, |x| own.plane(x)),
                    },
                );
            },
        );
    }

    /// Each plane looks at the leaves all round it, so slices divide the planes first and the leaves second.
    #[inline(always)]
    fn shrink(
        &self,
        sink: &impl LeafSink,
        member: u32,
        own: Planes<'_, '_>,
        leaf: LeafPosition,
        [slice, slices]: [u32; 2],
    ) {
        let (moves, accessor, stride) = (self.moves(Rule::SHRINK), own.volume.accessor(), slices.min(8));
        Region::of_leaf(leaf).plus(&moves).leaves().for_each(
            slice / 8,
            slices / stride,
            #[inline(always)]
            |target| {
                let mut x = if sink.wants(member, target) { slice % 8 } else { 8 };
                while x < 8 {
                    let candidates = moves.spread(gap(leaf, target), x, |x| own.plane(x));
                    let plane = self.unblocked(own.volume, &accessor, target, x, candidates);
                    sink.leaf(member, target, |at| if at == x { plane } else { 0 });
                    x += stride;
                }
            },
        );
    }

    /// The voxels of plane `x` that are `among` some, and that the mask keeps.
    #[inline(always)]
    fn masked(&self, member: u32, own: Planes<'_, '_>, x: u32, among: u64) -> u64 {
        let plane = own.plane(x) & among;
        let (Some(leaf), false) = (own.leaf, self.mask.is_absent() || plane == 0) else { return plane };
        let (indexed, first) = (own.volume.indexed_word(leaf, x), self.source.first(member).voxels);
        retain(
            plane,
            #[inline(always)]
            |bit| {
                indexed.index_of(bit).is_some_and(|index| {
                    first + index < self.mask.rows() && self.mask.integers(first + index) != [0]
                })
            },
        )
    }

    /// Removes from a plane the voxels that an offset takes to an inactive one.
    #[inline(always)]
    pub(super) fn unblocked(
        &self,
        volume: &VolumeView<'_>,
        accessor: &Accessor<'_>,
        target: LeafPosition,
        x: u32,
        mut plane: u64,
    ) -> u64 {
        let (Element { min, max, .. }, reflected) = (self.element, self.element.reflected());
        // In leaves from the target.
        let first = [(x as i32 + min[0]) >> 3, min[1] >> 3, min[2] >> 3];
        let (last, mut step) = ([(x as i32 + max[0]) >> 3, (7 + max[1]) >> 3, (7 + max[2]) >> 3], first);
        while plane != 0 && step[0] <= last[0] {
            let active = Planes::near(accessor, volume, by_axis(|axis| target[axis] + i64::from(step[axis])));
            plane &= !reflected.spread(by_axis(|axis| -8 * step[axis]), x, |x| !active.plane(x));
            step = match step {
                [x, y, z] if z < last[2] => [x, y, z + 1],
                [x, y, _] if y < last[1] => [x, y + 1, first[2]],
                [x, ..] => [x + 1, first[1], first[2]],
            };
        }
        plane
    }
}

#[inline(always)]
fn coarsened(maps: [u32; 3], x: u32, own: Planes<'_, '_>) -> u64 {
    let fine =
        (0..8).filter(|&fine| nibble(maps[0], fine) == x).fold(0, |plane, fine| plane | own.plane(fine));
    let rows = (0..8).fold(0, |plane, y| plane | (fine >> (8 * y) & 0xff) << (8 * nibble(maps[1], y)));
    (0..8).fold(0, |plane, z| plane | (rows >> z & super::element::EACH_ROW) << nibble(maps[2], z))
}

/// The voxels of a coarse plane that a fine leaf lies in.
#[inline(always)]
fn sampled(maps: [u32; 3]) -> u64 {
    let corner = |at| [0, nibble(maps[1], at).into(), nibble(maps[2], at).into()];
    Region { min: corner(0), max: corner(7) }.plane([0; 3], 0)
}

#[inline(always)]
fn refined(maps: [u32; 3], coarse: u64) -> u64 {
    if coarse == 0 {
        return 0;
    }
    let rows = (0..8).fold(0, |plane, y| plane | (coarse >> (8 * nibble(maps[1], y)) & 0xff) << (8 * y));
    (0..8).fold(0, |plane, z| plane | (rows >> nibble(maps[2], z) & super::element::EACH_ROW) << z)
}
