//! Transforms.

use pyo3::prelude::*;

use crate::error::Result;

#[pyclass(frozen, module = "broadleaf._core")]
pub struct Transform(pub broadleaf::Transform);

#[pymethods]
impl Transform {
    #[new]
    fn new(voxel_size: [f64; 3], origin: [f64; 3]) -> Result<Self> {
        Ok(Self(broadleaf::Transform::per_axis(voxel_size)?.with_origin(origin)?))
    }

    #[staticmethod]
    fn affine(matrix: [[f64; 3]; 3], origin: [f64; 3]) -> Result<Self> {
        Ok(Self(broadleaf::Transform::affine(matrix, origin)?))
    }

    fn matrix(&self) -> [[f64; 3]; 3] {
        self.0.matrix()
    }

    fn origin(&self) -> (f64, f64, f64) {
        self.0.origin().into()
    }

    fn voxel_size(&self) -> (f64, f64, f64) {
        self.0.voxel_size().into()
    }
}
