//! What stays the same when grids move to new memory.

use std::sync::Arc;

use broadleaf_algorithms::{Monitor, Record, Subject, require};
use broadleaf_device::{Buffer, Slice, Stream};

use super::attachments::Attachments;
use super::metadata::Metadata;
use super::storage::Storage;
use crate::build::{Leaf, Template};
use crate::layout::{GridHeader, Levels, NodeLayout};
use crate::transform::Map;
use crate::{BatchView, Contents, Counts, GridClass, GridType, Result, Transform};

/// A leaf's scratch record has these bits for its member.
pub(crate) const MOST_MEMBERS: usize = 1 << (u32::BITS - Leaf::COUNT_BITS);

/// A graph can have run any kind of build.
const INPUT: Subject = Subject { item: "point, triangle or ray", fault: "is not finite, or is out of range" };

#[derive(Clone)]
pub(crate) struct Identity {
    /// As each build writes them, but for the sizes.
    pub headers: Arc<[GridHeader]>,
    pub names: Arc<[String]>,
    pub metadata: Arc<[Metadata]>,
    pub transforms: Arc<[Transform]>,
    pub contents: Contents,
    pub layout: NodeLayout,
    /// A batch's members lie end to end, even where it is rebuildable.
    pub is_batch: bool,
    /// See [`Grids::is_from_coords`](crate::Grids::is_from_coords).
    pub is_from_coords: bool,
    pub templates: Buffer<Template>,
    pub maps: Buffer<Map>,
    pub monitor: Monitor,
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
            "a batch can have {MOST_MEMBERS} members, not {}",
            headers.len()
        );

        // One allocation and one copy, because a small build spends most of its time on such calls.
        let templates: Vec<_> = headers.iter().map(|&header| contents.template(header)).collect();
        let maps: Vec<_> = headers.iter().map(|header| header.map).collect();
        let parts: [&[u8]; 3] =
            [bytemuck::cast_slice(&templates), bytemuck::cast_slice(&maps), &[0; size_of::<Record>()]];
        let (memory, state) = (Buffer::from_slice(stream, &parts.concat())?, parts[0].len() + parts[1].len());
        Ok(Self {
            headers: headers.into(),
            names,
            metadata: headers.iter().map(|_| Metadata::new()).collect(),
            transforms: maps.iter().copied().map(Transform::of).collect(),
            contents,
            layout: NodeLayout::of(contents.grid_type),
            is_batch,
            is_from_coords: false,
            templates: memory.range(0..parts[0].len())?.cast()?,
            maps: memory.range(parts[0].len()..state)?.cast()?,
            monitor: Monitor::over(memory.range(state..memory.len())?.cast()?, INPUT),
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
            status: self.monitor.reporter(),
            directory: Slice::empty(),
            layout: self.layout,
            root_is_sorted: storage.root_is_sorted,
        }
    }

    /// Whether a member is a level set, whose inside a rebuild has to keep.
    pub fn has_inside(&self, storage: &Storage) -> bool {
        storage.is_foreign
            && matches!(self.contents.grid_type, GridType::F32 | GridType::F64)
            && self.headers.iter().any(|header| header.class == GridClass::LevelSet as u32)
    }
}
