//! Drafts that start from other grids.

use broadleaf_device::math::{Real, by_axis};
use broadleaf_device::{Block, BlockKernel, KernelArg, Lane, Lanes, PerLane, Place, SliceMut, field};
use broadleaf_volume::{BatchView, Cube};

use super::{Draft, LEAST_DEPTH, Leaf, ROWS, Rows, set_rows, value_at, voxel_at};

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Operand<'a> {
    pub grids: BatchView<'a>,
    pub background: f32,
    /// The voxels in a unit of length, or minus that for the solid's complement.
    pub scale: f32,
}

impl Operand<'_> {
    #[inline(always)]
    fn cube(&self, leaf: &Leaf) -> Cube {
        self.grids.accessor().select(leaf.member).cube(leaf.origin)
    }

    #[inline(always)]
    fn in_voxels(&self, value: f32, reach: f32) -> f32 {
        let beyond = if (value < 0.0) == (self.scale < 0.0) { reach } else { -reach };
        if value.abs() < self.background {
            (value * self.scale).at_most(reach).at_least(-reach)
        } else {
            beyond
        }
    }

    #[inline(always)]
    fn row(&self, lanes: Lanes, cube: &Cube, row: u32, reach: f32) -> PerLane<f32> {
        let stored = match cube.is_leaf {
            true => lanes.load(self.grids.place::<Rows>(cube.offset).at(row)),
            false => lanes.splat(self.grids.place(cube.offset).load()),
        };
        lanes.each(
            #[inline(always)]
            |lane| self.in_voxels(stored.of(lane), reach),
        )
    }
}

/// Adds an operand's leaves. Its work items are runs of as many as a block has threads.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct MarkLeaves<'a> {
    pub grids: BatchView<'a>,
    pub draft: Draft<'a>,
}

impl BlockKernel for MarkLeaves<'_> {
    type Shared = ();

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        block.share(
            self.grids.first(self.grids.member_count()).leaves,
            #[inline(always)]
            |leaf| {
                let (member, cube) = self.grids.leaf(leaf);
                self.draft.add(member, cube.origin);
            },
        );
    }
}

/// The union of two solids, or with `sign` at -1 its complement. One solid twice gives a copy. Its work items are the leaves.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Combine<'a> {
    pub operands: [Operand<'a>; 2],
    pub draft: Draft<'a>,
    pub sign: f32,
}

impl BlockKernel for Combine<'_> {
    type Shared = ();
    const THREADS: u32 = 32;
    const GRAIN: u32 = 64;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let (Self { operands: [first, second], draft, sign }, lanes) = (self, block.lanes());
        for number in block.items(draft.live()) {
            let leaf = draft.leaves.load(number);
            let (ours, theirs) = (first.cube(&leaf), second.cube(&leaf));
            for row in 0..ROWS {
                let (a, b) = (
                    first.row(lanes, &ours, row, draft.half_width),
                    second.row(lanes, &theirs, row, draft.half_width),
                );
                lanes.store(
                    draft.values.at(number).at(row),
                    lanes.each(|lane| sign * a.of(lane).at_most(b.of(lane))),
                );
            }
            // The nearest point of one solid can be hidden by the other only where both bands are. The inside of a solid that is
            // taken away becomes outside, and its distances may be to faces that were buried in it.
            let is_difference = (first.scale < 0.0) != (second.scale < 0.0);
            let is_exact = !(theirs.is_leaf && (ours.is_leaf || is_difference));
            block.once(|| field!(draft.leaves.at(number), is_exact).store(is_exact.into()));
        }
    }
}

/// Takes the distances of a plain grid. A voxel that is inactive, or that was left at the background, takes the sign of one before it,
/// in the order in which a volume fills its inside. Its work items are runs of as many leaves as a block has threads.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Adopt<'a> {
    pub operand: Operand<'a>,
    pub draft: Draft<'a>,
}

impl BlockKernel for Adopt<'_> {
    type Shared = ();
    const THREADS: u32 = 64;
    const GRAIN: u32 = 2;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let Self { operand, draft } = self;
        block.share(
            draft.live(),
            #[inline(always)]
            |number| {
                let (cube, values) =
                    (operand.cube(&draft.leaves.load(number)), draft.values.at(number).cast::<[f32; 512]>());
                let given = |slot: u32| {
                    let value = operand.grids.place::<[f32; 512]>(cube.offset).at(slot).load();
                    let is_active =
                        operand.grids.active_mask(&cube).at(slot / 32).load() >> (slot % 32) & 1 != 0;
                    (value < 0.0 || is_active && value != operand.background).then_some(value)
                };
                let starts_inside = (0..512).find_map(given).is_some_and(|value| value < 0.0);
                for slot in 0..512u32 {
                    if given(slot).is_some_and(f32::is_nan) {
                        draft.skip(broadleaf_algorithms::Rejects::UNNAMED);
                    }
                    let before = if slot % 8 > 0 {
                        1
                    } else if slot % 64 > 0 {
                        8
                    } else {
                        64
                    };
                    let is_inside =
                        if slot == 0 { starts_inside } else { values.at(slot - before).load() < 0.0 };
                    let value = given(slot).unwrap_or(if is_inside { f32::MIN } else { f32::MAX });
                    let value = operand.in_voxels(value, draft.half_width);
                    values.at(slot).store(if value < 0.0 { value.at_most(-LEAST_DEPTH) } else { value });
                }
            },
        );
    }
}

/// Filters along one axis with the weights 1, 2 and 1. Its work items are the leaves.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Blur<'a> {
    pub draft: Draft<'a>,
    pub result: SliceMut<'a, Rows>,
    pub axis: u32,
}

impl BlockKernel for Blur<'_> {
    type Shared = ();
    const THREADS: u32 = 32;
    const GRAIN: u32 = 16;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let (Self { draft, result, .. }, live) = (self, self.draft.live());
        let along = by_axis(|axis| u32::from(axis as u32 == self.axis));
        for number in block.items(live) {
            let leaf = draft.leaves.load(number);
            let beside = |step: i32| {
                draft.find(leaf.member, leaf.beside(by_axis(|axis| step * along[axis] as i32)), live)
            };
            let (before, after) = (beside(-1), beside(1));
            set_rows(
                block.lanes(),
                result.at(number),
                #[inline(always)]
                |row, lane: Lane| {
                    let voxel @ [x, y, z] = voxel_at(row, lane);
                    let (own, at) = (
                        value_at(draft.values.at(number), voxel).load(),
                        x * along[0] + y * along[1] + z * along[2],
                    );
                    // Where there is no leaf, the value goes on as it is.
                    let moved = |leaf: Option<u32>, step: u32| {
                        let voxel = by_axis(|axis| (voxel[axis] + step * along[axis]) % 8);
                        leaf.map_or(own, |leaf| value_at(draft.values.at(leaf), voxel).load())
                    };
                    0.25 * (moved(if at == 0 { before } else { Some(number) }, 7)
                        + moved(if at == 7 { after } else { Some(number) }, 1))
                        + 0.5 * own
                },
            );
        }
    }
}
