//! A grid's memory, and moving a grid into memory of another size.

use broadleaf_device::{Buffer, Stream};
use bytemuck::{Pod, Zeroable};

use crate::layout::*;
use crate::relocate::ShiftChildren;
use crate::{BoundingBox, Counts, Result};

/// The start of a grid whose root follows its tree header.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Summary {
    pub header: GridHeader,
    pub tree: TreeHeader,
    pub bounds: BoundingBox,
    pub root_tiles: u32,
    pub padding: u32,
}

impl Counts {
    /// The node counts of a tree's header, with no voxels.
    pub(crate) fn of_nodes([leaves, lower_nodes, upper_nodes]: [u32; 3]) -> Self {
        Self { voxels: 0, leaves, lower_nodes, upper_nodes }
    }

    /// Adds the counts of a member, which are the difference of its offsets.
    pub(crate) fn with_member(self, first: Self, next: Self) -> Self {
        self.zip(next.zip(first, |_, next, first| next - first), |_, sum, own| sum.saturating_add(own))
    }
}

impl Summary {
    pub fn read(stream: &Stream, grid: &Buffer<u8>) -> Result<Self> {
        Ok(grid.range(0..size_of::<Self>())?.cast()?.get(stream, 0)?)
    }

    pub fn counts(&self, layout: &NodeLayout) -> Counts {
        let nodes = Counts::of_nodes(self.tree.node_counts);
        let whole_leaves = nodes.leaves.saturating_mul(LEAF_VOXELS);
        Counts {
            voxels: if layout.is_sparse { self.tree.active_voxels as u32 } else { whole_leaves },
            ..nodes
        }
    }

    /// The offset of an empty level may be anything, and is never used.
    fn levels(&self) -> Levels {
        let [leaves, lowers, uppers, _] = self.tree.offsets.map(|offset| TREE.wrapping_add(offset as usize));
        Levels { uppers, lowers, leaves, end: self.header.size as usize }
    }

    /// Levels with room for `capacity`, and for constant root tiles that the grid has besides.
    pub fn levels_with_room(&self, layout: &NodeLayout, capacity: Counts) -> Levels {
        Levels::with_room(layout, self.root_tiles.max(capacity.upper_nodes), capacity)
    }

    /// The same grid without gaps: itself if it has none.
    pub fn compact(&self, stream: &Stream, grid: &Buffer<u8>, layout: &NodeLayout) -> Result<Buffer<u8>> {
        let levels = self.levels_with_room(layout, self.counts(layout));
        if levels == self.levels() { Ok(grid.clone()) } else { self.relocate(stream, grid, layout, levels) }
    }

    /// A copy of the grid with its levels at `to`.
    pub fn relocate(
        &self,
        stream: &Stream,
        grid: &Buffer<u8>,
        layout: &NodeLayout,
        to: Levels,
    ) -> Result<Buffer<u8>> {
        let (from, nodes, moved) = (self.levels(), self.counts(layout), Buffer::zeros(stream, to.end)?);
        for (source, target, bytes) in [
            (0, 0, layout.tile(self.root_tiles)),
            (from.uppers, to.uppers, nodes.upper_nodes as usize * layout.upper.size as usize),
            (from.lowers, to.lowers, nodes.lower_nodes as usize * layout.lower.size as usize),
            (from.leaves, to.leaves, nodes.leaves as usize * layout.leaf_size as usize),
        ] {
            if bytes > 0 {
                moved
                    .range(target..target + bytes)?
                    .copy_from(stream, &grid.range(source..source + bytes)?)?;
            }
        }
        let mut summary = *self;
        (summary.header.size, summary.header.blind_offset, summary.tree.offsets) =
            (to.end as u64, to.end as i64, to.tree_offsets());
        moved.range(0..ROOT)?.write(stream, &bytemuck::bytes_of(&summary)[..ROOT])?;

        let moves = [(to.uppers, from.uppers), (to.lowers, from.lowers), (to.leaves, from.leaves)];
        let [uppers, lowers, leaves] = moves.map(|(to, from)| to.wrapping_sub(from) as u64);
        let shifts = [uppers, lowers.wrapping_sub(uppers), leaves.wrapping_sub(lowers)];
        let kernel = ShiftChildren {
            grid: moved.slice_mut(),
            layout: *layout,
            levels: to,
            nodes,
            root_tiles: self.root_tiles,
            shifts,
        };
        stream.launch_blocks((1 + nodes.upper_nodes + nodes.lower_nodes) as usize, kernel)?;
        Ok(moved)
    }
}
