//! The owner of the voxels or the segments along rays.

use broadleaf_algorithms::{DeviceList, Scanner, require};
use broadleaf_device::{Buffer, Input, Slice, Stream};
use broadleaf_volume::{Grids, Points, Result};

use crate::learning::rays::{RayItem, TraceRays};

/// Rays in world space, from 0 up to a length.
pub struct RayBundle<'a> {
    origins: Points<'a>,
    directions: Input<'a>,
    length: f64,
}

impl<'a> RayBundle<'a> {
    /// Rays without an end. In a batch, the origins' offsets share them out among the members.
    pub fn new(origins: impl Into<Points<'a>>, directions: impl Into<Input<'a>>) -> Self {
        Self { origins: origins.into(), directions: directions.into(), length: f64::INFINITY }
    }

    /// Ends them after so many lengths of their directions.
    pub fn max_distance(self, length: f64) -> Self {
        Self { length, ..self }
    }
}

/// For each of a number of rays, the active voxels that it passes through, in order. A voxel that it only touches is left out, and so
/// are constant tiles, which have no indices.
///
/// It grows and overflows as every [`DeviceList`] does, so no list is ever cut. A ray that is not finite is an error.
#[derive(derive_more::Deref, derive_more::DerefMut)]
pub struct RayLists {
    /// Its columns are the times and the items.
    #[deref]
    #[deref_mut]
    list: DeviceList,
    scanner: Scanner,
}

impl RayLists {
    /// Empty lists for so many rays.
    pub fn new(stream: &Stream, rays: usize) -> Result<Self> {
        let list = DeviceList::of_columns(stream, None, [size_of::<[f64; 2]>(), size_of::<RayItem>()])?
            .calling_items("items along the rays")
            .skipping("ray", "is not finite");
        Ok(Self { list, scanner: Scanner::new(stream, rays)? })
    }

    /// Replaces the lists with an item for each voxel. Capturable.
    pub fn voxels_along_rays(&mut self, stream: &Stream, grids: &Grids, rays: &RayBundle<'_>) -> Result<()> {
        self.find(stream, grids, rays, false)
    }

    /// Replaces them with an item for each run of voxels without a gap. Capturable.
    pub fn segments_along_rays(
        &mut self,
        stream: &Stream,
        grids: &Grids,
        rays: &RayBundle<'_>,
    ) -> Result<()> {
        self.find(stream, grids, rays, true)
    }

    fn find(&mut self, stream: &Stream, grids: &Grids, rays: &RayBundle<'_>, joins: bool) -> Result<()> {
        let (count, length, ways) = (self.offsets().len() - 1, rays.length, rays.directions.table()?);
        require!(length >= 0.0, "the greatest distance cannot be {length}");
        let origins = grids.resolve(stream, &rays.origins)?;
        for table in [origins.positions, ways] {
            let is_sound = (table.rows() as usize, table.columns()) == (count, 3)
                && (count == 0 || table.scalar().is_float());
            require!(is_sound, "the origins and the directions must each be {count} rows of three floats");
        }
        let (directions, view, scanner) =
            (rays.directions.resolve(stream)?, grids.members(stream)?, &self.scanner);
        let has_values = grids.grid_type().components().is_some();
        Ok(self.list.fill(stream, &[grids.monitor()], |list| {
            let kernel = TraceRays {
                grids: view,
                origins,
                directions,
                sums: scanner.view(),
                list,
                length,
                joins,
                writes: false,
                has_values,
            };
            stream.launch(count, kernel)?;
            scanner.run_with(stream, Slice::empty(), list)?;
            Ok(stream.launch(count, TraceRays { writes: true, ..kernel })?)
        })?)
    }

    /// Each ray's first item, and then the number of items.
    pub fn offsets(&self) -> &Buffer<u32> {
        self.scanner.sums()
    }

    /// Where the ray enters and leaves each item, in lengths of its direction; and spare room.
    pub fn times(&self) -> Buffer<[f64; 2]> {
        self.list.column(0)
    }

    /// Each item's voxel, and spare room.
    pub fn items(&self) -> Buffer<RayItem> {
        self.list.column(1)
    }
}
