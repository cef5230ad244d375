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
///     let values = grid.accessor().corners(stencil.lowest());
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
    lowest: Coord,
    pub(crate) fraction: [R; 3],
    /// Row `a` is the world-space gradient of index coordinate `a`.
    slopes: [[R; 3]; 3],
}

impl<R: Precision> Stencil<R> {
    /// The stencil of a world position, which is transformed in its own precision. `None` if it is not
    /// finite, or is beyond the centres of the last voxels that `i32` can name.
    #[inline(always)]
    pub fn at<P: Precision>(transform: &Transform, world: [P; 3]) -> Option<Self> {
        let (stencil, exists) = Self::at_or_anywhere(transform, world);
        exists.then_some(stencil)
    }

    /// The same with no branch, and whether the stencil means anything.
    #[inline(always)]
    pub(crate) fn at_or_anywhere<P: Precision>(transform: &Transform, world: [P; 3]) -> (Self, bool) {
        let [x, y, z] = transform.world_to_index(world);
        let (x, y, z) = (split(x), split(y), split(z));
        (
            Self { lowest: [x.0, y.0, z.0], fraction: [x.1, y.1, z.1], slopes: transform.inverse() },
            x.2 & y.2 & z.2,
        )
    }

    /// Its gradients need [`under`](Self::under).
    #[inline(always)]
    pub(crate) fn on_voxel([x, y, z]: Coord) -> Self {
        let (x, y, z) = (on_centre(x), on_centre(y), on_centre(z));
        Self { lowest: [x.0, y.0, z.0], ..Self::of_fraction([x.1, y.1, z.1]) }
    }

    /// Its gradients need [`under`](Self::under).
    #[inline(always)]
    pub(crate) fn of_fraction(fraction: [R; 3]) -> Self {
        Self { lowest: [0; 3], fraction, slopes: [[R::from(0.0); 3]; 3] }
    }

    #[inline(always)]
    pub(crate) fn under(self, transform: &Transform) -> Self {
        Self { slopes: transform.inverse(), ..self }
    }

    /// The voxel of corner 0. An [`Accessor`](broadleaf_volume::Accessor) reads all eight from it, several times as fast
    /// as [`gather`](Self::gather) does.
    #[inline(always)]
    pub fn lowest(&self) -> Coord {
        self.lowest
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
    pub(crate) fn weight(&self, corner: usize) -> R {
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
fn split<P: Real, R: Real>(index: P) -> (i32, R, bool) {
    let (lower, fraction) = (index.floor_to_i32(), index - Real::floor(index));
    // No `f32` is that number.
    if size_of::<P>() > size_of::<f32>() && lower == Some(i32::MAX) {
        let (lower, side) = on_centre(i32::MAX);
        return (lower, side, fraction == P::from(0.0));
    }
    (lower.unwrap_or(0), R::from_f64(fraction.into()), lower.is_some())
}
