//! The mark and fill stages of the voxels that triangles pass through.

use broadleaf_algorithms::Rejects;
use broadleaf_device::math::{Real, by_axis};
use broadleaf_device::{Block, BlockKernel, KernelArg, Place, Table, field};
use broadleaf_geometry::Sweep;
use broadleaf_geometry::vector::{Vector, accurate_cross, dot, sub, taxicab_length};
use bytemuck::{Pod, Zeroable};

use super::plotter::{Plotter, Stage, set_plane_bits};
use crate::coord::LEAF;
use crate::points::PointSource;

/// A triangle belongs to the member of its vertices, and is left out with any of them.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Surface<'a> {
    pub vertices: PointSource<'a>,
    pub faces: Table<'a>,
}

/// Whether no axis separates a triangle from the voxel round `centre`, leaving out the
/// voxel's own three axes (Akenine-Möller 2001, "Fast 3D Triangle-Box Overlap Testing").
#[inline(always)]
fn meets(corners: [Vector; 3], normal: Vector, centre: Vector) -> bool {
    let [a, b, c] = by_axis(|corner| sub(corners[corner], centre));
    let overlaps = |axis: Vector, p: Vector, q: Vector| {
        let (reach, p, q) = (0.5 * taxicab_length(axis), dot(axis, p), dot(axis, q));
        (p.min(q) <= reach) & (p.max(q) >= -reach)
    };
    let edge = |from: Vector, to: Vector, opposite: Vector| {
        let [x, y, z] = sub(to, from);
        overlaps([0.0, z, -y], from, opposite)
            & overlaps([-z, 0.0, x], from, opposite)
            & overlaps([y, -x, 0.0], from, opposite)
    };
    overlaps(normal, a, a) && edge(a, b, c) && edge(b, c, a) && edge(c, a, b)
}

impl Surface<'_> {
    /// `Err(true)` if the triangle is invalid, and `Err(false)` if it is left out.
    #[inline(always)]
    fn triangle(&self, face: u32) -> Result<(u32, [Vector; 3]), bool> {
        let (mut indices, mut corners, mut owner) = (self.faces.integers::<3>(face), [[0.0; 3]; 3], None);
        // Rotating and not indexing keeps the arrays in registers.
        for _ in 0..3 {
            let vertex = u32::try_from(indices[0])
                .ok()
                .filter(|&vertex| vertex < self.vertices.positions.rows())
                .ok_or(true)?;
            let member = self.vertices.live_member(vertex).ok_or(false)?;
            if *owner.get_or_insert(member) != member {
                return Err(true);
            }
            let position @ [x, y, z] = self.vertices.index_position(member, vertex);
            let fits = |c: f64| c.abs() <= 2_147_483_649.0;
            if !(fits(x) & fits(y) & fits(z)) {
                return Err(true);
            }
            corners = [corners[1], corners[2], position];
            indices = [indices[1], indices[2], 0];
        }
        Ok((owner.unwrap_or(0), corners))
    }
}

/// In voxels. It covers the rounding of coordinates up to 2³¹.
const MARGIN: f64 = 0.01;

const THREADS: u32 = 128;
/// A thread that would get more columns of a triangle than this shares them with its whole block.
const MOST_COLUMNS: f64 = 96.0;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct LargeTriangles {
    faces: [u32; THREADS as usize],
    count: u32,
}

/// Each triangle is cut into slices. Its work items are one slice of as many triangles as a block has threads.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct DrawSurface<'a> {
    pub surface: Surface<'a>,
    pub stage: Stage<'a>,
    /// The base-2 logarithm of the slices.
    pub slice_bits: u32,
}

impl DrawSurface<'_> {
    #[inline(always)]
    pub fn items(&self) -> u32 {
        self.surface.faces.rows().div_ceil(THREADS) << self.slice_bits
    }

    /// Returns false, and draws nothing, if the slice has more than `most_columns`.
    #[inline(always)]
    fn draw(&self, plotter: &Plotter<'_>, face: u32, [slice, slices]: [u32; 2], most_columns: f64) -> bool {
        let skip = |is_invalid: bool| {
            if is_invalid && slice == 0 {
                self.stage.skip(face);
            }
            true
        };
        let (member, corners) = match self.surface.triangle(face) {
            Ok(triangle) => triangle,
            Err(is_invalid) => return skip(is_invalid),
        };
        // Rounding the box as points are rounded gives a face on a voxel's side to one voxel, and not two.
        let ([a, b, c], voxel) = (corners, |c: f64| Real::floor(c + 0.5));
        let min = by_axis(|axis| voxel(a[axis].min(b[axis]).min(c[axis])));
        let max = by_axis(|axis| voxel(a[axis].max(b[axis]).max(c[axis])));
        // A plain cross product of a sliver's edges is mostly rounding, and its plane would cut the sliver off.
        let normal = accurate_cross(sub(b, a), sub(c, a));
        // It has at least as many voxels as its shadow has area, or length. One that no volume could hold would stall
        // the device for minutes.
        let [x, y, z] = by_axis(|axis| (0.5 * normal[axis].abs()).max(max[axis] - min[axis]));
        let fewest = x.max(y).max(z);
        if fewest > crate::Counts::LIMIT.voxels.into() {
            return skip(true);
        }
        if fewest > most_columns * f64::from(slices) {
            return false;
        }
        let (mut sweep, mut marked) =
            (Sweep::new(corners, normal, MARGIN, [min, max], [slice, slices]), [1; 3]);
        while let Some(centre) = sweep.next_voxel() {
            let (voxel, is_inside) = (by_axis(|axis| centre[axis] as i32), |c: f64| f64::from(c as i32) == c);
            let leaf = LEAF.origin(voxel);
            let is_marked = (leaf[0] == marked[0]) & (leaf[1] == marked[1]) & (leaf[2] == marked[2]);
            let fits = is_inside(centre[0]) & is_inside(centre[1]) & is_inside(centre[2]);
            if is_marked && fits || !meets(corners, normal, centre) {
                continue;
            }
            if !fits {
                self.stage.skip(Rejects::UNNAMED);
            } else if let Some(mask) = plotter.leaf(member, voxel) {
                set_plane_bits(mask.at(voxel[0] as u32 % 8), 1 << (LEAF.slot(voxel) % 64));
            } else {
                marked = leaf;
            }
        }
        true
    }
}

impl BlockKernel for DrawSurface<'_> {
    type Shared = LargeTriangles;
    const THREADS: u32 = THREADS;
    const REGISTERS: u32 = 168;
    const GRAIN: u32 = 1;

    #[inline(always)]
    fn run(&self, block: Block, large: Place<'_, LargeTriangles>) {
        if !self.stage.begin(block, &self.surface.vertices) {
            return;
        }
        let plotter = self.stage.plotter();
        let (faces, count, slices) = (field!(large, faces), field!(large, count), 1 << self.slice_bits);
        for item in block.items(self.items()) {
            let (first, slice) = ((item >> self.slice_bits) * THREADS, item % slices);
            block.once(|| count.store(0));
            // In the first round each thread takes a triangle, and in each later one all take a large one. One loop
            // for both keeps a single copy of the drawing in the kernel.
            let mut round = 0;
            while round == 0 || round <= count.load() {
                block.for_each(
                    if round == 0 { THREADS.min(self.surface.faces.rows() - first) } else { THREADS },
                    #[inline(always)]
                    |thread| {
                        let (face, part, most_columns) = match round {
                            0 => (first + thread, [slice, slices], MOST_COLUMNS),
                            _ => (
                                faces.at(round - 1).load(),
                                [slice * THREADS + thread, slices * THREADS],
                                f64::MAX,
                            ),
                        };
                        if !self.draw(&plotter, face, part, most_columns) {
                            faces.at(count.fetch_add(1)).store(face);
                        }
                    },
                );
                round += 1;
            }
        }
    }
}
