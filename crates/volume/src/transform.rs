//! Between index space and world space.

use core::fmt;

use broadleaf_device::KernelArg;
use broadleaf_device::math::{Real, by_axis};
use broadleaf_geometry::matrix::{apply, column_lengths, is_diagonal};
use broadleaf_geometry::vector::{max, min};
use bytemuck::{Pod, Zeroable};

use crate::coord::{BoundingBox, Coord};

/// One precision of NanoVDB's map: `world = matrix * index + origin`, rows first.
#[derive(Clone, Copy, PartialEq, KernelArg)]
#[repr(C)]
pub struct Affine<R> {
    pub(crate) matrix: [[R; 3]; 3],
    pub(crate) inverse: [[R; 3]; 3],
    pub(crate) origin: [R; 3],
    pub(crate) taper: R,
}

// SAFETY: every field is made of `R`, so there is no padding.
unsafe impl<R: Pod> Zeroable for Affine<R> {}
// SAFETY: as for `Zeroable`.
unsafe impl<R: Pod> Pod for Affine<R> {}

#[derive(Clone, Copy, PartialEq, Pod, Zeroable, KernelArg)]
#[repr(C)]
pub struct Map {
    pub(crate) single: Affine<f32>,
    pub(crate) double: Affine<f64>,
}

/// `f32` or `f64`. Positions are transformed in their own precision, as NanoVDB does it.
pub trait Precision: Real {
    #[doc(hidden)]
    fn part_of(map: &Map) -> &Affine<Self>;
}

impl Precision for f32 {
    #[inline(always)]
    fn part_of(map: &Map) -> &Affine<Self> {
        &map.single
    }
}

impl Precision for f64 {
    #[inline(always)]
    fn part_of(map: &Map) -> &Affine<Self> {
        &map.double
    }
}

/// An invertible affine map from index space to world space.
#[derive(Clone, Copy, PartialEq, KernelArg)]
#[repr(C)]
pub struct Transform {
    pub(crate) map: Map,
    pub(crate) is_diagonal: bool,
}

impl Transform {
    /// The map must be known to be valid.
    #[inline(always)]
    pub(crate) fn of(map: Map) -> Self {
        Self { map, is_diagonal: is_diagonal(&map.double.matrix) }
    }

    /// The linear part, rows first: `world = matrix * index + origin`.
    pub fn matrix(&self) -> [[f64; 3]; 3] {
        self.map.double.matrix
    }

    /// The inverse of the [`matrix`](Self::matrix), as positions of this precision are transformed by it.
    #[inline(always)]
    pub fn inverse<R: Precision>(&self) -> [[R; 3]; 3] {
        R::part_of(&self.map).inverse
    }

    /// The centre of voxel (0, 0, 0).
    pub fn origin(&self) -> [f64; 3] {
        self.map.double.origin
    }

    /// The lengths of a voxel's edges.
    pub fn voxel_size(&self) -> [f64; 3] {
        column_lengths(&self.map.double.matrix)
    }

    /// The world position of a position in index space.
    #[inline(always)]
    pub fn index_to_world<R: Precision>(&self, [x, y, z]: [R; 3]) -> [R; 3] {
        let Affine { matrix, origin, .. } = R::part_of(&self.map);
        [0, 1, 2].map(|row| {
            x.mul_add(matrix[row][0], y.mul_add(matrix[row][1], z.mul_add(matrix[row][2], origin[row])))
        })
    }

    /// The position in index space of a world position.
    #[inline(always)]
    pub fn world_to_index<R: Precision>(&self, world: [R; 3]) -> [R; 3] {
        let Affine { inverse, origin, .. } = R::part_of(&self.map);
        // By component, since a copy of the whole origin can end up in a GPU's local memory.
        let [x, y, z] = [0, 1, 2].map(|axis| world[axis] - origin[axis]);
        if self.is_diagonal {
            return [x * inverse[0][0], y * inverse[1][1], z * inverse[2][2]];
        }
        apply(inverse, [x, y, z])
    }

    /// The voxel that holds a world position: `floor(index + 0.5)`. `None` if that is not finite or is
    /// outside `i32`.
    #[inline(always)]
    pub fn voxel_at<R: Precision>(&self, world: [R; 3]) -> Option<Coord> {
        let ([x, y, z], half) = (self.world_to_index(world), R::from(0.5));
        let [x, y, z] = [(x + half).floor_to_i32(), (y + half).floor_to_i32(), (z + half).floor_to_i32()];
        (x.is_some() & y.is_some() & z.is_some()).then_some([x.unwrap_or(0), y.unwrap_or(0), z.unwrap_or(0)])
    }

    /// NanoVDB's world box, which spans from `min` to `max + 1`.
    #[inline(always)]
    pub(crate) fn world_bounds(&self, bounds: &BoundingBox) -> [[f64; 3]; 2] {
        let (mut low, mut high) = ([f64::MAX; 3], [f64::MIN; 3]);
        for corner in 0..if bounds.is_empty() { 0 } else { 8 } {
            let side = |axis: usize| {
                if corner >> axis & 1 == 0 {
                    f64::from(bounds.min[axis])
                } else {
                    f64::from(bounds.max[axis]) + 1.0
                }
            };
            let world = self.index_to_world(by_axis(side));
            // Not `f64::min`, whose choice between 0.0 and -0.0 differs between devices.
            low = by_axis(|axis| min(world[axis], low[axis]));
            high = by_axis(|axis| max(world[axis], high[axis]));
        }
        [low, high]
    }
}

impl fmt::Debug for Transform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transform").field("matrix", &self.matrix()).field("origin", &self.origin()).finish()
    }
}
