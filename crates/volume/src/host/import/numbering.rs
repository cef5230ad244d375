//! Where a stored grid's arrays have each of our voxels.
//!
//! NanoVDB's converter also numbers tiles and statistics, and we number only voxels.

use std::ops::Range;

use broadleaf_algorithms::require;

use super::Budget;
use super::limit::with_room;
use super::stored::Stored;
use super::tree::Node;
use crate::layout::{LEAF_VOXELS, LeafHead};
use crate::{Counts, Result};

pub struct Numbering {
    /// Stored indices, and how many times over their voxels come: a tile has one index for all.
    runs: Vec<(Range<usize>, usize)>,
    pub voxels: usize,
    tile_voxels: usize,
    /// The length of an array that has a row for each stored index.
    pub stored_rows: u64,
}

impl Numbering {
    pub fn new(stored: &Stored<'_>, leaves: &[Node]) -> Result<Self> {
        let (layout, mut runs, mut voxels, mut tile_voxels) =
            (&stored.layout, Vec::<(Range<usize>, usize)>::new(), 0, 0);
        for leaf in leaves {
            let (first, count, repeats) = if leaf.is_tile {
                (stored.read::<u64>(leaf.at) as usize, 1, LEAF_VOXELS as usize)
            } else {
                let head: LeafHead = stored.read(leaf.at);
                let first = if layout.is_index { head.first_index as usize } else { voxels + 1 };
                (first, if layout.is_sparse { head.mask.count() } else { LEAF_VOXELS } as usize, 1)
            };
            let end = first.saturating_add(count);
            match runs.last_mut() {
                _ if count == 0 => {}
                Some((last, 1)) if last.end == first && repeats == 1 => last.end = end,
                _ => runs.push((first..end, repeats)),
            }
            voxels += count * repeats;
            tile_voxels += if leaf.is_tile { repeats } else { 0 };
        }
        let most = Counts::LIMIT.voxels;
        require!(
            voxels <= most as usize,
            Unsupported,
            "the grid's leaves hold {voxels} voxels, and the limit is {most}"
        );

        let claimed = if layout.is_index { stored.header.value_count } else { 0 };
        let mut numbering = Self { runs, voxels, tile_voxels, stored_rows: claimed };
        if numbering.is_in_turn() {
            numbering.stored_rows = claimed.max(voxels as u64 + 1);
        }
        // With no more voxels than rows, only tiles can make a channel larger than it was stored.
        let is_inside = |(run, repeats): &(Range<usize>, usize)| {
            (run.start > 0 || *repeats > 1) && run.end < usize::MAX && run.end as u64 <= numbering.stored_rows
        };
        require!(
            ((voxels - tile_voxels) as u64) < numbering.stored_rows && numbering.runs.iter().all(is_inside),
            Malformed,
            "the indices of the grid's voxels do not fit its count of {claimed} values"
        );
        Ok(numbering)
    }

    /// Whether each voxel keeps its index.
    pub fn is_in_turn(&self) -> bool {
        self.runs.iter().all(|run| *run == (1..self.voxels + 1, 1))
    }

    fn each_run(&self) -> impl Iterator<Item = Range<usize>> {
        self.runs.iter().flat_map(|(run, repeats)| std::iter::repeat_n(run.clone(), *repeats))
    }

    /// Our rows of an array that has all of the stored indices.
    pub fn gather(&self, rows: &[u8], row_size: usize, budget: &mut Budget) -> Result<Vec<u8>> {
        budget.spend_on_tiles(self.tile_voxels as u64, row_size as u64)?;
        let mut gathered = with_room(self.voxels.saturating_mul(row_size))?;
        self.each_run().for_each(|run| gathered.extend(&rows[run.start * row_size..run.end * row_size]));
        Ok(gathered)
    }

    /// Each voxel's stored index, counted from 0 as ours are.
    pub fn stored_indices(&self, budget: &mut Budget) -> Result<Vec<i64>> {
        budget.spend_on_tiles(self.tile_voxels as u64, size_of::<i64>() as u64)?;
        budget
            .spend(((self.voxels - self.tile_voxels) * size_of::<i64>()) as u64, "renumbering its voxels")?;
        let mut indices = with_room(self.voxels)?;
        self.each_run().for_each(|run| indices.extend(run.map(|index| (index as i64).wrapping_sub(1))));
        Ok(indices)
    }
}
