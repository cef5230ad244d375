//! What grids carry besides their trees, from a file to a file.

use std::collections::HashMap;
use std::sync::Arc;

use broadleaf_device::{Buffer, Stream};

use super::copies::end_to_end;
use super::error::require;
use super::identity::Identity;
use crate::{BlindData, Channel, Error, Grids, Result, Volume};

#[derive(Clone, Default)]
pub(crate) struct Attachments {
    /// Their names differ, and their rows run on through the members.
    pub channels: Vec<Channel>,
    /// By member. Those past its end have none.
    pub blind: Vec<Vec<BlindData>>,
    pub stored_type: Option<&'static str>,
}

/// `like` with these rows.
fn gathered(stream: &Stream, like: &Channel, pieces: &[Buffer<u8>]) -> Result<Channel> {
    Ok(Channel { bytes: end_to_end(stream, pieces)?, ..like.clone() })
}

impl Attachments {
    pub fn blind_of(&self, member: usize) -> &[BlindData] {
        self.blind.get(member).map_or(&[], Vec::as_slice)
    }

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
                Invalid,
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
        let channels = first.channels().iter().map(|like| gathered(stream, like, &pieces[like.name()]));
        Ok(Arc::new(Self { channels: channels.collect::<Result<_>>()?, blind, stored_type: None }))
    }
}

impl Identity {
    /// They describe voxels that a rebuild has renumbered.
    pub fn detach_all(&mut self) {
        let Attachments { channels, blind, stored_type } = &*self.attachments;
        if !channels.is_empty() || !blind.is_empty() || stored_type.is_some() {
            self.attachments = Arc::default();
        }
    }
}

impl Grids {
    /// The channels that it was loaded with or has been given.
    pub fn channels(&self) -> &[Channel] {
        &self.identity.attachments.channels
    }

    /// The channel of this name.
    pub fn channel(&self, name: &str) -> Result<&Channel> {
        self.channels().iter().find(|channel| channel.name() == name).ok_or_else(|| {
            let names: Vec<_> = self.channels().iter().map(Channel::name).collect();
            Error::Invalid(format!("there is no channel named {name:?}, only {names:?}"))
        })
    }

    /// Waits, and attaches a channel in place of any of its name, to be saved and copied with the grids until the
    /// next rebuild. It needs a row for each live voxel, and spare rows are left out.
    pub fn set_channel(&mut self, stream: &Stream, channel: Channel) -> Result<()> {
        self.device().expect_same(&channel.bytes.device())?;
        let (name, rows, voxels) = (channel.name(), channel.row_count(), self.counts(stream)?.voxels);
        require!(
            rows >= voxels as usize,
            Invalid,
            "the channel {name:?} has {rows} rows, and there are {voxels} voxels"
        );
        let channel = Channel { bytes: channel.rows(0..voxels)?, ..channel };
        let channels = &mut Arc::make_mut(&mut self.identity.attachments).channels;
        match channels.iter_mut().find(|old| old.name() == channel.name()) {
            Some(old) => *old = channel,
            None => channels.push(channel),
        }
        Ok(())
    }

    /// Detaches a channel, and gives it.
    pub fn remove_channel(&mut self, name: &str) -> Result<Channel> {
        let removed = self.channel(name)?.clone();
        Arc::make_mut(&mut self.identity.attachments).channels.retain(|channel| channel.name() != name);
        Ok(removed)
    }

    /// Fails unless each channel has a row for each of the live voxels.
    pub(crate) fn expect_channel_rows(&self, voxels: u32) -> Result<()> {
        for channel in self.channels() {
            let (name, rows) = (channel.name(), channel.row_count());
            require!(
                rows == voxels as usize,
                Invalid,
                "the channel {name:?} has {rows} rows, and a rebuild has since left {voxels} voxels; set it again"
            );
        }
        Ok(())
    }

    pub(crate) fn selected_attachments(
        &self,
        stream: &Stream,
        members: &[usize],
    ) -> Result<Arc<Attachments>> {
        let (all, mut offsets) = (&self.identity.attachments, Vec::new());
        if !all.channels.is_empty() {
            offsets = self.offsets(stream)?;
            self.expect_channel_rows(offsets[self.member_count()].voxels)?;
        }
        let selected = |channel: &Channel| {
            let pieces = members
                .iter()
                .map(|&member| channel.rows(offsets[member].voxels..offsets[member + 1].voxels));
            gathered(stream, channel, &pieces.collect::<Result<Vec<_>>>()?)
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
