//! How much a file may make us allocate.

use broadleaf_algorithms::require;

use crate::Result;

/// A few bytes can claim a vast tile, so what tiles expand to gets a smaller share of the limit.
const EXPANSION_WEIGHT: u64 = 64;

/// Which grids of a file to read, and how much they may hold. By default all of them, up to 16 GiB.
#[derive(Clone, Debug)]
pub struct LoadOptions {
    pub(crate) name: Option<String>,
    max_bytes: u64,
}

impl Default for LoadOptions {
    fn default() -> Self {
        Self { name: None, max_bytes: Self::DEFAULT_MAX_BYTES }
    }
}

impl LoadOptions {
    /// 16 GiB.
    pub const DEFAULT_MAX_BYTES: u64 = 16 << 30;

    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads only the first grid of this name, and decompresses no other.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Sets the most that the grids may take together, once decompressed and decoded. What an index grid's
    /// constant tiles expand to counts 64 times over. More is an [`Error::TooLarge`](crate::Error::TooLarge).
    pub fn max_bytes(self, max_bytes: u64) -> Self {
        Self { max_bytes, ..self }
    }

    pub(crate) fn budget(&self) -> Budget {
        Budget { spent: 0, limit: self.max_bytes }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Budget {
    spent: u64,
    limit: u64,
}

impl Budget {
    /// Call it before allocating.
    pub fn spend(&mut self, bytes: u64, what: &str) -> Result<()> {
        self.spent = self.spent.saturating_add(bytes);
        let Self { spent, limit } = *self;
        require!(
            spent <= limit,
            TooLarge,
            "{what} needs a size limit of at least {spent} bytes, and it is {limit}; raise max_bytes if you trust \
             the file"
        );
        Ok(())
    }

    pub fn spend_on_tiles(&mut self, count: u64, bytes_each: u64) -> Result<()> {
        let bytes = count.saturating_mul(bytes_each).saturating_mul(EXPANSION_WEIGHT);
        self.spend(bytes, "giving an index to each voxel of its constant tiles")
    }
}

/// An empty vector with this capacity. Running out of memory is an error and not an abort.
pub(crate) fn with_room<T>(len: usize) -> Result<Vec<T>> {
    let (mut items, bytes) = (Vec::new(), len as u128 * size_of::<T>() as u128);
    items
        .try_reserve_exact(len)
        .map_err(|_| broadleaf_device::Error::OutOfMemory { device: "cpu".into(), bytes })?;
    Ok(items)
}
