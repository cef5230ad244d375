//! What stays the same when grids move to new memory.

use std::sync::Arc;

use broadleaf_device::{Buffer, Stream};

use super::attachments::Attachments;
use super::error::require;
use super::grids::Storage;
use crate::build::{Leaf, Template};
use crate::layout::{GridHeader, Levels, NodeLayout};
use crate::status::State;
use crate::transform::Map;
use crate::{BatchView, Contents, Counts, KERNELS, Result, Status, Transform};

/// A leaf's scratch record has these bits for its member.
pub(crate) const MOST_MEMBERS: usize = 1 << (u32::BITS - Leaf::COUNT_BITS);

#[derive(Clone)]
pub(crate) struct Identity {
    pub names: Arc<[String]>,
    pub transforms: Arc<[Transform]>,
    pub contents: Contents,
    pub layout: NodeLayout,
    /// A batch's members lie end to end, even where it is rebuildable.
    pub is_batch: bool,
    pub templates: Buffer<Template>,
    pub maps: Buffer<Map>,
    pub state: Buffer<State>,
    pub generation: u32,
    pub first_status: Status,
    pub attachments: Arc<Attachments>,
}

impl Identity {
    /// `headers` have the members' maps, and the starts of their names.
    pub fn new(
        stream: &Stream,
        headers: &[GridHeader],
        names: Arc<[String]>,
        contents: Contents,
        is_batch: bool,
    ) -> Result<Self> {
        stream.refuse_capture("creating a volume")?;
        require!(
            headers.len() <= MOST_MEMBERS,
            Invalid,
            "a batch can have {MOST_MEMBERS} members, not {}",
            headers.len()
        );
        KERNELS.prepare(&stream.device())?;

        // One allocation and one copy, because a small build spends most of its time on such calls.
        let templates: Vec<_> = headers.iter().map(|&header| contents.template(header)).collect();
        let maps: Vec<_> = headers.iter().map(|header| header.map).collect();
        let parts: [&[u8]; 3] =
            [bytemuck::cast_slice(&templates), bytemuck::cast_slice(&maps), &[0; size_of::<State>()]];
        let (memory, state) = (Buffer::from_slice(stream, &parts.concat())?, parts[0].len() + parts[1].len());
        Ok(Self {
            names,
            transforms: maps.iter().copied().map(Transform::of).collect(),
            contents,
            layout: NodeLayout::of(contents.grid_type),
            is_batch,
            templates: memory.range(0..parts[0].len())?.cast()?,
            maps: memory.range(parts[0].len()..state)?.cast()?,
            state: memory.range(state..memory.len())?.cast()?,
            generation: 0,
            first_status: Status::default(),
            attachments: Arc::default(),
        })
    }

    /// The bytes of all members with this much room. Each has a header and a root even if it is empty.
    pub fn grid_size(&self, capacity: Counts) -> usize {
        Levels::with_room(&self.layout, capacity.upper_nodes, capacity).end - self.layout.tile(0)
            + self.transforms.len() * self.layout.tile(0)
    }

    pub fn view<'a>(&'a self, storage: &'a Storage) -> BatchView<'a> {
        BatchView {
            grid: storage.grid.slice_mut(),
            spans: storage.spans.slice_mut(),
            state: self.state.slice_mut(),
            layout: self.layout,
            generation: self.generation,
            root_is_sorted: storage.root_is_sorted,
        }
    }

    pub fn status(&self, stream: &Stream) -> Result<Status> {
        Ok(self.state.get(stream, 0)?.status)
    }
}
