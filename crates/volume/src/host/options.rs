//! What to build.

use broadleaf_algorithms::require;
use broadleaf_device::Stream;
use bytemuck::Zeroable;

use super::blind::name_field;
use super::identity::Identity;
use crate::layout::GridHeader;
use crate::{Capacity, Contents, GridClass, Result, Transform};

const INDEX_CLASS: u32 = 8;

/// How to build a [`Volume`](crate::Volume). By default it has active voxels, no name and exact size.
#[derive(Clone, Debug)]
pub struct VolumeOptions {
    pub(crate) transform: Transform,
    pub(crate) contents: Contents,
    pub(crate) capacity: Option<Capacity>,
    class: GridClass,
    name: String,
}

impl VolumeOptions {
    /// Starts from the map between index space and world space.
    pub fn new(transform: Transform) -> Self {
        Self {
            transform,
            contents: Contents::voxels(),
            capacity: None,
            class: GridClass::Unknown,
            name: String::new(),
        }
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

    /// Says what the values mean.
    pub fn class(self, class: GridClass) -> Self {
        Self { class, ..self }
    }

    /// Names the grid. The grid in memory has the first 255 bytes of the name, and a saved one has it all.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// The identity of a volume or, given the members' transforms, of a batch.
    pub(crate) fn identity(&self, stream: &Stream, members: Option<&[Transform]>) -> Result<Identity> {
        let header = self.header()?;
        let with = |transform: &Transform| GridHeader {
            map: transform.map,
            voxel_size: transform.voxel_size(),
            ..header
        };
        let headers: Vec<_> = members.unwrap_or(&[self.transform]).iter().map(with).collect();
        let names = headers.iter().map(|_| self.name.clone()).collect();
        Identity::new(stream, &headers, names, self.contents, members.is_some())
    }

    pub(crate) fn header(&self) -> Result<GridHeader> {
        require!(!self.name.contains('\0'), "a grid's name cannot contain a NUL");
        require!(
            self.class == GridClass::Unknown || !self.contents.grid_type.is_index(),
            "only a grid of values has a class"
        );
        let mut header = GridHeader { name: name_field(&self.name), ..GridHeader::zeroed() };
        header.map = self.transform.map;
        header.voxel_size = self.transform.voxel_size();
        header.grid_type = self.contents.grid_type.code();
        header.class = if self.contents.grid_type.is_index() { INDEX_CLASS } else { self.class as u32 };
        Ok(header)
    }
}
