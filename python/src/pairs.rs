//! Lists of pairs.

use broadleaf::Buffer;
use broadleaf::device::ScalarType::I32;
use pyo3::prelude::*;

use crate::error::{Result, work};
use crate::shared::Shared;
use crate::stream::Stream;
use crate::view::View;

/// Declares the class of a result that grows and overflows as a pair list does, with the methods of its own.
macro_rules! room {
    ($name:ident($list:ty) { $($own:tt)* }) => {
        #[pyclass(frozen, module = "broadleaf._core")]
        pub struct $name(pub Shared<$list>);

        #[pymethods]
        impl $name {
            $($own)*

            fn status<'py>(&self, py: Python<'py>, stream: &Stream) -> Result<crate::records::Named<'py>> {
                let status = work(py, || Ok(self.0.lock()?.status(&stream.0)?))?;
                Ok(crate::records::named!(py, status.{found, peak, overflowed, ever_overflowed, ever_stale, retries, skipped}))
            }

            fn reset_status(&self, py: Python<'_>, stream: &Stream) -> Result<()> {
                work(py, || Ok(self.0.lock()?.reset_status(&stream.0)?))
            }

            fn reserve(&self, py: Python<'_>, stream: &Stream, capacity: usize) -> Result<()> {
                work(py, || Ok(self.0.lock()?.reserve(&stream.0, capacity)?))
            }
        }
    };
}
pub(crate) use room;

room!(PairList(broadleaf::PairList) {
    #[new]
    fn new(py: Python<'_>, stream: &Stream, room: &str, capacity: usize) -> Result<Self> {
        let stream = &stream.0;
        work(py, || {
            Ok(Self(Shared::new(match room {
                "fixed" => broadleaf::PairList::with_capacity(stream, capacity)?,
                "counting" => broadleaf::PairList::counting(stream)?,
                _ => broadleaf::PairList::new(stream)?,
            })))
        })
    }

    fn buffer(&self, py: Python<'_>) -> Result<View> {
        work(py, || View::of(&self.0.lock()?.buffer(), I32))
    }

    fn count(&self, py: Python<'_>) -> Result<View> {
        work(py, || View::of(&self.0.lock()?.count(), I32))
    }

    fn pairs(&self, py: Python<'_>, stream: &Stream, copy: bool) -> Result<View> {
        work(py, || {
            let mut pairs = self.0.lock()?.pairs(&stream.0)?;
            if copy {
                let own = Buffer::for_overwrite(&stream.0, pairs.len())?;
                own.copy_from(&stream.0, &pairs)?;
                pairs = own;
            }
            View::of(&pairs, I32)
        })
    }

    fn sort(&self, py: Python<'_>, stream: &Stream) -> Result<()> {
        work(py, || Ok(self.0.lock()?.sort(&stream.0)?))
    }

    fn write(&self, py: Python<'_>, stream: &Stream, pairs: &View) -> Result<()> {
        work(py, || Ok(self.0.lock()?.write(&stream.0, &pairs.to_vec()?)?))
    }
});
