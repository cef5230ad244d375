//! What to build.

use broadleaf_device::Stream;
use bytemuck::Zeroable;

use super::blind::name_field;
use super::error::require;
use super::identity::Identity;
use crate::build::Template;
use crate::layout::{BREADTH_FIRST, GridHeader, HAS_BOUNDS, MAGIC, NO_CHECKSUM, NodeLayout, VERSION};
use crate::{Capacity, GridType, Result, Transform, Value};

const INDEX_CLASS: u32 = 8;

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

    /// Each point activates its tile of 8³ voxels, all of which have indices: an `Index` grid.
    pub fn tiles() -> Self {
        Self { grid_type: GridType::Index, background: [0; 4] }
    }

    /// Each point activates its tile of 8³ voxels, which store values that start as `background`.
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

/// How to build a [`Volume`](crate::Volume). By default it has active voxels, no name and exact size.
#[derive(Clone, Debug)]
pub struct VolumeOptions {
    pub(crate) transform: Transform,
    pub(crate) contents: Contents,
    pub(crate) capacity: Option<Capacity>,
    name: String,
}

impl VolumeOptions {
    /// Starts from the map between index space and world space.
    pub fn new(transform: Transform) -> Self {
        Self { transform, contents: Contents::voxels(), capacity: None, name: String::new() }
    }

    /// Sets what a point activates and what is stored.
    pub fn contents(self, contents: Contents) -> Self {
        Self { contents, ..self }
    }

    /// Makes the volume rebuildable, with the first build's needs plus headroom. It grows as needed.
    pub fn rebuildable(self) -> Self {
        Self { capacity: self.capacity.or(Some(Capacity::new())), ..self }
    }

    /// Makes the volume rebuildable with this capacity.
    pub fn capacity(self, capacity: Capacity) -> Self {
        Self { capacity: Some(capacity), ..self }
    }

    /// Names the grid. The grid in memory has the first 255 bytes of the name, and a saved one has it all.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// That of a volume or, given the members' transforms, of a batch.
    pub(crate) fn identity(&self, stream: &Stream, members: Option<&[Transform]>) -> Result<Identity> {
        let header = self.header()?;
        let with = |transform: &Transform| GridHeader {
            map: transform.map,
            voxel_size: transform.voxel_size(),
            ..header
        };
        let headers: Vec<_> =
            members.map_or_else(|| vec![header], |members| members.iter().map(with).collect());
        let names = headers.iter().map(|_| self.name.clone()).collect();
        Identity::new(stream, &headers, names, self.contents, members.is_some())
    }

    pub(crate) fn header(&self) -> Result<GridHeader> {
        require!(!self.name.contains('\0'), Invalid, "a grid's name cannot contain a NUL");
        let mut header = GridHeader { name: name_field(&self.name), ..GridHeader::zeroed() };
        header.map = self.transform.map;
        header.voxel_size = self.transform.voxel_size();
        header.grid_type = self.contents.grid_type.code();
        header.class = if self.contents.grid_type.is_index() { INDEX_CLASS } else { 0 };
        Ok(header)
    }
}

pub(crate) fn headers(
    transforms: &[Transform],
    names: &[String],
    contents: Contents,
) -> Result<Vec<GridHeader>> {
    let mut headers = Vec::with_capacity(names.len());
    for (&transform, name) in transforms.iter().zip(names) {
        headers.push(VolumeOptions::new(transform).contents(contents).name(name).header()?);
    }
    Ok(headers)
}
