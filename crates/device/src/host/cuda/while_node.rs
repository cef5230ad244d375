//! Loops that a graph runs on the device.

use std::ptr::{null, null_mut};

use cudarc::driver::sys;

use super::driver::Driver;
use super::library::call;
use super::queue::Used;
use super::recording::{LoopBody, capture_of};
use super::{Queue, Start};
use crate::host::{Error, Result, lock};

/// A module of its own, because an older driver cannot resolve the function and would refuse any
/// module that names it.
const LOOP_TEST: &str = "
.version 7.0
.target sm_75
.address_size 64
.extern .func cudaGraphSetConditional(.param .b64 handle, .param .b32 value);
.visible .entry LoopTest(.param .u64 loop_handle, .param .u64 condition_address) {
    .reg .b64 %handle, %address;
    .reg .b32 %value;
    .reg .pred %given;
    ld.param.u64 %handle, [loop_handle];
    ld.param.u64 %address, [condition_address];
    mov.u32 %value, 0;
    setp.ne.u64 %given, %address, 0;
    @%given ld.u32 %value, [%address];
    min.u32 %value, %value, 1;
    {
        .param .b64 first;
        .param .b32 second;
        st.param.b64 [first], %handle;
        st.param.b32 [second], %value;
        call.uni cudaGraphSetConditional, (first, second);
    }
    ret;
}
";

impl Queue {
    /// Sets the loop's handle from the `u32` at `condition`, or to stop if that address is 0.
    fn test_condition(&self, used: &Used, mut handle: u64, mut condition: usize) -> Result<()> {
        let context = self.context;
        let function =
            context.loop_test.get_or_init(|| context.load(LOOP_TEST, "LoopTest", 255, 0)).clone()?;
        // SAFETY: these are the two parameters above, and the graph holds the condition.
        unsafe {
            self.launch(
                used,
                function,
                [1, 1],
                Start::AsRoomFrees,
                &mut [(&raw mut handle).cast(), (&raw mut condition).cast()],
            )
        }
    }

    /// Adds a loop to this stream's capture, and returns a new stream that records its body.
    pub fn begin_loop(&self, condition: usize, used: &Used) -> Result<Queue> {
        if Driver::get()?.version < 12_040 {
            return Err(Error::NotCapturable("with a driver before CUDA 12.4, a loop"));
        }
        let _entered = self.context.enter()?;
        let capture =
            || capture_of(self.handle)?.ok_or_else(|| Error::Invalid("the capture has ended".into()));
        let holds = self.holds_of(&mut lock(&self.context.tracker).captures, &capture()?)?;
        let (mut body, mut handle, mut node) = (Queue::new(self.context)?, 0, null_mut());
        let context = self.context.handle as _;
        // SAFETY: the graph is the one being captured, zero is valid for every field of the node's
        // parameters, and the driver points `phGraph_out` at the body's graph.
        unsafe {
            call!(cuGraphConditionalHandleCreate(&mut handle, capture()?.graph, context, 0, 0))?;
            self.test_condition(used, handle, condition)?;
            let mut parameters: sys::CUgraphNodeParams = std::mem::zeroed();
            parameters.type_ = sys::CUgraphNodeType::CU_GRAPH_NODE_TYPE_CONDITIONAL;
            parameters.__bindgen_anon_1.conditional = sys::CUDA_CONDITIONAL_NODE_PARAMS {
                handle,
                type_: sys::CUgraphConditionalNodeType::CU_GRAPH_COND_TYPE_WHILE,
                size: 1,
                phGraph_out: null_mut(),
                ctx: context,
            };
            let outer = capture()?;
            call!(cuGraphAddNode(
                &mut node,
                outer.graph,
                outer.frontier.0,
                outer.frontier.1,
                &mut parameters
            ))?;
            let replace =
                sys::CUstreamUpdateCaptureDependencies_flags::CU_STREAM_SET_CAPTURE_DEPENDENCIES as u32;
            call!(cuStreamUpdateCaptureDependencies(self.handle as _, &mut node, 1, replace))?;
            let graph = *parameters.__bindgen_anon_1.conditional.phGraph_out;
            let relaxed = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
            call!(cuStreamBeginCaptureToGraph(body.handle as _, graph, null(), null(), 0, relaxed))?;
        }
        body.loop_body = Some(LoopBody { holds, handle, condition });
        Ok(body)
    }

    /// Called on the queue that `begin_loop` returned. An incomplete body might never clear its
    /// condition, so it is made to stop after one round.
    pub fn end_loop(&self, complete: bool) -> Result<()> {
        let Some(body) = &self.loop_body else { return Ok(()) };
        let _entered = self.context.enter()?;
        let tested = self.test_condition(&[], body.handle, if complete { body.condition } else { 0 });
        // SAFETY: the stream is capturing into a graph that the loop's node owns.
        tested.and(unsafe { call!(cuStreamEndCapture(self.handle as _, &mut null_mut())) })
    }
}
