//! OpenVDB's maps.

use crate::host::error::abridged;
use crate::host::metadata::{Unread, put_counted};
use crate::{Error, Result, Transform};

pub fn read(unread: &mut Unread<'_>) -> Result<Transform> {
    const WHAT: &str = "the transform";
    let diagonal = |[x, y, z]: [f64; 3]| [[x, 0.0, 0.0], [0.0, y, 0.0], [0.0, 0.0, z]];
    // Four vectors that follow from the scale come after it.
    let scale =
        |unread: &mut Unread<'_>| unread.read::<[[f64; 3]; 5]>(WHAT).map(|vectors| diagonal(vectors[0]));
    let (origin, matrix) = match unread.text(WHAT)?.as_str() {
        "UniformScaleMap" | "ScaleMap" => ([0.0; 3], scale(unread)?),
        "UniformScaleTranslateMap" | "ScaleTranslateMap" => (unread.read(WHAT)?, scale(unread)?),
        "TranslationMap" => (unread.read(WHAT)?, diagonal([1.0; 3])),
        "AffineMap" | "UnitaryMap" => {
            // Its vectors are rows.
            let rows: [[f64; 4]; 4] = unread.read(WHAT)?;
            (
                [0, 1, 2].map(|axis| rows[3][axis]),
                [0, 1, 2].map(|row| [0, 1, 2].map(|column| rows[column][row])),
            )
        }
        other => {
            return Err(Error::Unsupported(format!(
                "its transform is a {}, and only affine ones can be read",
                abridged(other)
            )));
        }
    };
    Transform::affine(matrix, origin).map_err(|error| Error::Malformed(error.to_string()))
}

pub fn write(target: &mut Vec<u8>, transform: &Transform) {
    let (matrix, origin) = (transform.matrix(), transform.origin());
    let scale = [0, 1, 2].map(|axis| matrix[axis][axis]);
    if transform.is_diagonal {
        put_counted(
            target,
            if scale == [scale[0]; 3] { "UniformScaleTranslateMap" } else { "ScaleTranslateMap" },
        );
        let derived =
            [|s: f64| s, f64::abs, f64::recip, |s: f64| s.powi(-2), |s: f64| 0.5 / s].map(|of| scale.map(of));
        target.extend(bytemuck::bytes_of(&origin));
        target.extend(bytemuck::bytes_of(&derived));
    } else {
        put_counted(target, "AffineMap");
        let row = |column: usize| [matrix[0][column], matrix[1][column], matrix[2][column], 0.0];
        target.extend(bytemuck::bytes_of(&[row(0), row(1), row(2), [origin[0], origin[1], origin[2], 1.0]]));
    }
}
