//! Compiles the kernels of a crate that uses `broadleaf_device::kernels!` to `kernels.ptx` beside its
//! manifest. Commit that file: it lets the crate's users build with stable Rust and no CUDA toolkit.
//!
//! Generating needs rustup's `rust-src` component. Checking needs nothing.
//!
//! ```no_run
//! let kernels = broadleaf_ptx::KernelCrate::new("path/to/crate");
//! if !kernels.is_current()? {
//!     kernels.generate()?;
//! }
//! # Ok::<(), broadleaf_ptx::Error>(())
//! ```

mod arrange;
mod compile;
mod stamp;

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

/// Why PTX could not be generated or checked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be read or written, or a program could not be started.
    #[error("{0}: {1}")]
    Io(PathBuf, io::Error),
    /// The compiler failed, or its output cannot run on a GPU.
    #[error("{0}")]
    Compile(String),
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |error| Error::Io(path.into(), error)
}

/// A crate that has kernels.
#[derive(Clone, Debug)]
pub struct KernelCrate {
    directory: PathBuf,
}

impl KernelCrate {
    /// The crate whose `Cargo.toml` is in `directory`.
    pub fn new(directory: impl Into<PathBuf>) -> Self {
        Self { directory: directory.into() }
    }

    /// Where the PTX is kept.
    pub fn ptx_path(&self) -> PathBuf {
        self.directory.join("kernels.ptx")
    }

    /// Whether the PTX was generated from today's sources, its local dependencies' too, and flags.
    pub fn is_current(&self) -> Result<bool, Error> {
        let path = self.ptx_path();
        match fs::read_to_string(&path) {
            Ok(ptx) => Ok(stamp::matches(&ptx, &self.directory)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            Err(error) => Err(at(&path)(error)),
        }
    }

    /// Compiles the kernels and writes the PTX. The compiler's messages go to standard error.
    pub fn generate(&self) -> Result<(), Error> {
        let directory = self.directory.canonicalize().map_err(at(&self.directory))?;
        let compiled = compile::compile(&directory)?;
        let path = self.ptx_path();
        fs::write(&path, stamp::header(&directory, &compiled.sources)? + &arrange::by_kernel(&compiled.ptx))
            .map_err(at(&path))
    }
}
