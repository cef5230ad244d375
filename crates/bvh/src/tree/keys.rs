//! The keys that leaves are sorted by: a code above the item.
//!
//! The code is usually a place on the curve, in cells of one size. Where leaves crowd into few of those, as far-apart clusters
//! and long lines do, it is instead a place among the samples, on a curve that is a billion times finer.

use core::ops::Range;

use broadleaf_algorithms::Reporter;
use broadleaf_device::math::{by_axis, last_where};
use broadleaf_device::{Block, BlockKernel, Kernel, KernelArg, Place, Slice, SliceMut, field, keep_rolled};
use bytemuck::{Pod, Zeroable};

use super::curve::{self, Cube};
use super::{Shape, Source};

const SAMPLERS: u32 = 256;
const SAMPLES: u32 = 3 * SAMPLERS;
const SLOTS: u32 = 4 * SAMPLES;

/// Gives each live leaf a key. Its work items are runs of as many leaves as a block has threads.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct CurveKeys<'a, S> {
    pub(crate) source: S,
    /// Empty for items that get no tree.
    pub(crate) shapes: SliceMut<'a, Shape>,
    pub(crate) keys: SliceMut<'a, u64>,
    /// One number, for the sort.
    pub(crate) live: SliceMut<'a, u32>,
    pub(crate) status: Reporter<'a>,
    /// The bits of a code that will be sorted on.
    pub(crate) sorted_bits: u32,
    pub(crate) is_flat: bool,
    pub(crate) has_groups: bool,
}

/// Each block takes the same samples, which saves a launch.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Samples {
    /// Their places on the fine curve, in order.
    places: [u128; SAMPLES as usize],
    centres: [[f32; 3]; SAMPLES as usize],
    /// The group's key, or else the tree, and the code.
    cells: [[u32; 2]; SAMPLES as usize],
    /// The highest sample that hashes to each.
    slots: [u32; SLOTS as usize],
}

/// The lowest corner, and the negated highest, so that a minimum combines both.
pub(super) type Extent = [f32; 6];

#[inline(always)]
pub(super) fn extent_of([x, y, z]: [f32; 3]) -> Extent {
    [x, y, z, -x, -y, -z]
}

#[inline(always)]
fn union(a: Extent, b: Extent) -> Extent {
    let least = |at: usize| if b[at] < a[at] { b[at] } else { a[at] };
    [least(0), least(1), least(2), least(3), least(4), least(5)]
}

#[inline(always)]
pub(super) fn longest_side(extent: Extent) -> f32 {
    let [x, y, z] = by_axis(|axis| -extent[3 + axis] - extent[axis]);
    x.max(y).max(z)
}

#[inline(always)]
pub(super) fn extent_over(block: Block, count: u32, extent: impl Fn(u32) -> Extent) -> Extent {
    // It gives words that rise as the numbers fall, and is its own inverse. No number has the word 0.
    let falling = |bits: u32| if bits >> 31 == 0 { bits ^ u32::MAX >> 1 } else { bits };
    let words = block.maxima(
        count,
        #[inline(always)]
        |index| extent(index).map(|bound| if bound.is_nan() { 0 } else { falling(bound.to_bits()) }),
    );
    words.map(|word| if word == 0 { f32::INFINITY } else { f32::from_bits(falling(word)) })
}

impl Samples {
    /// The samples' extent, less the strays that would make it more than so many times as wide as their core.
    #[inline(always)]
    fn region(block: Block, samples: Place<'_, Self>, core: Extent, widest: f32) -> Extent {
        extent_over(block, SAMPLES, |sample| {
            let extent = extent_of(field!(samples, centres).at(sample).load());
            if longest_side(union(core, extent)) <= widest { extent } else { core }
        })
    }

    /// A code of 30 bits that rises with a place on the fine curve: the nearest sample, the side of it, and the logarithm of
    /// the distance to it. A cluster with a sample is thus resolved, however small it is.
    #[inline(always)]
    fn code_among(samples: Place<'_, Self>, place: u128) -> u32 {
        let sample = |at: u32| field!(samples, places).at(at).load();
        let before = last_where(SAMPLES, |at| sample(at) <= place);
        let after = (before + 1).min(SAMPLES - 1);
        let nearest =
            if sample(after).abs_diff(place) < sample(before).abs_diff(place) { after } else { before };
        let distance = sample(nearest).abs_diff(place);
        let distance = (distance >> 64) as u64 as f32 * (1u128 << 64) as f32 + distance as u64 as f32;
        let logarithm = ((distance + 1.0).to_bits() - 1f32.to_bits()) >> 11;
        let middle = (2 * nearest + 1) << 19;
        if place < sample(nearest) { middle - logarithm } else { middle + logarithm }
    }
}

impl<S: Source> CurveKeys<'_, S> {
    /// The tree and the item of a key's position.
    #[inline(always)]
    fn item(&self, position: u32) -> (u32, u32) {
        if self.shapes.is_empty() {
            return (0, self.source.item(position));
        }
        let starts = |tree: u32| field!(self.shapes.at(tree), first_key).load();
        let mut tree = 0;
        for later in 1..self.shapes.len() as u32 {
            keep_rolled();
            tree += u32::from(position >= starts(later));
        }
        (tree, self.source.item(field!(self.shapes.at(tree), first_item).load() + position - starts(tree)))
    }

    /// The items that are sampled are spread evenly, and differ unless there are few.
    #[inline(always)]
    fn sampled(&self, sample: u32, live: u32) -> (u32, u32) {
        self.item(((u64::from(sample.wrapping_mul(0x9e37_79b9)) * u64::from(live)) >> 32) as u32)
    }

    #[inline(always)]
    fn key(&self, tree: u32, code: u32) -> u32 {
        if self.shapes.len() > 1 { tree << 30 | code } else { code << 2 }
    }

    /// Whether so many samples share a cell that the usual leaf does so with about a packet of others.
    #[inline(always)]
    fn is_crowded(
        &self,
        block: Block,
        samples: Place<'_, Samples>,
        live: u32,
        code: impl Fn([f32; 3]) -> u32,
    ) -> bool {
        let (cells, slots) = (field!(samples, cells), field!(samples, slots));
        let slot = |[group, code]: [u32; 2]| {
            let hash = (code ^ code >> 13 ^ group.wrapping_mul(0x85eb_ca6b)).wrapping_mul(0x9e37_79b9);
            slots.at(((hash >> 16) * SLOTS) >> 16)
        };
        block.for_each(
            SAMPLES,
            #[inline(always)]
            |sample| {
                let centre = field!(samples, centres).at(sample).load();
                let code = if centre[0].is_nan() {
                    !sample
                } else {
                    self.key(0, code(centre)) >> (32 - self.sorted_bits)
                };
                cells.at(sample).at(1u32).store(code);
                slot(cells.at(sample).load()).fetch_max(sample);
            },
        );
        let is_repeat = |sample: u32| {
            let [group, code] = cells.at(sample).load();
            let highest = slot([group, code]).load();
            let [other_group, other_code] = cells.at(highest).load();
            [u32::from((highest != sample) & (other_group == group) & (other_code == code))]
        };
        let [repeats] = block.reduce(SAMPLES, [0], is_repeat, |a, b| [a[0] + b[0]]);
        repeats >= (12 * SAMPLES * SAMPLES / live).clamp(3, SAMPLES / 3)
    }
}

impl<S: Source> BlockKernel for CurveKeys<'_, S> {
    type Shared = Samples;
    const THREADS: u32 = SAMPLES;
    const REGISTERS: u32 = 40;
    const GRAIN: u32 = 16;

    #[inline(always)]
    fn run(&self, block: Block, samples: Place<'_, Samples>) {
        let (live, is_clamped) = self.source.live(self.keys.len() as u32);
        if block.index() == 0 {
            block.once(|| {
                self.live.store(0u32, live);
                if is_clamped {
                    self.status.skip_extent();
                }
            });
        }
        if live == 0 {
            return;
        }
        let (centres, is_flat) = (field!(samples, centres), self.is_flat);
        block.for_each(
            SAMPLES,
            #[inline(always)]
            |sample| {
                let (tree, item) = self.sampled(sample, live);
                centres.at(sample).store(self.source.centre(item));
                let group = if self.has_groups { self.source.group_key(item) } else { tree };
                field!(samples, cells).at(sample).at(0u32).store(group);
                field!(samples, slots).cast::<[[u32; 4]; SAMPLES as usize]>().at(sample).store([0; 4]);
            },
        );
        // A median of three is no stray. Strays are left outside, where they would squeeze all others into one cell.
        let core = extent_over(block, SAMPLERS, |sampler| {
            let [a, b, c] = by_axis(|third| centres.at(sampler + third as u32 * SAMPLERS).load());
            extent_of(by_axis(|axis| a[axis].min(b[axis]).max(a[axis].max(b[axis]).min(c[axis]))))
        });
        let region = Samples::region(block, samples, core, 16.0 * longest_side(core));
        // Cells are cubes, so that a flat mesh spends no bits on its thickness.
        let (cells, side) = (1u32 << curve::axis_bits(is_flat), longest_side(region));
        let (scale, margin) = (cells as f32 / (1.02 * side), 0.01 * side);
        let code = |centre: [f32; 3]| {
            let cell =
                by_axis(|axis| (((centre[axis] - region[axis] + margin) * scale) as u32).min(cells - 1));
            curve::position(cell, is_flat)
        };
        let store = |position: u32, (tree, item): (u32, u32), code: u32| {
            self.keys.store(position, u64::from(self.key(tree, code)) << 32 | u64::from(item));
        };
        if live <= SAMPLES || !self.is_crowded(block, samples, live, code) {
            return block.share(
                live,
                #[inline(always)]
                |position| {
                    let item = self.item(position);
                    store(position, item, code(self.source.centre(item.1)));
                },
            );
        }

        let widest = if longest_side(core) > 0.0 { (1 << 28) as f32 * longest_side(core) } else { f32::MAX };
        let region = Samples::region(block, samples, core, widest);
        // The margin allows for the rounding of the samples.
        let [x, y, z] = by_axis(|axis| region[axis].abs());
        let margin = 0.01 * f64::from(longest_side(region)) + f64::from(f32::EPSILON * x.max(y).max(z));
        let corner = by_axis(|axis| f64::from(region[axis]) - margin);
        let cube =
            Cube { corner, inverse_side: 1.0 / (f64::from(longest_side(region)) + 2.0 * margin), is_flat };
        let places = field!(samples, places);
        block.for_each(
            SAMPLES,
            #[inline(always)]
            |sample| {
                places
                    .at(sample)
                    .store(cube.position(self.source.exact_centre(self.sampled(sample, live).1), 4))
            },
        );
        block.sort(SAMPLES, |sample| places.at(sample));
        // The finest parts of a place are left out where they would tell few leaves apart.
        let are_closer = |bits: u32, sample: u32| {
            let gap = places.at(sample + 1).load() - places.at(sample).load();
            u32::from(gap != 0 && gap >> bits < u128::from(live / SAMPLES))
        };
        let close = block.reduce(
            SAMPLES - 1,
            [0; 2],
            |sample| [are_closer(30, sample), are_closer(60, sample)],
            |a, b| [a[0] + b[0], a[1] + b[1]],
        );
        let parts = 2 + u32::from(close[0] > SAMPLES / 32) + u32::from(close[1] > SAMPLES / 32);
        block.share(
            live,
            #[inline(always)]
            |position| {
                let item = self.item(position);
                let place = cube.position(self.source.exact_centre(item.1), parts) << (30 * (4 - parts));
                store(position, item, Samples::code_among(samples, place));
            },
        );
    }
}

/// Replaces the codes of sorted keys with their groups, for a second and stable sort.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct GroupKeys<'a, S> {
    pub(crate) source: S,
    pub(crate) sorted: Slice<'a, u64>,
    pub(crate) keys: SliceMut<'a, u64>,
}

impl<S: Source> Kernel for GroupKeys<'_, S> {
    #[inline(always)]
    fn run(&self, position: u32) {
        let item = self.sorted.load(position) as u32;
        self.keys.store(position, u64::from(self.source.group_key(item)) << 32 | u64::from(item));
    }
}

/// The key of a group that may be any `i32`.
#[inline(always)]
pub fn signed_group_key(group: i32) -> u32 {
    group as u32 ^ 1 << 31
}

/// The positions of one group among the `live` sorted keys of a lone tree with groups.
#[inline(always)]
pub fn leaves_of_group(order: &Slice<'_, u64>, live: u32, group_key: u32) -> Range<u32> {
    let key_before = |position: u32| (order.load(position - 1) >> 32) as u32;
    last_where(live + 1, |end| key_before(end) < group_key)..last_where(live + 1, |end| {
        key_before(end) <= group_key
    })
}
