//! Loading PTX.

use std::ffi::{CStr, CString, c_void};
use std::ptr::null_mut;

use cudarc::driver::sys::{CUdevice_attribute, CUfunction, CUfunction_attribute, CUjit_option, CUmodule};

use super::driver::{self, Driver};
use super::library::call;
use super::{Context, Function};
use crate::host::{Error, Result};

fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Error::Invalid("PTX cannot contain a NUL".into()))
}

impl Context {
    pub fn loads_in_captures(&self) -> Result<bool> {
        Ok(Driver::get()?.version >= 12_030)
    }

    pub fn load(&self, ptx: &str, name: &str, registers: u32, spare_shared: u32) -> Result<Function> {
        let _entered = self.enter()?;
        let (ptx, mut module, mut log) = (c_string(ptx)?, null_mut(), [0u8; 2048]);
        let mut options = [
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
            CUjit_option::CU_JIT_MAX_REGISTERS,
        ];
        let mut values =
            [log.as_mut_ptr().cast(), log.len() as *mut c_void, registers as usize as *mut c_void];
        // SAFETY: the text ends in NUL, and the options match their values.
        let loaded = unsafe {
            call!(cuModuleLoadDataEx(
                &mut module,
                ptx.as_ptr().cast(),
                if registers < 255 { 3 } else { 2 },
                options.as_mut_ptr(),
                values.as_mut_ptr()
            ))
        };
        if let Err(Error::Driver { call, message }) = loaded {
            let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
            return Err(Error::Driver { call, message: format!("{message} {log}") });
        }
        self.function_of(module, name, spare_shared)
    }

    /// [`load`](Self::load) by way of a library, which needs CUDA 12. The driver compiles one module at a time, but libraries on
    /// many threads at once.
    pub fn load_beside_others(
        &self,
        ptx: &str,
        name: &str,
        registers: u32,
        spare_shared: u32,
    ) -> Result<Function> {
        let _entered = self.enter()?;
        let (ptx, mut library, mut module) = (c_string(ptx)?, null_mut(), null_mut());
        let (mut option, mut value) = (CUjit_option::CU_JIT_MAX_REGISTERS, registers as usize as *mut c_void);
        let options = u32::from(registers < 255);
        // SAFETY: the text ends in NUL and is copied, and the option matches its value.
        unsafe {
            call!(cuLibraryLoadData(
                &mut library,
                ptx.as_ptr().cast(),
                &mut option,
                &mut value,
                options,
                null_mut(),
                null_mut(),
                0
            ))?;
            call!(cuLibraryGetModule(&mut module, library))?;
        }
        self.function_of(module, name, spare_shared)
    }

    fn function_of(&self, module: CUmodule, name: &str, spare_shared: u32) -> Result<Function> {
        let (name, mut function) = (c_string(name)?, null_mut());
        // SAFETY: the module is loaded in the current context.
        unsafe { call!(cuModuleGetFunction(&mut function, module, name.as_ptr()))? };
        self.measure(
            function,
            if spare_shared > 0 { self.grant_spare_shared(function)?.min(spare_shared) } else { 0 },
        )
    }

    fn grant_spare_shared(&self, function: CUfunction) -> Result<u32> {
        use CUfunction_attribute::*;
        let most = CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN;
        let (most, mut declared) = (driver::attribute(driver::handle(self.ordinal)?, most)? as i32, 0);
        // SAFETY: the function is loaded in the current context.
        unsafe {
            call!(cuFuncGetAttribute(&mut declared, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function))?;
            call!(cuFuncSetAttribute(
                function,
                CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                most - declared
            ))?;
        }
        Ok((most - declared) as u32)
    }

    fn measure(&self, function: CUfunction, spare_shared: u32) -> Result<Function> {
        let mut resident = [0; 6];
        for (doublings, resident) in resident.iter_mut().enumerate() {
            let mut blocks = 0;
            // SAFETY: the function is loaded in the current context.
            unsafe {
                call!(cuOccupancyMaxActiveBlocksPerMultiprocessor(
                    &mut blocks,
                    function,
                    32 << doublings,
                    spare_shared as usize
                ))?
            };
            *resident = blocks as u32 * self.info.processors;
        }
        Ok(Function { handle: function as usize, resident, spare_shared })
    }
}
