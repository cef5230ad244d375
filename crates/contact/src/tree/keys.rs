//! The keys that leaves are sorted by.

use broadleaf_algorithms::Reporter;
use broadleaf_device::math::by_axis;
use broadleaf_device::{Block, BlockKernel, KernelArg, Place, SliceMut, field};

use super::{Shape, Source};

const SAMPLERS: u32 = 256;

/// Gives each live leaf a key: its tree and its place on the curve, above its item. Its work items are runs of as
/// many leaves as a block has threads.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct CurveKeys<'a, S> {
    pub source: S,
    pub shapes: SliceMut<'a, Shape>,
    pub keys: SliceMut<'a, u64>,
    /// One number, for the sort.
    pub live: SliceMut<'a, u32>,
    pub status: Reporter<'a>,
    pub is_flat: bool,
}

/// The lowest corner, and the negated highest, so that a minimum combines both.
type Extent = [f32; 6];

#[inline(always)]
fn extent_of([x, y, z]: [f32; 3]) -> Extent {
    [x, y, z, -x, -y, -z]
}

#[inline(always)]
fn union(a: Extent, b: Extent) -> Extent {
    let least = |at: usize| if b[at] < a[at] { b[at] } else { a[at] };
    [least(0), least(1), least(2), least(3), least(4), least(5)]
}

#[inline(always)]
fn longest_side(extent: Extent) -> f32 {
    let [x, y, z] = by_axis(|axis| -extent[3 + axis] - extent[axis]);
    x.max(y).max(z)
}

#[inline(always)]
fn extent_over(block: Block, count: u32, extent: impl Fn(u32) -> Extent) -> Extent {
    let cast = bytemuck::must_cast::<Extent, [u32; 6]>;
    let uncast = bytemuck::must_cast::<[u32; 6], Extent>;
    let nothing = [f32::INFINITY; 6];
    // The union with nothing drops what is not a number.
    uncast(block.reduce(
        count,
        cast(nothing),
        |index| cast(union(nothing, extent(index))),
        |a, b| cast(union(uncast(a), uncast(b))),
    ))
}

impl<S: Source> CurveKeys<'_, S> {
    /// The tree and the item of a key's position.
    #[inline(always)]
    fn item(&self, position: u32) -> (u32, u32) {
        let starts = |tree: u32| field!(self.shapes.at(tree), first_key).load();
        let tree = (1..self.shapes.len() as u32).filter(|&tree| position >= starts(tree)).count() as u32;
        (tree, field!(self.shapes.at(tree), first_item).load() + position - starts(tree))
    }

    #[inline(always)]
    fn centre(&self, item: u32) -> [f32; 3] {
        self.source.leaf(item).0.bounds.centre()
    }

    /// The region that the codes resolve. Each block finds it from the same sample, which saves a launch,
    /// and lets a stray leaf be left outside where it would squeeze all others into one cell.
    #[inline(always)]
    fn region(
        &self,
        block: Block,
        samples: Place<'_, [[f32; 3]; 3 * SAMPLERS as usize]>,
        live: u32,
    ) -> Extent {
        let samplers = SAMPLERS.min(live);
        block.for_each(
            3 * samplers,
            #[inline(always)]
            |sample| {
                let position = (u64::from(sample.wrapping_mul(0x9e37_79b9)) * u64::from(live)) >> 32;
                samples.at(sample).store(self.centre(self.item(position as u32).1));
            },
        );
        let core = extent_over(block, samplers, |sampler| {
            let [a, b, c] = by_axis(|third| samples.at(sampler + third as u32 * samplers).load());
            extent_of(by_axis(|axis| a[axis].min(b[axis]).max(a[axis].max(b[axis]).min(c[axis]))))
        });
        extent_over(block, 3 * samplers, |sample| {
            let extent = extent_of(samples.at(sample).load());
            if longest_side(union(core, extent)) <= 16.0 * longest_side(core) { extent } else { core }
        })
    }
}

impl<S: Source> BlockKernel for CurveKeys<'_, S> {
    type Shared = [[f32; 3]; 3 * SAMPLERS as usize];
    const THREADS: u32 = 3 * SAMPLERS;
    const GRAIN: u32 = 16;

    #[inline(always)]
    fn run(&self, block: Block, samples: Place<'_, Self::Shared>) {
        let (live, is_clamped) = self.source.live(self.keys.len() as u32);
        if block.index() == 0 {
            block.once(|| {
                self.live.store(0u32, live);
                if is_clamped {
                    self.status.skip_extent();
                }
            });
        }
        let region = self.region(block, samples, live);
        // Cells are cubes, so that a flat mesh spends no bits on its thickness.
        let (cells, side) = (if self.is_flat { 32768.0f32 } else { 1024.0 }, longest_side(region));
        let (scale, margin) = (cells / (1.02 * side), 0.01 * side);
        block.share(
            live,
            #[inline(always)]
            |position| {
                let (tree, item) = self.item(position);
                let centre = self.centre(item);
                let cell = by_axis(|axis| {
                    (((centre[axis] - region[axis] + margin) * scale) as u32).min(cells as u32 - 1)
                });
                let code = super::curve::position(cell, self.is_flat);
                let key = if self.shapes.len() > 1 { tree << 30 | code } else { code << 2 };
                self.keys.store(position, u64::from(key) << 32 | u64::from(item));
            },
        );
    }
}
