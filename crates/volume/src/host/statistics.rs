//! What valued grids say about their values: their class, their active voxels, their range and their inside.

use broadleaf_algorithms::require;
use broadleaf_device::{BlockKernel, Buffer, Input, ScalarType, SliceMut, Stream, Table};
use bytemuck::pod_read_unaligned;

use crate::inside::FillInside;
use crate::layout::ROOT;
use crate::statistics::{CopyActive, Summarize};
use crate::{BoundingBox, Error, GridClass, Grids, Result, Value};

fn bounds_in(root: &[u8]) -> Option<BoundingBox> {
    Some(pod_read_unaligned::<BoundingBox>(&root[..size_of::<BoundingBox>()]))
        .filter(|bounds| !bounds.is_empty())
}

impl Grids {
    /// What each member's values mean.
    pub fn classes(&self) -> Vec<GridClass> {
        self.identity
            .headers
            .iter()
            .map(|header| GridClass::ALL.get(header.class as usize).copied().unwrap_or_default())
            .collect()
    }

    /// The type and the count of the numbers in a value. Fails for an index grid.
    pub(super) fn components(&self) -> Result<(ScalarType, u32)> {
        let (components, name) = (self.grid_type().components(), self.grid_type().name());
        components.ok_or_else(|| Error::Invalid(format!("the grid's type is {name}, so it has no values")))
    }

    /// Works out each node's bounding box and, for single numbers, its least and greatest active value, which NanoVDB's renderers
    /// use. A store or a rebuild makes the grid say that it has none. Capturable.
    pub fn update_statistics(&self, stream: &Stream) -> Result<()> {
        let (scalar, components) = self.components()?;
        let (grids, room) = (self.members(stream)?, self.capacity());
        require!(
            self.storage.selection.is_none(),
            "a selection has no statistics of its own; compact it first"
        );
        let items = [
            room.leaves.div_ceil(Summarize::THREADS),
            room.lower_nodes,
            room.upper_nodes,
            grids.member_count(),
        ];
        for (level, items) in (0..).zip(items) {
            stream.launch_blocks(
                items as usize,
                Summarize { grids, level, scalar, is_scalar: components == 1 },
            )?;
        }
        Ok(())
    }

    /// Updates the statistics, waits, and gives each member's least and greatest active value. NaN is passed over. A member with no
    /// active voxel has `None`.
    pub fn value_ranges<T: Value + PartialOrd>(&self, stream: &Stream) -> Result<Vec<Option<[T; 2]>>> {
        self.expect_values::<T>()?;
        require!(self.components()?.1 == 1, "vectors have no least and greatest");
        self.update_statistics(stream)?;
        let start = self.identity.layout.background as usize + size_of::<T>();
        let range_of = |root: &Vec<u8>| {
            bounds_in(root).map(|_| pod_read_unaligned(&root[start..start + 2 * size_of::<T>()]))
        };
        Ok(self.roots(stream)?.iter().map(range_of).collect())
    }

    /// Waits, and gives the box of each member's active voxels, or `None` if it has none.
    pub fn bounding_boxes(&self, stream: &Stream) -> Result<Vec<Option<BoundingBox>>> {
        Ok(self.roots(stream)?.iter().map(|root| bounds_in(root)).collect())
    }

    fn roots(&self, stream: &Stream) -> Result<Vec<Vec<u8>>> {
        self.check(stream)?;
        let root = |start: usize| {
            self.grid().range(start + ROOT..start + self.identity.layout.tile(0))?.to_vec(stream)
        };
        self.spans(stream)?[..self.member_count()].iter().map(|span| Ok(root(span.start as usize)?)).collect()
    }

    fn copy_active(
        &self,
        stream: &Stream,
        rows: usize,
        given: Table<'_>,
        wanted: SliceMut<'_, u8>,
    ) -> Result<()> {
        self.components()?;
        self.expect_voxel_rows(stream, "mask", rows)?;
        Ok(stream.launch(rows / 32, CopyActive { grids: self.members(stream)?, given, wanted })?)
    }

    /// Waits, and gives 1 or 0 for each voxel index of a valued grid: whether that voxel is active.
    pub fn active(&self, stream: &Stream) -> Result<Buffer<u8>> {
        let mask = Buffer::for_overwrite(stream, self.live(stream)?.voxels as usize)?;
        self.active_into(stream, &mask).map(|()| mask)
    }

    /// [`active`](Self::active) into a buffer, which in a capture needs an item for each voxel of the capacity.
    pub fn active_into(&self, stream: &Stream, mask: &Buffer<u8>) -> Result<()> {
        self.copy_active(stream, mask.len(), Table::absent(), mask.slice_mut())
    }

    /// Makes active just those voxels of a valued grid whose entry, by voxel index, is not zero, and updates the statistics.
    /// Values and indices stay. Capturable.
    pub fn set_active<'a>(&mut self, stream: &Stream, mask: impl Into<Input<'a>>) -> Result<()> {
        let mask = mask.into();
        require!(self.storage.selection.is_none(), "a selection cannot be changed; compact it first");
        let given = mask.resolve_integers(stream, "mask", mask.table()?.rows())?;
        self.copy_active(stream, given.rows() as usize, given, SliceMut::empty())?;
        self.storage.is_foreign = true;
        self.update_statistics(stream)
    }

    /// For a float level set whose leaves hold a band without gaps: gives each constant tile minus the background if it is inside
    /// that band and else the background, and updates the statistics. Capturable.
    #[doc(hidden)]
    pub fn fill_inside(&mut self, stream: &Stream) -> Result<()> {
        self.expect_values::<f32>()?;
        self.storage.is_foreign = true;
        let (grids, room) = (self.members(stream)?, self.capacity());
        stream.launch_blocks(room.lower_nodes as usize, FillInside { grids, is_upper: false })?;
        stream.launch_blocks(4 * room.upper_nodes as usize, FillInside { grids, is_upper: true })?;
        // With fewer leaves than cover the sides of an upper node, no solid can fill one.
        if room.leaves >= 6 * 512 * 512 {
            self.monitor().defer();
        }
        self.update_statistics(stream)
    }
}
