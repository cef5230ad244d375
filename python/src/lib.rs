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
mod learning;
mod levelset;
mod neighbor_results;
mod neighbors;
mod pairs;
mod points;
mod potential;
mod records;
mod sampling;
mod shared;
mod stream;
mod surface;
mod transform;
mod view;
mod volume;

#[pyo3::pymodule]
mod _core {
    #[pymodule_export]
    use crate::{
        adaptive::AdaptiveGrid, bvh::Boxes, bvh::Bvh, cells::CellGrid, collision::CollisionMesh,
        collision::Filter, collision::MeshOptions, collision::Motion, collision::edges_of,
        dlpack::from_dlpack, dlpack::to_dlpack, files::read_mesh, files::read_points, files::run_command,
        files::write_mesh, fluid::Collider, fluid::Counters, fluid::Fluid, fluid::FluidOptions,
        learning::Features, learning::KernelMap, learning::RayLists, learning::Sampler, levelset::Isosurface,
        levelset::LevelSet, levelset::LevelSetOptions, levelset::Recipe, levelset::Values,
        neighbor_results::ImagePairs, neighbor_results::NeighborLists, neighbors::GridOptions,
        neighbors::HashGrid, pairs::PairList, points::Points, potential::BarrierOptions, potential::Hessian,
        potential::Potential, sampling::Field, stream::Capture, stream::Device, stream::Graph,
        stream::Stream, surface::Surface, surface::SurfaceQueries, surface::SurfaceResults,
        transform::Transform, view::View, volume::BuildOptions, volume::Capacity, volume::Operation,
        volume::RebuildOptions, volume::Volume,
    };
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
