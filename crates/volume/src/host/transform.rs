//! Making transforms.

use super::error::require;
use crate::transform::{Affine, Map, column_lengths};
use crate::{Result, Transform};

type Matrix = [[f64; 3]; 3];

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
            require!(
                size > 0.0 && size.is_finite(),
                Invalid,
                "a voxel size must be positive and finite, not {size}"
            );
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
            Invalid,
            "the transform's inverse, {inverse:?}, is not that of its matrix, {matrix:?}"
        );
        Ok(transform)
    }

    fn from_map(map: Map) -> Result<Self> {
        let Affine { matrix, origin, .. } = map.double;
        let finite = matrix.as_flattened().iter().chain(&origin).all(|entry| entry.is_finite());
        require!(finite, Invalid, "the transform is not finite: matrix {matrix:?}, origin {origin:?}");
        let lengths = column_lengths(&matrix);
        let directions = matrix.map(|row| [0, 1, 2].map(|column| row[column] / lengths[column]));
        require!(determinant(&directions).abs() > FLATTEST, Invalid, "the transform is singular: {matrix:?}");
        let fits = bytemuck::cast::<_, [f32; 22]>(map.single).iter().all(|entry| entry.is_finite());
        require!(
            fits,
            Invalid,
            "the transform or its inverse is beyond the range of f32: matrix {matrix:?}, origin {origin:?}"
        );
        Ok(Self::of(map))
    }
}

fn is_diagonal(matrix: &Matrix) -> bool {
    (0..3).all(|row| (0..3).all(|column| row == column || matrix[row][column] == 0.0))
}

fn cofactor(matrix: &Matrix, row: usize, column: usize) -> f64 {
    let entry = |down: usize, across: usize| matrix[(row + down) % 3][(column + across) % 3];
    entry(1, 1) * entry(2, 2) - entry(1, 2) * entry(2, 1)
}

fn determinant(matrix: &Matrix) -> f64 {
    (0..3).map(|column| matrix[0][column] * cofactor(matrix, 0, column)).sum()
}

fn invert(matrix: &Matrix) -> Matrix {
    let entry = |row: usize, column: usize| match is_diagonal(matrix) {
        // One rounding, so that a size such as 0.1 has the inverse 10 exactly.
        true if row == column => 1.0 / matrix[row][row],
        true => 0.0,
        false => cofactor(matrix, column, row) / determinant(matrix),
    };
    [0, 1, 2].map(|row| [0, 1, 2].map(|column| entry(row, column)))
}
