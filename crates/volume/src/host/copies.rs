//! Copying members into new batches and volumes.

use std::sync::Arc;

use broadleaf_algorithms::require;
use broadleaf_device::{Buffer, Stream};
use bytemuck::pod_read_unaligned;

use super::attachments::Attachments;
use super::capacity::check_ceiling;
use super::channels::end_to_end;
use super::grid::Summary;
use super::identity::Identity;
use super::storage::Storage;
use crate::batch_view::{CopyMembers, Span};
use crate::{Contents, Error, Grids, Result, Volume, VolumeBatch};

impl VolumeBatch {
    /// Waits once, and copies the members of volumes, batches and selections, values and all, to a new batch of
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
            grids.check(stream)?;
            let identity = grids.identity_as_batch(stream)?;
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
    fn identity_as_batch(&self, stream: &Stream) -> Result<Identity> {
        let Identity { headers, names, metadata, contents, attachments, .. } = self.identity.clone();
        let mut attachments = Attachments { stored_type: None, ..Arc::unwrap_or_clone(attachments) };
        attachments.channels.iter_mut().for_each(|channel| channel.version = 0);
        let own = Identity::new(stream, &headers, names, contents, true)?;
        Ok(Identity { attachments: attachments.into(), metadata, ..own })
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
        let mut identity = self.identity_as_batch(stream)?;
        for channel in &mut Arc::make_mut(&mut identity.attachments).channels {
            channel.bytes = upload(&channel.bytes)?;
        }
        let (grid, spans) = (upload(self.grid())?, Buffer::from_slice(stream, &self.spans(host)?)?);
        let storage = Storage { grid, spans, directory: Default::default(), ..self.storage };
        Ok(Self { identity, storage, workspace: None })
    }

    /// Waits once, and gives each part with no gaps inside its members, and their spans. Fails if a part's
    /// channels are out of date, or it has a failure that nobody has read.
    pub(crate) fn packed(stream: &Stream, parts: &[&Self]) -> Result<Vec<(Self, Vec<Span>)>> {
        stream.refuse_capture("reading a result on the host")?;
        let mut pieces = Vec::new();
        for part in parts {
            part.check(stream)?;
            part.members(stream)?;
            let summary = if part.identity.is_batch { 0 } else { size_of::<Summary>() };
            pieces.extend([part.storage.spans.cast()?, part.grid().range(0..summary)?]);
        }
        let bytes = end_to_end(stream, &pieces)?.to_vec(stream)?;
        let mut unread = &bytes[..];
        let pack = |(part, pieces): (&&Self, &[Buffer<u8>])| {
            let (spans, summary);
            (spans, unread) = unread.split_at(pieces[0].len());
            (summary, unread) = unread.split_at(pieces[1].len());
            let mut spans: Vec<Span> = spans.chunks(size_of::<Span>()).map(pod_read_unaligned).collect();
            let mut packed = part.snapshot();
            packed.identity.attachments = part.current_attachments(stream)?;
            if !part.identity.is_batch {
                let summary: Summary = pod_read_unaligned(summary);
                let grid = summary.compact(stream, part.grid(), &part.identity.layout)?;
                spans[0].size = grid.len() as u64;
                (packed.storage.grid, packed.storage.spans) = (grid, Buffer::from_slice(stream, &spans)?);
            }
            Ok((packed, spans))
        };
        parts.iter().zip(pieces.chunks(2)).map(pack).collect()
    }

    fn joined(stream: &Stream, parts: &[&Grids], is_batch: bool) -> Result<Self> {
        let contents = parts.first().map_or(Contents::voxels(), |part| part.identity.contents);
        let (mut packed, mut headers, mut spans, mut next) =
            (Vec::new(), Vec::new(), Vec::new(), Span::default());
        for (part, own) in Self::packed(stream, parts)? {
            require!(
                part.identity.contents == contents,
                "the members of a batch must have one type and background, not {} and another {}",
                contents.grid_type.name(),
                part.grid_type().name()
            );
            for pair in own.windows(2) {
                spans.push(Span { size: pair[0].size, ..next });
                next.first = next.first.with_member(pair[0].first, pair[1].first);
                next.start += pair[0].size;
            }
            headers.extend(part.identity.headers.iter());
            packed.push((part, own.iter().map(|span| span.size).max().unwrap_or(0)));
        }
        check_ceiling(next.first, None)?;
        spans.push(next);
        let names = parts.iter().flat_map(|part| part.names()).cloned().collect();
        let attachments =
            Attachments::joined(stream, &packed.iter().map(|(part, _)| part).collect::<Vec<_>>())?;
        let identity = Identity {
            attachments,
            metadata: parts.iter().flat_map(|part| part.metadata()).cloned().collect(),
            ..Identity::new(stream, &headers, names, contents, is_batch)?
        };
        let any = |test: fn(&Storage) -> bool| parts.iter().any(|part| test(&part.storage));
        let (grid, spans) =
            (Buffer::for_overwrite(stream, next.start as usize)?, Buffer::from_slice(stream, &spans)?);
        let storage = Storage {
            is_foreign: any(|storage| storage.is_foreign),
            tile_voxels: parts
                .iter()
                .flat_map(|part| (0..part.member_count()).map(|member| part.storage.tile_voxels_of(member)))
                .collect(),
            root_has_values: any(|storage| storage.root_has_values),
            root_is_sorted: !any(|storage| !storage.root_is_sorted),
            ..Storage::new(grid, spans, next.first)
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
