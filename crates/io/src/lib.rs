//! Point and mesh files.
//!
//! | Format | [`read_points`] | [`read_mesh`] |
//! |---|---|---|
//! | PLY, ASCII or binary in either byte order | `x`, `y` and `z` of `vertex` | also `face` and `edge` |
//! | OBJ | `v` | also `f` and `l` |
//! | NPY, in C or Fortran order | the first three columns | |
//!
//! PLY and NPY are known by their first bytes, and OBJ by its extension in any case. Text may have any
//! line ending, a byte-order mark (UTF-8 or UTF-16) and decimal commas.
//!
//! ```no_run
//! let mesh = broadleaf_io::read_mesh("cloth.obj")?;
//! println!("{} vertices, {} triangles", mesh.vertices.len(), mesh.triangles.len());
//! # Ok::<(), broadleaf_io::Error>(())
//! ```

mod error;
mod format;
mod mesh;
mod npy;
mod obj;
mod ply;
mod positions;
mod scalar;
mod source;
mod text;

use std::path::Path;

pub use error::{Error, Place, Result};
use format::Wanted;
pub use mesh::Mesh;
pub use positions::Positions;

/// Reads the points of a cloud or the vertices of a mesh, in the file's order. Points that are not
/// finite are kept.
pub fn read_points(path: impl AsRef<Path>) -> Result<Positions> {
    Ok(read(path.as_ref(), Wanted::Points)?.vertices)
}

/// Reads a mesh. Every vertex keeps its place in the file, whether or not anything refers to it.
pub fn read_mesh(path: impl AsRef<Path>) -> Result<Mesh> {
    read(path.as_ref(), Wanted::Mesh)
}

fn read(path: &Path, wanted: Wanted) -> Result<Mesh> {
    format::read(path, wanted).map_err(|fault| fault.in_file(path))
}
