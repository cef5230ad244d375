//! Volumes to and from the bytes of one grid.

use std::mem::offset_of;

use broadleaf_device::{Buffer, Stream};

use super::grids::Storage;
use super::identity::Identity;
use super::validate::{Checked, check_grid};
use crate::batch_view::Span;
use crate::layout::{GridHeader, NO_CHECKSUM, NodeLayout, ROOT};
use crate::{Contents, Error, Grids, Result, Transform, Volume};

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
            Identity::new(stream, &[summary.header], Contents::from_bytes(grid_type, background), false)?;
        let grid = Buffer::from_slice(stream, &bytes[..summary.header.size as usize])?;
        grid.range(0..ROOT)?.write(stream, &bytemuck::bytes_of(&summary)[..ROOT])?;
        let (grid, capacity) = (summary.compact(stream, &grid, &layout)?, summary.counts(&layout));
        let size = grid.len() as u64;
        let spans = Buffer::from_slice(
            stream,
            &[Span { size, ..Span::default() }, Span { first: capacity, start: size, size: 0 }],
        )?;
        let has_active_tiles = active_tiles != [0; 3];
        let storage = Storage {
            grid,
            spans,
            capacity,
            policy: None,
            is_foreign: true,
            has_active_tiles,
            root_is_sorted,
            selection: None,
        };
        Ok(Self(Grids { identity, storage, workspace: None }))
    }

    /// Waits, and gives the grid without its spare capacity. The bytes are the same on every device.
    pub fn to_bytes(&self, stream: &Stream) -> Result<Vec<u8>> {
        Ok(self.member_bytes(stream)?.swap_remove(0))
    }
}

impl Grids {
    /// Waits, and gives each member's grid as a grid on its own, without spare capacity.
    pub fn member_bytes(&self, stream: &Stream) -> Result<Vec<Vec<u8>>> {
        let (packed, spans) = self.packed(stream)?;
        let alone = |span: &Span| -> Result<Vec<u8>> {
            let mut bytes = packed
                .grid()
                .range(span.start as usize..(span.start + span.size) as usize)?
                .to_vec(stream)?;
            bytes[offset_of!(GridHeader, grid_index)..][..8].copy_from_slice(bytemuck::bytes_of(&[0u32, 1]));
            Ok(bytes)
        };
        spans[..self.member_count()].iter().map(alone).collect()
    }
}
