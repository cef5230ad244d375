//! Each term's Hessian.
//!
//! A term is the same under translation, so its 12 x 12 Hessian is fixed by six *links*, the blocks between different slots. It acts
//! on three *modes* of the four slots along the three axes of the gap's frame. Unless the term is mollified, only one mode matters
//! along each tangent. So its eigenvalues are exactly those of a matrix of 5 rows, or else of 9.

use core::convert::identity;
use core::f64::consts::{FRAC_1_SQRT_2, SQRT_2};

use broadleaf_algorithms::{Flags, Reporter};
use broadleaf_device::math::by_axis;
use broadleaf_device::{Block, BlockKernel, Kernel, KernelArg, Lanes, Place, SliceMut, field};
use broadleaf_geometry::matrix::{Matrix, apply, by_entry, multiply, transposed};
use broadleaf_geometry::vector::{Vector, dot, length, length_squared, normalized, scale};

use crate::potential::barrier::{Barrier, Mollifier};
use crate::potential::eigen::Matrices;
use crate::potential::term::{Term, Terms, by_slot};

/// The ways in which the links may have been worked out since the update: not at all, exactly, or with clamped eigenvalues.
pub struct Curvature;

impl Curvature {
    pub const NONE: u32 = 0;
    #[cfg(not(target_arch = "nvptx64"))]
    pub const EXACT: u32 = 1;
    pub const CLAMPED: u32 = 2;
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Links<'a> {
    pub terms: Terms<'a>,
    pub links: SliceMut<'a, [Matrix; 6]>,
}

#[inline(always)]
fn flattened([[a, b, c], [d, e, f], [g, h, i]]: Matrix) -> [f64; 9] {
    [a, b, c, d, e, f, g, h, i]
}

impl<'a> Links<'a> {
    /// The block in the row of the higher slot and the column of the lower.
    #[inline(always)]
    fn at(&self, term: u32, high: u32, low: u32) -> Place<'a, Matrix> {
        self.links.at(term).at(high * (high - 1) / 2 + low)
    }

    /// Whether they have been worked out in this way since the update.
    #[inline(always)]
    pub fn hold(&self, curvature: u32) -> bool {
        field!(self.terms.tally(), curvature).load() == curvature
    }

    #[inline(always)]
    pub fn store(&self, term: u32, slots: u16, link: impl Fn(u32, u32) -> Matrix) {
        for high in 1..slots.into() {
            for low in 0..high {
                self.at(term, high, low).store(link(high, low));
            }
        }
    }

    /// The block of two different slots.
    #[inline(always)]
    pub fn link(&self, term: u32, row: u32, column: u32) -> Matrix {
        let stored = self.at(term, row.max(column), row.min(column)).load();
        by_entry(
            #[inline(always)]
            |i, j| core::hint::select_unpredictable(row > column, stored[i][j], stored[j][i]),
        )
    }

    /// The block of any two slots that are used. Each row of blocks sums to zero.
    #[inline(always)]
    pub fn block(&self, term: u32, row: u32, column: u32) -> [f64; 9] {
        if row != column {
            return flattened(self.link(term, row, column));
        }
        let mut sum = [[0.0; 3]; 3];
        for other in 0..field!(self.terms.terms.at(term), slots).load().into() {
            if other != row {
                let link = self.at(term, row.max(other), row.min(other)).load();
                sum = by_entry(
                    #[inline(always)]
                    |i, j| sum[i][j] - 0.5 * (link[i][j] + link[j][i]),
                );
            }
        }
        flattened(sum)
    }
}

/// Values of the slots that sum to zero, in an orthonormal basis: the two edges apart, and each edge's ends apart.
#[inline(always)]
fn in_modes([a, b, c, d]: [f64; 4]) -> Vector {
    [0.5 * (a - b + c - d), FRAC_1_SQRT_2 * (c - a), FRAC_1_SQRT_2 * (d - b)]
}

/// Works out the barrier's links. Its work items are runs of 32 terms: the plain ones if `N` is 5, and the mollified ones if it is 9.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct BarrierLinks<'a, const N: usize, const ENTRIES: usize> {
    pub links: Links<'a>,
    pub barrier: Barrier,
    pub curvature: u32,
}

impl<const N: usize, const ENTRIES: usize> BarrierLinks<'_, N, ENTRIES> {
    /// The matrix's row for a mode along an axis, if it has one.
    #[inline(always)]
    fn row(axis: usize, mode: usize) -> Option<usize> {
        if N == 9 || axis == 0 { Some(3 * axis + mode) } else { (mode == 0).then_some(2 + axis) }
    }

    #[inline(always)]
    fn fill(&self, term: &Term, store: impl Fn(usize, usize, f64)) {
        let gap = term.gap(&self.links.terms.points);
        let (distance, [value, slope, bend]) =
            (gap.distance, self.barrier.at(gap.distance).unwrap_or([0.0; 3]));
        let (shares, slides) =
            (in_modes(gap.shares), [[0.0; 3], in_modes(gap.slides[0]), in_modes(gap.slides[1])]);
        let along_tangents = if N == 9 { shares } else { [length(shares), 0.0, 0.0] };
        let of_barrier = identity(
            #[inline(always)]
            |[x, a]: [usize; 2], [y, b]: [usize; 2]| match (x, y) {
                (0, 0) => {
                    let sliding = slides[1][a] * slides[1][b] + slides[2][a] * slides[2][b];
                    (4.0 * distance * distance * bend + 2.0 * slope) * shares[a] * shares[b]
                        - 2.0 * slope * distance * distance * sliding
                }
                (_, 0) => -2.0 * slope * distance * along_tangents[a] * slides[x][b],
                _ if x == y && x > term.freedoms.into() => {
                    2.0 * slope * along_tangents[a] * along_tangents[b]
                }
                _ => 0.0,
            },
        );

        // Modes 1 and 2 are the edges over √2.
        let edges = [[0.0; 3], apply(&gap.frame, gap.edges[0]), apply(&gap.frame, gap.edges[1])];
        let Mollifier { derivatives: [factor, rate, turn], gradients } =
            Mollifier::new([edges[1], edges[2]], term.threshold);
        let gradients = [[0.0; 3], scale(gradients[0], SQRT_2), scale(gradients[1], SQRT_2)];
        let of_product = identity(
            #[inline(always)]
            |[x, a]: [usize; 2], [y, b]: [usize; 2]| match (a, b) {
                (0, _) | (_, 0) => 0.0,
                _ if a == b => {
                    4.0 * (f64::from(x == y) * length_squared(edges[3 - a])
                        - edges[3 - a][x] * edges[3 - a][y])
                }
                _ => {
                    8.0 * edges[a][x] * edges[b][y]
                        - 4.0 * (edges[b][x] * edges[a][y] + f64::from(x == y) * dot(edges[1], edges[2]))
                }
            },
        );
        let push = |[x, a]: [usize; 2]| if x == 0 { 2.0 * slope * distance * shares[a] } else { 0.0 };

        let entry = identity(
            #[inline(always)]
            |first @ [x, a]: [usize; 2], second @ [y, b]: [usize; 2]| {
                if let (Some(row), Some(column)) = (Self::row(x, a), Self::row(y, b))
                    && row >= column
                {
                    let mut sum = of_barrier(first, second);
                    if N == 9 {
                        let (left, right) = (gradients[a][x], gradients[b][y]);
                        sum = factor * sum
                            + value * (rate * of_product(first, second) + turn * left * right)
                            + rate * (left * push(second) + push(first) * right);
                    }
                    store(row, column, term.weight * sum);
                }
            },
        );
        by_entry(
            #[inline(always)]
            |x, a| {
                by_entry(
                    #[inline(always)]
                    |y, b| entry([x, a], [y, b]),
                )
            },
        );
    }

    #[inline(always)]
    fn write(&self, index: u32, entry: impl Fn(usize, usize) -> f64) {
        let term = self.links.terms.terms.load(index);
        let gap = term.gap(&self.links.terms.points);
        let shares = normalized(in_modes(gap.shares));
        let modes = |slot: u32| {
            in_modes(by_slot(
                #[inline(always)]
                |own| f64::from(own as u32 == slot),
            ))
        };
        self.links.store(
            index,
            term.slots,
            #[inline(always)]
            |high, low| {
                let (left, right) = (modes(high), modes(low));
                let part = |modes: Vector, axis: usize, mode: usize| {
                    if N == 9 || axis == 0 { modes[mode] } else { dot(modes, shares) }
                };
                let in_frame = by_entry(
                    #[inline(always)]
                    |x, y| {
                        let product = |a: usize, b: usize| match (Self::row(x, a), Self::row(y, b)) {
                            (Some(row), Some(column)) => {
                                part(left, x, a) * entry(row, column) * part(right, y, b)
                            }
                            _ => -0.0,
                        };
                        let [first, second, third] = by_axis(
                            #[inline(always)]
                            |a| product(a, 0) + product(a, 1) + product(a, 2),
                        );
                        first + second + third
                    },
                );
                // Out of the frame on both sides: frameᵀ * in_frame * frame.
                transposed(&multiply(&transposed(&multiply(&in_frame, &gap.frame)), &gap.frame))
            },
        );
    }
}

impl<const N: usize, const ENTRIES: usize> BlockKernel for BarrierLinks<'_, N, ENTRIES> {
    type Shared = Matrices<N, ENTRIES>;
    const THREADS: u32 = 32;
    const REGISTERS: u32 = if N == 5 { 96 } else { 255 };
    const GRAIN: u32 = 2;

    #[inline(always)]
    fn run(&self, block: Block, shared: Place<'_, Self::Shared>) {
        if self.links.hold(self.curvature) {
            return;
        }
        let (lanes, terms) = (block.lanes(), &self.links.terms);
        let (plain, all) = (field!(terms.tally(), plain).load(), field!(terms.tally(), terms).load());
        let (first, end) = if N == 5 { (0, plain) } else { (plain, all) };
        for run in block.items((end - first).div_ceil(32)) {
            let start = first + 32 * run;
            // Spare lanes repeat the last term.
            lanes.for_each_below(
                32,
                #[inline(always)]
                |lane| {
                    let term = terms.terms.load((start + lane.index()).min(end - 1));
                    self.fill(
                        &term,
                        #[inline(always)]
                        |row, column, value| {
                            Matrices::entry(shared, row, column).lane(lane.index()).store(value)
                        },
                    );
                },
            );
            if self.curvature == Curvature::CLAMPED {
                Matrices::clamp(lanes, shared);
            }
            lanes.for_each(
                Lanes::first(end - start),
                #[inline(always)]
                |lane, _| {
                    self.write(
                        start + lane.index(),
                        #[inline(always)]
                        |row, column| Matrices::entry(shared, row, column).lane(lane.index()).load(),
                    );
                },
            );
        }
    }
}

/// One thread, before any derivative is summed. It notes what the links now hold, and reports a pair that has no derivative.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Announce<'a> {
    pub terms: Terms<'a>,
    pub status: Reporter<'a>,
    pub curvature: u32,
}

impl Kernel for Announce<'_> {
    #[inline(always)]
    fn run(&self, _: u32) {
        if self.curvature != Curvature::NONE {
            field!(self.terms.tally(), curvature).store(self.curvature);
        }
        let touching = field!(self.terms.tally(), touching).load();
        if !self.status.check_stale() && touching != 0 {
            field!(self.terms.settings.at(0u32), refused).store(touching);
            self.status.raise(Flags::TOUCHING);
        }
    }
}
