//! Deciding when a directory pays, and keeping its memory.

use broadleaf_device::{Buffer, Slice, Stream};

use crate::directory::{FillDirectory, first_entry};
use crate::{BatchView, Grids, Result, Value, ValueView, Volume, VolumeView};

/// A hollow sphere 2,000 voxels across has about this many places in its box for each leaf.
const PLACES_PER_LEAF: usize = 64;
/// Fewer reads take less time than the launch that fills a directory.
const FEWEST_READS: usize = 1 << 19;

impl Grids {
    /// Fills the directory of a lone volume, if so many reads repay that, and gives its words or else none.
    fn directory(&self, stream: &Stream, reads: usize) -> Result<Slice<'_, u32>> {
        let (storage, leaves) = (&self.storage, self.capacity().leaves);
        let places = PLACES_PER_LEAF * leaves as usize + 4096;
        let is_lone = self.member_count() == 1 && storage.selection.is_none();
        if !is_lone || reads < FEWEST_READS.max(2 * places) || storage.grid.len().max(4 * places) >> 32 != 0 {
            return Ok(Slice::empty());
        }
        let (volume, memory) = (self.lone_view(), &storage.directory);
        let leaves = if volume.layout.is_index { leaves } else { 0 };
        let words = match memory.get() {
            Some(words) => words,
            None => {
                let len = first_entry(leaves) as usize + places;
                let words = stream.outside_capture(|stream| Buffer::zeros(stream, len))?;
                memory.get_or_init(|| words)
            }
        };
        stream.launch_threads(places, FillDirectory { volume, words: words.slice_mut(), leaves })?;
        Ok(words.slice())
    }

    pub(crate) fn lone_view(&self) -> VolumeView<'_> {
        let BatchView { grid, directory, status, layout, root_is_sorted, .. } =
            self.identity.view(&self.storage);
        VolumeView { grid, directory, status, transform: self.transforms()[0], layout, root_is_sorted }
    }

    /// [`members`](Self::members) for a kernel that reads about so many voxels through accessors: see [`Volume::view_for`].
    #[doc(hidden)]
    pub fn members_for(&self, stream: &Stream, reads: usize) -> Result<BatchView<'_>> {
        let members = self.members(stream)?;
        Ok(BatchView { directory: self.directory(stream, reads)?, ..members })
    }
}

impl Volume {
    /// [`view`](Self::view) for a kernel that reads about so many voxels through accessors. If they are many, it first
    /// lists the leaves in a dense table, which saves the accessors the tree's descent.
    ///
    /// Capturable. The view is right until the next rebuild, so in a graph ask for it after that.
    pub fn view_for(&self, stream: &Stream, reads: usize) -> Result<VolumeView<'_>> {
        Ok(VolumeView { directory: self.members_for(stream, reads)?.directory, ..self.view() })
    }

    /// [`values`](Self::values) in the same way.
    pub fn values_for<T: Value>(&self, stream: &Stream, reads: usize) -> Result<ValueView<'_, T>> {
        Ok(ValueView { volume: self.view_for(stream, reads)?, ..self.values()? })
    }
}
