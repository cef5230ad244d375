//! The bytes of grids that stand alone, with their long names, channels and blind data.

use broadleaf_algorithms::require;
use broadleaf_device::Stream;
use bytemuck::{bytes_of, pod_read_unaligned};

use super::blind::*;
use super::import::with_room;
use super::metadata;
use crate::batch_view::Span;
use crate::layout::{GridHeader, HAS_LONG_NAME, TREE};
use crate::{Grids, Result, Volume};

const ALIGNMENT: usize = 32;

/// A record without its offset, and its values.
type Entry = (Record, Vec<u8>);

impl Volume {
    /// Waits, and gives the grid as a file would hold it, without its spare capacity. The bytes are the same on
    /// every device.
    pub fn to_bytes(&self, stream: &Stream) -> Result<Vec<u8>> {
        Ok(self.member_bytes(stream)?.swap_remove(0))
    }
}

impl Grids {
    /// [`Volume::to_bytes`] for each member.
    pub fn member_bytes(&self, stream: &Stream) -> Result<Vec<Vec<u8>>> {
        let (packed, spans) = Self::packed(stream, &[self])?.remove(0);
        let alone = |member: usize| {
            let (start, size) = (spans[member].start as usize, spans[member].size as usize);
            let tree = packed.grid().range(start..start + size)?.to_vec(stream)?;
            assemble(tree, packed.blind_entries(stream, member, &spans)?)
        };
        (0..self.member_count()).map(alone).collect()
    }

    /// Channels come first, because NanoVDB finds them by their position.
    fn blind_entries(&self, stream: &Stream, member: usize, spans: &[Span]) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        let mut add =
            |name: &str, record, values| entries.push((Record { name: name_field(name), ..record }, values));
        let of_bytes = |len: usize, class| Kind::new(class, 0).record(len);
        for channel in self.channels() {
            let rows = channel.rows(spans[member].first.voxels..spans[member + 1].first.voxels)?;
            let (first, size) = (channel.background.len(), channel.background.len() + rows.len());
            let mut values = with_room(size)?;
            values.extend(&channel.background);
            values.resize(size, 0);
            rows.read(stream, &mut values[first..])?;
            add(channel.name(), channel.format.kind.record(size), values);
        }
        for blind in self.identity.attachments.blind_of(member) {
            add(blind.name(), blind.record, blind.bytes().into());
        }
        if !self.metadata()[member].is_empty() {
            let bytes = metadata::encoded(&self.metadata()[member]);
            add(metadata::BLIND_NAME, of_bytes(bytes.len(), 0), bytes);
        }
        let name = &self.names()[member];
        if name.len() > MOST_NAME_BYTES {
            add("grid name", of_bytes(name.len() + 1, GRID_NAME), [name.as_bytes(), &[0]].concat());
        }
        Ok(entries)
    }
}

fn assemble(mut grid: Vec<u8>, entries: Vec<Entry>) -> Result<Vec<u8>> {
    let count = entries.len();
    require!(count <= MOST_RECORDS, "a grid can have {MOST_RECORDS} channels and other arrays, not {count}");
    let mut header: GridHeader = pod_read_unaligned(&grid[..TREE]);
    (header.blind_offset, header.blind_count) = (grid.len() as i64, count as u32);
    let mut end = grid.len() + count * size_of::<Record>();
    for (record, values) in &entries {
        let offset = (end - grid.len()) as i64;
        grid.extend(bytes_of(&Record { offset, ..*record }));
        end += values.len().next_multiple_of(ALIGNMENT);
        header.flags |= if record.kind.class == GRID_NAME { HAS_LONG_NAME } else { 0 };
    }
    grid.reserve_exact(end - grid.len());
    for (_, values) in entries {
        grid.extend(values);
        grid.resize(grid.len().next_multiple_of(ALIGNMENT), 0);
    }
    (header.grid_index, header.grid_count, header.size) = (0, 1, end as u64);
    grid[..TREE].copy_from_slice(bytes_of(&header));
    Ok(grid)
}
