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
    Device(#[from] broadleaf_device::Error),
    /// An argument is wrong.
    #[error("{0}")]
    Invalid(String),
    /// A result or an input does not fit, and there can be no more room.
    #[error("there are {needed} {what}, and room for {capacity}; {reason}")]
    Overflow { what: &'static str, needed: u64, capacity: usize, reason: &'static str },
}

/// Returns [`Error::Invalid`], with a formatted message, unless the condition holds.
#[doc(hidden)]
#[macro_export]
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        match $condition {
            true => {}
            false => return Err($crate::Error::Invalid(format!($($message)+))),
        }
    };
}
