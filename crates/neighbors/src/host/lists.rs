//! Neighbour lists in compressed rows.

use broadleaf_algorithms::{DeviceList, Scanner, require};
use broadleaf_device::{Buffer, Stream};

use crate::Result;

/// The precision of the distances that lists have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Distances {
    /// `f32`.
    Single = 4,
    /// `f64`.
    Double = 8,
}

/// What [`NeighborLists`] hold. By default: indices alone, in any order, in memory that grows as needed.
#[derive(Clone, Debug, Default)]
pub struct ListOptions {
    pub(crate) distances: Option<Distances>,
    pub(crate) is_sorted: bool,
    capacity: Option<usize>,
}

impl ListOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Also keeps each neighbour's distance.
    pub fn distances(self, precision: Distances) -> Self {
        Self { distances: Some(precision), ..self }
    }

    /// Sorts each list by index, which makes it the same on every run.
    pub fn sorted(self) -> Self {
        Self { is_sorted: true, ..self }
    }

    /// Fixes the room for the neighbours of all lists together.
    pub fn capacity(self, capacity: usize) -> Self {
        Self { capacity: Some(capacity), ..self }
    }
}

/// The neighbours of query `q` are `indices[offsets[q]..offsets[q + 1]]`.
///
/// It overflows and grows as every [`DeviceList`] does: in a graph, neighbours that do not fit leave every list
/// empty, and the [`status`](DeviceList::status) says how many there were.
#[derive(derive_more::Deref, derive_more::DerefMut)]
pub struct NeighborLists {
    /// Its two columns are the distances and the indices.
    #[deref]
    #[deref_mut]
    pub(crate) items: DeviceList,
    pub(crate) scanner: Scanner,
    pub(crate) options: ListOptions,
}

impl NeighborLists {
    /// Empty lists for so many queries. A direct search with another number adapts them.
    pub fn new(stream: &Stream, queries: usize, options: &ListOptions) -> Result<Self> {
        require!(queries <= i32::MAX as usize, "there can be {} queries, not {queries}", i32::MAX);
        let widths = [options.distances.map_or(0, |precision| precision as usize), size_of::<u32>()];
        let items = DeviceList::of_columns(stream, options.capacity, widths)?;
        Ok(Self { items, scanner: Scanner::new(stream, queries)?, options: options.clone() })
    }

    /// Where each list starts, and then the total.
    pub fn offsets(&self) -> &Buffer<u32> {
        self.scanner.sums()
    }

    /// All the room for indices, for kernels. The last offset says how much is used.
    pub fn indices(&self) -> Buffer<u32> {
        self.items.column(1)
    }

    /// All the room for distances. Fails unless the lists have distances of this precision.
    pub fn distances<R: broadleaf_device::math::Real>(&self) -> Result<Buffer<R>> {
        let found = self.options.distances;
        require!(
            found.map(|precision| precision as usize) == Some(size_of::<R>()),
            "the lists' distances are {found:?}"
        );
        Ok(self.items.column(0))
    }
}

impl std::fmt::Debug for NeighborLists {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "NeighborLists({} lists, room for {} on {})",
            self.offsets().len() - 1,
            self.capacity(),
            self.device()
        )
    }
}
