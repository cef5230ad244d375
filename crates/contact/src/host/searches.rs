//! What can be asked of a collision mesh.

use broadleaf_algorithms::{pack, require};
use broadleaf_device::{Buffer, Declared, Declares, Input, Slice, Stream};

use super::filter::CompiledFilter;
use crate::mesh::*;
use crate::{CollisionMesh, Error, PairList, PairType, Result};
use broadleaf_bvh::tree::{Everything, Join, MOST_BLOCKS, Sink, TreePairs};

/// How far a mesh can move without a collision.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Step {
    /// The fraction of the motion, from 0 to 1. It is never later than the first contact.
    pub size: f64,
    /// The pair whose impact gives that size; of several, the lowest.
    pub limiting_pair: Option<(PairType, [u32; 2])>,
    /// The pairs that reached the iteration cap, and were given the time reached. Pairs that cannot limit
    /// the step may give up before the cap, so this count can differ between runs.
    pub capped_pairs: u32,
}

impl CollisionMesh {
    /// Finds the pairs whose swept and inflated boxes overlap. Capturable.
    pub fn candidates(&self, stream: &Stream, pair_type: PairType, pairs: &mut PairList) -> Result<()> {
        let (kept, rule) = (self.kept_by_host(stream, pair_type)?, self.rule(pair_type));
        let _alone = self.trees.exclusively();
        pairs.fill(stream, &[&self.trees.monitor], self.topology.primitives.len(), |list| {
            if self.filter.is_none() && !self.is_exact && !self.is_brute_force {
                return self.search_trees(stream, pair_type, Everything { list });
            }
            self.search(stream, pair_type, kept.as_ref(), Candidates { rule, list })
        })
    }

    /// Finds, exactly, the pairs that touch or cross at the start positions, coplanar ones too: edges and
    /// faces, or in 2D edges. Capturable.
    pub fn intersections(&self, stream: &Stream, pairs: &mut PairList) -> Result<()> {
        self.expect_all_edges()?;
        let pair_type = if self.dimension == 2 { PairType::EdgeEdge } else { PairType::EdgeFace };
        let (kept, rule) = (self.kept_by_host(stream, pair_type)?, self.rule(pair_type));
        let _alone = self.trees.exclusively();
        pairs.fill(stream, &[&self.trees.monitor], self.topology.primitives.len(), |list| {
            // The boxes of whole paths overlap in many times as many pairs, so the trees shrink to the starts for a while.
            let fit = |source| self.trees.fit(stream, source, Some(*list.status()));
            fit(MeshSource { at_start: true, ..self.source() })?;
            let searched = self.search(stream, pair_type, kept.as_ref(), Intersections { rule, list });
            fit(self.source()).and(searched)
        })
    }

    /// Waits, and gives the largest step that keeps all pairs more than `min_distance` apart, by additive
    /// CCD. It is 0 if a pair starts within that distance, and the same on every run and device.
    pub fn max_step(&mut self, stream: &Stream, min_distance: f64) -> Result<Step> {
        stream.refuse_capture("waiting for a step size")?;
        self.submit_max_step(stream, min_distance)?;
        self.last_step(stream)
    }

    /// The work of [`max_step`](Self::max_step) without the wait. Capturable.
    pub fn submit_max_step(&mut self, stream: &Stream, min_distance: f64) -> Result<()> {
        expect_distance(min_distance)?;
        stream.expect_kernels(&[Self::STEP_KERNELS]);
        self.expect_all_edges()?;
        // Whatever can fail comes first, so that no search is left without its last stage.
        let mut searches = Vec::new();
        for &pair_type in PairType::of_a_step(self.dimension) {
            if self.can_have(pair_type) {
                self.trees_of(pair_type)?;
                searches.push((pair_type, self.kept_by_host(stream, pair_type)?));
            }
        }
        let _alone = self.trees.exclusively();
        let (state, earliest) = (self.memory.step.slice_mut(), self.memory.earliest.slice_mut());
        let (groups, bounds) = (self.memory.groups(), self.memory.bounds.slice_mut());
        for (pair_type, kept) in searches {
            let sink = LimitStep {
                rule: self.rule(pair_type),
                state,
                groups: groups.numbers,
                bounds,
                earliest,
                min_distance,
                pair_type: pair_type.general() as u32,
            };
            self.search(stream, pair_type, kept.as_ref(), sink)?;
        }
        let (build, radius) = (self.trees.monitor.reporter(), self.memory.radius.slice());
        // Without vertices no radius was stored, and none is needed.
        let min_distance = if self.vertex_count() == 0 { 0.0 } else { min_distance };
        let sizes = self.memory.sizes.slice_mut();
        let kernel = FinishStep { state, earliest, groups, bounds, sizes, build, radius, min_distance };
        Ok(stream.launch_blocks(1, kernel)?)
    }

    /// Waits, and gives the result of the last step that ran, in a graph or not.
    pub fn last_step(&self, stream: &Stream) -> Result<Step> {
        let state = self.memory.step.get(stream, 0)?;
        require!(state.outcome != StepState::NOT_RUN, "no step has been worked out yet");
        if self.group_ids().is_some() {
            self.trees.monitor.check_input(stream)?;
        } else {
            require!(state.outcome != StepState::BAD_VERTEX, "vertex {} was not finite", state.pair[0]);
        }
        require!(
            state.outcome != StepState::THIN_BOXES,
            "the boxes were inflated too little: a step needs half its minimum distance"
        );
        let limiting_pair =
            state.pair_type.checked_sub(1).map(|index| (PairType::ALL[index as usize], state.pair));
        Ok(Step { size: state.size, limiting_pair, capped_pairs: state.capped })
    }

    /// One number on the device: the size of the last step, for the kernels that follow it in a graph. It
    /// is 0 where [`last_step`](Self::last_step) would fail. With groups it is the least of those that are not parked.
    pub fn step_size(&self) -> Buffer<f64> {
        self.memory
            .step
            .cast()
            .and_then(|words| words.range(0..1))
            .expect("the size is the state's first word")
    }

    /// On the device, the last step of each group, which is the one that it would have alone. It is 0 for a group that is
    /// parked or has [failed](Self::failed_groups). A mesh without groups has one.
    pub fn step_sizes(&self) -> Buffer<f64> {
        self.memory.sizes.range(0..self.group_ids().map_or(1, <[i32]>::len)).expect("each group has a size")
    }

    /// Writes the distance of each pair at the start positions, or NaN for an index out of range. The pairs
    /// are rows of two integers, of any type but edge-face and face-face. Capturable.
    pub fn distances<'a>(
        &self,
        stream: &Stream,
        pair_type: PairType,
        pairs: impl Into<Input<'a>>,
        distances: &Buffer<f64>,
    ) -> Result<()> {
        self.measure(stream, pair_type, pairs.into(), None, distances)
    }

    /// Writes each pair's time of impact, or infinity, as [`distances`](Self::distances) does its distance.
    pub fn times_of_impact<'a>(
        &self,
        stream: &Stream,
        pair_type: PairType,
        pairs: impl Into<Input<'a>>,
        min_distance: f64,
        times: &Buffer<f64>,
    ) -> Result<()> {
        expect_distance(min_distance)?;
        self.measure(stream, pair_type, pairs.into(), Some(min_distance), times)
    }

    fn measure(
        &self,
        stream: &Stream,
        pair_type: PairType,
        pairs: Input<'_>,
        min_distance: Option<f64>,
        results: &Buffer<f64>,
    ) -> Result<()> {
        let (table, len) = (pairs.table()?, results.len());
        require!(pair_type.kinds()[1] < 2, "{pair_type} pairs have no distance or time of impact");
        require!(
            (table.rows() as usize, table.columns()) == (len, 2) && !table.scalar().is_float(),
            "the pairs must be {len} rows of two integers, one for each result"
        );
        let (sides, pairs) = (self.rule(pair_type).sides, pairs.resolve(stream)?);
        let _alone = self.trees.exclusively();
        let (wants_time, min_distance) = (min_distance.is_some(), min_distance.unwrap_or(0.0));
        Ok(stream
            .launch(len, Measure { sides, pairs, results: results.slice_mut(), min_distance, wants_time })?)
    }

    /// Fails if a side of a face is not among the edges.
    pub(crate) fn expect_all_edges(&self) -> Result<()> {
        match self.topology.missing_edge {
            Some(side) => Err(Error::Invalid(format!(
                "the side {side:?} of a face is not among the edges, so collisions would be missed"
            ))),
            None => Ok(()),
        }
    }

    /// Whether it has primitives for both sides of this type of pair.
    pub(crate) fn can_have(&self, pair_type: PairType) -> bool {
        let is_general = pair_type == pair_type.general();
        pair_type.kinds().iter().all(|&kind| {
            !self.topology.ranges[kind].is_empty() && (is_general || self.topology.has_loose[kind])
        })
    }

    fn rule(&self, pair_type: PairType) -> PairRule<'_> {
        let (kinds, memory) = (pair_type.kinds(), &self.memory);
        let sides = Sides {
            primitives: memory.primitives.slice(),
            paths: memory.paths.slice(),
            first_item: kinds.map(|kind| self.topology.ranges[kind].start as u32),
            counts: kinds.map(|kind| self.topology.ranges[kind].len() as u32),
            corners: kinds.map(|kind| kind as u32 + 1),
        };
        let exact_radius = if self.is_exact { memory.radius.slice() } else { Slice::empty() };
        PairRule { sides, filter: CompiledFilter::view(self.filter.as_ref()), exact_radius }
    }

    /// With a filter that only the host can run: the candidates that pass it.
    fn kept_by_host(&self, stream: &Stream, pair_type: PairType) -> Result<Option<Buffer<u64>>> {
        let Some(filter) = self.filter.as_ref().filter(|filter| filter.needs_host()) else { return Ok(None) };
        stream.refuse_capture("a filter that runs on the host")?;
        let (mut pairs, rule, kinds) = (PairList::new(stream)?, self.rule(pair_type), pair_type.kinds());
        pairs.fill(stream, &[&self.trees.monitor], 0, |list| {
            let _alone = self.trees.exclusively();
            self.search(stream, pair_type, None, Candidates { rule, list })
        })?;
        let vertices =
            |side: usize, id: u32| &self.topology.of_kind(kinds[side])[id as usize].vertices[..=kinds[side]];
        let passes = |&[a, b]: &[u32; 2]| filter.passes_on_host(vertices(0, a), vertices(1, b));
        let kept: Vec<_> = pairs.to_vec(stream)?.into_iter().filter(passes).map(pack).collect();
        Ok(Some(Buffer::from_slice(stream, &kept)?))
    }

    /// `None` for brute force.
    fn trees_of(&self, pair_type: PairType) -> Result<Option<[usize; 2]>> {
        match pair_type.kinds().map(|kind| self.tree_of[kind]) {
            [Some(first), Some(second)] => Ok(Some([first, second])),
            _ if self.is_brute_force => Ok(None),
            _ => Err(Error::Invalid(format!(
                "{pair_type} is not among the mesh's pair types, so it has no trees for it"
            ))),
        }
    }

    fn search_trees<'a, S>(&'a self, stream: &Stream, pair_type: PairType, sink: S) -> Result<()>
    where
        S: Sink + Declares<TreePairs<'a, S>>,
    {
        let [queries, targets] = self.trees_of(pair_type)?.unwrap_or_default();
        self.trees.search(stream, queries, self.trees.tree(targets), join_of(pair_type), sink)
    }

    /// Gives `sink` the `listed` pairs if there are any, and else those whose `f32` boxes overlap.
    fn search<'a, S>(
        &'a self,
        stream: &Stream,
        pair_type: PairType,
        listed: Option<&'a Buffer<u64>>,
        sink: S,
    ) -> Result<()>
    where
        S: Sink + Declares<TreePairs<'a, S>>,
        PlainPairs<'a, S>: Declared,
    {
        if listed.is_none() && !self.is_brute_force {
            return self.search_trees(stream, pair_type, sink);
        }
        let sides = self.rule(pair_type).sides;
        let items = listed.map_or(sides.counts[0] as usize, |listed| listed.len().div_ceil(32));
        let kernel = PlainPairs {
            source: self.source(),
            sides,
            listed: listed.map_or(Slice::empty(), Buffer::slice),
            counters: self.trees.counters.slice_mut(),
            sink,
            labels: self.trees.labels,
            join: join_of(pair_type),
            is_listed: listed.is_some(),
        };
        Ok(stream.launch_blocks(items.min(MOST_BLOCKS), kernel)?)
    }
}

fn join_of(pair_type: PairType) -> Join {
    let [first, second] = pair_type.kinds();
    Join {
        is_self: first == second,
        excludes_shared_vertices: true,
        has_faces: first.max(second) == 2,
        only_loose: pair_type != pair_type.general(),
    }
}

fn expect_distance(min_distance: f64) -> Result<()> {
    require!(
        min_distance >= 0.0 && min_distance.is_finite(),
        "the minimum distance must be finite and not negative, not {min_distance}"
    );
    Ok(())
}
