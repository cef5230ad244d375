//! Trilinear weights, for our kernels and for users'.

use broadleaf_device::math::Real;
use broadleaf_volume::{Coord, Precision, Transform};

/// Evaluates `$body` for each corner. A loop that is not unrolled would put its arrays in GPU local memory.
macro_rules! each_corner {
    ($corner:ident => $body:expr) => {
        each_corner!(@ $corner, $body, 0 1 2 3 4 5 6 7)
    };
    (@ $corner:ident, $body:expr, $($number:literal)*) => {
        [$({
            let $corner: usize = $number;
            $body
        }),*]
    };
}
pub(crate) use each_corner;

/// The eight voxels round a position and their trilinear weights, of type `R`, for use in a kernel.
///
/// Corner `4 x + 2 y + z` is the voxel at offset (x, y, z) from the lowest. For the nearest voxel alone, use
/// [`Transform::voxel_at`]. Mark the closures `#[inline(always)]`.
///
/// ```
/// use broadleaf_sampling::Stencil;
/// use broadleaf_volume::ValueView;
///
/// #[inline(always)]
/// fn sample(grid: &ValueView<'_, f32>, position: [f32; 3]) -> Option<(f32, [f32; 3])> {
///     let stencil = Stencil::at(grid.volume().transform(), position)?;
///     let values = stencil.gather(#[inline(always)] |voxel| grid.lookup(voxel));
///     Some((stencil.interpolate(values), stencil.gradient(values)))
/// }
///
/// #[inline(always)]
/// fn splat(grid: &ValueView<'_, f32>, position: [f32; 3], mass: f32) {
///     let Some(stencil) = Stencil::at(grid.volume().transform(), position) else { return };
///     stencil.scatter(mass, #[inline(always)] |voxel, share| {
///         if let Some(place) = grid.place(voxel) {
///             place.accumulate(share);
///         }
///     });
/// }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Stencil<R> {
    pub(crate) lowest: Coord,
    fraction: [R; 3],
    /// Row `a` is the world-space gradient of index coordinate `a`.
    slopes: [[R; 3]; 3],
}

impl<R: Precision> Stencil<R> {
    /// The stencil of a world position, which is transformed in its own precision. `None` if it is not
    /// finite, or is beyond the centres of the last voxels that `i32` can name.
    #[inline(always)]
    pub fn at<P: Precision>(transform: &Transform, world: [P; 3]) -> Option<Self> {
        let [x, y, z] = transform.world_to_index(world);
        let (x, y, z) = (split(x)?, split(y)?, split(z)?);
        Some(Self { lowest: [x.0, y.0, z.0], fraction: [x.1, y.1, z.1], slopes: transform.inverse() })
    }

    #[inline(always)]
    pub(crate) fn on_voxel(transform: &Transform, [x, y, z]: Coord) -> Self {
        let (x, y, z) = (on_centre(x), on_centre(y), on_centre(z));
        Self { lowest: [x.0, y.0, z.0], fraction: [x.1, y.1, z.1], slopes: transform.inverse() }
    }

    #[inline(always)]
    fn voxel(&self, corner: usize) -> Coord {
        let ([x, y, z], corner) = (self.lowest, corner as i32);
        [x + (corner >> 2), y + (corner >> 1 & 1), z + (corner & 1)]
    }

    #[inline(always)]
    fn sides(&self, axis: usize) -> [R; 2] {
        [R::from(1.0) - self.fraction[axis], self.fraction[axis]]
    }

    #[inline(always)]
    fn weight(&self, corner: usize) -> R {
        let side = |[lower, upper]: [R; 2], bit: usize| if corner & bit == 0 { lower } else { upper };
        side(self.sides(0), 4) * side(self.sides(1), 2) * side(self.sides(2), 1)
    }

    /// Each corner's weight. They sum to 1, within rounding.
    #[inline(always)]
    pub fn weights(&self) -> [R; 8] {
        each_corner!(corner => self.weight(corner))
    }

    /// What `read` gives for each corner's voxel: its value, or its index to read several channels by.
    #[inline(always)]
    pub fn gather<T: Copy + Default>(&self, read: impl Fn(Coord) -> T) -> [T; 8] {
        // A loop has one copy of the tree's descent, and shifting keeps the array in GPU registers.
        let mut found = [T::default(); 8];
        for corner in 0..8 {
            let [_, b, c, d, e, f, g, h] = found;
            found = [b, c, d, e, f, g, h, read(self.voxel(corner))];
        }
        found
    }

    /// Gives `add` each voxel whose weight is not 0, with its share of `value`.
    #[inline(always)]
    pub fn scatter(&self, value: R, add: impl Fn(Coord, R)) {
        for corner in 0..8 {
            let weight = self.weight(corner);
            if weight != R::from(0.0) {
                add(self.voxel(corner), weight * value);
            }
        }
    }

    /// The weighted sum of the corners' values. One of weight 0 is left out, so it may be infinite.
    #[inline(always)]
    pub fn interpolate(&self, values: [R; 8]) -> R {
        let (weights, mut sum) = (self.weights(), R::from(0.0));
        each_corner!(corner => if weights[corner] != R::from(0.0) {
            sum = weights[corner].mul_add(values[corner], sum);
        });
        sum
    }

    /// The gradient of [`interpolate`](Self::interpolate) in world space.
    #[inline(always)]
    pub fn gradient(&self, values: [R; 8]) -> [R; 3] {
        let (x, y, z) = (self.sides(0), self.sides(1), self.sides(2));
        let [a, b, c, d, e, f, g, h] = values;
        let along_x = bilinear([e - a, f - b, g - c, h - d], y, z);
        let along_y = bilinear([c - a, d - b, g - e, h - f], x, z);
        let along_z = bilinear([b - a, d - c, f - e, h - g], x, y);
        let [u, v, w] = self.slopes;
        [0, 1, 2].map(|axis| along_x.mul_add(u[axis], along_y.mul_add(v[axis], along_z * w[axis])))
    }
}

#[inline(always)]
fn bilinear<R: Real>([a, b, c, d]: [R; 4], first: [R; 2], second: [R; 2]) -> R {
    first[0].mul_add(second[0].mul_add(a, second[1] * b), first[1] * second[0].mul_add(c, second[1] * d))
}

/// The last voxel has none above it, so it is the upper end of its stencil.
#[inline(always)]
fn on_centre<R: Real>(coordinate: i32) -> (i32, R) {
    if coordinate == i32::MAX { (coordinate - 1, R::from(1.0)) } else { (coordinate, R::from(0.0)) }
}

#[inline(always)]
fn split<P: Real, R: Real>(index: P) -> Option<(i32, R)> {
    let (lower, fraction) = (index.floor_to_i32()?, index - Real::floor(index));
    if lower == i32::MAX {
        return (fraction == P::from(0.0)).then_some(on_centre(lower));
    }
    Some((lower, R::from_f64(fraction.into())))
}
