//! Attaching channels to grids, and keeping each with the voxels that it was given for.

use std::collections::HashMap;
use std::sync::Arc;

use broadleaf_algorithms::require;
use broadleaf_device::{Buffer, Stream};

use super::attachments::Attachments;
use super::storage::Selection;
use crate::{BlindData, Channel, Error, Grids, Result, Volume};

/// A copy of the pieces in new memory.
pub(crate) fn end_to_end(stream: &Stream, pieces: &[Buffer<u8>]) -> Result<Buffer<u8>> {
    let (bytes, mut at) = (Buffer::for_overwrite(stream, pieces.iter().map(Buffer::len).sum())?, 0);
    for piece in pieces.iter().filter(|piece| !piece.is_empty()) {
        bytes.range(at..at + piece.len())?.copy_from(stream, piece)?;
        at += piece.len();
    }
    Ok(bytes)
}

impl Attachments {
    /// The attachments of new grids that have the members of all `parts`, whose own attachments must be current.
    pub fn joined(stream: &Stream, parts: &[&Grids]) -> Result<Arc<Self>> {
        let Some(first) = parts.first() else { return Ok(Arc::default()) };
        let wanted: HashMap<_, _> =
            first.channels().iter().map(|channel| (channel.name(), channel)).collect();
        let (mut pieces, mut blind) = (HashMap::<_, Vec<_>>::new(), Vec::new());
        for part in parts {
            let is_alike = |channel: &Channel| {
                let like = wanted.get(channel.name());
                like.is_some_and(|like| {
                    like.format == channel.format && like.background == channel.background
                })
            };
            require!(
                part.channels().len() == wanted.len() && part.channels().iter().all(is_alike),
                "the members of a batch must have channels of the same names, types and backgrounds, not {:?} and {:?}",
                first.channels(),
                part.channels()
            );
            for channel in part.channels() {
                pieces.entry(channel.name()).or_default().push(channel.bytes.clone());
            }
            blind.extend(
                (0..part.member_count()).map(|member| part.identity.attachments.blind_of(member).to_vec()),
            );
        }
        let channels = first.channels().iter().map(|like| {
            Ok(Channel { bytes: end_to_end(stream, &pieces[like.name()])?, version: 0, ..like.clone() })
        });
        Ok(Arc::new(Self { channels: channels.collect::<Result<_>>()?, blind, stored_type: None }))
    }
}

impl Grids {
    /// The channels that it was loaded with or has been given, to list them. [`channel`](Self::channel) also checks
    /// that one still goes with the voxels.
    pub fn channels(&self) -> &[Channel] {
        &self.identity.attachments.channels
    }

    /// The channel of this name. It fails if the voxels have been rebuilt since the channel was set, which only a graph,
    /// a rebuild without a wait or the batch of a selection can have done unseen. In those cases it waits.
    pub fn channel(&self, name: &str) -> Result<&Channel> {
        let channel = self.attached(name)?;
        if self.may_have_changed() {
            channel.expect_version(self.monitor().peek(&Stream::new(&self.device())?)?.version)?;
        }
        Ok(channel)
    }

    fn may_have_changed(&self) -> bool {
        self.storage.policy.is_some() && (self.monitor().was_deferred() || self.storage.selection.is_some())
    }

    fn attached(&self, name: &str) -> Result<&Channel> {
        self.channels().iter().find(|channel| channel.name() == name).ok_or_else(|| {
            let names: Vec<_> = self.channels().iter().map(Channel::name).collect();
            Error::Invalid(format!("there is no channel named {name:?}, only {names:?}"))
        })
    }

    /// Waits, and attaches a channel in place of any of its name, to be saved and copied with the grids until the
    /// next rebuild. It needs a row for each live voxel. Rebuildable grids leave out spare rows.
    pub fn set_channel(&mut self, stream: &Stream, channel: Channel) -> Result<()> {
        self.device().expect_same(&channel.bytes.device())?;
        let voxels = self.counts(stream)?.voxels;
        self.expect_voxel_rows(stream, &format!("channel {:?}", channel.name()), channel.row_count())?;
        let channel = Channel {
            bytes: channel.rows(0..voxels)?,
            version: self.monitor().peek(stream)?.version,
            ..channel
        };
        let channels = &mut Arc::make_mut(&mut self.identity.attachments).channels;
        match channels.iter_mut().find(|old| old.name() == channel.name()) {
            Some(old) => *old = channel,
            None => channels.push(channel),
        }
        Ok(())
    }

    /// Detaches a channel, and gives it.
    pub fn remove_channel(&mut self, name: &str) -> Result<Channel> {
        let removed = self.attached(name)?.clone();
        Arc::make_mut(&mut self.identity.attachments).channels.retain(|channel| channel.name() != name);
        Ok(removed)
    }

    /// Fails unless so many rows can hold a value for each voxel: just so many where the size is exact, and else at
    /// least so many. It waits only for fewer rows than the capacity, which a capture therefore refuses.
    #[doc(hidden)]
    pub fn expect_voxel_rows(&self, stream: &Stream, what: &str, rows: usize) -> Result<()> {
        let voxels = self.capacity().voxels as usize;
        require!(
            self.storage.policy.is_some() || rows == voxels,
            "the {what} must have a row for each of the {voxels} voxels, not {rows} rows"
        );
        self.refuse_rows_of_batch(stream, what, rows)?;
        self.expect_room(stream, what, rows, "voxels", |counts| counts.voxels)
    }

    /// A selection numbers its own voxels from 0, so its batch's rows would pass for its own and some spare ones.
    pub(crate) fn refuse_rows_of_batch(&self, stream: &Stream, what: &str, rows: usize) -> Result<()> {
        if let Some(Selection { all_spans, .. }) = self.storage.selection.as_deref()
            && rows < self.capacity().voxels as usize
            && !stream.is_capturing()?
        {
            let (own, all) =
                (self.live(stream)?.voxels, all_spans.get(stream, all_spans.len() - 1)?.first.voxels);
            require!(
                rows != all as usize || own >= all,
                "the {what} must have a row for each of the selection's {own} voxels, and not for its batch's {all}"
            );
        }
        Ok(())
    }

    /// The attachments that go with the voxels as they are now. Fails if a channel does not.
    pub(crate) fn current_attachments(&self, stream: &Stream) -> Result<Arc<Attachments>> {
        let all = &self.identity.attachments;
        if all.is_empty() || !self.may_have_changed() {
            return Ok(all.clone());
        }
        let version = self.monitor().peek(stream)?.version;
        all.channels.iter().try_for_each(|channel| channel.expect_version(version))?;
        Ok(if version == 0 {
            all.clone()
        } else {
            Attachments { channels: all.channels.clone(), ..Attachments::default() }.into()
        })
    }

    pub(crate) fn selected_attachments(
        &self,
        stream: &Stream,
        members: &[usize],
    ) -> Result<Arc<Attachments>> {
        let (all, mut offsets) = (self.current_attachments(stream)?, Vec::new());
        if !all.channels.is_empty() {
            offsets = self.offsets(stream)?;
        }
        let selected = |channel: &Channel| {
            let pieces = members
                .iter()
                .map(|&member| channel.rows(offsets[member].voxels..offsets[member + 1].voxels));
            Ok(Channel {
                bytes: end_to_end(stream, &pieces.collect::<Result<Vec<_>>>()?)?,
                ..channel.clone()
            })
        };
        Ok(Arc::new(Attachments {
            channels: all.channels.iter().map(selected).collect::<Result<_>>()?,
            blind: members.iter().map(|&member| all.blind_of(member).to_vec()).collect(),
            stored_type: None,
        }))
    }
}

impl Volume {
    /// The arrays that it was loaded with that are not channels.
    pub fn blind_data(&self) -> &[BlindData] {
        self.identity.attachments.blind_of(0)
    }

    /// NanoVDB's name for the type that it was loaded from. It differs from that of the
    /// [`grid_type`](Grids::grid_type) where loading decoded the values, as from `Float8` to `float`.
    pub fn stored_type(&self) -> &'static str {
        self.identity.attachments.stored_type.unwrap_or(self.grid_type().name())
    }
}
