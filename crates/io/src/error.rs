//! What can go wrong with a file.

use std::collections::TryReserveError;
use std::path::{Path, PathBuf};
use std::{fmt, io};

/// The result of reading a file.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a file could not be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say what the fields are")]
pub enum Error {
    /// The system could not open, read or write the file, or has no memory for its contents.
    #[error("{path}: {cause}")]
    #[non_exhaustive]
    Io { path: PathBuf, cause: io::Error },
    /// The file breaks the rules of its format.
    #[error("{path}: {place}: {cause}")]
    #[non_exhaustive]
    Malformed { path: PathBuf, place: Place, cause: String },
    /// The file may be sound, but it is not of a kind that can be read.
    #[error("{path}: {cause}")]
    #[non_exhaustive]
    Unsupported { path: PathBuf, cause: String },
    /// What was to be written does not suit the file's name, or is no mesh.
    #[error("{path}: {cause}")]
    #[non_exhaustive]
    Invalid { path: PathBuf, cause: String },
    /// The file holds more than [`ReadOptions::max_bytes`](crate::ReadOptions::max_bytes) allows.
    #[error(
        "{path}: its contents need at least {needed} bytes, and the limit is {limit}; \
         raise max_bytes (--max-bytes) to read it"
    )]
    #[non_exhaustive]
    TooLarge { path: PathBuf, needed: u64, limit: u64 },
}

/// Where in a file an error is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd)]
#[non_exhaustive]
pub enum Place {
    /// A line of text, counted from 1.
    Line(u64),
    /// An offset from the start of the file.
    Byte(u64),
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(line) => write!(f, "line {line}"),
            Self::Byte(byte) => write!(f, "byte {byte}"),
        }
    }
}

impl Place {
    pub(crate) fn fault(self, cause: impl Into<String>) -> Fault {
        Fault::Malformed(self, cause.into())
    }
}

/// An [`Error`] as a parser sees it, without the file's name.
#[derive(Debug)]
pub(crate) enum Fault {
    Io(io::Error),
    Malformed(Place, String),
    Unsupported(String),
    TooLarge { needed: u64, limit: u64 },
}

impl Fault {
    pub fn unsupported(cause: impl Into<String>) -> Self {
        Self::Unsupported(cause.into())
    }

    pub fn in_file(self, path: &Path) -> Error {
        let path = path.to_owned();
        match self {
            Self::Io(cause) => Error::Io { path, cause },
            Self::Malformed(place, cause) => Error::Malformed { path, place, cause },
            Self::Unsupported(cause) => Error::Unsupported { path, cause },
            Self::TooLarge { needed, limit } => Error::TooLarge { path, needed, limit },
        }
    }
}

impl From<io::Error> for Fault {
    fn from(cause: io::Error) -> Self {
        Self::Io(cause)
    }
}

impl From<TryReserveError> for Fault {
    fn from(cause: TryReserveError) -> Self {
        Self::Io(cause.into())
    }
}
