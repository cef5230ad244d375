//! How much memory there is.

use broadleaf::Device;

/// Whose memory a device uses, and how much that has.
pub fn of(device: &Device) -> (&'static str, Option<u64>) {
    device
        .info()
        .memory
        .map_or_else(|| ("this machine", of_host()), |memory| ("the GPU", Some(memory as u64)))
}

/// Linux grants memory that it does not have. A container may have less than its machine.
fn of_host() -> Option<u64> {
    let mut system = sysinfo::System::new().ok()?;
    system.refresh_memory();
    let total = Some(system.total_memory()).filter(|&total| total > 0)?;
    Some(system.cgroup_limits().map_or(total, |limits| limits.total_memory.min(total)))
}
