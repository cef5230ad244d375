//! The projection: conjugate gradients with a diagonal preconditioner, matrix-free, two launches an iteration.
//!
//! With D the divergence and W the vertices' mobility, it solves `D W Dᵀ p = -D v`. The first iteration
//! searches along the particles' pressures from the step before, and the method starts afresh from there. That
//! warm start cannot make the error larger.

use broadleaf_device::{Block, BlockKernel, Kernel, KernelArg, Place, Slice, SliceMut, field};
use bytemuck::{Pod, Zeroable};

use crate::element::*;
use crate::sums::{RUN, sum_by_environment};
use crate::work::*;

/// The iterations that take turns in an environment's [`Iteration`]s: one is read while the next is summed
/// and the one after that can be cleared.
pub(crate) const TURNS: u32 = 3;

/// One environment's numbers for one iteration. Every thread derives the coefficients from them, which
/// saves a launch between the sums and their use.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(32))]
pub(crate) struct Iteration {
    pub squared_residual: f32,
    /// The residual times its preconditioned form.
    product: f32,
    earlier_product: f32,
    /// The search direction times the matrix times the direction.
    curvature: f32,
    pub squared_target: f32,
    pub number: u32,
    limit: u32,
    unused: u32,
}

impl Iteration {
    #[inline(always)]
    fn is_due(&self) -> bool {
        self.squared_residual > self.squared_target && self.number < self.limit
    }

    /// How much of the last direction the new one keeps.
    #[inline(always)]
    fn inertia(&self) -> f32 {
        if self.number > 1 && self.earlier_product > 0.0 { self.product / self.earlier_product } else { 0.0 }
    }

    #[inline(always)]
    fn step(&self) -> f32 {
        if self.curvature > 0.0 { self.product / self.curvature } else { 0.0 }
    }
}

/// One environment's sums before and after the solve.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Sums {
    /// The squared residual, its product with the warm start, and the squared size of what it is a difference of.
    pub before: [f32; 3],
    pub squared_residual_after: f32,
    /// The bits of a positive float.
    pub max_divergence: u32,
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Solver<'a> {
    pub cells: CellArrays<'a>,
    pub vertices: VertexArrays<'a>,
    pub live: Slice<'a, Live>,
    pub sums: SliceMut<'a, Sums>,
    pub iterations: SliceMut<'a, [Iteration; TURNS as usize]>,
    /// By turn, whether any environment iterated in it. The last is the loop's condition.
    pub is_running: SliceMut<'a, u32>,
}

impl Solver<'_> {
    /// `W Dᵀ p` at a vertex, and the `Dᵀ p` that it came from.
    #[inline(always)]
    fn respond(&self, vertex: u32, pressure: impl Fn(u32) -> f32) -> (Vector, Vector) {
        let Links(cells) = self.vertices.cells.load(vertex);
        let pushes = by_corner(
            #[inline(always)]
            |corner| {
                let (gradient, pressure) =
                    (self.cells.moments.load(cells[corner]).gradient(corner), pressure(cells[corner]));
                by_axis(|axis| gradient[axis] * pressure)
            },
        );
        let push = by_axis(
            #[inline(always)]
            |axis| sum_corners(|corner| pushes[corner][axis]),
        );
        (self.vertices.mobilities.load(vertex).apply(push), push)
    }
}

/// The work items of this and of the other block kernels here are runs of cells or of vertices.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct PrepareCells<'a> {
    pub solver: Solver<'a>,
}

impl BlockKernel for PrepareCells<'_> {
    type Shared = ();
    const THREADS: u32 = RUN;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let Solver { cells, vertices, live, sums, .. } = &self.solver;
        sum_by_environment(
            block,
            live.load(0u32).cells,
            &cells.environments,
            #[inline(always)]
            |cell, _| {
                let (moments, Links(corners)) = (cells.moments.load(cell), cells.vertices.load(cell));
                let diagonal = sum_corners(
                    #[inline(always)]
                    |corner| {
                        let gradient = moments.gradient(corner);
                        dot(gradient, vertices.mobilities.load(corners[corner]).apply(gradient))
                    },
                );
                let velocities = cells.gather(cell, &vertices.velocities);
                let residual = -moments.divergence(&velocities);
                field!(cells.moments.at(cell), preconditioner).store(if diagonal > f32::EPSILON {
                    1.0 / diagonal
                } else {
                    0.0
                });
                cells.residuals.store(cell, residual);
                cells.pressures.store(cell, 0.0);
                let size = moments.count * moments.count * dot(velocities[0], velocities[0]);
                [residual * residual, residual * cells.searches.load(cell).preconditioned, size]
            },
            |environment, [a, b, c]| {
                let before = field!(sums.at(environment), before);
                _ = (
                    before.at(0u32).accumulate(a),
                    before.at(1u32).accumulate(b),
                    before.at(2u32).accumulate(c),
                );
            },
        );
    }
}

/// One index is an environment.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct StartSolve<'a> {
    pub solver: Solver<'a>,
    pub tolerance: f32,
    /// The residual that is 1 in the world's units.
    pub unit: f32,
    pub limit: u32,
}

impl Kernel for StartSolve<'_> {
    #[inline(always)]
    fn run(&self, environment: u32) {
        let [squared_residual, product, squared_size] = self.solver.sums.load(environment).before;
        // The tolerance is absolute too, but in a small or slow world not so that anything would meet it.
        let floor = squared_size.min(self.unit * self.unit);
        let squared_target = self.tolerance * self.tolerance * squared_residual.max(floor);
        let first =
            Iteration { squared_residual, product, squared_target, limit: self.limit, ..Iteration::zeroed() };
        self.solver.iterations.at(environment).at(0u32).store(first);
        if first.is_due() {
            self.solver.is_running.store(TURNS - 1, 1);
        }
    }
}

/// The first half of an iteration: the vertices' response to the new direction.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct PushVertices<'a> {
    pub solver: Solver<'a>,
    pub turn: u32,
}

impl BlockKernel for PushVertices<'_> {
    type Shared = ();
    const THREADS: u32 = RUN;
    const REGISTERS: u32 = 64;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let (Solver { cells, vertices, live, iterations, is_running, .. }, turn) = (&self.solver, self.turn);
        // The last block is the likeliest to have no run.
        if block.index() == block.count() - 1 {
            let [any] = block.reduce(
                iterations.len() as u32,
                [0],
                |environment| [self.open_next(environment).into()],
                |a, b| [a[0] | b[0]],
            );
            block.once(|| is_running.store(turn, any));
        }
        if is_running.load((turn + TURNS - 1) % TURNS) == 0 {
            return;
        }
        sum_by_environment(
            block,
            live.load(0u32).vertices,
            &vertices.environments,
            #[inline(always)]
            |vertex, environment| {
                let iteration = iterations.at(environment).at(turn).load();
                if !iteration.is_due() {
                    return [0.0];
                }
                let inertia = iteration.inertia();
                let (response, push) = self.solver.respond(
                    vertex,
                    #[inline(always)]
                    |cell| {
                        let Search { preconditioned, direction } = cells.searches.load(cell);
                        preconditioned + inertia * direction
                    },
                );
                vertices.responses.store(vertex, Quad(response, 0.0));
                [dot(response, push)]
            },
            |environment, [curvature]| {
                if curvature != 0.0 {
                    field!(iterations.at(environment).at(turn), curvature).accumulate(curvature);
                }
            },
        );
    }
}

impl PushVertices<'_> {
    /// Returns whether the environment iterates now. If not, its numbers are handed on as they are.
    #[inline(always)]
    fn open_next(&self, environment: u32) -> bool {
        let turns = self.solver.iterations.at(environment);
        let now = turns.at(self.turn).load();
        let next = Iteration {
            squared_residual: 0.0,
            product: 0.0,
            earlier_product: now.product,
            curvature: 0.0,
            number: now.number + 1,
            ..now
        };
        turns.at((self.turn + 1) % TURNS).store(if now.is_due() { next } else { now });
        now.is_due()
    }
}

/// The second half: the step along the direction, and the new residual.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct UpdateCells<'a> {
    pub solver: Solver<'a>,
    pub turn: u32,
}

impl BlockKernel for UpdateCells<'_> {
    type Shared = ();
    const THREADS: u32 = RUN;
    const REGISTERS: u32 = 64;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let (Solver { cells, vertices, live, iterations, is_running, .. }, turn) = (&self.solver, self.turn);
        if is_running.load(turn) == 0 {
            return;
        }
        sum_by_environment(
            block,
            live.load(0u32).cells,
            &cells.environments,
            #[inline(always)]
            |cell, environment| {
                let iteration = iterations.at(environment).at(turn).load();
                if !iteration.is_due() {
                    return [0.0; 2];
                }
                let (moments, search, step) =
                    (cells.moments.load(cell), cells.searches.load(cell), iteration.step());
                let (residual, pressure) = (cells.residuals.load(cell), cells.pressures.load(cell));
                let direction = search.preconditioned + iteration.inertia() * search.direction;
                let residual = residual - step * moments.divergence(&cells.gather(cell, &vertices.responses));
                let preconditioned = moments.preconditioner * residual;
                cells.pressures.store(cell, pressure + f64::from(step) * f64::from(direction));
                cells.residuals.store(cell, residual);
                cells.searches.store(cell, Search { preconditioned, direction });
                [residual * residual, residual * preconditioned]
            },
            |environment, [squared_residual, product]| {
                if squared_residual != 0.0 {
                    let next = iterations.at(environment).at((turn + 1) % TURNS);
                    field!(next, squared_residual).accumulate(squared_residual);
                    field!(next, product).accumulate(product);
                }
            },
        );
    }
}

/// One index is a vertex.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct ApplyPressure<'a> {
    pub solver: Solver<'a>,
}

impl Kernel for ApplyPressure<'_> {
    const GRAIN: u32 = 2048;

    #[inline(always)]
    fn run(&self, vertex: u32) {
        let Solver { cells, vertices, .. } = &self.solver;
        let (change, _) = self.solver.respond(
            vertex,
            #[inline(always)]
            |cell| cells.pressures.load(cell) as f32,
        );
        let Quad(velocity, mass) = vertices.velocities.load(vertex);
        vertices.velocities.store(vertex, Quad(by_axis(|axis| velocity[axis] + change[axis]), mass));
    }
}
