//! Loading the driver's library and calling its functions.
//!
//! cudarc supplies their types only. Its loader prefers `libcuda.so`, which may be the toolkit's stub, and it panics
//! on a missing function.

use std::ffi::CStr;
use std::sync::OnceLock;

use cudarc::driver::sys::CUresult;
use libloading::Library;

use crate::host::{Error, Result};

/// The name that NVIDIA's own runtime loads.
pub const NAME: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

/// `None` if there is no driver.
pub fn library() -> Option<&'static Library> {
    static LIBRARY: OnceLock<Option<Library>> = OnceLock::new();
    // SAFETY: loading the driver has no preconditions, and it is never unloaded.
    LIBRARY.get_or_init(|| unsafe { Library::new(NAME) }.ok()).as_ref()
}

/// The type of one of cudarc's wrappers, and that of the C function which it wraps.
pub trait Wrapper {
    type Wrapped: Copy;
}

macro_rules! wrappers {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first, $($rest),*> Wrapper for unsafe fn($first, $($rest),*) -> CUresult {
            type Wrapped = unsafe extern "C" fn($first, $($rest),*) -> CUresult;
        }
        wrappers!($($rest)*);
    };
}
wrappers!(A B C D E F G H I J K L);
impl Wrapper for unsafe fn() -> CUresult {
    type Wrapped = unsafe extern "C" fn() -> CUresult;
}

/// # Safety
///
/// `W` is the type of cudarc's wrapper of the function `name`, and `address` serves no other name.
#[inline]
pub unsafe fn find<W: Wrapper>(_: W, name: &str, address: &OnceLock<Option<usize>>) -> Option<W::Wrapped> {
    // SAFETY: a symbol is an address, and the caller promises the type of the function there.
    unsafe {
        let address = address.get_or_init(|| library()?.get::<usize>(name).ok().map(|symbol| *symbol));
        address.as_ref().map(|address| std::mem::transmute_copy(address))
    }
}

/// Calls a driver function and gives its result code. The caller supplies the `unsafe` block.
macro_rules! try_call {
    (@inferred $argument:expr) => { _ };
    ($function:ident($($argument:expr),* $(,)?)) => {{
        use $crate::host::cuda::library;
        static ADDRESS: std::sync::OnceLock<Option<usize>> = std::sync::OnceLock::new();
        let wrapper: unsafe fn($(library::try_call!(@inferred $argument)),*) -> _ = cudarc::driver::sys::$function;
        match library::find(wrapper, stringify!($function), &ADDRESS) {
            Some(function) => function($($argument),*),
            None => cudarc::driver::sys::CUresult::CUDA_ERROR_NOT_FOUND,
        }
    }};
}

/// Calls a driver function and checks its result. The caller supplies the `unsafe` block.
macro_rules! call {
    ($function:ident $arguments:tt) => {
        $crate::host::cuda::library::check(
            stringify!($function),
            $crate::host::cuda::library::try_call!($function $arguments),
        )
    };
}
pub(super) use {call, try_call};

pub fn check(call: &'static str, result: CUresult) -> Result<()> {
    if result == CUresult::CUDA_SUCCESS {
        return Ok(());
    }
    let mut text = std::ptr::null();
    // SAFETY: on success the driver points `text` at a static string.
    let description = unsafe {
        let known = try_call!(cuGetErrorString(result, &mut text)) == CUresult::CUDA_SUCCESS;
        if known { CStr::from_ptr(text).to_string_lossy() } else { "unknown error".into() }
    };
    Err(Error::Driver { call, message: format!("{description} ({result:?})") })
}
