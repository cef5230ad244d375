//! What can go wrong with a volume.

use std::path::{Path, PathBuf};

use crate::Counts;

/// The result of a volume operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a volume operation failed. Its topology is as it was before the call.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say what the fields are")]
pub enum Error {
    /// The device failed, or cannot do this now.
    #[error(transparent)]
    Device(broadleaf_device::Error),
    /// An argument is wrong.
    #[error("{0}")]
    Invalid(String),
    /// The input does not fit, and the volume may not grow.
    #[error("the volume needs at least {needed}, but has room for {capacity}; {reason}")]
    #[non_exhaustive]
    Overflow { needed: Counts, capacity: Counts, reason: &'static str },
    /// A result that is made from the volume, such as its mesh, does not fit.
    #[error("{0}")]
    ResultOverflow(String),
    /// Bytes are not a valid NanoVDB grid or file.
    #[error("{0}")]
    Malformed(String),
    /// A valid grid or file uses a part of the format that cannot be read.
    #[error("{0}")]
    Unsupported(String),
    /// A file holds more than the limit of its [`LoadOptions`](crate::LoadOptions).
    #[error("{0}")]
    TooLarge(String),
    /// A file could not be read or written.
    #[error("{path}: {cause}")]
    #[non_exhaustive]
    Io { path: PathBuf, cause: std::io::Error },
}

impl Error {
    pub(crate) fn at(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |cause| Self::Io { path: path.into(), cause }
    }

    /// Says where in its input a format error was found.
    pub(crate) fn within(self, place: impl std::fmt::Display) -> Self {
        match self {
            Self::Malformed(cause) => Self::Malformed(format!("{place}: {cause}")),
            Self::Unsupported(cause) => Self::Unsupported(format!("{place}: {cause}")),
            Self::TooLarge(cause) => Self::TooLarge(format!("{place}: {cause}")),
            other => other,
        }
    }
}

impl From<broadleaf_device::Error> for Error {
    fn from(error: broadleaf_device::Error) -> Self {
        match error {
            broadleaf_device::Error::Invalid(cause) => Self::Invalid(cause),
            other => Self::Device(other),
        }
    }
}

/// For work that is built on both volumes and trees.
impl From<broadleaf_algorithms::Error> for Error {
    fn from(error: broadleaf_algorithms::Error) -> Self {
        match error {
            broadleaf_algorithms::Error::Device(error) => error.into(),
            broadleaf_algorithms::Error::Overflow { .. } => Self::ResultOverflow(error.to_string()),
            other => Self::Invalid(other.to_string()),
        }
    }
}

/// A name for a message.
pub(crate) fn abridged(name: &str) -> String {
    let start = &name[..name.floor_char_boundary(80)];
    format!("{start:?}{}", if start.len() < name.len() { "..." } else { "" })
}
