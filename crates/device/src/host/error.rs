//! What can go wrong in the device layer.

/// The result of a device operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a device operation failed.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say what the fields are")]
pub enum Error {
    /// There is no driver or no such GPU.
    #[error("CUDA is not available: {0}")]
    Unavailable(String),
    /// There is a driver, but it or the GPU cannot be used.
    #[error("the GPU cannot be used: {0}. To run on the CPU, pass device=\"cpu\" or --device cpu")]
    Unusable(String),
    /// An allocation failed. The device stays usable.
    #[error("out of memory on {device}: could not allocate {bytes} bytes")]
    OutOfMemory { device: String, bytes: u128 },
    /// An array lives on another device than the stream.
    #[error("an array is on {found}, but the work runs on {expected}")]
    WrongDevice { expected: String, found: String },
    /// The call cannot be recorded in a graph. The capture was not touched and is still valid.
    #[error("{0} cannot be captured in a graph; do it before or after the capture")]
    NotCapturable(&'static str),
    /// A structure that the graph uses has moved to new memory.
    #[error("the graph is stale: a structure that it uses has reserved new memory; capture it again")]
    StaleGraph,
    /// A module's PTX does not match the Rust code.
    #[error("the PTX of {module} was not built from this version of kernel {kernel}; generate it again")]
    StalePtx { module: &'static str, kernel: &'static str },
    /// A size is beyond a fixed limit.
    #[error("too many {what}: {count}, and the limit is {limit}")]
    TooMany { what: &'static str, count: usize, limit: usize },
    /// An argument is wrong.
    #[error("{0}")]
    Invalid(String),
    /// The CUDA driver reported an error.
    #[error("{call} failed: {message}")]
    Driver { call: &'static str, message: String },
}
