//! 3 x 3 matrices, rows first.

use broadleaf_device::math::{Real, by_axis};

use crate::vector::{Vector, add_scaled, dot, scale};

/// Three rows of `f64` or `f32`.
pub type Matrix<R = f64> = [Vector<R>; 3];

/// A value for each row and column. It has no loop, so on a GPU the array stays in registers.
#[inline(always)]
pub fn by_entry<T>(value: impl Fn(usize, usize) -> T) -> [[T; 3]; 3] {
    [
        [value(0, 0), value(0, 1), value(0, 2)],
        [value(1, 0), value(1, 1), value(1, 2)],
        [value(2, 0), value(2, 1), value(2, 2)],
    ]
}

/// The columns as rows.
#[inline(always)]
pub fn transposed<R: Real>(&[[a, b, c], [d, e, f], [g, h, i]]: &Matrix<R>) -> Matrix<R> {
    [[a, d, g], [b, e, h], [c, f, i]]
}

/// `matrix * vector`.
#[inline(always)]
pub fn apply<R: Real>(matrix: &Matrix<R>, vector: Vector<R>) -> Vector<R> {
    by_axis(|row| dot(vector, matrix[row]))
}

/// `matrixᵀ * vector`: the sum of the rows, each times a component.
#[inline(always)]
pub fn apply_transposed<R: Real>(matrix: &Matrix<R>, [x, y, z]: Vector<R>) -> Vector<R> {
    add_scaled(add_scaled(scale(matrix[0], x), y, matrix[1]), z, matrix[2])
}

/// `left * right`.
#[inline(always)]
pub fn multiply<R: Real>(left: &Matrix<R>, right: &Matrix<R>) -> Matrix<R> {
    [apply_transposed(right, left[0]), apply_transposed(right, left[1]), apply_transposed(right, left[2])]
}

/// The length of each column.
#[inline(always)]
pub fn column_lengths<R: Real>([a, b, c]: &Matrix<R>) -> Vector<R> {
    by_axis(|at| Real::sqrt(a[at] * a[at] + b[at] * b[at] + c[at] * c[at]))
}

/// Whether all but the diagonal is zero.
#[inline(always)]
pub fn is_diagonal<R: Real>(&[[_, a, b], [c, _, d], [e, f, _]]: &Matrix<R>) -> bool {
    let zero = R::from(0.0);
    (a == zero) & (b == zero) & (c == zero) & (d == zero) & (e == zero) & (f == zero)
}

#[inline(always)]
fn cofactor<R: Real>(matrix: &Matrix<R>, row: usize, column: usize) -> R {
    let entry = |down: usize, across: usize| matrix[(row + down) % 3][(column + across) % 3];
    entry(1, 1) * entry(2, 2) - entry(1, 2) * entry(2, 1)
}

/// The determinant, by cofactors.
#[inline(always)]
pub fn determinant<R: Real>(matrix: &Matrix<R>) -> R {
    let [a, b, c] = by_axis(|column| matrix[0][column] * cofactor(matrix, 0, column));
    a + b + c
}

/// The inverse. That of a diagonal matrix has one rounding, so that 0.1 gives exactly 10.
#[inline(always)]
pub fn invert<R: Real>(matrix: &Matrix<R>) -> Matrix<R> {
    by_entry(|row, column| match is_diagonal(matrix) {
        true if row == column => R::from(1.0) / matrix[row][row],
        true => R::from(0.0),
        false => cofactor(matrix, column, row) / determinant(matrix),
    })
}
