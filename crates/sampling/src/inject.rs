//! The kernel that copies values between topologies.

use broadleaf_device::{Block, BlockKernel, KernelArg, Place};

use crate::access::{MISSING, Member, Reader, Writer};
use crate::walk::Walk;

/// It walks the target, so that a source's active constant tiles are copied too.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Inject<'a> {
    pub source: Reader<'a>,
    pub target: Writer<'a>,
    pub walk: Walk,
}

impl BlockKernel for Inject<'_> {
    type Shared = ();
    const GRAIN: u32 = 2;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let Self { source, target, walk } = self;
        block.once(
            #[inline(always)]
            || source.grids.report_if_stale(block.index()),
        );
        walk.for_each(
            block,
            &target.grids,
            #[inline(always)]
            |member, voxel| {
                let from = Member::of(&source.grids, member.number);
                let slot = source.own_slot(&from, voxel.coord);
                if slot != MISSING {
                    target.set(
                        member,
                        voxel.coord,
                        voxel.index,
                        #[inline(always)]
                        |channel| source.bits(&from, slot, channel),
                    );
                }
            },
        );
    }
}
