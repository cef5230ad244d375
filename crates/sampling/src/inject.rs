//! The kernel that copies values between topologies.

use broadleaf_device::{Block, BlockKernel, KernelArg, Place};

use crate::access::{MISSING, Reader, THREADS, Writer};

/// It walks the target, so that a source's active constant tiles are copied too.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Inject<'a> {
    pub source: Reader<'a>,
    pub target: Writer<'a>,
}

impl BlockKernel for Inject<'_> {
    type Shared = [[u64; 2]; THREADS];
    const REGISTERS: u32 = 64;

    #[inline(always)]
    fn run(&self, block: Block, staged: Place<'_, Self::Shared>) {
        let Self { source, target } = self;
        let (grids, cursor) = (source.grids.accessor(), target.grids.cursor());
        block.once(
            #[inline(always)]
            || {
                source.grids.report_if_stale(block.index());
                target.grids.report_if_stale(block.index());
            },
        );
        block.share_rows(
            [target.voxels(), source.pieces()],
            staged,
            #[inline(always)]
            |index| {
                let (member, voxel) = cursor.voxel(index);
                [source.own_slot(grids.select(member), voxel), member.into()]
            },
            #[inline(always)]
            |index, [slot, member], piece| match target.is_stored {
                _ if slot == MISSING => (),
                true => target.set(member as u32, index, piece, source.bits(slot, piece)),
                false => source.copy(slot, piece, &target.bytes, index),
            },
        );
    }
}
