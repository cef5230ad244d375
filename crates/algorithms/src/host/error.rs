//! What can go wrong in a search for pairs.

/// The result of a search, or of building what is searched.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a search, or building what is searched, failed.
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
    /// A result or an input does not fit, and there can be no more room.
    #[error("there are {needed} {what}, and room for {capacity}; {reason}")]
    Overflow { what: &'static str, needed: u64, capacity: usize, reason: &'static str },
}

impl From<broadleaf_device::Error> for Error {
    fn from(error: broadleaf_device::Error) -> Self {
        match error {
            broadleaf_device::Error::Invalid(cause) => Self::Invalid(cause),
            other => Self::Device(other),
        }
    }
}

/// Unless the condition holds, returns the calling crate's `Error::Invalid`, or the variant that is named, with a
/// formatted message.
#[macro_export]
#[expect(clippy::crate_in_macro_def, reason = "each crate has its own error")]
macro_rules! require {
    ($condition:expr, $kind:ident, $($message:tt)+) => {
        match $condition {
            true => {}
            false => return Err(crate::Error::$kind(format!($($message)+))),
        }
    };
    ($condition:expr, $($message:tt)+) => {
        $crate::require!($condition, Invalid, $($message)+)
    };
}
