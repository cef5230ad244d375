//! A crate's PTX, loaded once for each GPU.

use std::sync::Mutex;

use super::cuda::{Context, Function};
use super::{Device, Error, Result, lock};
use crate::KernelArg;

/// The kernels of one crate, declared by [`kernels!`](crate::kernels).
pub struct Module {
    name: &'static str,
    ptx: &'static str,
    entry_points: &'static [EntryPoint],
    /// For each GPU ordinal that has loaded it, one function an entry point.
    loaded: Mutex<Vec<(usize, Vec<Function>)>>,
}

#[doc(hidden)]
pub struct EntryPoint {
    name: &'static str,
    layout: u64,
}

impl EntryPoint {
    pub const fn of<K: KernelArg>(name: &'static str) -> Self {
        Self { name, layout: K::LAYOUT.0 }
    }
}

/// A kernel that its crate's `kernels!` lists.
///
/// # Safety
///
/// The entry point must take this type.
#[doc(hidden)]
#[diagnostic::on_unimplemented(message = "`{Self}` is not listed in this crate's `kernels!`")]
pub unsafe trait Declared {
    fn entry_point() -> (&'static Module, usize);
}

impl Module {
    #[doc(hidden)]
    pub const fn new(name: &'static str, ptx: &'static str, entry_points: &'static [EntryPoint]) -> Self {
        Self { name, ptx, entry_points, loaded: Mutex::new(Vec::new()) }
    }

    /// Compiles the kernels for `device` now and not at their first launch.
    pub fn load(&self, device: &Device) -> Result<()> {
        device.cuda.map_or(Ok(()), |context| self.with_functions(context, |_| ()))
    }

    /// Checks that the PTX has every kernel, built against today's layout of its fields and views.
    /// Loading does this too; calling it in a test finds stale PTX without a GPU.
    pub fn check_layouts(&self) -> Result<()> {
        let stamps: Vec<_> =
            self.ptx.lines().filter_map(|line| line.trim_start().strip_prefix("// layout ")).collect();
        let is_stamped =
            |entry: &&EntryPoint| stamps.contains(&format!("{} {};", entry.name, entry.layout).as_str());
        match self.entry_points.iter().find(|entry| !is_stamped(entry)) {
            Some(entry) => Err(Error::StalePtx { module: self.name, kernel: entry.name }),
            None => Ok(()),
        }
    }

    pub(super) fn function(&self, context: &'static Context, position: usize) -> Result<Function> {
        self.with_functions(context, |functions| functions[position])
    }

    fn with_functions<R>(&self, context: &'static Context, pick: impl FnOnce(&[Function]) -> R) -> Result<R> {
        let mut loaded = lock(&self.loaded);
        if let Some((_, functions)) = loaded.iter().find(|(ordinal, _)| *ordinal == context.ordinal) {
            return Ok(pick(functions));
        }
        self.check_layouts()?;
        let functions = context.load(self.ptx, self.entry_points.iter().map(|entry| entry.name))?;
        let picked = pick(&functions);
        loaded.push((context.ordinal, functions));
        Ok(picked)
    }
}
