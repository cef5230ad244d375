//! `broadleaf._core`: the Rust API with untyped arrays. The Python package beside it chooses devices and
//! streams, describes other libraries' arrays, and is all that users call.

mod adaptive;
mod bvh;
mod cells;
mod collision;
mod dlpack;
mod error;
mod files;
mod fluid;
mod neighbors;
mod pairs;
mod sampling;
mod shared;
mod stream;
mod transform;
mod view;
mod volume;

#[pyo3::pymodule]
mod _core {
    #[pymodule_export]
    use crate::adaptive::AdaptiveGrid;
    #[pymodule_export]
    use crate::cells::CellGrid;
    #[pymodule_export]
    use crate::files::{read_mesh, read_points, run_command};
    #[pymodule_export]
    use crate::fluid::Fluid;
    #[pymodule_export]
    use crate::neighbors::{HashGrid, NeighborLists};
    #[pymodule_export]
    use crate::sampling::Field;
    #[pymodule_export]
    use crate::stream::{Capture, Device, Graph, Stream};
    #[pymodule_export]
    use crate::transform::Transform;
    #[pymodule_export]
    use crate::view::View;
    #[pymodule_export]
    use crate::volume::Volume;
    #[pymodule_export]
    use crate::{
        bvh::Bvh, collision::CollisionMesh, collision::Filter, collision::edges_of, pairs::PairList,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
