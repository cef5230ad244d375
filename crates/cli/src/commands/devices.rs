//! `broadleaf devices`: the CPU and the GPUs.

use broadleaf::Device;
use broadleaf::device::DeviceInfo;
use serde_json::{Value, json};

use crate::device::hardware;
use crate::report::Report;

pub fn run() -> Report {
    let mut devices = vec![Device::cpu().info()];
    let cuda_error =
        Device::list_cuda().map(|gpus| devices.extend(gpus)).err().map(|error| error.to_string());

    let listed: Value = devices.iter().map(to_json).collect();
    let mut report = Report::new(json!({ "devices": listed, "cuda_error": cuda_error }));
    for device in &devices {
        report.row(&device.id, hardware(device));
    }
    if let Some(reason) = cuda_error {
        report.row("no GPU", reason);
    }
    report
}

fn to_json(device: &DeviceInfo) -> Value {
    json!({
        "id": device.id,
        "name": device.name,
        "processors": device.processors,
        "memory": device.memory,
        "compute_capability": device.compute_capability,
    })
}
