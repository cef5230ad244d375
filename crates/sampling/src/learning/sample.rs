//! Between voxels and points, with a basis of one, two or three voxels along each axis.

use broadleaf_device::math::{Divisor, Real, by_axis, by_four, is_finite};
use broadleaf_device::product::NO_ROW;
use broadleaf_device::{Block, BlockKernel, KernelArg, Place, SliceMut, field};
use broadleaf_volume::{Accessor, BatchView, PointSource};
use bytemuck::{Pod, Zeroable};

use super::rows::{Rows, add_scaled};
use crate::access::Sum;

/// The points of a work item.
pub const POINTS: u32 = 64;

/// What one thread finds out about a point, for the threads that take its channels.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Support<R> {
    /// For each voxel, its weight, or for gradients the sum over the channels.
    numbers: [R; 27],
    /// By axis: the weights, and then their slopes.
    basis: [[[R; 3]; 2]; 3],
    indices: [u32; 27],
    /// [`NO_ROW`] for a point that is not finite.
    member: u32,
}

// SAFETY: floats and an even number of words leave no padding.
unsafe impl<R: Sum> Zeroable for Support<R> {}
// SAFETY: as for `Zeroable`.
unsafe impl<R: Sum> Pod for Support<R> {}

/// Its work items are runs of [`POINTS`]. With `gradients` it reads both kinds of row, and else it writes one from the other.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Sample<'a, R> {
    pub grids: BatchView<'a>,
    pub points: PointSource<'a>,
    pub at_voxels: Rows<'a>,
    pub at_points: Rows<'a>,
    /// For each point, the gradient by its position of the dot product of its row and its sample. Empty if not wanted.
    pub gradients: SliceMut<'a, [R; 3]>,
    /// The voxels along an axis.
    pub side: u32,
    /// The channels of a row at a point.
    pub channels: Divisor,
    /// Whether it adds to the voxels, and whether weight that finds none is then to be reported.
    pub splats: bool,
    pub reports_losses: bool,
}

impl<R: Sum> Sample<'_, R> {
    #[inline(always)]
    fn locate(&self, accessor: &Accessor<'_>, point: u32, support: Place<'_, Support<R>>) {
        let (side, member) = (self.side, self.points.live_member(point));
        let position = member.map_or(
            [f64::INFINITY; 3],
            #[inline(always)]
            |member| self.points.index_position(member, point),
        );
        let is_sound = member.is_none() || is_finite(self.points.positions.floats(point));
        field!(support, member).store(if is_sound { member.unwrap_or(0) } else { NO_ROW });
        let lowest = by_axis(
            #[inline(always)]
            |axis| {
                let shifted = position[axis] + 1.0 - 0.5 * f64::from(side);
                let (lowest, number) = (Real::floor(shifted), |number: f32| R::from(number));
                let after = R::from_f64(if lowest.is_finite() { shifted - lowest } else { 0.0 });
                let (before, half, zero, one) = (number(1.0) - after, number(0.5), number(0.0), number(1.0));
                let basis = field!(support, basis).at(axis);
                match side {
                    1 => basis.store([[one, zero, zero], [zero; 3]]),
                    2 => basis.store([[before, after, zero], [-one, one, zero]]),
                    _ => basis.store([
                        [half * before * before, half + before * after, half * after * after],
                        [-before, before - after, after],
                    ]),
                }
                #[expect(clippy::manual_clamp, reason = "`clamp` keeps NaN, which would become voxel 0")]
                let bounded = lowest.max(-1e10).min(1e10);
                bounded as i64
            },
        );

        let weight = |axis: u32, step: u32| field!(support, basis).at(axis).at(0u32).at(step).load();
        let (mut corner, mut is_lost) = (0u32, false);
        accessor.select(member.unwrap_or(0));
        for x in 0..side {
            for y in 0..side {
                for z in 0..side {
                    let voxel = by_axis(|axis| lowest[axis] + i64::from([x, y, z][axis]));
                    let [a, b, c] = by_axis(|axis| i64::from(voxel[axis] as i32) == voxel[axis]);
                    let index =
                        if a & b & c { accessor.index_of(by_axis(|axis| voxel[axis] as i32)) } else { None };
                    let (index, weight) = (
                        index.filter(|&index| index < self.at_voxels.count),
                        weight(0, x) * weight(1, y) * weight(2, z),
                    );
                    field!(support, indices).at(corner).store(index.unwrap_or(NO_ROW));
                    field!(support, numbers).at(corner).store(weight);
                    (corner, is_lost) = (corner + 1, is_lost | (index.is_none() & (weight != R::from(0.0))));
                }
            }
        }
        if self.reports_losses && is_lost && member.is_some() {
            self.grids.status().lose(point);
        }
    }

    /// From the sums over the channels. The transposed inverse takes a gradient from index space to the world.
    #[inline(always)]
    fn gradient(&self, support: Place<'_, Support<R>>) -> [R; 3] {
        let (mut sums, mut corner, member) = ([R::from(0.0); 3], 0u32, field!(support, member).load());
        if member == NO_ROW {
            return [R::from(f32::NAN); 3];
        }
        for x in 0..self.side {
            for y in 0..self.side {
                for z in 0..self.side {
                    let basis = |axis: usize, along: usize| {
                        field!(support, basis)
                            .at(axis)
                            .at(usize::from(axis == along))
                            .at([x, y, z][axis])
                            .load()
                    };
                    let dot = field!(support, numbers).at(corner).load();
                    sums = by_axis(
                        #[inline(always)]
                        |along| sums[along] + dot * basis(0, along) * basis(1, along) * basis(2, along),
                    );
                    corner += 1;
                }
            }
        }
        let inverse = self.points.transform_of(member).inverse::<f64>();
        by_axis(
            #[inline(always)]
            |axis| {
                let [x, y, z] = by_axis(|row| R::from_f64(inverse[row][axis]) * sums[row]);
                x + y + z
            },
        )
    }
}

impl<R: Sum> BlockKernel for Sample<'_, R> {
    type Shared = [Support<R>; POINTS as usize];
    const THREADS: u32 = 128;
    const REGISTERS: u32 = 128;
    const GRAIN: u32 = 4;

    #[inline(always)]
    fn run(&self, block: Block, supports: Place<'_, Self::Shared>) {
        let (Self { at_voxels, at_points, .. }, corners, accessor) =
            (self, self.side * self.side * self.side, self.grids.accessor());
        self.points.report_flaws_once(block, self.grids.status());
        for item in block.items(at_points.count.div_ceil(POINTS)) {
            let (first, count) = (item * POINTS, POINTS.min(at_points.count - item * POINTS));
            let (index, number) = (
                |point: u32, corner: u32| field!(supports.at(point), indices).at(corner).load(),
                |point: u32, corner: u32| field!(supports.at(point), numbers).at(corner),
            );
            block.for_each(
                count,
                #[inline(always)]
                |point| self.locate(&accessor, first + point, supports.at(point)),
            );
            if !self.gradients.is_empty() {
                block.for_each(
                    count * corners,
                    #[inline(always)]
                    |part| {
                        let (point, corner, mut sums) = (part / corners, part % corners, [R::from(0.0); 4]);
                        for four in 0..if index(point, corner) == NO_ROW { 0 } else { at_points.fours.get() }
                        {
                            let (own, other): ([R; 4], [R; 4]) = (
                                at_points.load(first + point, four),
                                at_voxels.load(index(point, corner), four),
                            );
                            sums = by_four(|at| Real::mul_add(own[at], other[at], sums[at]));
                        }
                        number(point, corner).store((sums[0] + sums[1]) + (sums[2] + sums[3]));
                    },
                );
                block.for_each(
                    count,
                    #[inline(always)]
                    |point| self.gradients.store(first + point, self.gradient(supports.at(point))),
                );
            } else if self.splats {
                // Neighbouring threads add to neighbouring numbers.
                block.for_each(
                    count * at_points.channels,
                    #[inline(always)]
                    |part| {
                        let (point, channel) = self.channels.split(part);
                        let value: R = at_points.number(first + point, channel);
                        for corner in 0..corners {
                            if index(point, corner) != NO_ROW {
                                at_voxels.accumulate(
                                    index(point, corner),
                                    channel,
                                    number(point, corner).load() * value,
                                );
                            }
                        }
                    },
                );
            } else {
                at_points.for_each_four(
                    block,
                    [first, POINTS],
                    #[inline(always)]
                    |row, four| {
                        let point = row - first;
                        let mut sums = [R::from(if field!(supports.at(point), member).load() == NO_ROW {
                            f32::NAN
                        } else {
                            0.0
                        }); 4];
                        for corner in 0..corners {
                            if index(point, corner) != NO_ROW {
                                sums = add_scaled(
                                    sums,
                                    number(point, corner).load(),
                                    at_voxels.load(index(point, corner), four),
                                );
                            }
                        }
                        at_points.store(row, four, sums);
                    },
                );
            }
        }
    }
}
