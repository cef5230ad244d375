//! Volumes to and from the bytes of one grid.

use broadleaf_device::{Buffer, Stream};

use super::validate::{Checked, check_grid};
use super::volume::{Identity, Storage};
use crate::layout::{NO_CHECKSUM, NodeLayout, ROOT};
use crate::{Contents, Error, Result, Transform, Volume};

impl Volume {
    /// Checks the NanoVDB grid at the start of `bytes`, and copies it to the stream's device as a volume
    /// of exact size.
    pub fn from_bytes(stream: &Stream, bytes: &[u8]) -> Result<Self> {
        let Checked { mut summary, grid_type, root_is_sorted, active_voxels, active_tiles } =
            check_grid(bytes, false)?;
        let layout = NodeLayout::of(grid_type);
        let transform =
            Transform::from_map(summary.header.map).map_err(|error| Error::Malformed(error.to_string()))?;
        let background = &bytes[ROOT + layout.background as usize..][..layout.value_size as usize];

        // Stores would make a checksum wrong, and the other fields are wrong in some writers' grids.
        let header = &mut summary.header;
        (header.checksum, header.grid_index, header.grid_count) = (NO_CHECKSUM, 0, 1);
        (header.voxel_size, header.blind_offset) = (transform.voxel_size(), header.size as i64);
        (summary.tree.active_voxels, summary.tree.active_tiles) = (active_voxels, active_tiles);

        let identity =
            Identity::new(stream, summary.header, Contents::from_bytes(grid_type, background), transform)?;
        let grid = Buffer::from_slice(stream, &bytes[..summary.header.size as usize])?;
        grid.range(0..ROOT)?.write(stream, &bytemuck::bytes_of(&summary)[..ROOT])?;
        let (grid, capacity) = (summary.compact(stream, &grid, &layout)?, summary.counts(&layout));
        Ok(Self {
            identity,
            storage: Storage { grid, capacity, policy: None, is_foreign: true, root_is_sorted },
            workspace: None,
        })
    }

    /// Waits, and gives the grid without its spare capacity. The bytes are the same on every device.
    pub fn to_bytes(&self, stream: &Stream) -> Result<Vec<u8>> {
        Ok(self.summary(stream)?.compact(stream, self.grid(), &self.identity.layout)?.to_vec(stream)?)
    }

    /// Waits, and checks the whole grid where it lies: offsets, order, masks, indices and boxes.
    pub fn validate(&self, stream: &Stream) -> Result<()> {
        check_grid(&self.grid().to_vec(stream)?, !self.storage.is_foreign).map(drop)
    }
}
