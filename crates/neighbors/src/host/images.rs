//! Pairs of periodic images, and the room for them.

use broadleaf_algorithms::DeviceList;
use broadleaf_device::{Buffer, Stream};

use super::queries::expect_radius;
use crate::images::{Images, SortedImages};
use crate::pairs::{FindPairs, POINTS};
use crate::{HashGrid, Result};

/// Pairs `[i, j]` of points, each with the whole periods that make `p[j] - p[i] + shift * cell` their separation.
///
/// It overflows and grows as every [`DeviceList`] does.
#[derive(Debug, derive_more::Deref, derive_more::DerefMut)]
pub struct ImagePairs {
    /// Its two columns are the pairs and the shifts.
    items: DeviceList,
}

impl ImagePairs {
    /// Room for exactly so many, or without a capacity for as many as direct searches find.
    pub fn new(stream: &Stream, capacity: Option<usize>) -> Result<Self> {
        let widths = [size_of::<[u32; 2]>(), size_of::<[i32; 3]>()];
        let fault = "has more periods or cells within the radius than can be searched";
        Ok(Self { items: DeviceList::of_columns(stream, capacity, widths)?.skipping("point", fault) })
    }

    /// All the room for pairs, for kernels. The first [`count`](DeviceList::count) are used.
    pub fn pairs(&self) -> Buffer<[u32; 2]> {
        self.items.column(0)
    }

    /// All the room for their shifts.
    pub fn shifts(&self) -> Buffer<[i32; 3]> {
        self.items.column(1)
    }
}

impl HashGrid {
    /// Lists the entries' homes, and then runs a search.
    fn search_images(
        &self,
        stream: &Stream,
        radius: f64,
        search: impl FnOnce(Images<'_>) -> Result<()>,
    ) -> Result<()> {
        expect_radius(radius)?;
        let (_alone, homes) =
            (self.memory.header.exclusively(), self.scratch.for_homes(stream, self.capacity())?);
        let images = Images { grid: self.view(), homes: homes.slice_mut(), radius };
        stream.launch_counted(self.capacity(), self.memory.live(), images)?;
        search(images)
    }

    /// Each pair of images of the grid's points that are at most `radius` apart, once, the lower index first. A point pairs
    /// with its own images too, by the one of two opposite shifts whose first component is positive. Capturable.
    pub fn image_pairs(&self, stream: &Stream, radius: f64, pairs: &mut ImagePairs) -> Result<()> {
        stream.expect_kernels(&["ListHomes PairsOfImages"]);
        let runs = self.capacity().div_ceil(POINTS as usize);
        self.search_images(stream, radius, |pairing| {
            pairs.items.fill(stream, &[&self.monitor], |list| {
                Ok(stream.launch_blocks(runs, FindPairs { pairing, list })?)
            })
        })
    }

    /// [`image_pairs`](Self::image_pairs) in rising order of pair, and then of shift.
    pub fn sorted_image_pairs(&self, stream: &Stream, radius: f64, found: &mut ImagePairs) -> Result<()> {
        stream.expect_kernels(&["ListHomes CountImages SumChunks WriteSums WriteImages"]);
        let rows = self.capacity();
        let (scanner, live) = (self.scratch.for_counts(stream, rows)?, self.memory.live());
        let (counts, offsets) = (scanner.view().counts, scanner.sums().slice());
        self.search_images(stream, radius, |images| {
            found.items.fill(stream, &[&self.monitor], |list| {
                let pairs = list.words().range(0..2 * list.capacity() as usize).cast();
                let (shifts, status) = (list.second_column(), *list.status());
                let count = SortedImages::<false> { images, counts, offsets, pairs, shifts, status };
                stream.launch_counted(rows, live, count)?;
                scanner.run_with(stream, live, list)?;
                let write = SortedImages::<true> { images, counts, offsets, pairs, shifts, status };
                Ok(stream.launch_counted(rows, live, write)?)
            })
        })
    }
}
