//! The ways to read a file, and the limit on its size.

use std::path::Path;

use crate::collector::{Collector, Wanted};
use crate::source::Source;
use crate::{Error, Mesh, Positions, Result, format};

/// How to read point and mesh files.
///
/// ```no_run
/// let mut count = 0;
/// broadleaf_io::ReadOptions::new().max_bytes(1 << 40).read_chunks("survey.laz", 1 << 20, |points| {
///     count += points.len();
///     Ok::<(), broadleaf_io::Error>(())
/// })?;
/// # Ok::<(), broadleaf_io::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ReadOptions {
    max_bytes: u64,
    weld: Option<f64>,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self { max_bytes: 16 << 30, weld: None }
    }
}

impl ReadOptions {
    /// The options of [`read_points`](crate::read_points) and [`read_mesh`](crate::read_mesh).
    pub fn new() -> Self {
        Self::default()
    }

    /// Refuses a file whose positions, triangles and edges come to more than this many bytes once decoded,
    /// whether it is read whole or in chunks. The default is 16 GiB.
    pub fn max_bytes(mut self, max_bytes: u64) -> Self {
        self.max_bytes = max_bytes;
        self
    }

    /// Makes [`read_mesh`](Self::read_mesh) drop each vertex that is within this distance of an earlier one that
    /// it kept, and use that one in its place. This closes seams, and the cracks that rounding leaves in the STL
    /// files of CAD programs. Nothing is within a negative distance.
    pub fn weld(mut self, distance: f64) -> Self {
        self.weld = Some(distance).filter(|&distance| distance >= 0.0);
        self
    }

    /// [`read_points`](crate::read_points) with these options.
    pub fn read_points(&self, path: impl AsRef<Path>) -> Result<Positions> {
        Ok(self.read(path.as_ref(), Wanted::Points)?.vertices)
    }

    /// [`read_mesh`](crate::read_mesh) with these options.
    pub fn read_mesh(&self, path: impl AsRef<Path>) -> Result<Mesh> {
        let mut mesh = self.read(path.as_ref(), Wanted::Mesh)?;
        if let Some(distance) = self.weld {
            mesh.weld(distance);
        }
        Ok(mesh)
    }

    /// Gives `visit` the points of [`read_points`](Self::read_points) in order, `chunk_size` at a time (at least
    /// one) and then any that remain. The first error ends the reading, so a damaged file may give some
    /// chunks before it fails.
    ///
    /// Memory does not grow with the file, except for a pipe, which is held whole, and for STL, whose distinct
    /// corners are remembered.
    pub fn read_chunks<E: From<Error>>(
        &self,
        path: impl AsRef<Path>,
        chunk_size: usize,
        mut visit: impl FnMut(&Positions) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut failure = None;
        let mut accept = |chunk: &Positions| {
            failure = visit(chunk).err();
            failure.is_none()
        };
        let outcome = self.read(path.as_ref(), Wanted::Chunks(chunk_size.max(1), &mut accept));
        failure.map_or_else(|| Ok(outcome.map(drop)?), Err)
    }

    fn read(&self, path: &Path, wanted: Wanted) -> Result<Mesh> {
        let outcome = Source::open(path, self.max_bytes).and_then(|mut source| {
            let mut out = Collector::new(wanted, self.max_bytes);
            format::read(path, &mut source, &mut out)?;
            out.finish()
        });
        outcome.map_err(|fault| fault.in_file(path))
    }
}
