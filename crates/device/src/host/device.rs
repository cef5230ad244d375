//! Choosing where work runs.

use std::fmt;
use std::str::FromStr;

use super::allocation::Gpu;
use super::cuda::{self, Context};
use super::{DeviceInfo, Error, Result, cpu};

/// The CPU's threads or one CUDA GPU. It parses from `auto`, `cpu`, `cuda` and `cuda:N`.
#[derive(Clone, Copy)]
pub struct Device {
    pub(super) cuda: Option<&'static Context>,
}

impl Device {
    /// The CPU. `RAYON_NUM_THREADS` limits its threads.
    pub fn cpu() -> Self {
        Self { cuda: None }
    }

    /// A CUDA GPU, through its primary context, which PyTorch, CuPy and Warp also use.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        Ok(Self { cuda: Some(Context::get(ordinal)?) })
    }

    /// The first usable GPU, or the CPU on a machine with no NVIDIA driver or no GPU.
    ///
    /// A driver that fails, or GPUs of which none starts, are an error and not a reason to run on the CPU.
    pub fn auto() -> Result<Self> {
        match Context::first_usable() {
            Err(Error::Unavailable(_)) => Ok(Self::cpu()),
            other => Ok(Self { cuda: Some(other?) }),
        }
    }

    /// The GPU whose memory holds `address`.
    pub fn cuda_holding(address: usize) -> Result<Self> {
        Self::cuda(cuda::ordinal_holding(address)?)
    }

    /// Describes every GPU without starting any, or says why there is none.
    pub fn list_cuda() -> Result<Vec<DeviceInfo>> {
        (0..cuda::device_count()?).map(cuda::describe).collect()
    }

    /// The GPU's ordinal, or `None` for the CPU.
    pub fn cuda_ordinal(&self) -> Option<usize> {
        self.cuda.map(|context| context.ordinal)
    }

    pub(super) fn gpu(&self) -> Option<&'static dyn Gpu> {
        self.cuda.map(|context| context as _)
    }

    /// Whether this is a GPU.
    pub fn is_cuda(&self) -> bool {
        self.cuda.is_some()
    }

    /// Describes the device.
    pub fn info(&self) -> DeviceInfo {
        self.cuda.map_or_else(
            || DeviceInfo {
                id: "cpu".into(),
                name: format!("{} CPU", std::env::consts::ARCH),
                processors: cpu::thread_count(),
                memory: None,
                compute_capability: None,
            },
            |context| context.info.clone(),
        )
    }

    /// Waits for all work on the device, other libraries' too, and frees the memory that was dropped.
    ///
    /// CUDA forbids this while any stream of the device is capturing. So it fails with [`Error::NotCapturable`]
    /// during a capture that a living [`Stream`](crate::Stream) has begun or put work in.
    pub fn synchronize(&self) -> Result<()> {
        self.cuda.map_or(Ok(()), Context::synchronize)
    }

    /// Waits for this library's work, then hands back to the driver the memory that was dropped or is kept for quick
    /// reuse. It harms no capture.
    pub fn release_cached_memory(&self) -> Result<()> {
        self.cuda.map_or(Ok(()), Context::release_cached_memory)
    }

    /// The bytes that this library has allocated here and not yet freed.
    pub fn allocated_bytes(&self) -> usize {
        self.cuda
            .map_or(&cpu::ALLOCATED, |context| &context.allocated)
            .load(std::sync::atomic::Ordering::Relaxed)
    }

    /// Fails unless `found` is this device.
    pub fn expect_same(&self, found: &Device) -> Result<()> {
        if self == found {
            return Ok(());
        }
        Err(Error::WrongDevice { expected: self.to_string(), found: found.to_string() })
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.cuda_ordinal() == other.cuda_ordinal()
    }
}

impl Eq for Device {}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.cuda.map_or("cpu", |context| &context.info.id))
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "auto" => Self::auto(),
            "cpu" => Ok(Self::cpu()),
            "cuda" => Self::cuda(0),
            _ => match name.strip_prefix("cuda:").and_then(|ordinal| ordinal.parse().ok()) {
                Some(ordinal) => Self::cuda(ordinal),
                None => Err(Error::Invalid(format!(
                    "unknown device {name:?}: expected auto, cpu, cuda or cuda:N"
                ))),
            },
        }
    }
}
