//! A grid as another writer left it, whose headers have been checked.

use broadleaf_algorithms::require;
use bytemuck::{Pod, pod_read_unaligned};

use super::encoding::{StoredType, packed_leaf};
use crate::Result;
use crate::layout::*;

const GRID_MAGIC: u64 = u64::from_le_bytes(*b"NanoVDB1");
/// Index leaves and blind records took their present form in 32.6.
const PRESENT_FORMS: u32 = 32 << 21 | 6 << 10;
pub const LEVEL_NAMES: [&str; 3] = ["leaves", "lower nodes", "upper nodes"];

pub(crate) fn is_grid_magic(magic: u64) -> bool {
    magic == MAGIC || magic == GRID_MAGIC
}

pub(crate) fn is_our_version(version: u32) -> bool {
    version >> 21 == VERSION >> 21
}

pub(crate) fn check_version(version: u32) -> Result<()> {
    let major = version >> 21;
    require!(is_our_version(version), Unsupported, "NanoVDB version {major} cannot be read, only version 32");
    Ok(())
}

/// Checks the header of the grid at the start of `bytes`.
pub(crate) fn read_header(bytes: &[u8]) -> Result<GridHeader> {
    let length = bytes.len();
    require!(length >= ROOT, Malformed, "truncated: {length} bytes are too few for a grid");
    let header: GridHeader = pod_read_unaligned(&bytes[..TREE]);
    require!(is_grid_magic(header.magic), Malformed, "the grid does not start with NanoVDB's magic number");
    check_version(header.version)?;
    let size = header.size;
    require!(size >= ROOT as u64, Malformed, "the grid claims only {size} bytes");
    require!(
        size <= length as u64,
        Malformed,
        "truncated: the grid claims {size} bytes, and {length} are there"
    );
    require!(header.name.contains(&0), Malformed, "the grid's name is unterminated");
    Ok(header)
}

pub struct Stored<'a> {
    pub bytes: &'a [u8],
    pub header: GridHeader,
    pub tree: TreeHeader,
    pub kind: StoredType,
    /// The layout of the loaded type. Only the leaves can differ from it.
    pub layout: NodeLayout,
    pub root: usize,
    pub root_tiles: usize,
}

impl<'a> Stored<'a> {
    pub fn new(bytes: &'a [u8]) -> Result<Self> {
        let header = read_header(bytes)?;
        let (bytes, kind) = (&bytes[..header.size as usize], StoredType::of(header.grid_type)?);
        let (tree, layout): (TreeHeader, _) =
            (pod_read_unaligned(&bytes[TREE..ROOT]), NodeLayout::of(kind.loaded));
        let root = TREE.saturating_add(tree.offsets[3] as usize);
        let mut stored = Self { bytes, header, tree, kind, layout, root, root_tiles: 0 };
        require!(
            !(layout.is_index && stored.is_old()),
            Unsupported,
            "index grids from before NanoVDB 32.6 cannot be read"
        );
        require!(
            root >= ROOT && root.is_multiple_of(32) && stored.holds(root, layout.root_size as usize),
            Malformed,
            "the offset of the root, {}, is misaligned or past the end of the grid",
            tree.offsets[3]
        );
        stored.root_tiles = stored.read::<u32>(root + ROOT_TILE_COUNT) as usize;
        stored.check_counts()?;
        Ok(stored)
    }

    /// All nodes must fit side by side. A walk that stays within the counts then does no more work than the
    /// grid has bytes, even if it is led to one node many times.
    fn check_counts(&self) -> Result<()> {
        let (tiles, size) = (self.root_tiles, self.bytes.len());
        require!(
            self.root_tile(tiles) <= size,
            Malformed,
            "the count of {tiles} root tiles reaches past the end of the grid"
        );
        let mut taken = ROOT + self.root_tile(tiles) - self.root;
        for level in (0..3).rev() {
            let (count, offset, name) =
                (self.tree.node_counts[level], self.tree.offsets[level], LEVEL_NAMES[level]);
            let is_inside = count == 0 || !self.is_by_level() || self.level_start(level) <= size;
            require!(is_inside, Malformed, "the offset of the {name}, {offset}, is past the end of the grid");
            taken += count as usize * self.node_size(level).unwrap_or(packed_leaf(1));
            require!(
                taken <= size,
                Malformed,
                "the count of {count} {name} reaches past the end of the grid"
            );
        }
        Ok(())
    }

    pub fn is_old(&self) -> bool {
        self.header.version < PRESENT_FORMS
    }

    /// Whether the nodes of each level lie together.
    pub fn is_by_level(&self) -> bool {
        self.header.flags & BREADTH_FIRST != 0
    }

    /// Levels run leaf, lower, upper.
    pub fn level_start(&self, level: usize) -> usize {
        TREE.saturating_add(self.tree.offsets[level] as usize)
    }

    pub fn node_size(&self, level: usize) -> Option<usize> {
        match level {
            0 => self.kind.leaf_size(&self.layout),
            _ => Some(self.internal(level).size as usize),
        }
    }

    pub fn internal(&self, level: usize) -> Internal {
        if level == 2 { self.layout.upper } else { self.layout.lower }
    }

    pub fn root_tile(&self, number: usize) -> usize {
        self.root + self.layout.root_size as usize + number * self.layout.tile_size as usize
    }

    pub fn holds(&self, start: usize, length: usize) -> bool {
        start.checked_add(length).is_some_and(|end| end <= self.bytes.len())
    }

    /// The place must be within something that it is known to hold.
    pub fn read<T: Pod>(&self, offset: usize) -> T {
        pod_read_unaligned(&self.bytes[offset..offset + size_of::<T>()])
    }
}
