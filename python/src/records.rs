//! Named fields across the boundary: classes with keyword constructors coming in, and dictionaries going out.

use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::{Result, invalid};

/// Declares a struct and its Python class, whose constructor takes the fields by name. Those without a default come first.
macro_rules! record {
    ($(#[$doc:meta])* $name:ident { $($(#[$note:meta])* $field:ident: $type:ty $(= $default:tt)?,)* }) => {
        $(#[$doc])*
        #[pyclass(frozen, module = "broadleaf._core")]
        pub struct $name {
            $($(#[$note])* pub $field: $type,)*
        }

        #[pymethods]
        impl $name {
            #[new]
            #[pyo3(signature = ($($field $(= $default)?),*))]
            #[allow(clippy::too_many_arguments, reason = "Python gives them by name")]
            fn new($($field: $type),*) -> Self {
                Self { $($field),* }
            }
        }
    };
}
pub(crate) use record;

pub type Named<'py> = Bound<'py, PyDict>;

/// A [`Named`] of some fields of a value, and then of other values.
macro_rules! named {
    ($py:expr, $($value:ident.{$($field:ident),*})? $(; $($name:ident = $other:expr),*)?) => {{
        let named = pyo3::types::PyDict::new($py);
        $($(named.set_item(pyo3::intern!($py, stringify!($field)), $value.$field)?;)*)?
        $($(named.set_item(pyo3::intern!($py, stringify!($name)), $other)?;)*)?
        named
    }};
}
pub(crate) use named;

/// The value that goes by a name. The package has checked the names that come from users.
pub fn chosen<T: Copy>(name: &str, choices: &[(&str, T)]) -> Result<T> {
    let choice = choices.iter().find(|choice| choice.0 == name);
    choice.map(|choice| choice.1).ok_or_else(|| invalid(format!("{name:?} is not one of the choices")))
}
