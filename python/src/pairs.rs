//! Lists of pairs.

use broadleaf::Buffer;
use broadleaf::device::ScalarType::I32;
use pyo3::prelude::*;

use crate::error::{Result, detached};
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
                let status = detached(|| Ok(self.0.lock()?.status(stream)?))?;
                Ok(crate::records::named!(py, status.{found, peak, overflowed, ever_overflowed, ever_stale, retries, skipped}))
            }

            fn reset_status(&self, stream: &Stream) -> Result<()> {
                detached(|| Ok(self.0.lock()?.reset_status(stream)?))
            }

            fn reserve(&self, stream: &Stream, capacity: usize) -> Result<()> {
                detached(|| Ok(self.0.lock()?.reserve(stream, capacity)?))
            }
        }
    };
}
pub(crate) use room;

room!(PairList(broadleaf::PairList) {
    #[new]
    fn new(stream: &Stream, room: &str, capacity: usize) -> Result<Self> {
        detached(|| {
            Ok(Self(Shared::new(match room {
                "fixed" => broadleaf::PairList::with_capacity(stream, capacity)?,
                "counting" => broadleaf::PairList::counting(stream)?,
                _ => broadleaf::PairList::new(stream)?,
            })))
        })
    }

    fn buffer(&self) -> Result<View> {
        detached(|| View::of(&self.0.lock()?.buffer(), I32))
    }

    fn count(&self) -> Result<View> {
        detached(|| View::of(&self.0.lock()?.count(), I32))
    }

    fn pairs(&self, stream: &Stream, copy: bool) -> Result<View> {
        detached(|| {
            let mut pairs = self.0.lock()?.pairs(stream)?;
            if copy {
                let own = Buffer::for_overwrite(stream, pairs.len())?;
                own.copy_from(stream, &pairs)?;
                pairs = own;
            }
            View::of(&pairs, I32)
        })
    }

    fn sort(&self, stream: &Stream) -> Result<()> {
        detached(|| Ok(self.0.lock()?.sort(stream)?))
    }

    fn write(&self, stream: &Stream, pairs: &View) -> Result<()> {
        detached(|| Ok(self.0.lock()?.write(stream, &pairs.to_vec()?)?))
    }
});
