//! Running Rust without the GIL, and turning its failures into the package's exceptions.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use broadleaf::{contact, device, io, volume};
use pyo3::prelude::*;

pub type Result<T> = std::result::Result<T, Failure>;

/// An exception that has yet to be made, which needs the GIL.
pub enum Failure {
    /// The name of a class in `broadleaf.errors`, and the message.
    Named(&'static str, String),
    File(PathBuf, std::io::Error),
    Python(PyErr),
}

pub fn invalid(message: impl Into<String>) -> Failure {
    Failure::Named("ArgumentError", message.into())
}

/// All work goes through here, and so does every lock: a thread that waited for one while it held the
/// GIL could block the lock's owner.
pub fn detached<T: Send>(body: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let caught = || {
        catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
            let text =
                panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Err(Failure::Named("InternalError", format!("a bug in broadleaf: {}", text.unwrap_or("a panic"))))
        })
    };
    Python::attach(|py| py.detach(caught))
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        Python::attach(|py| {
            let made = py.import("broadleaf.errors").and_then(|errors| match failure {
                Failure::Named(class, message) => errors.call_method1(class, (message,)),
                Failure::File(path, cause) => errors
                    .call_method1("_file_error", (cause.raw_os_error(), cause.to_string(), path.as_os_str())),
                Failure::Python(error) => Err(error),
            });
            made.map_or_else(|error| error, PyErr::from_value)
        })
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self::Python(error)
    }
}

impl From<device::Error> for Failure {
    fn from(error: device::Error) -> Self {
        let class = match error {
            device::Error::OutOfMemory { .. } => "OutOfMemoryError",
            device::Error::NotCapturable(_) => "CaptureError",
            device::Error::StaleGraph => "StaleGraphError",
            device::Error::WrongDevice { .. } | device::Error::TooMany { .. } | device::Error::Invalid(_) => {
                "ArgumentError"
            }
            _ => "DeviceError",
        };
        Self::Named(class, error.to_string())
    }
}

impl From<volume::Error> for Failure {
    fn from(error: volume::Error) -> Self {
        match error {
            volume::Error::Device(error) => error.into(),
            volume::Error::Io { path, cause, .. } => Self::File(path, cause),
            volume::Error::Overflow { .. } | volume::Error::ResultOverflow(_) => {
                Self::Named("CapacityError", error.to_string())
            }
            volume::Error::Malformed(_) | volume::Error::Unsupported(_) | volume::Error::TooLarge(_) => {
                Self::Named("FormatError", error.to_string())
            }
            _ => invalid(error.to_string()),
        }
    }
}

impl From<broadleaf::fluid::Error> for Failure {
    fn from(error: broadleaf::fluid::Error) -> Self {
        match error {
            broadleaf::fluid::Error::Grid(error) => error.into(),
            broadleaf::fluid::Error::Overflow(_) => Self::Named("CapacityError", error.to_string()),
            _ => invalid(error.to_string()),
        }
    }
}

impl From<contact::Error> for Failure {
    fn from(error: contact::Error) -> Self {
        match error {
            contact::Error::Device(error) => error.into(),
            contact::Error::Overflow { .. } => Self::Named("CapacityError", error.to_string()),
            _ => invalid(error.to_string()),
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error {
            io::Error::Io { path, cause, .. } => Self::File(path, cause),
            io::Error::Invalid { .. } => invalid(error.to_string()),
            _ => Self::Named("FormatError", error.to_string()),
        }
    }
}
