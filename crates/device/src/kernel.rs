//! The two common shapes of kernel, and the macro that declares a crate's kernels for both back ends.

use crate::{Block, Element, KernelArg, Place};

/// Work that is independent for each index.
///
/// Mark `run` and what it calls `#[inline(always)]`: a GPU keeps the struct in registers only then,
/// and the CPU uses its widest instructions only then.
pub trait Kernel: KernelArg {
    /// See [`BlockKernel::REGISTERS`].
    const REGISTERS: u32 = 255;
    /// The fewest indices that are worth another CPU thread. Lower it for heavy kernels.
    const GRAIN: u32 = 8192;

    /// Does the work of one index.
    fn run(&self, index: u32);
}

/// Work on which a block of threads cooperates.
///
/// `run` is entered by all threads of a GPU block together, and once a block on the CPU. Its own code
/// must take the same path in every thread and write nothing: all effects belong in the closures
/// given to the [`Block`]. Blocks may run in any order, so none may wait for another.
pub trait BlockKernel: KernelArg {
    /// The block's shared memory, at most 63 KiB. It starts with arbitrary bits.
    type Shared: Element;
    /// The threads of a GPU block: a multiple of 32, at most 1,024.
    const THREADS: u32 = 256;
    /// The most registers that a GPU thread may use. With fewer, more threads run at once, and some spill.
    const REGISTERS: u32 = 255;
    /// The fewest work items that are worth another CPU thread.
    const GRAIN: u32 = 16;
    /// Whether a GPU block gets all the shared memory that it can have, and so a processor to itself.
    const TAKES_SPARE_SHARED: bool = false;

    /// Does the work of one block.
    fn run(&self, block: Block, shared: Place<'_, Self::Shared>);
}

/// A kernel can declare only 48 KiB of shared memory. A larger `Shared` is asked for at each launch, and has none spare beside it.
pub(crate) const fn is_declared<K: BlockKernel>() -> bool {
    let is_declared = size_of::<K::Shared>() <= 47 << 10;
    assert!(
        is_declared
            || !K::TAKES_SPARE_SHARED && size_of::<K::Shared>() <= 63 << 10 && align_of::<K::Shared>() <= 16
    );
    is_declared
}

/// Declares a crate's kernels, once, and a static [`Module`](crate::Module) that holds their PTX.
///
/// The listed types must be in scope; name a generic kernel through a type alias. `per_round` may be left
/// out. The crate-level documentation has an example. Another crate's generic kernel is listed as `Alias by Own`,
/// where `Own` is its type parameter: see [`Declares`](crate::Declares).
#[macro_export]
macro_rules! kernels {
    (
        $(#[$attribute:meta])* $visibility:vis static $module:ident = $ptx:expr;
        per_index: [$($per_index:ident $(by $index_owner:ident)?),* $(,)?];
        per_block: [$($per_block:ident $(by $block_owner:ident)?),* $(,)?];
        $(per_round: [$($per_round:ident),* $(,)?];)?
    ) => {
        #[cfg(not(target_arch = "nvptx64"))]
        $(#[$attribute])*
        $visibility static $module: $crate::Module = $crate::Module::new(env!("CARGO_PKG_NAME"), $ptx, &[
            $($crate::__private::EntryPoint::of::<$per_index>(stringify!($per_index)),)*
            $($crate::__private::EntryPoint::of_block::<$per_block>(stringify!($per_block)),)*
            $($($crate::__private::EntryPoint::of_block::<$crate::__private::Rounds<$per_round>>(stringify!($per_round)),)*)?
        ]);

        #[cfg(not(target_arch = "nvptx64"))]
        const _: () = {
            $crate::__private::submit!($crate::__private::Linked(&$module));

            enum Position {
                $($per_index,)*
                $($per_block,)*
                $($($per_round,)*)?
            }
            $($crate::kernels!(@declare Declared, $module, $per_index $(, $index_owner)?);)*
            $($crate::kernels!(@declare Declared, $module, $per_block $(, $block_owner)?);)*
            $($($crate::kernels!(@declare DeclaredRounds, $module, $per_round);)*)?
        };

        // The builder sets `broadleaf_entry_points` for the top crate alone, so a crate's PTX does
        // not repeat its dependencies' kernels.
        #[cfg(target_arch = "nvptx64")]
        const _: () = {
            #[cfg(broadleaf_entry_points)]
            const _: () = {
                #[panic_handler]
                fn panic(_: &core::panic::PanicInfo) -> ! {
                    loop {}
                }
                $(const _: () = {
                    #[unsafe(export_name = stringify!($per_index))]
                    unsafe extern "ptx-kernel" fn entry(kernel: $per_index<'static>, limit: u32, count: *const u32) {
                        $crate::kernels!(@layout $per_index, $per_index<'static>);
                        unsafe { $crate::__private::run_indices(&kernel, limit, count) }
                    }
                };)*
                $($crate::kernels!(@block $per_block, $per_block<'static>);)*
                $($($crate::kernels!(@block $per_round, $crate::__private::Rounds<'static, $per_round<'static>>);)*)?
            };
        };
    };
    (@declare $trait:ident, $module:ident, $kernel:ident) => {
        // SAFETY: the module lists this type at this position.
        unsafe impl $crate::$trait for $kernel<'_> {
            fn entry_point() -> (&'static $crate::Module, usize) {
                (&$module, Position::$kernel as usize)
            }
        }
    };
    (@declare $trait:ident, $module:ident, $kernel:ident, $owner:ident) => {
        // SAFETY: the module lists this type at this position.
        unsafe impl<'a> $crate::Declares<$kernel<'a>> for $owner<'a> {
            fn entry_point() -> (&'static $crate::Module, usize) {
                (&$module, Position::$kernel as usize)
            }
        }
    };
    (@block $name:ident, $kernel:ty) => {
        const _: () = {
            #[unsafe(export_name = stringify!($name))]
            unsafe extern "ptx-kernel" fn entry(kernel: $kernel) {
                $crate::kernels!(@layout $name, $kernel);
                $crate::__private::run_block(&kernel)
            }
        };
    };
    (@layout $name:ident, $kernel:ty) => {
        unsafe {
            core::arch::asm!(
                concat!("// layout ", stringify!($name), " {};"),
                const <$kernel as $crate::KernelArg>::LAYOUT.0,
                options(nomem, nostack),
            );
        }
    };
}

#[cfg(target_arch = "nvptx64")]
pub(crate) mod entry {
    use core::arch::{asm, nvptx};

    use super::{Block, BlockKernel, Kernel, Place, is_declared};
    use crate::SpareShared;
    use crate::space::in_shared;

    /// # Safety
    ///
    /// `count` is null or readable.
    #[inline(always)]
    pub unsafe fn run_indices<K: Kernel>(kernel: &K, limit: u32, count: *const u32) {
        // SAFETY: the caller's promise; special registers can always be read.
        let (end, mut index, stride) = unsafe {
            let threads = nvptx::_block_dim_x() as u32;
            (
                if count.is_null() { limit } else { limit.min(*count) },
                nvptx::_block_idx_x() as u32 * threads + nvptx::_thread_idx_x() as u32,
                nvptx::_grid_dim_x() as u32 * threads,
            )
        };
        while index < end {
            kernel.run(index);
            index = index.saturating_add(stride);
        }
    }

    /// Gives the kernel its block and its shared memory.
    #[inline(always)]
    pub fn run_block<K: BlockKernel>(kernel: &K) {
        let (shared, exchange): (*mut K::Shared, *mut u32);
        // SAFETY: the arrays are as large and as aligned as their uses, and live as long as the block.
        unsafe {
            asm!(
                "{{ .shared .align {align} .b8 fields[{size}]; cvta.shared.u64 {shared}, fields; }}",
                "{{ .shared .align 4 .b32 exchange[32]; cvta.shared.u64 {exchange}, exchange; }}",
                shared = out(reg64) shared,
                exchange = out(reg64) exchange,
                align = const align_of::<K::Shared>(),
                // A stand-in of one cache line leaves what follows it aligned to the banks.
                size = const if !is_declared::<K>() { 128 } else if size_of::<K::Shared>() == 0 { 1 } else { size_of::<K::Shared>() },
                options(nomem, nostack),
            );
            let block = Block::new(
                nvptx::_block_idx_x() as u32,
                nvptx::_grid_dim_x() as u32,
                K::THREADS,
                in_shared(exchange),
            );
            let shared =
                if const { is_declared::<K>() } { shared } else { SpareShared::get().start().cast() };
            kernel.run(block, Place::from_raw(in_shared(shared)));
        }
    }
}
