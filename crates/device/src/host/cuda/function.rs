//! A kernel that is loaded on a GPU.

/// A loaded kernel. Modules are never unloaded, so it stays valid.
#[derive(Clone, Copy)]
pub struct Function {
    pub(super) handle: usize,
    /// For blocks of 32, 64, ... 1,024 threads, how many the GPU runs at once.
    pub(super) resident: [u32; 6],
    /// The bytes of shared memory that a launch adds to those that it declares.
    pub(super) spare_shared: u32,
}

impl Function {
    pub fn resident_blocks(&self, threads: u32) -> u32 {
        self.resident[(threads.next_power_of_two() / 32).ilog2() as usize].max(1)
    }
}
