//! Finding how much memory a new build needs.

use broadleaf_device::{Buffer, DeclaredRounds};

use super::capacity::{Policy, check_ceiling};
use super::guess::Guess;
use super::stages::{Build, Derivation};
use super::storage::Storage;
use super::workspace::{NodeRoom, NodeScratch, Workspace};
use crate::layout::LEAF_VOXELS;
use crate::shapes::*;
use crate::{Counts, Flags, Result, Status};

impl Build<'_> {
    /// Measures the source and allocates for it: by `policy`, or without one exactly. The build is then counted into that
    /// memory, and has yet to be written.
    pub fn size(&self, policy: Option<&Policy>, at_least: Counts) -> Result<(Storage, Workspace, Status)> {
        let (stream, layout) = (self.stream, &self.identity.layout);
        let choose = |needed| policy.map_or(needed, |policy| policy.choose(needed));
        let (mut nodes, mut needed) = self.find_nodes(policy, choose(at_least))?;
        if !layout.is_sparse {
            needed.voxels = needed.leaves.saturating_mul(LEAF_VOXELS);
        }
        check_ceiling(needed, policy)?;
        let capacity = choose(needed);
        let size = self.identity.grid_size(capacity);
        // An exact grid is written whole; the gaps of a rebuildable one never are.
        let grid = if policy.is_some() {
            Buffer::zeros(stream, size)?
        } else {
            Buffer::for_overwrite(stream, size)?
        };
        if policy.is_some() && nodes.room != NodeRoom::holding(capacity) {
            nodes = self.new_scratch(NodeRoom::holding(capacity))?;
            self.mark(&nodes)?;
            self.rank(&nodes, needed)?;
        }
        let workspace = Workspace::new(stream, nodes, capacity.leaves, layout.is_sparse)?;
        let voxels = policy.map_or(Counts::LIMIT, Policy::ceiling).voxels;
        if layout.is_sparse {
            self.fill(&workspace)?;
        }
        self.count(&workspace, Counts { voxels, ..capacity }, Flags::NONE)?;
        let status = self.status()?;
        check_ceiling(status.needed, policy)?;
        if status.flags.intersects(Flags::OVERFLOW) {
            return Err(crate::Error::Invalid(
                "the points were changed while a volume was being built from them".into(),
            ));
        }
        let capacity = Counts { voxels: choose(status.needed).voxels, ..capacity };
        let policy = policy.map(|policy| policy.settle(capacity));
        Ok((Storage { policy, ..self.storage(grid, capacity)? }, workspace, status))
    }

    /// [`size`](Self::size) for the exact result of an operation, with one wait. `workspace` has its sketch in the guessed room.
    pub fn size_from_guess(
        &self,
        derivation: Derivation<'_>,
        guess: Guess,
        workspace: Workspace,
    ) -> Result<(Storage, Workspace)> {
        let stream = self.stream;
        self.count(&workspace, guess.counts, Flags::OVERFLOW)?;
        if !guess.is_bound {
            self.recount(derivation, &workspace)?;
        }
        let status = self.status()?;
        check_ceiling(status.needed, None)?;
        let size = self.identity.grid_size(status.needed);
        if !status.flags.intersects(Flags::OVERFLOW) {
            return Ok((self.storage(Buffer::for_overwrite(stream, size)?, status.needed)?, workspace));
        }
        assert!(!guess.is_bound, "{} exceeded its bound of {}", status.needed, guess.counts);

        // No wait checks this try. If another thread has grown the source since the recount, the result reads as
        // empty, and the next call that waits fails.
        let storage = self.storage(Buffer::zeros(stream, size)?, status.needed)?;
        storage.spans.clear(stream)?;
        drop(workspace);
        self.identity.monitor.defer();
        let workspace = self.sketch_in_new_scratch(status.needed)?;
        self.count(&workspace, status.needed, Flags::NONE)?;
        Ok((storage, workspace))
    }

    /// The sketch of an operation's result, which has single voxels. Of the identity it needs only the number of members.
    pub fn sketch_in_new_scratch(&self, capacity: Counts) -> Result<Workspace> {
        let nodes = self.new_scratch(NodeRoom::holding(capacity))?;
        let workspace = Workspace::new(self.stream, nodes, capacity.leaves, true)?;
        self.sketch(&workspace, capacity, true)?;
        Ok(workspace)
    }

    /// If the plan in `scratch` ran out of room, makes the needs in the status exact.
    fn recount(&self, derivation: Derivation<'_>, scratch: &Workspace) -> Result<()> {
        let Derivation { derived, fan_out, second, tiles, .. } = derivation;
        let Derived { source, element, rule, .. } = derived;
        let (draws_other, draws_tiles) = (second.is_some(), tiles.map(|items| items > 0));
        macro_rules! operands {
            ($rule:literal) => {
                Operands::<$rule> { derived, draws_other, draws_tiles }
            };
        }
        match (rule, tiles) {
            (Rule::SPREAD, [0, 0]) if element.is_box() => {
                self.recount_of(Padding { source, element }, fan_out, scratch)
            }
            (Rule::SPREAD, [0, 0]) => self.recount_of(Spreading { derived }, fan_out, scratch),
            (Rule::REFINE, [0, 0]) => self.recount_of(Scaling { derived }, fan_out, scratch),
            (Rule::SPREAD, _) => self.recount_of(operands!(0), Tiles::FAN_OUT, scratch),
            (Rule::SHRINK, _) => self.recount_of(operands!(1), Tiles::FAN_OUT, scratch),
            (Rule::COARSEN, _) => self.recount_of(operands!(2), Tiles::FAN_OUT, scratch),
            (Rule::REFINE, _) => self.recount_of(operands!(3), Tiles::FAN_OUT, scratch),
            (Rule::CLIP, _) => self.recount_of(operands!(6), Tiles::FAN_OUT, scratch),
            (Rule::INTERSECT, _) => self.recount_of(operands!(4), Tiles::FAN_OUT, scratch),
            _ => self.recount_of(operands!(5), Tiles::FAN_OUT, scratch),
        }
    }

    fn recount_of<'a, S: Shape>(&'a self, shape: S, fan_out: u32, scratch: &'a Workspace) -> Result<()>
    where
        Recount<'a, S>: DeclaredRounds,
    {
        let (tally, progress) = scratch.as_tally();
        let recount = Recount { shape, tally, progress, status: self.identity.monitor.reporter(), fan_out };
        Ok(self.stream.launch_rounds(usize::MAX, recount, scratch.barrier.slice_mut())?)
    }

    fn storage(&self, grid: Buffer<u8>, capacity: Counts) -> Result<Storage> {
        // A build writes every member's span, and the totals with the last.
        let members = self.identity.transforms.len();
        let spans = if members == 0 {
            Buffer::zeros(self.stream, 1)
        } else {
            Buffer::for_overwrite(self.stream, members + 1)
        }?;
        Ok(Storage::new(grid, spans, capacity))
    }

    fn new_scratch(&self, room: NodeRoom) -> Result<NodeScratch> {
        NodeScratch::new(self.stream, room, self.identity.transforms.len())
    }

    /// Marks and ranks, in more and more scratch until it suffices, and returns the node counts.
    fn find_nodes(&self, policy: Option<&Policy>, guess: Counts) -> Result<(NodeScratch, Counts)> {
        let mut scratch = self.new_scratch(NodeRoom::holding(guess))?;
        self.mark(&scratch)?;
        loop {
            let NodeRoom { uppers, lowers } = scratch.room;
            self.rank(&scratch, Counts { upper_nodes: uppers, lower_nodes: lowers, ..guess })?;
            let plan = scratch.plan.get(self.stream, 0)?;
            if plan.is_ranked != 0 {
                return Ok((scratch, plan.needed));
            }
            let mut seen = plan.needed;
            while seen.upper_nodes > scratch.room.uppers || seen.lower_nodes > scratch.room.lowers {
                let more = seen.zip(Counts::LIMIT, |_, seen, limit| seen.saturating_mul(8).min(limit));
                scratch = self.new_scratch(NodeRoom::holding(more.max(guess)))?;
                self.mark(&scratch)?;
                seen = scratch.marked(self.stream)?;
                // A voxel size far too small should fail here, before more work is spent on it.
                check_ceiling(seen, policy)?;
                Buffer::<u8>::for_overwrite(self.stream, self.identity.grid_size(seen))?;
            }
        }
    }
}
