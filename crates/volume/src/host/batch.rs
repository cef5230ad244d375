//! Many volumes in one buffer.

use std::ops::Range;
use std::sync::Arc;

use broadleaf_algorithms::require;
use broadleaf_device::{Buffer, Input, Stream};

use super::capacity::check_ceiling;
use super::identity::Identity;
use super::stages::{Drawing, Source};
use super::storage::{Selection, Storage};
use crate::{BoundingBox, Counts, Grids, Operation, Points, Result, Transform, VolumeOptions};

/// Any number of volumes of one type, each a valid NanoVDB grid with its own transform, end to end in one
/// buffer. They share one capacity and one status, and no operation's launches grow with their number.
///
/// Arrays that go with a batch are jagged: flat, with the [`offsets`](Grids::offsets) of the members. Most of
/// its methods are those of [`Grids`].
#[derive(Debug, derive_more::Deref, derive_more::DerefMut)]
pub struct VolumeBatch(pub(crate) Grids);

impl VolumeBatch {
    /// Builds one member for each of `transforms`, which stand in for that of the options. The points
    /// need [`offsets`](Points::offsets). Not capturable.
    pub fn from_points<'a>(
        stream: &Stream,
        points: impl Into<Points<'a>>,
        transforms: &[Transform],
        options: &VolumeOptions,
    ) -> Result<Self> {
        let identity = options.identity(stream, Some(transforms))?;
        Grids::build(stream, &identity, points.into().source(stream, &identity)?, options).map(Self)
    }

    /// [`Volume::from_box`](crate::Volume::from_box) for each of `transforms`.
    pub fn from_box(
        stream: &Stream,
        bounds: BoundingBox,
        transforms: &[Transform],
        options: &VolumeOptions,
    ) -> Result<Self> {
        Self::from_mask(stream, bounds, Input::absent(), transforms, options)
    }

    /// [`Volume::from_mask`](crate::Volume::from_mask) for each of `transforms`, with the members' masks one after another.
    pub fn from_mask<'a>(
        stream: &Stream,
        bounds: BoundingBox,
        mask: impl Into<Input<'a>>,
        transforms: &[Transform],
        options: &VolumeOptions,
    ) -> Result<Self> {
        Grids::of_box(stream, Some(transforms), bounds, &mask.into(), options).map(Self)
    }

    /// [`Volume::from_drawing`](crate::Volume::from_drawing) with a member for each of `transforms`.
    #[doc(hidden)]
    pub fn from_drawing(
        stream: &Stream,
        drawing: &Drawing<'_>,
        transforms: &[Transform],
        options: &VolumeOptions,
    ) -> Result<Self> {
        Grids::build(stream, &options.identity(stream, Some(transforms))?, Source::Drawn(drawing), options)
            .map(Self)
    }

    /// [`Volume::apply`](crate::Volume::apply) for every member.
    pub fn apply(&self, stream: &Stream, operation: &Operation<'_>) -> Result<Self> {
        self.derive(stream, operation).map(Self)
    }

    /// A view of some members, in any order and any number of times, which copies no grid and follows this
    /// batch's rebuilds. While it lives, the batch grows only by [`reserve`](Grids::reserve), which makes
    /// it stale. It has a copy of its members' rows of any channels. It may wait, and is not capturable.
    pub fn select(&self, stream: &Stream, members: &[usize]) -> Result<Self> {
        stream.device().expect_same(&self.device())?;
        let (count, earlier) = (self.member_count(), self.storage.selection.as_deref());
        for &member in members {
            require!(member < count, "there is no member {member} in a batch of {count}");
        }
        let capacity = self.bound_on(stream, members)?;
        check_ceiling(capacity, None)?;
        let chosen: Vec<_> = members
            .iter()
            .map(|&member| earlier.map_or(member as u32, |earlier| earlier.chosen[member]))
            .collect();
        let selection = Selection {
            all_spans: earlier.map_or(&self.storage.spans, |earlier| &earlier.all_spans).clone(),
            batch_capacity: earlier.map_or(self.capacity(), |earlier| earlier.batch_capacity),
            stored: Buffer::from_slice(stream, &chosen)?,
            chosen,
            _hold: self.grid().hold(),
        };
        let (headers, names): (Vec<_>, Vec<_>) = members
            .iter()
            .map(|&member| (self.identity.headers[member], self.names()[member].clone()))
            .unzip();
        let own = Identity::new(stream, &headers, names.into(), self.identity.contents, true)?;
        let attachments = self.selected_attachments(stream, members)?;
        let metadata = members.iter().map(|&member| self.metadata()[member].clone()).collect();
        let identity = Identity { monitor: self.monitor().clone(), attachments, metadata, ..own };
        let tile_voxels = members.iter().map(|&member| self.storage.tile_voxels_of(member)).collect();
        let (spans, selection) = (Buffer::zeros(stream, members.len() + 1)?, Some(Arc::new(selection)));
        Ok(Self(Grids {
            identity,
            storage: Storage { spans, capacity, selection, tile_voxels, ..self.storage.clone() },
            workspace: None,
        }))
    }

    /// The most that these members can have between them.
    fn bound_on(&self, stream: &Stream, members: &[usize]) -> Result<Counts> {
        if self.storage.policy.is_none() {
            let offsets = self.offsets(stream)?;
            let add = |sum: Counts, &member: &usize| sum.with_member(offsets[member], offsets[member + 1]);
            return Ok(members.iter().fold(Counts::default(), add));
        }
        // A rebuild can give any one member all the room.
        let mut repeats = vec![0u32; self.member_count()];
        members.iter().for_each(|&member| repeats[member] += 1);
        let most = repeats.into_iter().max().unwrap_or(0);
        Ok(self.capacity().zip(Counts::default(), |_, room, _| room.saturating_mul(most)))
    }

    /// [`select`](Self::select) for a range of members.
    pub fn slice(&self, stream: &Stream, members: Range<usize>) -> Result<Self> {
        require!(
            members.end <= self.member_count(),
            "a batch of {} has no members {members:?}",
            self.member_count()
        );
        self.select(stream, &members.collect::<Vec<_>>())
    }
}
