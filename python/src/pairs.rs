//! Lists of pairs.

use broadleaf::Buffer;
use broadleaf::contact::PairStatus;
use broadleaf::device::ScalarType::I32;
use pyo3::prelude::*;

use crate::error::{Result, work};
use crate::shared::Shared;
use crate::stream::Stream;
use crate::view::View;

pub type StatusTuple = (u64, u64, bool, bool, bool, u32);

pub fn status_tuple(
    PairStatus { found, peak, overflowed, ever_overflowed, ever_stale, retries, .. }: PairStatus,
) -> StatusTuple {
    (found, peak, overflowed, ever_overflowed, ever_stale, retries)
}

#[pyclass(frozen, module = "broadleaf._core")]
pub struct PairList(pub Shared<broadleaf::PairList>);

#[pymethods]
impl PairList {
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

    /// All of its room, and its count.
    fn arrays(&self, py: Python<'_>) -> Result<(View, View)> {
        work(py, || {
            let list = self.0.lock()?;
            Ok((View::of(&list.buffer(), I32)?, View::of(&list.count(), I32)?))
        })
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

    fn status(&self, py: Python<'_>, stream: &Stream) -> Result<StatusTuple> {
        work(py, || Ok(status_tuple(self.0.lock()?.status(&stream.0)?)))
    }

    fn reset_status(&self, py: Python<'_>, stream: &Stream) -> Result<()> {
        work(py, || Ok(self.0.lock()?.reset_status(&stream.0)?))
    }

    fn reserve(&self, py: Python<'_>, stream: &Stream, capacity: usize) -> Result<()> {
        work(py, || Ok(self.0.lock()?.reserve(&stream.0, capacity)?))
    }

    fn sort(&self, py: Python<'_>, stream: &Stream) -> Result<()> {
        work(py, || Ok(self.0.lock()?.sort(&stream.0)?))
    }

    fn write(&self, py: Python<'_>, stream: &Stream, pairs: &View) -> Result<()> {
        work(py, || Ok(self.0.lock()?.write(&stream.0, &pairs.to_vec()?)?))
    }
}
