//! Searching a tree with arrays of boxes or rays, a thread each.

use core::ops::ControlFlow;

use broadleaf_algorithms::{PairWriter, pack};
use broadleaf_device::math::{Real, by_axis, is_finite};
use broadleaf_device::{Block, BlockKernel, KernelArg, Place};

use crate::boxes::BoxSource;
use crate::tree::Source;
use crate::{BvhView, Ray};

/// What is asked of the tree for each row of the queries.
pub(crate) trait Question: KernelArg {
    /// Gives `add` each pair that a row finds. Returns false if the row is invalid.
    fn ask(
        &self,
        tree: &BvhView<'_>,
        queries: &BoxSource<'_>,
        row: u32,
        group: Option<i32>,
        add: impl Fn([u32; 2]),
    ) -> bool;
}

/// The boxes that overlap a box.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Overlapping {
    /// Whether the tree's box comes first in a pair.
    pub is_reversed: bool,
}

impl Question for Overlapping {
    #[inline(always)]
    fn ask(
        &self,
        tree: &BvhView<'_>,
        queries: &BoxSource<'_>,
        row: u32,
        group: Option<i32>,
        add: impl Fn([u32; 2]),
    ) -> bool {
        let (bounds, is_invalid) = queries.read(row);
        if let Some(bounds) = bounds {
            tree.for_each_exact_overlap(
                bounds,
                group,
                #[inline(always)]
                |index| {
                    add(if self.is_reversed { [index, row] } else { [row, index] });
                    ControlFlow::Continue(())
                },
            );
        }
        !is_invalid
    }
}

/// The boxes that a ray enters. Its origin and direction stand in the queries' `lower` and `upper`.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Entered<R> {
    pub length: R,
}

impl<R: Real + KernelArg> Question for Entered<R> {
    #[inline(always)]
    fn ask(
        &self,
        tree: &BvhView<'_>,
        queries: &BoxSource<'_>,
        row: u32,
        group: Option<i32>,
        add: impl Fn([u32; 2]),
    ) -> bool {
        let (origin, direction, length) =
            (queries.lower.position(row), queries.upper.position(row), self.length);
        let is_valid = is_finite(origin) & is_finite(direction);
        if is_valid {
            let own = |vector: [f64; 3]| by_axis(|axis| R::from_f64(vector[axis]));
            tree.for_each_hit(
                Ray { origin: own(origin), direction: own(direction), length },
                group,
                #[inline(always)]
                |index, _| {
                    add([row, index]);
                    ControlFlow::Continue(length)
                },
            );
        }
        is_valid
    }
}

/// Its work items are runs of as many queries as a block has threads.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct QueryEach<'a, Q> {
    pub tree: BvhView<'a>,
    pub queries: BoxSource<'a>,
    pub list: PairWriter<'a>,
    pub question: Q,
}

impl<Q: Question> BlockKernel for QueryEach<'_, Q> {
    type Shared = ();
    const THREADS: u32 = 64;
    const GRAIN: u32 = 4;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let Self { tree, queries, list, question } = self;
        let (live, is_clamped) = queries.live(0);
        block.share(
            live,
            #[inline(always)]
            |row| {
                let Some(group) = queries.group(row) else { return list.status().skip(row) };
                let group = (!queries.groups.is_absent()).then_some(group);
                if !question.ask(
                    tree,
                    queries,
                    row,
                    group,
                    #[inline(always)]
                    |pair| list.store(list.take(1), pack(pair)),
                ) {
                    list.status().skip(row);
                }
            },
        );
        if block.finishes_last(block.count(), list.arrivals()) {
            block.once(|| {
                if is_clamped {
                    list.status().skip_extent();
                }
                list.finish();
            });
        }
    }
}
