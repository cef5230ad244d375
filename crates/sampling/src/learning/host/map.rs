//! Which voxels of two grids a window pairs, and pooling over those.

use std::marker::PhantomData;

use broadleaf_algorithms::require;
use broadleaf_device::product::ROWS;
use broadleaf_device::{Buffer, SliceMut, Stream};
use broadleaf_volume::{Grids, Result};

use super::features::{Features, Format};
use super::window::{Way, Window};
use crate::learning::pool::{Pool, Pooling};
use crate::learning::table::{FillTable, Stamp, Table};

struct Stored {
    indices: Buffer<u32>,
    stamp: Buffer<Stamp>,
}

/// The pairs of voxels, member by member, that a window makes between a fine grid and a coarse one, which may be the same.
///
/// Its tables are made on first use, and again on the device after either grid is rebuilt, so every call can be captured. Once a grid
/// has moved to other memory, calls fail, and it takes a new map.
pub struct KernelMap {
    fine: Grids,
    coarse: Grids,
    window: Window,
    /// Whether the table from the coarse side serves the fine one too.
    is_symmetric: bool,
    tables: [Option<Stored>; 3],
}

impl KernelMap {
    /// The coarse grid's voxels must be the stride times as large. It launches nothing.
    pub fn new(fine: &Grids, coarse: &Grids, window: Window) -> Result<Self> {
        fine.device().expect_same(&coarse.device())?;
        window.check()?;
        let members = [fine.member_count(), coarse.member_count()];
        require!(
            members[0] == members[1],
            "one grid has {} members, and the other {}",
            members[0],
            members[1]
        );
        let window = window.between(fine.transforms(), coarse.transforms())?;
        let is_symmetric = window.is_symmetric() && std::ptr::eq(fine, coarse);
        Ok(Self {
            fine: fine.snapshot(),
            coarse: coarse.snapshot(),
            window,
            is_symmetric,
            tables: [None, None, None],
        })
    }

    /// The number of taps.
    pub fn taps(&self) -> usize {
        self.window.reach(Way::Coarse).taps.iter().product::<u32>() as usize
    }

    /// The grid that a way's table has the rows of, and the other.
    fn ends(&self, way: Way) -> [&Grids; 2] {
        if way == Way::Coarse { [&self.coarse, &self.fine] } else { [&self.fine, &self.coarse] }
    }

    /// Checks the features of both ends, and brings the table up to date.
    pub(super) fn table(
        &mut self,
        stream: &Stream,
        way: Way,
        [own, other]: [(&str, &Features); 2],
    ) -> Result<Table<'_>> {
        // The input is named first, since a result is often sized by it.
        for (grids, (what, features)) in self.ends(way).into_iter().zip([own, other]).rev() {
            stream.device().expect_same(&grids.device())?;
            require!(
                !grids.grid().is_retired(),
                "the map is stale: one of its grids has moved to new memory"
            );
            features.expect_voxels_of(stream, what, grids)?;
        }
        let is_flipped = self.is_symmetric && way == Way::Fine;
        let way = if is_flipped { Way::Coarse } else { way };
        let reach = self.window.reach(way);
        let (rows, count) =
            (self.ends(way)[0].capacity().voxels.next_multiple_of(ROWS), reach.taps.iter().product::<u32>());
        if self.tables[way as usize].is_none() {
            self.tables[way as usize] = Some(stream.outside_capture(|stream| {
                Ok(Stored {
                    indices: Buffer::for_overwrite(stream, rows as usize * count as usize)?,
                    stamp: Buffer::zeros(stream, 1)?,
                })
            })?);
        }
        let (Stored { indices, stamp }, [own, other]) =
            (self.tables[way as usize].as_ref().expect("it was just made"), self.ends(way));
        let table =
            Table { indices: indices.slice_mut(), stamp: stamp.slice_mut(), rows, taps: count, is_flipped };
        let _alone = stamp.exclusively();
        stream.launch_blocks(
            (rows / ROWS) as usize,
            FillTable { own: own.members(stream)?, other: other.members(stream)?, table, reach },
        )?;
        Ok(table)
    }

    /// Combines the fine voxels of each coarse voxel's window. [`Pooling::Max`] also gives `winners`, for each number of the result,
    /// the fine voxel that it came from, or `u32::MAX`.
    pub fn pool(
        &mut self,
        stream: &Stream,
        pooling: Pooling,
        fine: &Features,
        winners: Option<&Buffer<u32>>,
        out: &Features,
    ) -> Result<()> {
        require!(winners.is_none() || pooling == Pooling::Max, "only a maximum has winners");
        self.combine(stream, (Way::Coarse, pooling), fine, winners, out)
    }

    /// Gives each fine voxel the sum of the coarse voxels whose windows hold it: the transpose of [`Pooling::Sum`]. With the
    /// `winners` of a maximum, it is the transpose of that.
    pub fn upsample(
        &mut self,
        stream: &Stream,
        coarse: &Features,
        winners: Option<&Buffer<u32>>,
        out: &Features,
    ) -> Result<()> {
        self.combine(stream, (Way::FinePacked, Pooling::Sum), coarse, winners, out)
    }

    fn combine(
        &mut self,
        stream: &Stream,
        (way, pooling): (Way, Pooling),
        input: &Features,
        winners: Option<&Buffer<u32>>,
        out: &Features,
    ) -> Result<()> {
        out.expect("result", input.format, [out.rows, input.channels])?;
        out.expect_apart([input])?;
        let numbers = if way == Way::Coarse { out.rows } else { input.rows } * out.channels;
        require!(
            winners.is_none_or(|winners| winners.len() == numbers),
            "there must be {numbers} winners, one for each coarse number"
        );
        let table = self.table(stream, way, [("result", out), ("features", input)])?;
        let (items, winners) =
            (out.rows.div_ceil(ROWS as usize), winners.map_or(SliceMut::empty(), Buffer::slice_mut));
        let (format, input, out) = (out.format, input.view(), out.view());
        Ok(match format {
            Format::Float64 => stream
                .launch_blocks(items, Pool::<f64> { table, input, out, winners, pooling, sum: PhantomData }),
            _ => stream
                .launch_blocks(items, Pool::<f32> { table, input, out, winners, pooling, sum: PhantomData }),
        }?)
    }
}
