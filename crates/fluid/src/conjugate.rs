//! The numbers of conjugate gradients with a diagonal preconditioner, for each system of equations apart.
//!
//! The first iteration searches along the particles' pressures from the step before, and the method starts afresh
//! from there. That warm start cannot make the error larger.

use broadleaf_device::{Block, Kernel, KernelArg, SliceMut, field};
use bytemuck::{Pod, Zeroable};

/// One system's sums before and after the solve.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Sums {
    /// The squared residual, its product with the warm start, and the squared size of what it is a difference of.
    pub before: [f32; 3],
    pub squared_residual_after: f32,
    /// The bits of a positive float.
    pub max_divergence: u32,
}

/// One system's numbers for one iteration. Every thread derives the coefficients from them, which
/// saves a round between the sums and their use.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(32))]
pub(crate) struct Iteration {
    pub squared_residual: f32,
    /// The residual times its preconditioned form.
    pub product: f32,
    pub earlier_product: f32,
    /// The search direction times the matrix times the direction.
    pub curvature: f32,
    pub squared_target: f32,
    pub number: u32,
    pub limit: u32,
    /// The step length of the iteration before, for a method that has one round an iteration.
    pub earlier_step: f32,
}

/// The iterations that take turns in a system's [`Iteration`]s: one is read while the next is summed
/// and the one after that can be cleared.
pub(crate) const TURNS: u32 = 3;

impl Iteration {
    #[inline(always)]
    pub fn is_due(&self) -> bool {
        self.squared_residual > self.squared_target && self.number < self.limit
    }

    #[inline(always)]
    pub fn without_sums(self) -> Self {
        Self { squared_residual: 0.0, product: 0.0, curvature: 0.0, ..self }
    }

    /// How much of the last direction the new one keeps.
    #[inline(always)]
    pub fn inertia(&self) -> f32 {
        if self.number > 1 && self.earlier_product > 0.0 { self.product / self.earlier_product } else { 0.0 }
    }

    #[inline(always)]
    pub fn step(&self) -> f32 {
        if self.curvature > 0.0 { self.product / self.curvature } else { 0.0 }
    }
}

/// Each environment's pressure, and after those any others.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Systems<'a> {
    pub sums: SliceMut<'a, Sums>,
    pub iterations: SliceMut<'a, [Iteration; TURNS as usize]>,
}

impl Systems<'_> {
    /// See [`Sums::before`].
    #[inline(always)]
    pub fn add_before(&self, system: u32, [a, b, c]: [f32; 3]) {
        let before = field!(self.sums.at(system), before);
        _ = (before.at(0u32).accumulate(a), before.at(1u32).accumulate(b), before.at(2u32).accumulate(c));
    }

    /// Every block calls it at the start of an iteration. It is true in one if any system iterates now.
    #[inline(always)]
    pub fn open_all(&self, block: Block, open: impl Fn(u32) -> bool) -> bool {
        // The last block is the likeliest to have no other work.
        let open = |system| [open(system).into()];
        block.index() == block.count() - 1
            && block.reduce(self.iterations.len() as u32, [0], open, |a, b| [a[0] | b[0]]) != [0]
    }

    /// Returns whether the system iterates now. If not, its numbers are handed on to every turn.
    #[inline(always)]
    pub fn open(&self, system: u32, turn: u32) -> bool {
        let turns = self.iterations.at(system);
        let now = turns.at(turn).load();
        let next = Iteration { earlier_product: now.product, number: now.number + 1, ..now.without_sums() };
        turns.at((turn + 1) % TURNS).store(if now.is_due() { next } else { now });
        if !now.is_due() {
            turns.at((turn + 2) % TURNS).store(now);
        }
        now.is_due()
    }
}

/// One index is a system.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct StartSolve<'a> {
    pub systems: Systems<'a>,
    pub environments: u32,
    pub tolerance: f32,
    /// The residual that is 1 in the world's units.
    pub unit: f32,
    pub limit: u32,
}

/// A correction of density is made afresh in every step, so a rough one will do.
const DENSITY_TOLERANCE: f32 = 0.05;

impl Kernel for StartSolve<'_> {
    #[inline(always)]
    fn run(&self, system: u32) {
        let [squared_residual, product, squared_size] = self.systems.sums.load(system).before;
        // The tolerance is absolute too, but in a small or slow world not so that anything would meet it.
        let (mut tolerance, mut floor) = (self.tolerance, squared_size.min(self.unit * self.unit));
        if system >= self.environments {
            (tolerance, floor) = (DENSITY_TOLERANCE, squared_size);
            self.systems.sums.store(system, Sums::zeroed());
        }
        let squared_target = tolerance * tolerance * squared_residual.max(floor);
        let first =
            Iteration { squared_residual, product, squared_target, limit: self.limit, ..Iteration::zeroed() };
        self.systems.iterations.at(system).at(0u32).store(first);
        self.systems.iterations.at(system).at(1u32).store(first.without_sums());
    }
}
