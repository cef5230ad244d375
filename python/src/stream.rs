//! Devices, streams and graphs.

use std::sync::Mutex;

use broadleaf::CollisionMesh;
use broadleaf::device::{DeviceInfo, Sorter};
use broadleaf::levelset::Builder;
use pyo3::prelude::*;

use crate::error::{Result, invalid, work};

/// The fields of the package's `DeviceInfo`, as a dictionary.
#[derive(IntoPyObject)]
struct Info {
    id: String,
    name: String,
    processors: u32,
    memory: Option<usize>,
    compute_capability: Option<(u32, u32)>,
}

#[pyclass(frozen, module = "broadleaf._core")]
pub struct Device(pub broadleaf::Device);

#[pymethods]
impl Device {
    #[new]
    fn new(py: Python<'_>, name: &str) -> Result<Self> {
        work(py, || Ok(Self(name.parse()?)))
    }

    #[staticmethod]
    fn cuda_holding(py: Python<'_>, address: usize) -> Result<Self> {
        work(py, || Ok(Self(broadleaf::Device::cuda_holding(address)?)))
    }

    #[staticmethod]
    fn list(py: Python<'_>) -> Result<Vec<Info>> {
        work(py, || {
            let gpus = match broadleaf::Device::list_cuda() {
                Err(broadleaf::device::Error::Unavailable(_)) => Vec::new(),
                other => other?,
            };
            let all = [broadleaf::Device::cpu().info()].into_iter().chain(gpus);
            let named = |DeviceInfo { id, name, processors, memory, compute_capability, .. }| Info {
                id,
                name,
                processors,
                memory,
                compute_capability,
            };
            Ok(all.map(named).collect())
        })
    }

    /// -1 for the CPU.
    #[getter]
    fn ordinal(&self) -> isize {
        self.0.cuda_ordinal().map_or(-1, |ordinal| ordinal as isize)
    }

    fn synchronize(&self, py: Python<'_>) -> Result<()> {
        work(py, || Ok(self.0.synchronize()?))
    }

    fn release_cached_memory(&self, py: Python<'_>) -> Result<()> {
        work(py, || Ok(self.0.release_cached_memory()?))
    }

    fn allocated_bytes(&self) -> usize {
        self.0.allocated_bytes()
    }
}

#[pyclass(frozen, module = "broadleaf._core")]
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

    fn synchronize(&self, py: Python<'_>) -> Result<()> {
        work(py, || Ok(self.0.synchronize()?))
    }

    fn wait_for(&self, py: Python<'_>, other: &Self) -> Result<()> {
        work(py, || Ok(self.0.wait_for(&other.0)?))
    }
}

#[pyclass(frozen, module = "broadleaf._core")]
pub struct Capture(Mutex<Option<broadleaf::device::Capture>>);

#[pymethods]
impl Capture {
    #[new]
    fn new(py: Python<'_>, stream: &Stream) -> Result<Self> {
        work(py, || Ok(Self(Mutex::new(Some(broadleaf::Graph::begin(&stream.0)?)))))
    }

    fn end(&self, py: Python<'_>, keep: bool) -> Result<Option<Graph>> {
        work(py, || {
            let capture = self
                .0
                .lock()
                .ok()
                .and_then(|mut open| open.take())
                .ok_or_else(|| invalid("the capture has ended"))?;
            Ok(keep.then(|| capture.finish().map(Graph)).transpose()?)
        })
    }
}

#[pyclass(frozen, module = "broadleaf._core")]
pub struct Graph(broadleaf::Graph);

#[pymethods]
impl Graph {
    fn launch(&self, py: Python<'_>, stream: &Stream) -> Result<()> {
        work(py, || Ok(self.0.launch(&stream.0)?))
    }
}
