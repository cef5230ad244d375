//! Finding the driver, and turning its result codes into errors.

use std::ffi::CStr;
use std::sync::OnceLock;

use cudarc::driver::sys::{self, CUdevice, CUdevice_attribute as Attribute, CUresult};

use crate::host::{DeviceInfo, Error, Result};

/// Calls a driver function and checks its result. The caller supplies the `unsafe` block.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::host::cuda::driver::check(stringify!($function), cudarc::driver::sys::$function($($argument),*))
    };
}
pub(super) use call;

const OLDEST_DRIVER: i32 = 12_000;
/// The PTX is built for this compute capability.
pub const OLDEST_GPU: (u32, u32) = (7, 5);

pub fn check(call: &'static str, result: CUresult) -> Result<()> {
    if result == CUresult::CUDA_SUCCESS {
        return Ok(());
    }
    let mut text = std::ptr::null();
    // SAFETY: on success the driver points `text` at a static string.
    let description = unsafe {
        let known = sys::cuGetErrorString(result, &mut text) == CUresult::CUDA_SUCCESS;
        if known { CStr::from_ptr(text).to_string_lossy() } else { "unknown error".into() }
    };
    Err(Error::Driver { call, message: format!("{description} ({result:?})") })
}

pub struct Driver {
    pub version: i32,
    process: u32,
}

impl Driver {
    /// cudarc panics on a missing library or symbol, so every use of it comes after this.
    pub fn get() -> Result<&'static Self> {
        static DRIVER: OnceLock<Result<Driver, String>> = OnceLock::new();
        let driver =
            DRIVER.get_or_init(Self::start).as_ref().map_err(|why| Error::Unavailable(why.clone()))?;
        if driver.process != std::process::id() {
            let why =
                "it was started before this process forked; start workers with spawn, or use the CPU in them";
            return Err(Error::Unavailable(why.into()));
        }
        Ok(driver)
    }

    fn start() -> Result<Self, String> {
        let mut version = 0;
        // SAFETY: the library is looked for first, and these functions are in every version of it.
        unsafe {
            if !sys::is_culib_present() {
                return Err("no NVIDIA driver (libcuda) was found".into());
            }
            call!(cuDriverGetVersion(&mut version)).map_err(|error| error.to_string())?;
            if version < OLDEST_DRIVER {
                return Err(format!(
                    "the driver supports CUDA {}.{}, and 12.0 is needed",
                    version / 1000,
                    version % 1000 / 10
                ));
            }
            call!(cuInit(0)).map_err(|error| error.to_string())?;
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
