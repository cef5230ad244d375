//! Sums over the cells or vertices of each environment.

use broadleaf_device::{Block, SliceMut};

/// The threads of a block, and so the least items that it takes at once.
pub(crate) const RUN: u32 = 256;

/// Calls `value` with each item below `total` and its environment, and gives `add` partial sums of the results.
/// `environments` is empty if there is one.
#[inline(always)]
pub(crate) fn sum_by_environment<const N: usize>(
    block: Block,
    total: u32,
    environments: &SliceMut<'_, u32>,
    value: impl Fn(u32, u32) -> [f32; N],
    add: impl Fn(u32, [f32; N]),
) {
    // An environment's items are mostly together. The block sums those of the run's first environment, and
    // short runs leave few others.
    let length = if environments.is_empty() { total.div_ceil(RUN * block.count()).max(1) * RUN } else { RUN };
    let environment_of = |item: u32| if environments.is_empty() { 0 } else { environments.load(item) };
    for run in block.items(total.div_ceil(length)) {
        let (first, leading) = (run * length, environment_of(run * length));
        let sums = block.reduce(
            length.min(total - first),
            [0; N],
            #[inline(always)]
            |item| {
                let environment = environment_of(first + item);
                let values = value(first + item, environment);
                if environment == leading {
                    return values.map(f32::to_bits);
                }
                add(environment, values);
                [0; N]
            },
            |a, b| core::array::from_fn(|at| (f32::from_bits(a[at]) + f32::from_bits(b[at])).to_bits()),
        );
        block.once(|| add(leading, sums.map(f32::from_bits)));
    }
}
