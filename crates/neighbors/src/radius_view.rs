//! Querying the commonest kind of grid from a kernel, in `f32`.

use broadleaf_device::KernelArg;
use broadleaf_device::math::{by_axis, is_finite};
use broadleaf_geometry::vector::{length_squared, sub};

use crate::HashGridView;
use crate::layout::Single;
use crate::view::Probe;

/// A point within the radius of a [`RadiusView`]'s query.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct NearPoint {
    /// Its place in the grid's order. Arrays in that order are far quicker to read than those by index.
    pub slot: u32,
    /// Its row in the array that the grid was built from.
    pub index: u32,
    /// From the query to it.
    pub offset: [f32; 3],
    /// The square of that offset's length, which rounding may put just beyond the radius.
    pub distance_squared: f32,
}

/// A [`HashGrid`](crate::HashGrid) and a radius, from [`view_within`](crate::HashGrid::view_within). It finds exactly the neighbours
/// that a [`HashGridView`] does, and follows the rebuilds before it in a graph.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct RadiusView<'a> {
    pub(crate) grid: HashGridView<'a>,
    pub(crate) radius: f64,
}

impl RadiusView<'_> {
    /// The position, the index and the group of the point at a place in the grid's order, unless that is beyond those that it holds.
    #[inline(always)]
    pub fn point(&self, slot: u32) -> Option<([f32; 3], u32, i32)> {
        (slot < self.grid.placed()).then(
            #[inline(always)]
            || {
                let Single { position, index } = self.grid.singles.load(slot);
                (position, index, self.grid.group(slot))
            },
        )
    }

    /// As [`HashGridView::for_each_neighbor`].
    #[inline(always)]
    pub fn for_each_neighbor(&self, position: [f32; 3], group: i32, mut visit: impl FnMut(NearPoint)) {
        let (grid, centre) = (self.grid.as_plain::<true>(), by_axis(|axis| position[axis].into()));
        if !is_finite(centre) {
            return;
        }
        let group = if grid.groups.is_empty() { 0 } else { group };
        grid.for_each_hit::<true>(
            Probe { centre, radius: self.radius, group, from: 0 },
            #[inline(always)]
            |slot| {
                // SAFETY: the search has read this entry.
                let Single { position: other, index } = unsafe { grid.singles.load_whole_unchecked(slot) };
                let offset = sub(other, position);
                visit(NearPoint { slot, index, offset, distance_squared: length_squared(offset) });
            },
        );
    }
}
