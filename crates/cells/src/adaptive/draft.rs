//! A forest while it is built: a hash set of the cubes that are split, called nodes.
//!
//! Each root also has a super-root, a node one level up whose only child it is, so that a root needs no special
//! case. A child of a node is a node if it is in the set, and else a cell unless it is marked as a hole.

use broadleaf_algorithms::KeySet;
use broadleaf_device::{KernelArg, Place, SliceMut, field};
use bytemuck::{Pod, Zeroable};

use crate::adaptive::cube::{Cube, PACKED_BITS, Roots};

/// A set that needs more probes than this counts as full, which happens at a load of about 0.8.
const MOST_PROBES: u32 = 64;

/// Zeros are a node all of whose unsplit children are cells.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(32))]
pub(crate) struct Node {
    /// By octant, the children that the input names as cells.
    pub given: u32,
    /// By octant, the children that are outside the grid unless they are split.
    pub holes: u32,
    pub parent: u32,
    /// See [`reach_of`](crate::adaptive::forest::reach_of).
    pub reach: u32,
    /// The cells and the nodes in it, itself included.
    pub size: [u32; 2],
    /// The cells and the nodes of its parent that come before it.
    pub before: [u32; 2],
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Draft<'a> {
    pub roots: Roots<'a>,
    /// No node has level 0, so no key is zero.
    pub set: KeySet<'a>,
    /// One for each key, and then the super-roots.
    pub nodes: SliceMut<'a, Node>,
    /// One flag. Once it is set, the draft is worthless.
    pub is_full: SliceMut<'a, u32>,
}

#[inline(always)]
fn key_of(cube: Cube) -> u64 {
    u64::from(cube.root) << PACKED_BITS | u64::from(cube.packed())
}

impl<'a> Draft<'a> {
    #[inline(always)]
    pub fn node(&self, slot: u32) -> Place<'a, Node> {
        self.nodes.at(slot)
    }

    #[inline(always)]
    pub fn is_above_root(&self, cube: Cube) -> bool {
        cube.level > self.roots.level
    }

    #[inline(always)]
    pub fn children(&self, cube: Cube) -> u32 {
        if self.is_above_root(cube) { 1 } else { 8 }
    }

    #[inline(always)]
    pub fn is_hole(&self, slot: u32, octant: u32) -> bool {
        field!(self.node(slot), holes).load() >> octant & 1 != 0
    }

    /// The node in a slot, if there is one.
    #[inline(always)]
    pub fn cube_in(&self, slot: u32) -> Option<Cube> {
        if let Some(root) = slot.checked_sub(self.set.slots()) {
            return Some(Cube { root, level: self.roots.level + 1, corner: [0; 3] });
        }
        let key = self.set.keys().load(slot);
        (key != 0 && self.is_full.load(0u32) == 0)
            .then(|| Cube::unpack((key >> PACKED_BITS) as u32, key as u32))
    }

    /// The slot and the node of a level, if any, at an index below [`candidates`](Self::candidates).
    #[inline(always)]
    pub fn candidate(&self, level: u32, index: u32) -> Option<(u32, Cube)> {
        let slot = if level > self.roots.level { self.set.slots() + index } else { index };
        Some((slot, self.cube_in(slot).filter(|cube| cube.level == level)?))
    }

    /// How many slots may hold a node of a level.
    #[cfg(not(target_arch = "nvptx64"))]
    pub fn candidates(&self, level: u32) -> usize {
        if level > self.roots.level {
            self.nodes.len() - self.set.keys().len()
        } else {
            self.set.keys().len()
        }
    }

    /// Siblings start side by side and step alike, so they share cache lines.
    #[inline(always)]
    fn probe(&self, cube: Cube, attempt: u32) -> u32 {
        const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
        let mixed = key_of(cube.parent()).wrapping_mul(GOLDEN);
        let start = ((mixed ^ mixed >> 32).wrapping_mul(GOLDEN) >> 33) as u32;
        start + cube.octant() + 4 * attempt * (attempt + 1)
    }

    /// The slot of a cube that is split. One that another thread is splitting may be missed.
    #[inline(always)]
    pub fn find(&self, cube: Cube) -> Option<u32> {
        if self.is_above_root(cube) {
            return Some(self.set.slots() + cube.root);
        }
        self.set.find(
            key_of(cube),
            |attempt| self.probe(cube, attempt),
            if cube.level == 0 { 0 } else { MOST_PROBES },
        )
    }

    /// A cube's slot, and whether this call took it. `None` if the set is full.
    #[inline(always)]
    fn insert(&self, cube: Cube) -> Option<(u32, bool)> {
        if self.is_above_root(cube) {
            return Some((self.set.slots() + cube.root, false));
        }
        if self.is_full.load(0u32) != 0 {
            return None;
        }
        let found = self.set.insert(
            key_of(cube),
            |attempt| self.probe(cube, attempt),
            |attempt| attempt + 1 == MOST_PROBES,
        );
        if found.is_none() {
            self.is_full.at(0u32).set_bits(1);
        }
        found
    }

    /// Makes nodes of a cube above level 0 and of its ancestors, and gives its slot.
    #[inline(always)]
    pub fn split(&self, mut cube: Cube) -> Option<u32> {
        // Whoever takes a slot sees to the parent.
        let (slot, mut is_new) = self.insert(cube)?;
        while is_new {
            cube = cube.parent();
            is_new = self.insert(cube)?.1;
        }
        Some(slot)
    }
}
