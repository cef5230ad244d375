//! Named fields across the boundary: classes with keyword constructors coming in, and dictionaries going out.

use broadleaf::cells::Particles;
use broadleaf::device::Input;
use broadleaf::neighbors::Cloud;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::{Result, invalid};
use crate::stream::Stream;
use crate::view::{View, optional};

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

pub type Optional = Option<Py<View>>;

pub fn input<'a>(array: &'a Optional, Stream(stream): &Stream) -> Result<Input<'a>> {
    optional(array.as_ref().map(Py::get), stream)
}

record! {
    /// Points, and the arrays that go with them. Each structure uses those that it knows.
    Points {
        #[pyo3(get)]
        positions: Py<View>,
        mask: Optional = None,
        count: Optional = None,
        #[pyo3(get)]
        offsets: Optional = None,
        /// The groups of a hash grid, or the environments of a cell grid.
        groups: Optional = None,
        nearest_eight: bool = false,
        faces: Optional = None,
        skip_invalid: bool = false,
    }
}

impl Points {
    pub fn on(&self, stream: &Stream) -> Result<broadleaf::volume::Points<'_>> {
        let points = broadleaf::volume::Points::new(self.positions.get().input(stream)?)
            .mask(input(&self.mask, stream)?)
            .count(input(&self.count, stream)?)
            .offsets(input(&self.offsets, stream)?);
        let points = if self.skip_invalid { points.skip_invalid() } else { points };
        Ok(match self.faces {
            Some(_) => points.surface(input(&self.faces, stream)?),
            None if self.nearest_eight => points.nearest_eight(),
            None => points,
        })
    }

    pub fn particles(&self, stream: &Stream) -> Result<Particles<'_>> {
        Ok(Particles::new(self.on(stream)?).environments(input(&self.groups, stream)?))
    }

    pub fn cloud(&self, stream: &Stream) -> Result<Cloud<'_>> {
        let cloud = Cloud::new(self.positions.get().input(stream)?)
            .mask(input(&self.mask, stream)?)
            .groups(input(&self.groups, stream)?)
            .count(input(&self.count, stream)?);
        Ok(if self.skip_invalid { cloud.skip_invalid() } else { cloud })
    }
}
