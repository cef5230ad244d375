//! A volume from the bytes of one grid, none of which is trusted.
//!
//! Every grid is rewritten on the host in the one form that kernels know, and the result must then pass the
//! validator before it reaches a device.

mod checksum;
mod encoding;
mod extras;
mod limit;
mod numbering;
mod rewrite;
mod stored;
mod tree;

use broadleaf_algorithms::require;
use broadleaf_device::{Buffer, Stream};

use super::blind::{MOST_NAME_BYTES, name_field, text_in};
use super::grid::Summary;
use super::identity::Identity;
use super::storage::Storage;
use super::validate::{Checked, check_grid};
use crate::batch_view::Span;
use crate::layout::{NodeLayout, ROOT};
use crate::{Contents, Error, Grids, Result, Transform, Volume};
pub(crate) use checksum::{verify_checksum, write_checksum};
pub use limit::LoadOptions;
pub(crate) use limit::{Budget, with_room};
use numbering::Numbering;
pub(crate) use rewrite::put;
use stored::Stored;
pub(crate) use stored::{check_version, is_grid_magic, is_our_version, read_header};

impl Volume {
    /// Checks the NanoVDB grid at the start of `bytes`, and copies it to the stream's device as a volume
    /// of exact size. Decoding it may add up to the default limit of [`LoadOptions`].
    pub fn from_bytes(stream: &Stream, bytes: &[u8]) -> Result<Self> {
        Self::import(stream, bytes, &mut LoadOptions::new().budget())
    }

    /// [`from_bytes`](Self::from_bytes) with another limit, or with a name that the grid must have.
    pub fn from_bytes_with(stream: &Stream, bytes: &[u8], options: &LoadOptions) -> Result<Self> {
        let mut budget = options.budget();
        budget.spend(read_header(bytes)?.size, "the grid")?;
        let volume = Self::import(stream, bytes, &mut budget)?;
        if let Some(name) = &options.name {
            require!(volume.name() == name, Invalid, "the grid is named {:?}, not {name:?}", volume.name());
        }
        Ok(volume)
    }

    /// `budget` pays for what decoding adds to the bytes.
    pub(crate) fn import(stream: &Stream, bytes: &[u8], budget: &mut Budget) -> Result<Self> {
        stream.refuse_capture("creating a volume")?;
        let stored = Stored::new(bytes)?;
        let transform =
            Transform::from_stored(stored.header.map).map_err(|error| Error::Malformed(error.to_string()))?;
        let (tree, mut entries) = (stored.find_nodes(budget)?, stored.blind_entries()?);
        let metadata = [extras::take_metadata(&mut entries)?].into();
        let (long_name, numbering) = (stored.long_name(&entries)?, Numbering::new(&stored, &tree.levels[0])?);
        let mut grid = rewrite::rewrite(&stored, &tree, budget)?;
        let checked = check_grid(&grid, false)?;
        let mut summary = corrected(&checked, &transform, &stored.layout);
        let name = long_name.clone().map_or_else(|| text_in(&summary.header.name, "the grid's name"), Ok)?;
        // Replacing bytes that are not UTF-8 can make a name long.
        if long_name.is_some() || name.len() > MOST_NAME_BYTES {
            summary.header.name = name_field(&name);
        }
        // What follows the root's count of tiles is not always padding.
        let described = std::mem::offset_of!(Summary, padding);
        grid[..described].copy_from_slice(&bytemuck::bytes_of(&summary)[..described]);

        let background =
            &grid[ROOT + stored.layout.background as usize..][..stored.layout.value_size as usize];
        let contents = Contents::from_bytes(stored.kind.loaded, background);
        let identity = Identity {
            attachments: extras::attachments(stream, &stored, &entries, &numbering, budget)?.into(),
            metadata,
            ..Identity::new(stream, &[summary.header], [name].into(), contents, false)?
        };
        let (size, capacity) = (summary.header.size, summary.counts(&stored.layout));
        let spans = [Span { size, ..Span::default() }, Span { first: capacity, start: size, size: 0 }];
        let storage = Storage {
            is_foreign: true,
            tile_voxels: [checked.tile_voxels].into(),
            root_has_values: checked.root_has_values,
            root_is_sorted: checked.root_is_sorted,
            ..Storage::new(Buffer::from_slice(stream, &grid)?, Buffer::from_slice(stream, &spans)?, capacity)
        };
        Ok(Self(Grids { identity, storage, workspace: None }))
    }
}

/// The headers with what the tree itself says, because some writers' are wrong.
fn corrected(checked: &Checked, transform: &Transform, layout: &NodeLayout) -> Summary {
    let mut summary = Summary { bounds: checked.bounds, ..checked.summary };
    (summary.tree.active_voxels, summary.tree.active_tiles) = (checked.active_voxels, checked.active_tiles);
    summary.header.voxel_size = transform.voxel_size();
    summary.header.world_bounds = transform.world_bounds(&checked.bounds);
    if layout.is_index {
        summary.header.value_count = u64::from(summary.counts(layout).voxels) + 1;
    }
    summary
}
