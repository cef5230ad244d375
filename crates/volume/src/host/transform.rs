//! Making transforms.

use broadleaf_algorithms::require;
use broadleaf_geometry::matrix::{Matrix, column_lengths, determinant, invert};

use crate::transform::{Affine, Map};
use crate::{Result, Transform};

/// A voxel flatter than this, relative to its edges, is singular within the rounding of `f32`.
const FLATTEST: f64 = 1e-7;

impl Transform {
    /// Cubic voxels, with voxel (0, 0, 0) centred on the world's origin.
    pub fn uniform(voxel_size: f64) -> Result<Self> {
        Self::per_axis([voxel_size; 3])
    }

    /// Axis-aligned voxels with these edge lengths.
    pub fn per_axis(voxel_size: [f64; 3]) -> Result<Self> {
        for size in voxel_size {
            require!(size > 0.0 && size.is_finite(), "a voxel size must be positive and finite, not {size}");
        }
        let [x, y, z] = voxel_size;
        Self::affine([[x, 0.0, 0.0], [0.0, y, 0.0], [0.0, 0.0, z]], [0.0; 3])
    }

    /// `world = matrix * index + origin`, with the matrix given rows first. It must be invertible.
    pub fn affine(matrix: [[f64; 3]; 3], origin: [f64; 3]) -> Result<Self> {
        let single = |matrix: Matrix| matrix.map(|row| row.map(|entry| entry as f32));
        // Inverting the rounded matrix keeps the two `f32` matrices each other's inverse, and puts
        // `f32` points in the voxels that a single-precision library would.
        let rounded_inverse = single(invert(&single(matrix).map(|row| row.map(f64::from))));
        Self::from_map(Map {
            single: Affine {
                matrix: single(matrix),
                inverse: rounded_inverse,
                origin: origin.map(|c| c as f32),
                taper: 1.0,
            },
            double: Affine { matrix, inverse: invert(&matrix), origin, taper: 1.0 },
        })
    }

    /// The same voxels, with voxel (0, 0, 0) centred on `origin`.
    pub fn with_origin(&self, origin: [f64; 3]) -> Result<Self> {
        Self::affine(self.matrix(), origin)
    }

    /// Whether the two put every voxel in the same place. Transforms that were reached by different routes differ by
    /// rounding, so this allows a millionth of a voxel.
    #[doc(hidden)]
    pub fn agrees_with(&self, other: &Self) -> bool {
        let size = self.voxel_size().into_iter().fold(f64::MAX, f64::min);
        let is_near = |a: &[f64], b: &[f64], tolerance: f64| {
            a.iter().zip(b).all(|(a, b)| (a - b).abs() <= tolerance * size)
        };
        is_near(self.matrix().as_flattened(), other.matrix().as_flattened(), 1e-12)
            && is_near(&self.origin(), &other.origin(), 1e-6)
    }

    /// Fails, naming `what`, unless the two lists [agree](Self::agrees_with) member by member.
    #[doc(hidden)]
    pub fn expect_alike(what: &str, first: &[Self], second: &[Self]) -> Result<()> {
        require!(first.len() == second.len(), "{what} have {} and {} members", first.len(), second.len());
        for (member, (a, b)) in first.iter().zip(second).enumerate() {
            require!(
                a == b || a.agrees_with(b),
                "the transforms of {what} differ in member {member}: {a:?} and {b:?}"
            );
        }
        Ok(())
    }

    /// Another writer's map, whose inverse is used as it is.
    pub(crate) fn from_stored(map: Map) -> Result<Self> {
        let (transform, Affine { matrix, inverse, .. }) = (Self::from_map(map)?, map.double);
        let is_as_identity = |row: usize, column: usize| {
            let terms = [0, 1, 2].map(|inner| inverse[row][inner] * matrix[inner][column]);
            let error = (terms.iter().sum::<f64>() - f64::from(row == column)).abs();
            error.is_finite() && error <= 1e-3 * terms.iter().map(|term| term.abs()).sum::<f64>().max(1.0)
        };
        require!(
            (0..9).all(|entry| is_as_identity(entry / 3, entry % 3)),
            "the transform's inverse, {inverse:?}, is not that of its matrix, {matrix:?}"
        );
        Ok(transform)
    }

    fn from_map(map: Map) -> Result<Self> {
        let Affine { matrix, origin, .. } = map.double;
        let finite = matrix.as_flattened().iter().chain(&origin).all(|entry| entry.is_finite());
        require!(finite, "the transform is not finite: matrix {matrix:?}, origin {origin:?}");
        let lengths = column_lengths(&matrix);
        let directions = matrix.map(|row| [0, 1, 2].map(|column| row[column] / lengths[column]));
        require!(determinant(&directions).abs() > FLATTEST, "the transform is singular: {matrix:?}");
        let fits = bytemuck::cast::<_, [f32; 22]>(map.single).iter().all(|entry| entry.is_finite());
        require!(
            fits,
            "the transform or its inverse is beyond the range of f32: matrix {matrix:?}, origin {origin:?}"
        );
        Ok(Self::of(map))
    }
}
