//! How to build an adaptive grid.

/// Which cells may differ by at most one level. Coarse cells are split, as few as can be, until that holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Grading {
    /// Any cells may meet.
    #[default]
    None,
    /// Cells that share a face.
    Face,
    /// Cells that touch, if only at a vertex.
    Vertex,
}

/// How to build an [`AdaptiveGrid`](crate::adaptive::AdaptiveGrid). By default it has no grading and no environments.
#[derive(Clone, Debug)]
pub struct AdaptiveOptions {
    pub(crate) grading: Grading,
    pub(crate) samples: u32,
    pub(crate) environment_count: Option<u32>,
}

impl AdaptiveOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self { grading: Grading::None, samples: 4, environment_count: None }
    }

    /// Sets the grading.
    pub fn grading(self, grading: Grading) -> Self {
        Self { grading, ..self }
    }

    /// Sets how often a refinement field is read along each axis of a cell: from 1 to 16, and by default 4.
    pub fn samples(self, samples: u32) -> Self {
        Self { samples, ..self }
    }

    /// Gives a grid from points this many environments, which share nothing even where they overlap in space.
    pub fn environment_count(self, count: u32) -> Self {
        Self { environment_count: Some(count), ..self }
    }
}

impl Default for AdaptiveOptions {
    fn default() -> Self {
        Self::new()
    }
}
