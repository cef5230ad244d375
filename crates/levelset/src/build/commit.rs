//! Turning a draft into a grid.

use broadleaf_device::{Block, BlockKernel, KernelArg, Place, field};
use broadleaf_volume::{BatchView, Canvas, Flags};

use super::{Draft, ROWS, Rows};

/// Finds the leaves that have an active voxel. Its work items are the leaves.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Sift<'a> {
    pub draft: Draft<'a>,
}

impl BlockKernel for Sift<'_> {
    type Shared = ();
    const THREADS: u32 = 32;
    const GRAIN: u32 = 256;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let (draft, lanes) = (&self.draft, block.lanes());
        for number in block.items(draft.live()) {
            let is_kept = (0..ROWS).any(
                #[inline(always)]
                |row| {
                    let values = lanes.load(draft.values.at(number).at(row));
                    lanes.mask(|lane| values.of(lane).abs() < draft.half_width) != 0
                },
            );
            block.once(|| field!(draft.leaves.at(number), is_kept).store(is_kept.into()));
        }
    }
}

/// Its work items are runs of as many leaves as a block has threads.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct DrawKept<'a> {
    pub draft: Draft<'a>,
    pub canvas: Canvas<'a>,
}

impl BlockKernel for DrawKept<'_> {
    type Shared = ();

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let Self { draft, canvas } = self;
        if block.index() == 0 {
            let tally = draft.tally().load();
            block.once(|| canvas.report(tally.skipped, tally.count - draft.live()));
        }
        block.share(
            draft.live(),
            #[inline(always)]
            |number| {
                let leaf = draft.leaves.load(number);
                if leaf.is_kept != 0 {
                    canvas.add(leaf.member, leaf.origin, |_| u64::MAX);
                }
            },
        );
    }
}

/// Copies the values in the world's units, and sets the active masks. Its work items are the draft's leaves.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct WriteKept<'a> {
    pub draft: Draft<'a>,
    pub grids: BatchView<'a>,
    pub voxel_size: f32,
    pub background: f32,
}

impl BlockKernel for WriteKept<'_> {
    type Shared = ();
    const THREADS: u32 = 32;
    const GRAIN: u32 = 128;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let (Self { draft, grids, voxel_size, background }, lanes) = (self, block.lanes());
        let stands_still = grids.status().flags().intersects(Flags::OVERFLOW | Flags::STALE);
        for number in block.items(if stands_still { 0 } else { draft.live() }) {
            let leaf = draft.leaves.load(number);
            if leaf.is_kept == 0 {
                continue;
            }
            let cube = grids.accessor().select(leaf.member).cube(leaf.origin);
            for row in 0..if cube.is_leaf { ROWS } else { 0 } {
                let values = lanes.load(draft.values.at(number).at(row));
                let is_active = |lane| values.of(lane).abs() < draft.half_width;
                lanes.store(
                    grids.place::<Rows>(cube.offset).at(row),
                    lanes.each(
                        #[inline(always)]
                        |lane| {
                            if is_active(lane) {
                                values.of(lane) * voxel_size
                            } else {
                                background.copysign(values.of(lane))
                            }
                        },
                    ),
                );
                let mask = lanes.mask(is_active);
                lanes.for_each_below(1, |_| grids.active_mask(&cube).at(row).store(mask));
            }
        }
    }
}
