//! Starting the driver, and asking it about the GPUs.

use std::ffi::CStr;
use std::sync::OnceLock;

use cudarc::driver::sys::{self, CUdevice, CUdevice_attribute as Attribute, CUresult};

use super::library::{self, call, check, try_call};
use crate::host::{DeviceInfo, Error, Result};

const OLDEST_DRIVER: i32 = 12_000;
/// The PTX is built for this compute capability.
pub const OLDEST_GPU: (u32, u32) = (7, 5);
const FORKED: &str = "CUDA was started before this process forked, and does not survive a fork; \
    start GPU workers with spawn";

pub struct Driver {
    pub version: i32,
    process: u32,
}

impl Driver {
    /// Fails with [`Error::Unavailable`] only if the machine has no driver or no GPU.
    pub fn get() -> Result<&'static Self> {
        static DRIVER: OnceLock<Result<Driver>> = OnceLock::new();
        let driver = DRIVER.get_or_init(Self::start).as_ref().map_err(Error::clone)?;
        if driver.process == std::process::id() { Ok(driver) } else { Err(Error::Unusable(FORKED.into())) }
    }

    fn start() -> Result<Self> {
        if library::library().is_none() {
            return Err(Error::Unavailable(format!("no NVIDIA driver ({}) was found", library::NAME)));
        }
        let mut version = 0;
        // SAFETY: neither function has preconditions.
        unsafe {
            let started = try_call!(cuInit(0));
            check("cuInit", started).map_err(|error| match started {
                CUresult::CUDA_ERROR_NO_DEVICE => Error::Unavailable(error.to_string()),
                // This is what the child gets if another library started the driver in its parent.
                CUresult::CUDA_ERROR_NOT_INITIALIZED => {
                    Error::Unusable(format!("{error}, most likely as {FORKED}"))
                }
                CUresult::CUDA_ERROR_SYSTEM_DRIVER_MISMATCH => {
                    Error::Unusable(format!("{error}; after an update of the driver, restart the machine"))
                }
                _ => Error::Unusable(error.to_string()),
            })?;
            call!(cuDriverGetVersion(&mut version))?;
        }
        if version < OLDEST_DRIVER {
            let (major, minor) = (version / 1000, version % 1000 / 10);
            return Err(Error::Unusable(format!(
                "the driver supports CUDA {major}.{minor}, and 12.0 is needed"
            )));
        }
        Ok(Self { version, process: std::process::id() })
    }
}

pub fn device_count() -> Result<usize> {
    Driver::get()?;
    let mut count = 0;
    // SAFETY: the driver is started.
    unsafe { call!(cuDeviceGetCount(&mut count))? };
    Ok(count as usize)
}

pub fn ordinal_holding(address: usize) -> Result<usize> {
    Driver::get()?;
    let (mut ordinal, attribute) = (0i32, sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
    // SAFETY: the driver is started, and this attribute is an `int`.
    unsafe { call!(cuPointerGetAttribute((&raw mut ordinal).cast(), attribute, address as u64))? };
    Ok(ordinal as usize)
}

pub fn handle(ordinal: usize) -> Result<CUdevice> {
    let count = device_count()?;
    if ordinal >= count {
        return Err(Error::Unavailable(format!(
            "there is no cuda:{ordinal}; the driver sees {count} GPU(s)"
        )));
    }
    let mut device = 0;
    // SAFETY: the driver is started.
    unsafe { call!(cuDeviceGet(&mut device, ordinal as i32))? };
    Ok(device)
}

pub fn attribute(device: CUdevice, attribute: Attribute) -> Result<u32> {
    let mut value = 0;
    // SAFETY: a device handle comes from a started driver.
    unsafe { call!(cuDeviceGetAttribute(&mut value, attribute, device))? };
    Ok(value as u32)
}

/// Where a GPU allows cooperative launches.
#[derive(Clone, Copy)]
pub enum Cooperation {
    Nowhere,
    OutsideLoops,
    Anywhere,
}

impl Cooperation {
    pub fn of(device: CUdevice) -> Result<Self> {
        use Attribute::*;
        Ok(if attribute(device, CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH)? == 0 {
            Self::Nowhere
        } else if Driver::get()?.version < 12_060 || attribute(device, CU_DEVICE_ATTRIBUTE_MPS_ENABLED)? != 0
        {
            Self::OutsideLoops
        } else {
            Self::Anywhere
        })
    }
}

pub fn describe(ordinal: usize) -> Result<DeviceInfo> {
    let device = handle(ordinal)?;
    let (mut name, mut memory) = ([0u8; 256], 0);
    // SAFETY: the driver writes at most the given length.
    unsafe {
        call!(cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32, device))?;
        call!(cuDeviceTotalMem_v2(&mut memory, device))?;
    }
    Ok(DeviceInfo {
        id: format!("cuda:{ordinal}"),
        name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into(),
        processors: attribute(device, Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        memory: Some(memory),
        compute_capability: Some((
            attribute(device, Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
            attribute(device, Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        )),
    })
}

/// The pool keeps up to this fraction of the GPU's memory for reuse.
const CACHED_FRACTION: usize = 16;

/// A pool of our own, so that its release threshold does not change other libraries' pools.
pub(super) fn create_pool(device: CUdevice, info: &DeviceInfo) -> Result<Option<usize>> {
    if attribute(device, sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? == 0 {
        return Ok(None);
    }
    let (mut pool, mut threshold) =
        (std::ptr::null_mut(), (info.memory.unwrap_or(0) / CACHED_FRACTION) as u64);
    // SAFETY: zero is valid for every field of the properties, and the threshold is a `u64`.
    unsafe {
        let mut properties: sys::CUmemPoolProps = std::mem::zeroed();
        properties.allocType = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
        properties.location.type_ = sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE;
        properties.location.id = device;
        call!(cuMemPoolCreate(&mut pool, &properties))?;
        let release_threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        call!(cuMemPoolSetAttribute(pool, release_threshold, (&raw mut threshold).cast()))?;
    }
    Ok(Some(pool as usize))
}
