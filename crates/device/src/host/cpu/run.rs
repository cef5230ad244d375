//! Running kernels on the CPU.

use std::mem::MaybeUninit;

use super::pool::{run_tasks, thread_count};
use crate::{Block, BlockKernel, Kernel, Place};

/// Enough tasks a thread to even out uneven work.
const TASKS_A_THREAD: u32 = 16;

fn task_count(work: u32, grain: u32) -> u32 {
    match work / grain.max(1) {
        0 | 1 => 1,
        worthwhile => worthwhile.min(thread_count() * TASKS_A_THREAD),
    }
}

/// Compiles `$body` a second time for processors with AVX2, and picks at run time. Rust never fuses
/// or reorders floating-point operations, so both give the same bits.
macro_rules! widest {
    (fn $name:ident<K: $bound:ident>($($argument:ident: $type:ty),*) $body:block) => {
        fn $name<K: $bound>($($argument: $type),*) {
            #[cfg(target_arch = "x86_64")]
            {
                #[target_feature(enable = "avx2,bmi1,bmi2,fma,lzcnt,popcnt")]
                fn wide<K: $bound>($($argument: $type),*) $body

                if has_wide_instructions() {
                    // SAFETY: the features were just detected.
                    return unsafe { wide($($argument),*) };
                }
            }
            $body
        }
    };
}

#[cfg(target_arch = "x86_64")]
fn has_wide_instructions() -> bool {
    use std::arch::is_x86_feature_detected as has;
    has!("avx2") && has!("bmi1") && has!("bmi2") && has!("fma") && has!("lzcnt") && has!("popcnt")
}

widest! {
    fn run_share<K: Kernel>(kernel: &K, start: u32, end: u32) {
        for index in start..end {
            kernel.run(index);
        }
    }
}

widest! {
    fn run_block<K: BlockKernel>(kernel: &K, block: Block) {
        let mut shared = MaybeUninit::<K::Shared>::uninit();
        // SAFETY: any bits make an element. They are not zero, as they are not on a GPU, so that a
        // kernel that forgets to clear its shared memory fails here too.
        let shared = unsafe {
            shared.as_mut_ptr().write_bytes(0xa5, 1);
            Place::from_raw(shared.as_mut_ptr())
        };
        kernel.run(block, shared);
    }
}

pub fn run_indices<K: Kernel>(kernel: &K, count: u32) {
    let tasks = task_count(count, K::GRAIN);
    let bound = |task: u32| (u64::from(count) * u64::from(task) / u64::from(tasks)) as u32;
    run_tasks(tasks, &|task| run_share(kernel, bound(task), bound(task + 1)));
}

pub fn run_blocks<K: BlockKernel>(kernel: &K, items: u32) {
    let blocks = task_count(items, K::GRAIN);
    run_tasks(blocks, &|index| run_block(kernel, Block::new(index, blocks)));
}
