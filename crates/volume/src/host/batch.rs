//! Many volumes in one buffer.

use std::ops::Range;
use std::sync::Arc;

use broadleaf_device::{Buffer, Input, Stream};

use super::attachments::Attachments;
use super::capacity::check_ceiling;
use super::error::require;
use super::grid::Summary;
use super::grids::{Selection, Storage, derefs_to_grids};
use super::identity::Identity;
use crate::batch_view::{CopyMembers, Span};
use crate::*;

/// Any number of volumes of one type, each a valid NanoVDB grid with its own transform, end to end in one
/// buffer. They share one capacity and one status, and no operation's launches grow with their number.
///
/// Arrays that go with a batch are jagged: flat, with the [`offsets`](Grids::offsets) of the members. Most of
/// its methods are those of [`Grids`].
#[derive(Debug)]
pub struct VolumeBatch(pub(crate) Grids);

derefs_to_grids!(VolumeBatch);

impl VolumeBatch {
    /// Builds one member for each of `transforms`, which stand in for that of the options. The points
    /// need [`offsets`](Points::offsets). Not capturable.
    pub fn from_points<'a>(
        stream: &Stream,
        points: impl Into<Points<'a>>,
        transforms: &[Transform],
        options: &VolumeOptions,
    ) -> Result<Self> {
        Grids::of_points(stream, options.identity(stream, Some(transforms))?, &points.into(), options)
            .map(Self)
    }

    /// [`Volume::from_box`] for each of `transforms`.
    pub fn from_box(
        stream: &Stream,
        bounds: BoundingBox,
        transforms: &[Transform],
        options: &VolumeOptions,
    ) -> Result<Self> {
        Self::from_mask(stream, bounds, Input::absent(), transforms, options)
    }

    /// [`Volume::from_mask`] for each of `transforms`, with the members' masks one after another.
    pub fn from_mask<'a>(
        stream: &Stream,
        bounds: BoundingBox,
        mask: impl Into<Input<'a>>,
        transforms: &[Transform],
        options: &VolumeOptions,
    ) -> Result<Self> {
        Grids::of_box(stream, options.identity(stream, Some(transforms))?, bounds, &mask.into(), options)
            .map(Self)
    }

    /// [`Volume::apply`] for every member.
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
            require!(member < count, Invalid, "there is no member {member} in a batch of {count}");
        }
        let capacity = self.bound_on(stream, members)?;
        check_ceiling(capacity, None)?;
        let chosen: Vec<_> = members
            .iter()
            .map(|&member| earlier.map_or(member as u32, |earlier| earlier.chosen[member]))
            .collect();
        let selection = Selection {
            all_spans: earlier.map_or(&self.storage.spans, |earlier| &earlier.all_spans).clone(),
            stored: Buffer::from_slice(stream, &chosen)?,
            chosen,
            _hold: self.grid().hold(),
        };
        let (transforms, names): (Vec<_>, Vec<_>) =
            members.iter().map(|&member| (self.transforms()[member], self.names()[member].clone())).unzip();
        let headers = super::options::headers(&transforms, &names, self.identity.contents)?;
        let own = Identity::new(stream, &headers, names.into(), self.identity.contents, true)?;
        let (state, generation) = (self.identity.state.clone(), self.identity.generation);
        let identity =
            Identity { state, generation, attachments: self.selected_attachments(stream, members)?, ..own };
        let tile_voxels = members.iter().map(|&member| self.storage.tile_voxels.of(member)).collect();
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
            return Ok(members.iter().fold(Counts::default(), |sum, &member| {
                let own = offsets[member + 1].zip(offsets[member], |_, next, first| next - first);
                sum.zip(own, |_, sum, own| sum.saturating_add(own))
            }));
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
            Invalid,
            "a batch of {} has no members {members:?}",
            self.member_count()
        );
        self.select(stream, &members.collect::<Vec<_>>())
    }

    /// Waits, and copies the members of volumes, batches and selections, values and all, to a new batch of
    /// exact size. They must be of one type and background, and have the same channels.
    pub fn concatenate(stream: &Stream, parts: &[&Grids]) -> Result<Self> {
        Grids::joined(stream, parts, true).map(Self)
    }

    /// [`concatenate`](Self::concatenate) for volumes that are no longer needed. A lone one of exact size is not copied.
    pub fn from_volumes(stream: &Stream, mut volumes: Vec<Volume>) -> Result<Self> {
        if let [lone] = &volumes[..]
            && !lone.is_rebuildable()
            && lone.device() == stream.device()
        {
            let Volume(grids) = volumes.remove(0);
            let identity =
                grids.identity_as_batch(stream, Attachments::clone(&grids.identity.attachments))?;
            return Ok(Self(Grids { identity, ..grids }));
        }
        Self::concatenate(stream, &volumes.iter().map(|volume| &**volume).collect::<Vec<_>>())
    }

    /// Waits, and copies the members to a batch of their own, without spare capacity.
    pub fn compact(&self, stream: &Stream) -> Result<Self> {
        Self::concatenate(stream, &[self])
    }

    /// Waits, and copies one member to a volume.
    pub fn member(&self, stream: &Stream, member: usize) -> Result<Volume> {
        Grids::joined(stream, &[&*self.select(stream, &[member])?], false).map(Volume)
    }
}

impl Grids {
    fn identity_as_batch(&self, stream: &Stream, attachments: Attachments) -> Result<Identity> {
        let Identity { names, contents, .. } = &self.identity;
        let attachments = Arc::new(Attachments { stored_type: None, ..attachments });
        Ok(Identity {
            attachments,
            ..Identity::new(stream, &self.headers()?, names.clone(), *contents, true)?
        })
    }

    /// A batch of exact size that the CPU's `host` stream made, on the device of `stream`.
    pub(crate) fn uploaded(self, host: &Stream, stream: &Stream) -> Result<Self> {
        if !stream.device().is_cuda() {
            return Ok(self);
        }
        let upload = |bytes: &Buffer<u8>| {
            const PIECE: usize = 1 << 26;
            let copy = Buffer::for_overwrite(stream, bytes.len())?;
            for first in (0..bytes.len()).step_by(PIECE) {
                let piece = first..bytes.len().min(first + PIECE);
                copy.range(piece.clone())?.write(stream, &bytes.range(piece)?.to_vec(host)?)?;
            }
            Ok::<_, Error>(copy)
        };
        let mut attachments = Attachments::clone(&self.identity.attachments);
        for channel in &mut attachments.channels {
            channel.bytes = upload(&channel.bytes)?;
        }
        let (grid, spans) = (upload(self.grid())?, Buffer::from_slice(stream, &self.spans(host)?)?);
        Ok(Self {
            identity: self.identity_as_batch(stream, attachments)?,
            storage: Storage { grid, spans, ..self.storage },
            workspace: None,
        })
    }

    pub(crate) fn headers(&self) -> Result<Vec<crate::layout::GridHeader>> {
        super::options::headers(self.transforms(), self.names(), self.identity.contents)
    }

    /// The same members with no gaps inside them, and their spans.
    pub(crate) fn packed(&self, stream: &Stream) -> Result<(Self, Vec<Span>)> {
        let (mut packed, mut spans) = (self.snapshot(), self.spans(stream)?);
        if !self.identity.is_batch {
            let grid =
                Summary::read(stream, self.grid())?.compact(stream, self.grid(), &self.identity.layout)?;
            spans[0].size = grid.len() as u64;
            (packed.storage.grid, packed.storage.spans) = (grid, Buffer::from_slice(stream, &spans)?);
        }
        Ok((packed, spans))
    }

    fn joined(stream: &Stream, parts: &[&Grids], is_batch: bool) -> Result<Self> {
        let contents = parts.first().map_or(Contents::voxels(), |part| part.identity.contents);
        let (mut packed, mut headers, mut spans, mut next) =
            (Vec::new(), Vec::new(), Vec::new(), Span::default());
        for part in parts {
            require!(
                part.identity.contents == contents,
                Invalid,
                "the members of a batch must have one type and background, not {} and another {}",
                contents.grid_type.name(),
                part.grid_type().name()
            );
            let (part, own) = part.packed(stream)?;
            for pair in own.windows(2) {
                spans.push(Span { size: pair[0].size, ..next });
                let counts = pair[1].first.zip(pair[0].first, |_, next, own| next - own);
                (next.first, next.start) = (
                    next.first.zip(counts, |_, sum, own| sum.saturating_add(own)),
                    next.start + pair[0].size,
                );
            }
            headers.extend(part.headers()?);
            packed.push((part, own.iter().map(|span| span.size).max().unwrap_or(0)));
        }
        check_ceiling(next.first, None)?;
        spans.push(next);
        let names = parts.iter().flat_map(|part| part.names()).cloned().collect();
        let attachments = Attachments::joined(stream, parts)?;
        let identity =
            Identity { attachments, ..Identity::new(stream, &headers, names, contents, is_batch)? };
        let any = |test: fn(&Storage) -> bool| parts.iter().any(|part| test(&part.storage));
        let storage = Storage {
            grid: Buffer::for_overwrite(stream, next.start as usize)?,
            spans: Buffer::from_slice(stream, &spans)?,
            capacity: next.first,
            policy: None,
            is_foreign: any(|storage| storage.is_foreign),
            tile_voxels: parts
                .iter()
                .flat_map(|part| (0..part.member_count()).map(|member| part.storage.tile_voxels.of(member)))
                .collect(),
            root_is_sorted: !any(|storage| !storage.root_is_sorted),
            selection: None,
        };
        let mut first_member = 0;
        for (part, largest) in &packed {
            let (source, pieces) = (part.members(stream)?, (largest >> 18).clamp(1, 4096) as u32);
            stream.launch_blocks(
                part.member_count() * pieces as usize,
                CopyMembers { source, target: identity.view(&storage), first_member, pieces },
            )?;
            first_member += source.member_count();
        }
        Ok(Self { identity, storage, workspace: None })
    }
}
