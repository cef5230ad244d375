//! Launches whose blocks all run at once, and so may wait for each other.

use std::ptr::null_mut;

use cudarc::driver::sys::{CUdevResource, CUdevResourceType};

use super::driver::Cooperation;
use super::library::call;
use super::{Function, Queue};
use crate::host::{Error, Result};

impl Queue {
    /// The most blocks that a cooperative launch on this stream may have. Where it may have none, this fails before
    /// the driver does, which would break a capture.
    pub fn cooperative_blocks(&self, function: Function, threads: u32) -> Result<u32> {
        let card = &self.context.info;
        match self.context.cooperation {
            Cooperation::Nowhere => Err(Error::Unusable(format!(
                "{} has no cooperative launches, which this call needs",
                card.name
            ))),
            Cooperation::OutsideLoops if self.loop_body.is_some() => Err(Error::NotCapturable(
                "under MPS or a driver before CUDA 12.6, a loop with a cooperative launch such as a fluid's step",
            )),
            _ => Ok((function.resident_blocks(threads) / card.processors * self.processors()?).max(1)),
        }
    }

    /// The multiprocessors that the stream may use: all, or the share of its green context.
    fn processors(&self) -> Result<u32> {
        let all = self.context.info.processors;
        if self.owned {
            return Ok(all);
        }
        let _entered = self.context.enter()?;
        let (stream, mut context, mut green) = (self.handle as _, null_mut(), null_mut());
        // SAFETY: the stream is alive. Zero is valid for every field of a resource, and the driver fills in the kind
        // that it is asked for.
        unsafe {
            // For a green context's stream, some drivers give a context of its own and others an error.
            let is_primary = call!(cuStreamGetCtx(stream, &mut context)).is_ok()
                && context as usize == self.context.handle;
            if is_primary || call!(cuStreamGetGreenCtx(stream, &mut green)).is_err() || green.is_null() {
                return Ok(all);
            }
            let mut share: CUdevResource = std::mem::zeroed();
            call!(cuGreenCtxGetDevResource(green, &mut share, CUdevResourceType::CU_DEV_RESOURCE_TYPE_SM))?;
            Ok(share.__bindgen_anon_1.sm.smCount)
        }
    }
}
