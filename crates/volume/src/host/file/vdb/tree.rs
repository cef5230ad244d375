//! Reading a stored tree into NanoVDB's layout.

use broadleaf_algorithms::require;
use broadleaf_device::math::set_bits;
use bytemuck::{Zeroable, bytes_of, pod_read_unaligned};

use super::values::Values;
use crate::coord::{LOWER, Level, UPPER, root_key};
use crate::host::import::{Budget, put, with_room};
use crate::host::metadata::Unread;
use crate::layout::*;
use crate::{Coord, Counts, Result};

fn put_bytes(bytes: &mut [u8], at: usize, value: &[u8]) {
    bytes[at..at + value.len()].copy_from_slice(value);
}

pub fn children(mask: &[u8]) -> impl Iterator<Item = u32> {
    (0..)
        .zip(mask.chunks(8))
        .flat_map(|(word, bits)| set_bits::<u64>(pod_read_unaligned(bits)).map(move |bit| 64 * word + bit))
}

/// An origin, with its value and state unless it has a child.
type RootEntry<'a> = (Coord, Option<&'a [u8]>);

/// The file lists nodes depth first, so those of each level come in the order in which NanoVDB has them.
pub struct TreeReader<'a, 'b> {
    pub unread: &'b mut Unread<'a>,
    pub budget: &'b mut Budget,
    pub values: Values,
    pub layout: NodeLayout,
}

#[derive(Default)]
struct Nodes {
    uppers: Vec<Vec<u8>>,
    lowers: Vec<Vec<u8>>,
    leaves: Vec<Coord>,
}

impl<'a> TreeReader<'a, '_> {
    /// The masks and the tiles of a node, and its children's origins.
    fn internal(&mut self, level: Level, layout: Internal, origin: Coord) -> Result<(Vec<u8>, Vec<Coord>)> {
        let masks = self.unread.take(level.slots() as usize / 4, "a node's masks")?;
        let (child_mask, active) = masks.split_at(masks.len() / 2);
        self.budget.spend(layout.size.into(), "the grid")?;
        let mut node = with_room(layout.size as usize)?;
        node.resize(layout.size as usize, 0);
        put(&mut node, 0, origin);
        put_bytes(&mut node, VALUE_MASK, active);
        put_bytes(&mut node, layout.child_mask as usize, child_mask);
        let slots = node[layout.table as usize..].chunks_mut(layout.slot_size as usize);
        self.values.read(self.unread, active, slots)?;
        Ok((node, children(child_mask).map(|slot| level.slot_origin(origin, slot)).collect()))
    }

    fn upper(&mut self, origin: Coord, nodes: &mut Nodes) -> Result<()> {
        let (upper, lowers) = self.internal(UPPER, self.layout.upper, origin)?;
        nodes.uppers.push(upper);
        for origin in lowers {
            let (lower, leaves) = self.internal(LOWER, self.layout.lower, origin)?;
            // Each mask comes again with its leaf's values.
            self.unread.take(64 * leaves.len(), "the leaves' masks")?;
            self.budget.spend(leaves.len() as u64 * u64::from(self.layout.leaf_size), "the grid")?;
            nodes.lowers.push(lower);
            nodes.leaves.extend(leaves);
        }
        Ok(())
    }

    /// The root's entries, in order.
    fn root(&mut self, nodes: &mut Nodes) -> Result<Vec<RootEntry<'a>>> {
        let ([tiles, uppers], mut entries) = (self.unread.read::<[u32; 2]>("the root")?, Vec::new());
        for entry in 0..u64::from(tiles) + u64::from(uppers) {
            let origin: Coord = self.unread.read("an entry of the root")?;
            let is_next = entry <= tiles.into() || entries.last().is_some_and(|&(last, _)| last < origin);
            require!(
                UPPER.origin(origin) == origin && is_next,
                Malformed,
                "the root's entry at {origin:?} is out of place"
            );
            self.budget.spend(self.layout.tile_size.into(), "the grid")?;
            if entry < tiles.into() {
                entries
                    .push((origin, Some(self.unread.take(self.values.background.len() + 1, "a root tile")?)));
            } else {
                self.upper(origin, nodes)?;
                entries.push((origin, None));
            }
        }
        entries.sort_by_key(|entry| entry.0);
        Ok(entries)
    }

    /// The bytes of a grid with this header. Its counts of voxels and its boxes are left for the import to work out.
    pub fn read(mut self, header: GridHeader) -> Result<Vec<u8>> {
        let (mut nodes, layout) = (Nodes::default(), self.layout);
        self.unread.read::<u32>("the tree")?;
        self.values.background = self.unread.take(layout.value_size as usize, "the background")?.into();
        let entries = self.root(&mut nodes)?;
        let node_counts =
            [nodes.leaves.len(), nodes.lowers.len(), nodes.uppers.len()].map(|count| count as u32);
        let levels = Levels::with_room(&layout, entries.len() as u32, Counts::of_nodes(node_counts));

        let mut grid = with_room(levels.end)?;
        grid.extend(bytes_of(&GridHeader { size: levels.end as u64, ..header }));
        grid.extend(bytes_of(&TreeHeader {
            offsets: levels.tree_offsets(),
            node_counts,
            ..TreeHeader::zeroed()
        }));
        grid.resize(levels.uppers, 0);
        put(&mut grid, ROOT + ROOT_TILE_COUNT, entries.len() as u32);
        put_bytes(&mut grid, ROOT + layout.background as usize, &self.values.background);
        let mut uppers = (levels.uppers..).step_by(layout.upper.size as usize);
        for (tile, (origin, constant)) in (0..).map(|tile| layout.tile(tile)).zip(entries) {
            put(&mut grid, tile, root_key(origin));
            match constant.and_then(<[u8]>::split_last) {
                Some((&state, value)) => {
                    grid[tile + TILE_ACTIVE] = u8::from(state != 0);
                    put_bytes(&mut grid, tile + layout.tile_value as usize, value);
                }
                None => put(&mut grid, tile + TILE_CHILD, uppers.next().map_or(0, |at| (at - ROOT) as u64)),
            }
        }
        for (level, internal, mut child, child_size) in [
            (nodes.uppers, layout.upper, levels.lowers, layout.lower.size),
            (nodes.lowers, layout.lower, levels.leaves, layout.leaf_size),
        ] {
            for node in level {
                let start = grid.len();
                grid.extend(&node);
                for slot in children(&node[internal.child_mask as usize..internal.range()]) {
                    put(&mut grid, start + internal.slot(slot), (child - start) as u64);
                    child += child_size as usize;
                }
            }
        }
        for min in nodes.leaves {
            let (active, start) = (self.unread.take(64, "a leaf's mask")?, grid.len());
            grid.extend(bytes_of(&LeafHead { min, mask: pod_read_unaligned(active), ..LeafHead::zeroed() }));
            grid.resize(start + layout.leaf_size as usize, 0);
            let slots = grid[start + layout.leaf_values as usize..].chunks_mut(layout.value_size as usize);
            self.values.read(self.unread, active, slots)?;
        }
        Ok(grid)
    }
}
