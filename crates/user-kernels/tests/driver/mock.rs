//! A stand-in for NVIDIA's driver, which the tests compile as a library of its own. It runs nothing, and refuses what
//! the real one refuses. Variables whose names begin with `MOCK_` say what machine it plays.
//!
//! A function declares only the leading arguments that it reads, which the C calling convention allows.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

/// The handle of a green context's stream, and its share of the card's multiprocessors.
const GREEN_STREAM: usize = 77;
const GREEN_PROCESSORS: usize = 8;
const PROCESSORS: usize = 100;
const BLOCKS_PER_PROCESSOR: usize = 2;

static STARTED_IN: AtomicUsize = AtomicUsize::new(0);
static CAPTURING: AtomicUsize = AtomicUsize::new(0);
static IS_CAPTURE_BROKEN: AtomicUsize = AtomicUsize::new(0);
static NEXT_HANDLE: AtomicUsize = AtomicUsize::new(1000);

/// One of the comma-separated numbers in a variable.
fn setting(name: &str, position: i32, default: i32) -> i32 {
    let text = std::env::var(name).unwrap_or_default();
    text.split(',').nth(position as usize).and_then(|number| number.parse().ok()).unwrap_or(default)
}

fn give<T>(out: *mut T, value: T) -> i32 {
    unsafe { out.write(value) };
    0
}

macro_rules! driver {
    ($($($name:ident)|+: $arguments:tt => $result:expr;)*) => {$($(
        #[unsafe(no_mangle)]
        extern "C" fn $name $arguments -> i32 {
            $result
        }
    )+)*};
}

driver! {
    cuInit: () => {
        let process = std::process::id() as usize;
        if [0, process].contains(&STARTED_IN.swap(process, SeqCst)) { setting("MOCK_INIT", 0, 0) } else { 3 }
    };
    cuDriverGetVersion: (out: *mut i32) => give(out, setting("MOCK_VERSION", 0, 13_000));
    cuDeviceGetCount: (out: *mut i32) => give(out, setting("MOCK_COUNT", 0, 1));
    cuDeviceGet: (out: *mut i32, ordinal: i32) => give(out, ordinal);
    cuDeviceTotalMem_v2: (out: *mut usize) => give(out, 1 << 30);
    cuDeviceGetAttribute: (out: *mut i32, attribute: i32, device: i32) => give(out, match attribute {
        16 => PROCESSORS as i32,
        75 => setting("MOCK_MAJOR", device, 9),
        95 => setting("MOCK_COOPERATIVE", 0, 1),
        115 => 1,
        133 => setting("MOCK_MPS", 0, 0),
        _ => 0,
    });
    cuDevicePrimaryCtxRetain: (out: *mut usize, device: i32) => give(out, 1) + setting("MOCK_RETAIN", device, 0);
    cuCtxGetCurrent: (out: *mut usize) => give(out, 1);
    cuStreamGetCtx: (stream: usize, out: *mut usize) => give(out, if stream == GREEN_STREAM { 2 } else { 1 });
    cuStreamGetGreenCtx: (stream: usize, out: *mut usize) => give(out, (stream == GREEN_STREAM).into());
    // The count lies 96 bytes into the resource.
    cuGreenCtxGetDevResource: (_green: usize, out: *mut u32) => give(out.wrapping_add(24), GREEN_PROCESSORS as u32);
    cuOccupancyMaxActiveBlocksPerMultiprocessor: (out: *mut i32) => give(out, BLOCKS_PER_PROCESSOR as i32);
    // Too few blocks are refused as well, so that a test sees that a launch fills its share.
    cuLaunchCooperativeKernel: (
        _function: usize, blocks: u32, _y: u32, _z: u32, _threads: u32, _b: u32, _c: u32, _shared: u32, stream: usize
    ) => {
        let processors = if stream == GREEN_STREAM { GREEN_PROCESSORS } else { PROCESSORS };
        if blocks as usize == processors * BLOCKS_PER_PROCESSOR { 0 } else { 720 }
    };
    cuStreamBeginCapture_v2: (stream: usize) => { CAPTURING.store(stream, SeqCst); 0 };
    cuStreamGetCaptureInfo_v2: (stream: usize, out: *mut u32) => {
        give(out, (stream != 0 && stream == CAPTURING.load(SeqCst)).into())
    };
    cuStreamEndCapture: (stream: usize) => {
        let _ = CAPTURING.compare_exchange(stream, 0, SeqCst, SeqCst);
        if IS_CAPTURE_BROKEN.load(SeqCst) == 0 { 0 } else { 901 }
    };
    cuCtxSynchronize: () => {
        if CAPTURING.load(SeqCst) == 0 { 0 } else { IS_CAPTURE_BROKEN.store(1, SeqCst); 900 }
    };
    // The pointer to a conditional node's graphs lies 32 bytes into its parameters.
    cuGraphAddNode: (_node: usize, _graph: usize, _after: usize, _count: usize, parameters: *mut *const usize) => {
        give(parameters.wrapping_add(4), &1)
    };
    cuMemAllocFromPoolAsync | cuMemPoolCreate | cuStreamCreate | cuEventCreate: (out: *mut usize) => {
        give(out, NEXT_HANDLE.fetch_add(1 << 20, SeqCst))
    };
    cuDeviceGetName | cuThreadExchangeStreamCaptureMode | cuMemPoolSetAttribute | cuMemPoolTrimTo | cuMemFreeAsync
    | cuMemsetD8Async | cuEventRecord | cuEventQuery | cuEventSynchronize | cuStreamWaitEvent | cuStreamSynchronize
    | cuStreamDestroy_v2 | cuModuleLoadDataEx | cuModuleGetFunction | cuLaunchKernel | cuUserObjectCreate
    | cuGraphRetainUserObject | cuGraphInstantiateWithFlags | cuGraphDestroy | cuGraphExecDestroy
    | cuGraphConditionalHandleCreate | cuStreamUpdateCaptureDependencies | cuStreamBeginCaptureToGraph: () => 0;
}
