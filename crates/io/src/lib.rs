//! Point and mesh files.
//!
//! | Format | [`read_points`] | [`read_mesh`] |
//! |---|---|---|
//! | PLY, ASCII or binary in either byte order | `x`, `y` and `z` of `vertex` | also `face`, `tristrips` and `edge` |
//! | OBJ | `v` | also `f` and `l` |
//! | STL, ASCII or binary | the distinct corners | also the facets, welded |
//! | OFF | the vertices | also the faces |
//! | NPY, in C or Fortran order | the first three columns, or the fields `x`, `y` and `z` | |
//! | LAS and LAZ | the scaled coordinates | |
//! | XYZ, CSV, TSV, TXT, PTS and ASC | the columns named x, y and z, or the first three | |
//!
//! PLY, NPY, LAS and LAZ are known by their first bytes, and the others by their extension in any case.
//! Text may have any line ending, a byte-order mark (UTF-8 or UTF-16) and decimal commas.
//!
//! ```no_run
//! let mesh = broadleaf_io::read_mesh("cloth.obj")?;
//! println!("{} vertices, {} triangles", mesh.vertices.len(), mesh.triangles.len());
//! # Ok::<(), broadleaf_io::Error>(())
//! ```

#[doc(hidden)]
pub mod blosc;
mod collector;
mod error;
mod format;
mod las;
mod mesh;
mod npy;
mod obj;
mod off;
mod options;
#[doc(hidden)]
pub mod output;
mod ply;
mod polygon;
mod positions;
mod scalar;
mod source;
mod stl;
mod table;
mod text;
mod weld;
mod write;

use std::path::Path;

pub use error::{Error, Place, Result};
pub use mesh::Mesh;
pub use options::ReadOptions;
pub use positions::Positions;
pub use write::{write_mesh, write_points};

/// Reads the points of a cloud or the vertices of a mesh, in the file's order. Points that are not
/// finite are kept. [`ReadOptions`] has the size limit, and reads files that are larger than memory.
pub fn read_points(path: impl AsRef<Path>) -> Result<Positions> {
    ReadOptions::new().read_points(path)
}

/// Reads a mesh. Every vertex keeps its place in the file, whether or not anything refers to it. STL has no
/// list of vertices, so its distinct corners are numbered as they appear.
pub fn read_mesh(path: impl AsRef<Path>) -> Result<Mesh> {
    ReadOptions::new().read_mesh(path)
}
