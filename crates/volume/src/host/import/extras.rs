//! Reading what follows a stored grid's tree: its long name, its channels and other blind data.

use std::collections::HashSet;

use broadleaf_algorithms::require;
use broadleaf_device::{Buffer, Stream};

use super::Budget;
use super::limit::with_room;
use super::numbering::Numbering;
use super::stored::Stored;
use crate::host::attachments::Attachments;
use crate::host::blind::*;
use crate::host::channel::RowFormat;
use crate::host::metadata::{BLIND_NAME, Metadata, Unread};
use crate::layout::HAS_LONG_NAME;
use crate::{Channel, Error, Result};

/// The channel that a renumbered grid gains.
const STORED_INDEX: &str = "stored_index";

pub struct Entry<'a> {
    record: Record,
    pub name: String,
    payload: &'a [u8],
}

impl<'a> Stored<'a> {
    pub fn blind_entries(&self) -> Result<Vec<Entry<'a>>> {
        let (start, count) = (self.header.blind_offset as usize, self.header.blind_count as usize);
        require!(
            count == 0 || self.holds(start, count * size_of::<Record>()),
            Malformed,
            "the {count} blind records at offset {} reach past the end of the grid",
            self.header.blind_offset
        );
        require!(
            count <= MOST_RECORDS,
            Unsupported,
            "the grid has {count} blind records, and the limit is {MOST_RECORDS}"
        );
        let (mut entries, mut total) = (Vec::new(), 0);
        for at in (0..count).map(|number| start + number * size_of::<Record>()) {
            let mut record: Record = self.read(at);
            let name = text_in(&record.name, format_args!("the name of the blind data at byte {at}"))?;
            if self.is_old() {
                // The field held flags then.
                record.kind.value_size = value_size_of(record.kind.value_type);
            }
            let first = at.wrapping_add_signed(record.offset as isize);
            let length = record.count.saturating_mul(record.kind.value_size.into()) as usize;
            require!(
                self.holds(first, length),
                Malformed,
                "the blind data {name:?} reaches past the end of the grid"
            );
            total += length;
            require!(
                total <= self.bytes.len(),
                Malformed,
                "the blind data {name:?} overlaps other blind data"
            );
            entries.push(Entry { record, name, payload: &self.bytes[first..first + length] });
        }
        Ok(entries)
    }

    pub fn long_name(&self, entries: &[Entry<'_>]) -> Result<Option<String>> {
        if self.header.flags & HAS_LONG_NAME == 0 {
            return Ok(None);
        }
        let entry = entries.iter().find(|entry| entry.record.kind.class == GRID_NAME);
        let entry =
            entry.ok_or_else(|| Error::Malformed("the grid claims a long name, and has none".into()))?;
        text_in(entry.payload, "the grid's long name").map(Some)
    }
}

pub fn take_metadata(entries: &mut Vec<Entry<'_>>) -> Result<Metadata> {
    let found = entries.iter().position(|entry| entry.name == BLIND_NAME && entry.record.kind.class == 0);
    found.map_or(Ok(Metadata::new()), |at| {
        Unread { bytes: entries.remove(at).payload, position: 0 }.metadata()
    })
}

pub fn attachments(
    stream: &Stream,
    stored: &Stored<'_>,
    entries: &[Entry<'_>],
    numbering: &Numbering,
    budget: &mut Budget,
) -> Result<Attachments> {
    let (mut channels, mut blind, mut names) = (Vec::new(), Vec::new(), HashSet::new());
    let mut repeats = 1;
    let mut unique = |name: &str| {
        let mut unique = name.to_owned();
        while !names.insert(unique.clone()) {
            repeats += 1;
            unique = format!("{}_{repeats}", &name[..name.floor_char_boundary(240)]);
        }
        unique
    };
    for Entry { record, name, payload } in entries.iter().filter(|entry| entry.record.kind.class != GRID_NAME)
    {
        // Bytes that were not UTF-8 may have made it too long to be saved again.
        let name = unique(&name[..name.floor_char_boundary(MOST_NAME_BYTES)]);
        let [by_stored_index, by_our_index] =
            [numbering.stored_rows, numbering.voxels as u64 + 1].map(|rows| RowFormat::stored(record, rows));
        // Once saved with our indices, it would pass for a channel.
        require!(
            by_stored_index.is_some() || by_our_index.is_none() || numbering.is_in_turn(),
            Malformed,
            "the channel {name:?} does not have a row for each of the grid's {} indices",
            numbering.stored_rows
        );
        if let Some(format) = by_stored_index.or(by_our_index) {
            let rows = numbering.gather(payload, format.size(), budget)?;
            let (bytes, background) = (Buffer::from_slice(stream, &rows)?, payload[..format.size()].into());
            channels.push(Channel { name, format, bytes, background, version: 0 });
        } else {
            let mut bytes = with_room(payload.len())?;
            bytes.extend(*payload);
            blind.push(BlindData { name, record: *record, bytes: bytes.into() });
        }
    }
    if !numbering.is_in_turn() {
        let indices = Buffer::from_slice(stream, &numbering.stored_indices(budget)?)?;
        channels.push(Channel::new(unique(STORED_INDEX), &indices, 1)?.with_background(&[-1i64])?);
    }
    Ok(Attachments { channels, blind: vec![blind], stored_type: Some(stored.kind.name) })
}
