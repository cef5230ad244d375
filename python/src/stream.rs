//! Devices, streams and graphs.

use std::sync::Mutex;

use broadleaf::CollisionMesh;
use broadleaf::device::Sorter;
use broadleaf::levelset::Builder;
use pyo3::prelude::*;

use crate::error::{Result, detached, invalid};
use crate::records::{Named, named};

#[pyclass(frozen, module = "broadleaf._core")]
pub struct Device(pub broadleaf::Device);

#[pymethods]
impl Device {
    #[new]
    fn new(name: &str) -> Result<Self> {
        detached(|| Ok(Self(name.parse()?)))
    }

    #[staticmethod]
    fn cuda_holding(address: usize) -> Result<Self> {
        detached(|| Ok(Self(broadleaf::Device::cuda_holding(address)?)))
    }

    /// The fields of the package's `DeviceInfo`, for each device.
    #[staticmethod]
    fn list(py: Python<'_>) -> Result<Vec<Named<'_>>> {
        let (cpu, gpus) =
            detached(|| match (broadleaf::Device::cpu().info(), broadleaf::Device::list_cuda()) {
                (cpu, Err(broadleaf::device::Error::Unavailable(_))) => Ok((cpu, Vec::new())),
                (cpu, gpus) => Ok((cpu, gpus?)),
            })?;
        let all = [cpu].into_iter().chain(gpus);
        all.map(|info| Ok(named!(py, info.{id, name, processors, memory, compute_capability}))).collect()
    }

    /// -1 for the CPU.
    #[getter]
    fn ordinal(&self) -> isize {
        self.0.cuda_ordinal().map_or(-1, |ordinal| ordinal as isize)
    }

    fn synchronize(&self) -> Result<()> {
        detached(|| Ok(self.0.synchronize()?))
    }

    fn release_cached_memory(&self) -> Result<()> {
        detached(|| Ok(self.0.release_cached_memory()?))
    }

    fn allocated_bytes(&self) -> usize {
        self.0.allocated_bytes()
    }
}

#[pyclass(frozen, module = "broadleaf._core")]
#[derive(derive_more::Deref)]
pub struct Stream(pub broadleaf::Stream);

#[pymethods]
impl Stream {
    #[new]
    fn new(device: &Device) -> Result<Self> {
        Ok(Self(broadleaf::Stream::new(&device.0)?))
    }

    #[staticmethod]
    fn lent(device: &Device, handle: usize) -> Result<Self> {
        // SAFETY: the package makes one for a call, from a stream that the caller is using.
        Ok(Self(unsafe { broadleaf::Stream::from_foreign(&device.0, handle)? }))
    }

    #[getter]
    fn handle(&self) -> usize {
        self.0.cuda_handle().unwrap_or(0)
    }

    /// For the two calls that Python makes of several, so that their kernels are compiled together.
    fn expect_kernels(&self, py: Python<'_>, is_for_level_set: bool) {
        let step = [CollisionMesh::KERNELS, CollisionMesh::STEP_KERNELS, Sorter::KERNELS];
        py.detach(|| self.0.expect_kernels(if is_for_level_set { &Builder::MESH_KERNELS } else { &step }));
    }

    /// The default stream cannot be used while some streams capture, but is not capturing itself.
    fn is_capturing(&self) -> Result<bool> {
        match self.0.is_capturing() {
            Err(broadleaf::device::Error::NotCapturable(_)) => Ok(false),
            other => Ok(other?),
        }
    }

    fn synchronize(&self) -> Result<()> {
        detached(|| Ok(self.0.synchronize()?))
    }

    fn wait_for(&self, other: &Self) -> Result<()> {
        detached(|| Ok(self.0.wait_for(&other.0)?))
    }
}

#[pyclass(frozen, module = "broadleaf._core")]
pub struct Capture(Mutex<Option<broadleaf::device::Capture>>);

#[pymethods]
impl Capture {
    #[new]
    fn new(stream: &Stream) -> Result<Self> {
        detached(|| Ok(Self(Mutex::new(Some(broadleaf::Graph::begin(stream)?)))))
    }

    fn end(&self, keep: bool) -> Result<Option<Graph>> {
        detached(|| {
            let capture = self.0.lock().ok().and_then(|mut open| open.take());
            let capture = capture.ok_or_else(|| invalid("the capture has ended"))?;
            Ok(keep.then(|| capture.finish().map(Graph)).transpose()?)
        })
    }
}

#[pyclass(frozen, module = "broadleaf._core")]
pub struct Graph(broadleaf::Graph);

#[pymethods]
impl Graph {
    fn launch(&self, stream: &Stream) -> Result<()> {
        detached(|| Ok(self.0.launch(stream)?))
    }
}
