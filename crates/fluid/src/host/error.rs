//! What can go wrong with a fluid.

/// The result of an operation on a fluid.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation on a fluid failed. The particles are those of the last completed step.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The device or the grid failed.
    #[error(transparent)]
    Grid(#[from] broadleaf_volume::Error),
    /// An argument is wrong.
    #[error("{0}")]
    Invalid(String),
    /// A step does not fit, and the fluid may not grow.
    #[error("the fluid's grid has no room for the next step: {0}")]
    Overflow(&'static str),
}

impl From<broadleaf_device::Error> for Error {
    fn from(error: broadleaf_device::Error) -> Self {
        match error {
            broadleaf_device::Error::Invalid(cause) => Self::Invalid(cause),
            other => Self::Grid(other.into()),
        }
    }
}
