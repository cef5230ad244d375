//! What is known of the captures in progress.

use std::collections::BTreeMap;
use std::ptr::{null, null_mut};
use std::sync::{Arc, Mutex, Weak};

use cudarc::driver::sys::{CUgraph, CUgraphNode, CUresult, CUstreamCaptureStatus};

use super::library::{check, try_call};
use crate::host::allocation::Holds;
use crate::host::{Error, Result};

pub(super) type SharedHolds = Arc<Mutex<Holds>>;

/// The captures that we have begun or put work in.
#[derive(Default)]
pub struct Captures {
    /// By the capture's id.
    pub holds: Vec<(u64, Weak<Mutex<Holds>>)>,
    /// The stream of each living queue that has been in one, by the queue's id.
    pub streams: BTreeMap<u64, usize>,
}

impl Captures {
    /// The default stream also tells of a capture on any blocking stream, whoever began it.
    pub(super) fn is_any_open(&self) -> bool {
        let is_open = |stream| matches!(capture_of(stream), Ok(Some(_)) | Err(Error::NotCapturable(_)));
        self.streams.values().copied().chain([0]).any(is_open)
    }

    pub(super) fn forget_queue(&mut self, queue: u64) {
        self.streams.remove(&queue);
    }
}

pub(super) struct CaptureInfo {
    pub id: u64,
    pub graph: CUgraph,
    /// The nodes that the next one must follow; valid until the next call on the stream.
    pub frontier: (*const CUgraphNode, usize),
}

/// The capture that `stream` is in. The context must be current.
pub(super) fn capture_of(stream: usize) -> Result<Option<CaptureInfo>> {
    let mut status = CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
    let mut info = CaptureInfo { id: 0, graph: null_mut(), frontier: (null(), 0) };
    // SAFETY: the stream is alive, and the rest are outputs.
    let result = unsafe {
        try_call!(cuStreamGetCaptureInfo_v2(
            stream as _,
            &mut status,
            &mut info.id,
            &mut info.graph,
            &mut info.frontier.0,
            &mut info.frontier.1,
        ))
    };
    if result == CUresult::CUDA_ERROR_STREAM_CAPTURE_IMPLICIT {
        return Err(Error::NotCapturable("work on the default stream"));
    }
    check("cuStreamGetCaptureInfo", result)?;
    match status {
        CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE => Ok(None),
        CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_ACTIVE => Ok(Some(info)),
        _ => Err(Error::Invalid("an earlier call has broken the capture on this stream".into())),
    }
}

pub(super) struct LoopBody {
    /// The enclosing graph's holds.
    pub holds: SharedHolds,
    pub handle: u64,
    pub condition: usize,
}
