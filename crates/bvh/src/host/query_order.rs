//! Sorting queries along the curve.

use std::sync::Arc;

use broadleaf_algorithms::{Kept, Reporter};
use broadleaf_device::{SliceMut, Sorter, Stream, Table};

use crate::Result;
use crate::boxes::BoxSource;
use crate::tree::CurveOrder;

/// Sorts a structure's queries, so that neighbouring threads walk the same nodes.
#[derive(Default)]
pub struct QueryOrder(Kept<CurveOrder>);

impl QueryOrder {
    /// From this many queries on, sorting them saves more time than it takes.
    const MANY: usize = 1 << 16;

    /// The order of these points, or `None` if they are best taken as they come. A structure must have groups in all its
    /// queries or in none, and run one at a time.
    pub fn of(
        &self,
        stream: &Stream,
        points: Table<'_>,
        groups: Table<'_>,
    ) -> Result<Option<Arc<CurveOrder>>> {
        let rows = points.rows() as usize;
        if !(Self::MANY..=Sorter::LIMIT).contains(&rows) {
            return Ok(None);
        }
        stream.expect_kernels(&["BoxKeys SortCrowdedBoxes", Sorter::KERNELS]);
        let group_bytes = if groups.is_absent() { 0 } else { size_of::<i32>() };
        let order = self.0.with_room(stream, [rows, Sorter::LIMIT], |stream, room| {
            CurveOrder::new(stream, room, group_bytes)
        })?;
        let source = BoxSource { lower: points, upper: points, groups, count: Table::absent() };
        order.sort(stream, source, SliceMut::empty(), points.columns() == 2, Reporter::absent())?;
        Ok(Some(order))
    }
}
