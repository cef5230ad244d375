//! Describing a device.

/// What a device is.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The name that selects it: `cpu` or `cuda:N`.
    pub id: String,
    /// The hardware's name.
    pub name: String,
    /// CPU threads, or GPU multiprocessors.
    pub processors: u32,
    /// A GPU's memory in bytes.
    pub memory: Option<usize>,
    /// A GPU's compute capability, major and minor.
    pub compute_capability: Option<(u32, u32)>,
}
