//! The kernels that read arrays of boxes and rays.

use core::ops::ControlFlow;

use broadleaf_device::math::by_axis;
use broadleaf_device::{Block, BlockKernel, Kernel, KernelArg, Place, Slice, SliceMut, Table};
use broadleaf_pairs::{PairWriter, pack};

use crate::tree::{Leaf, Source};
use crate::{Aabb, BvhView, Ray};

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct BoxSource<'a> {
    pub lower: Table<'a>,
    pub upper: Table<'a>,
    pub groups: Table<'a>,
    pub count: Table<'a>,
}

impl BoxSource<'_> {
    /// `None` if it is outside `i32`, and 0 if there are no groups.
    #[inline(always)]
    fn group(&self, item: u32) -> Option<i32> {
        if self.groups.is_absent() { Some(0) } else { self.groups.integers::<1>(item)[0].try_into().ok() }
    }
}

impl Source for BoxSource<'_> {
    #[inline(always)]
    fn live(&self, _: u32) -> u32 {
        let rows = self.lower.rows();
        if self.count.is_absent() {
            rows
        } else {
            self.count.integers::<1>(0)[0].clamp(0, rows.into()) as u32
        }
    }

    #[inline(always)]
    fn leaf(&self, item: u32) -> (Leaf, bool) {
        if item >= self.lower.rows() {
            return (Leaf::ABSENT, true);
        }
        let (lower, upper, group) = (self.lower.position(item), self.upper.position(item), self.group(item));
        let down = |bound: f64| {
            if f64::from(bound as f32) > bound { (bound as f32).next_down() } else { bound as f32 }
        };
        let all = |test: fn(f64, f64) -> bool| {
            test(lower[0], upper[0]) & test(lower[1], upper[1]) & test(lower[2], upper[2])
        };
        match group {
            Some(group)
                if all(|low, high| low <= high && low < f64::INFINITY && high > f64::NEG_INFINITY) =>
            {
                let bounds =
                    Aabb { min: by_axis(|axis| down(lower[axis])), max: by_axis(|axis| -down(-upper[axis])) };
                (Leaf { bounds, labels: [group; 2], id: item, vertices: [item; 3] }, false)
            }
            _ => (Leaf::ABSENT, group.is_none() || !all(|low, high| !low.is_nan() && !high.is_nan())),
        }
    }
}

/// Replaces the codes of sorted keys with their groups, for a second and stable sort.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct GroupKeys<'a> {
    pub source: BoxSource<'a>,
    pub sorted: Slice<'a, u64>,
    pub keys: SliceMut<'a, u64>,
}

impl Kernel for GroupKeys<'_> {
    #[inline(always)]
    fn run(&self, position: u32) {
        let item = self.sorted.load(position) as u32;
        let group = self.source.group(item).unwrap_or(0) as u32 ^ 1 << 31;
        self.keys.store(position, u64::from(group) << 32 | u64::from(item));
    }
}

/// A thread a box, or a ray, whose origin and direction then stand in `lower` and `upper`. Its work items
/// are runs of as many queries as a block has threads.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct QueryEach<'a> {
    pub tree: BvhView<'a>,
    pub queries: BoxSource<'a>,
    pub list: PairWriter<'a>,
    pub ray_length: f32,
    pub are_rays: bool,
}

impl BlockKernel for QueryEach<'_> {
    type Shared = ();
    const THREADS: u32 = 64;
    const GRAIN: u32 = 4;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let Self { tree, queries, list, .. } = self;
        block.share(
            queries.live(0),
            #[inline(always)]
            |query| {
                let Some(group) = queries.group(query) else { return };
                let group = (!queries.groups.is_absent()).then_some(group);
                let add = |index| list.store(list.take(1), pack([query, index]));
                if self.are_rays {
                    let single = |table: &Table<'_>| table.position(query).map(|c| c as f32);
                    let ray = Ray {
                        origin: single(&queries.lower),
                        direction: single(&queries.upper),
                        length: self.ray_length,
                    };
                    tree.for_each_hit(ray, group, |index, _| {
                        add(index);
                        ControlFlow::Continue(ray.length)
                    });
                } else {
                    tree.for_each_overlap(queries.leaf(query).0.bounds, group, |index| {
                        add(index);
                        ControlFlow::Continue(())
                    });
                }
            },
        );
        if block.finishes_last(block.count(), list.arrivals()) {
            block.once(|| list.finish());
        }
    }
}
