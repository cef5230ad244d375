//! What grids store.

use bytemuck::Zeroable;

use crate::build::Template;
use crate::layout::{BREADTH_FIRST, GridHeader, HAS_BOUNDS, MAGIC, NO_CHECKSUM, NodeLayout, VERSION};
use crate::{GridType, Value};

/// What a point activates, and what the volume stores.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Contents {
    pub(crate) grid_type: GridType,
    pub(crate) background: [u64; 4],
}

impl Contents {
    /// Each point activates its voxel, and active voxels have indices: an `OnIndex` grid.
    pub fn voxels() -> Self {
        Self { grid_type: GridType::OnIndex, background: [0; 4] }
    }

    /// Each point activates its whole leaf of 8³ voxels, all of which have indices: an `Index` grid. The name is Warp's.
    pub fn tiles() -> Self {
        Self { grid_type: GridType::Index, background: [0; 4] }
    }

    /// Each point activates its whole leaf of 8³ voxels, which store values that start as `background`.
    pub fn values<T: Value>(background: T) -> Self {
        Self::from_bytes(T::GRID_TYPE, bytemuck::bytes_of(&background))
    }

    pub(crate) fn from_bytes(grid_type: GridType, value: &[u8]) -> Self {
        let mut background = [0; 4];
        bytemuck::bytes_of_mut(&mut background)[..value.len()].copy_from_slice(value);
        Self { grid_type, background }
    }

    pub(crate) fn template(&self, header: GridHeader) -> Template {
        let value =
            &bytemuck::bytes_of(&self.background)[..NodeLayout::of(self.grid_type).value_size as usize];
        let mut template = Template { header, background: self.background, pattern: Zeroable::zeroed() };
        bytemuck::bytes_of_mut(&mut template.pattern)
            .chunks_mut(value.len())
            .for_each(|copy| copy.copy_from_slice(value));
        (template.header.magic, template.header.version) = (MAGIC, VERSION);
        (template.header.checksum, template.header.flags) = (NO_CHECKSUM, HAS_BOUNDS | BREADTH_FIRST);
        template
    }
}
