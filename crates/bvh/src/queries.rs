//! Searching a tree with arrays of boxes or rays. The lanes take one query at a time, and test a node's children together.

use broadleaf_algorithms::{PairWriter, Staged, Stager, pack, unpack};
use broadleaf_device::math::{Real, is_finite, set_bits};
use broadleaf_device::{Block, BlockKernel, Element, KernelArg, Lanes, Place, field};
use bytemuck::{Pod, Zeroable};

use crate::aabb::Placed;
use crate::boxes::BoxSource;
use crate::ray::RayProbe;
use crate::tree::{LeafAt, Probe, Source, WIDTH, Walk, retain_map};
use crate::{BvhView, Ray};

/// What is asked of the tree for each row of the queries.
pub(crate) trait Question: KernelArg {
    /// What the nodes are tested with.
    type Probe: Probe + Element;

    /// A row's probe, or `None` if it can find nothing, and whether the row is invalid.
    fn probe(&self, queries: &BoxSource<'_>, row: u32, has_origins: bool) -> (Option<Self::Probe>, bool);

    /// The pair for a leaf that a row may meet, if it does.
    fn confirm(
        &self,
        tree: &BvhView<'_>,
        queries: &BoxSource<'_>,
        row: u32,
        leaf: LeafAt<'_>,
    ) -> Option<[u32; 2]>;
}

/// The boxes that overlap a box.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Overlapping {
    /// Whether the tree's box comes first in a pair.
    pub is_reversed: bool,
}

impl Question for Overlapping {
    type Probe = Placed;

    #[inline(always)]
    fn probe(&self, queries: &BoxSource<'_>, row: u32, has_origins: bool) -> (Option<Placed>, bool) {
        let (bounds, is_invalid) = queries.read(row);
        (
            bounds.map(
                #[inline(always)]
                |bounds| Placed::round(bounds.corners(), has_origins),
            ),
            is_invalid,
        )
    }

    #[inline(always)]
    fn confirm(
        &self,
        tree: &BvhView<'_>,
        queries: &BoxSource<'_>,
        row: u32,
        leaf: LeafAt<'_>,
    ) -> Option<[u32; 2]> {
        let (is_rounded, index) = (queries.is_double() || !tree.exact.is_empty(), leaf.id());
        let pair = if self.is_reversed { [index, row] } else { [row, index] };
        (!is_rounded || tree.overlaps(&queries.read(row).0?, leaf)).then_some(pair)
    }
}

/// The boxes that a ray enters. Its origin and direction stand in the queries' `lower` and `upper`.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Entered<R> {
    pub length: R,
}

impl<R: Real> Entered<R> {
    #[inline(always)]
    fn ray(&self, queries: &BoxSource<'_>, row: u32) -> Option<Ray<R>> {
        let (origin, direction) = (queries.lower.position(row), queries.upper.position(row));
        let ray = Ray { origin, direction, length: self.length.into() }.cast();
        (is_finite(origin) & is_finite(direction)).then_some(ray)
    }
}

impl<R: Real + KernelArg> Question for Entered<R> {
    type Probe = RayProbe<R>;

    #[inline(always)]
    fn probe(&self, queries: &BoxSource<'_>, row: u32, _: bool) -> (Option<RayProbe<R>>, bool) {
        let ray = self.ray(queries, row);
        (ray.as_ref().map(RayProbe::new), ray.is_none())
    }

    #[inline(always)]
    fn confirm(
        &self,
        tree: &BvhView<'_>,
        queries: &BoxSource<'_>,
        row: u32,
        leaf: LeafAt<'_>,
    ) -> Option<[u32; 2]> {
        tree.entry(&self.ray(queries, row)?, leaf).and(Some([row, leaf.id()]))
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Workbench {
    /// Rows, and the positions of leaves that they may meet.
    staged: Staged,
    /// Room for a probe of any question.
    probes: [[u64; 10]; WIDTH as usize],
    groups: [i32; WIDTH as usize],
}

/// Its work items are runs of queries.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct QueryEach<'a, Q, const MEETS_ORIGINS: bool> {
    pub tree: BvhView<'a>,
    pub queries: BoxSource<'a>,
    pub list: PairWriter<'a>,
    pub question: Q,
    /// The queries in a run: at most one for each lane.
    pub run: u32,
}

impl<Q: Question, const MEETS_ORIGINS: bool> BlockKernel for QueryEach<'_, Q, MEETS_ORIGINS> {
    type Shared = Workbench;
    const THREADS: u32 = WIDTH;
    const REGISTERS: u32 = if MEETS_ORIGINS { 80 } else { 64 };
    const GRAIN: u32 = 8;

    #[inline(always)]
    fn run(&self, block: Block, shared: Place<'_, Workbench>) {
        let (Self { queries, list, question, run, .. }, lanes) = (self, block.lanes());
        let ((live, is_clamped), mut stager) = (queries.live(0), Stager::new(lanes, field!(shared, staged)));
        let probe_of = |lane: u32| field!(shared, probes).at(lane % WIDTH).cast::<Q::Probe>();
        let group_of = |lane: u32| field!(shared, groups).at(lane % WIDTH);
        for first in block.items(live.div_ceil(*run)).map(|item| item * run) {
            lanes.sync();
            let probed = lanes.filter(
                Lanes::first((live - first).min(*run)),
                #[inline(always)]
                |lane| {
                    let row = first + lane.index();
                    let ((probe, is_invalid), group) =
                        (question.probe(queries, row, MEETS_ORIGINS), queries.group(row));
                    if is_invalid || group.is_none() {
                        list.status().skip(row);
                    }
                    let (Some(probe), Some(group)) = (probe, group) else { return false };
                    probe_of(lane.index()).store(probe);
                    group_of(lane.index()).store(group);
                    true
                },
            );
            lanes.sync();
            for lane in set_bits(probed) {
                self.search(lanes, &mut stager, first + lane, probe_of(lane).load(), group_of(lane).load());
            }
        }
        self.drain(lanes, &mut stager);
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

impl<Q: Question, const MEETS_ORIGINS: bool> QueryEach<'_, Q, MEETS_ORIGINS> {
    #[inline(always)]
    fn search(&self, lanes: Lanes, stager: &mut Stager<'_>, row: u32, probe: Q::Probe, group: i32) {
        let (tree, has_groups) = (&self.tree.tree, !self.queries.groups.is_absent());
        macro_rules! children_met {
            ($node:expr) => {{
                let node = $node;
                let probe = if MEETS_ORIGINS { probe.measured_from(tree.forest.origin(node)) } else { probe };
                let met = node.children(lanes).meeting(lanes, &probe);
                if has_groups { met & node.allowing(lanes, tree.forest.labels, [group; 2]) } else { met }
            }};
        }
        let mut walk = Walk::at_root(tree.shape.top);
        loop {
            walk.left = children_met!(tree.node(walk.level, walk.node));
            // Most visits are to packets, and need none of the walk's bookkeeping.
            while walk.level == 1 && walk.left != 0 {
                let packet = walk.node * WIDTH + walk.left.trailing_zeros();
                stager.push(children_met!(tree.node(0, packet)), |lane| [row, packet * WIDTH + lane.index()]);
                if stager.is_full() {
                    self.drain(lanes, stager);
                }
                walk.left &= walk.left - 1;
            }
            let Some(child) = walk.next(tree.shape.top) else { return };
            walk.enter(child);
        }
    }

    #[inline(always)]
    fn drain(&self, lanes: Lanes, stager: &mut Stager<'_>) {
        let Self { tree, queries, list, question, .. } = self;
        stager.drain(
            #[inline(always)]
            |staged, count| {
                let kept = retain_map(
                    lanes,
                    staged,
                    count,
                    #[inline(always)]
                    |candidate| {
                        let [row, position] = unpack(candidate);
                        let leaf = tree.tree.leaf_at(position / WIDTH, position % WIDTH);
                        question.confirm(tree, queries, row, leaf).map(pack)
                    },
                );
                list.append(lanes, staged, kept);
            },
        );
    }
}
