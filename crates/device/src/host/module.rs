//! A crate's PTX, whose kernels the driver compiles one by one as they are needed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::thread;

use super::cuda::{Context, Function};
use super::stream::Backend;
use super::{Error, Result, Stream, lock};
use crate::rounds::Rounds;
use crate::{BlockKernel, Kernel};

/// The PTX builder puts what all kernels share first, and then each after this and its name.
const KERNEL_MARK: &str = "\n// kernel ";

/// The kernels of one crate, declared by [`kernels!`](crate::kernels).
pub struct Module {
    name: &'static str,
    ptx: &'static str,
    entry_points: &'static [EntryPoint],
    /// By GPU ordinal and entry point.
    loaded: Mutex<BTreeMap<(usize, usize), Function>>,
}

/// A module that is part of the program. `kernels!` submits one.
#[doc(hidden)]
pub struct Linked(pub &'static Module);
inventory::collect!(Linked);

#[doc(hidden)]
pub struct EntryPoint {
    name: &'static str,
    layout: u64,
    registers: u32,
    /// The most bytes of shared memory that it wants beyond those that it declares.
    spare_shared: u32,
}

impl EntryPoint {
    pub const fn of<K: Kernel>(name: &'static str) -> Self {
        Self { name, layout: K::LAYOUT.0, registers: K::REGISTERS, spare_shared: 0 }
    }

    pub const fn of_block<K: BlockKernel>(name: &'static str) -> Self {
        let spare_shared = match (crate::kernel::is_declared::<K>(), K::TAKES_SPARE_SHARED) {
            (false, _) => size_of::<K::Shared>() as u32,
            (true, true) => u32::MAX,
            (true, false) => 0,
        };
        Self { name, layout: K::LAYOUT.0, registers: K::REGISTERS, spare_shared }
    }
}

/// A kernel that its crate's `kernels!` lists.
///
/// # Safety
///
/// The entry point must take this type.
#[diagnostic::on_unimplemented(message = "`{Self}` is not listed in this crate's `kernels!`")]
pub unsafe trait Declared {
    #[doc(hidden)]
    fn entry_point() -> (&'static Module, usize);
}

/// How a crate declares a generic kernel of another's, for which the orphan rule forbids [`Declared`]. The kernel's own
/// crate implements that for every parameter that has this trait.
///
/// # Safety
///
/// The entry point must take `K`.
pub unsafe trait Declares<K> {
    /// The module that lists it, and its position there.
    fn entry_point() -> (&'static Module, usize);
}

/// A kernel that is listed `per_round`.
///
/// # Safety
///
/// The entry point must take the rounds of this type.
#[diagnostic::on_unimplemented(message = "`{Self}` is not listed `per_round` in this crate's `kernels!`")]
pub unsafe trait DeclaredRounds {
    #[doc(hidden)]
    fn entry_point() -> (&'static Module, usize);
}

// SAFETY: that is what the other trait promises.
unsafe impl<K: DeclaredRounds> Declared for Rounds<'_, K> {
    fn entry_point() -> (&'static Module, usize) {
        K::entry_point()
    }
}

impl Module {
    #[doc(hidden)]
    pub const fn new(name: &'static str, ptx: &'static str, entry_points: &'static [EntryPoint]) -> Self {
        Self { name, ptx, entry_points, loaded: Mutex::new(BTreeMap::new()) }
    }

    /// Every module in the program, a user's too.
    pub fn linked() -> impl Iterator<Item = &'static Self> {
        inventory::iter::<Linked>().map(|linked| linked.0)
    }

    /// Makes sure that every kernel in the program, a user's too, can be launched inside a capture. Only drivers
    /// before CUDA 12.3, which cannot load one there, need this, and on those its first call compiles them all.
    pub(super) fn prepare_all(context: &'static Context) -> Result<()> {
        static PREPARED: Mutex<Vec<usize>> = Mutex::new(Vec::new());
        let mut prepared = lock(&PREPARED);
        if !prepared.contains(&context.ordinal) {
            if !context.loads_in_captures()? {
                // A module whose PTX is stale or empty says so when one of its kernels is launched.
                for module in Self::linked().filter(|module| module.check_layouts().is_ok()) {
                    // So does a kernel for tensor cores that the GPU lacks.
                    for (at, entry) in module.entry_points.iter().enumerate() {
                        if let Err(error) = module.function(context, at)
                            && !module.text_of(entry)?.contains(crate::product::MARK)
                        {
                            return Err(error);
                        }
                    }
                }
            }
            prepared.push(context.ordinal);
        }
        Ok(())
    }

    /// Checks that the PTX has every kernel, built against today's layout of its fields and views.
    /// Loading does this too; calling it in a test finds stale PTX without a GPU.
    pub fn check_layouts(&self) -> Result<()> {
        self.entry_points.iter().try_for_each(|entry| self.text_of(entry).map(drop))
    }

    /// The PTX without the other kernels, if it was built against this layout.
    fn text_of(&self, entry: &EntryPoint) -> Result<String> {
        let mut pieces = self.ptx.split(KERNEL_MARK);
        let shared = pieces.next().unwrap_or_default();
        let own = pieces.find(|piece| piece.lines().next() == Some(entry.name)).unwrap_or_default();
        let text = crate::product::retargeted(format!("{shared}{KERNEL_MARK}{own}"));
        let is_current = text.contains(&format!("// layout {} {};", entry.name, entry.layout));
        if is_current { Ok(text) } else { Err(Error::StalePtx { module: self.name, kernel: entry.name }) }
    }

    pub(super) fn function(&self, context: &'static Context, position: usize) -> Result<Function> {
        let key = (context.ordinal, position);
        if let Some(&function) = lock(&self.loaded).get(&key) {
            return Ok(function);
        }
        let entry = &self.entry_points[position];
        let function =
            context.load(&self.text_of(entry)?, entry.name, entry.registers, entry.spare_shared)?;
        Ok(*lock(&self.loaded).entry(key).or_insert(function))
    }
}

/// The module and the position of one of the library's own kernels.
fn find(name: &str) -> Option<(&'static Module, usize)> {
    let mut own = Module::linked().filter(|module| module.name.starts_with("broadleaf-"));
    own.find_map(|module| Some((module, module.entry_points.iter().position(|entry| entry.name == name)?)))
}

impl Stream {
    /// Says that the library's kernels of these names, with spaces between them, are about to be launched. A GPU that has yet to
    /// load them compiles them side by side, so a first call takes as long as its largest kernel, and not as all together.
    ///
    /// It is only a hint. A kernel that is left out, or that fails to load here, is loaded by its launch.
    #[doc(hidden)]
    pub fn expect_kernels(&self, lists: &[&'static str]) {
        /// The GPUs' ordinals, and the addresses of the lists that they have had.
        static SEEN: Mutex<BTreeSet<(usize, usize)>> = Mutex::new(BTreeSet::new());
        let context = if let Backend::Cuda(queue) = self.backend() { Some(queue.context) } else { None };
        let ordinal = context.map_or(usize::MAX, |context| context.ordinal);
        let new = lists.iter().filter(|list| lock(&SEEN).insert((ordinal, list.as_ptr() as usize)));
        let kernels: Vec<_> = new.flat_map(|list| list.split_whitespace()).map(find).collect();
        debug_assert!(kernels.iter().all(Option::is_some), "{lists:?} name a kernel that does not exist");
        let Some(context) = context.filter(|_| kernels.len() > 1) else { return };
        thread::scope(|scope| {
            for (module, position) in kernels.into_iter().flatten() {
                let (entry, key) = (&module.entry_points[position], (ordinal, position));
                let load = move || -> Result<()> {
                    let function = context.load_beside_others(
                        &module.text_of(entry)?,
                        entry.name,
                        entry.registers,
                        entry.spare_shared,
                    )?;
                    lock(&module.loaded).entry(key).or_insert(function);
                    Ok(())
                };
                if !lock(&module.loaded).contains_key(&key) {
                    // The driver's compiler recurses, and is used to a main thread's stack.
                    _ = thread::Builder::new().stack_size(16 << 20).spawn_scoped(scope, load);
                }
            }
        });
    }
}
