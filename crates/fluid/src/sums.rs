//! Sums over the cells or vertices of each environment.

use core::array::from_fn;

use broadleaf_device::{Block, SliceMut};

/// The threads of a block, and so the least items that it takes at once.
pub(crate) const RUN: u32 = 256;

#[inline(always)]
pub(crate) fn sum<const N: usize>(a: [f32; N], b: [f32; N]) -> [f32; N] {
    from_fn(|at| a[at] + b[at])
}

/// Calls `value` with each item below `total` and its environment, and gives `add` partial folds of the results.
/// `environments` is empty if there is one. Zero must be the identity of `combine`.
#[inline(always)]
pub(crate) fn fold_by_environment<const N: usize>(
    block: Block,
    total: u32,
    environments: &SliceMut<'_, u32>,
    value: impl Fn(u32, u32) -> [f32; N],
    combine: impl Fn([f32; N], [f32; N]) -> [f32; N],
    add: impl Fn(u32, [f32; N]),
) {
    let combine =
        |a: [u32; N], b: [u32; N]| combine(a.map(f32::from_bits), b.map(f32::from_bits)).map(f32::to_bits);
    if environments.is_empty() {
        let folded = block.reduce_share(
            total,
            [0; N],
            #[inline(always)]
            |item| value(item, 0).map(f32::to_bits),
            combine,
        );
        return block.once(|| add(0, folded.map(f32::from_bits)));
    }
    // An environment's items are mostly together. The block folds those of the run's first environment, and
    // short runs leave few others.
    for first in block.items(total.div_ceil(RUN)).map(|run| run * RUN) {
        let leading = environments.load(first);
        let folded = block.reduce(
            RUN.min(total - first),
            [0; N],
            #[inline(always)]
            |item| {
                let environment = environments.load(first + item);
                let values = value(first + item, environment);
                if environment == leading {
                    return values.map(f32::to_bits);
                }
                add(environment, values);
                [0; N]
            },
            combine,
        );
        block.once(|| add(leading, folded.map(f32::from_bits)));
    }
}
