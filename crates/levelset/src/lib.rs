//! Narrow-band level sets: made from meshes and particles, combined, offset and smoothed, and turned back into meshes.
//!
//! A [`LevelSet`] wraps a float volume. It is built, or rebuilt in a graph, from a [`Recipe`]. An [`Isosurface`] is the mesh of
//! a level set or of any other values on a grid.
//!
//! ```
//! use broadleaf_device::{Device, Stream};
//! use broadleaf_levelset::{LevelSet, LevelSetOptions, Particles, Recipe};
//!
//! let stream = Stream::new(&Device::auto()?)?;
//! let ball = Recipe::Particles(Particles::new(&[[0.0f32; 3]], 1.0));
//! let ball: LevelSet = LevelSet::new(&stream, &ball, &LevelSetOptions::new(0.05)?)?;
//! let larger = ball.offset(&stream, 0.1)?;
//! assert!((larger.measures(&stream)?[0].volume - 5.575).abs() < 0.02);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![cfg_attr(target_arch = "nvptx64", no_std)]

mod build;
mod cells;
mod contour;
#[cfg(not(target_arch = "nvptx64"))]
mod host;
mod rays;
mod solid;

pub use rays::cast_ray;
#[cfg(not(target_arch = "nvptx64"))]
pub use {
    broadleaf_bvh::Rays,
    broadleaf_volume::{Error, Result},
    host::{
        Band, Builder, Contour, Isosurface, IsosurfaceStatus, LevelSet, LevelSetOptions, Measures, Members,
        MeshCounts, Particles, RayHits, Recipe,
    },
};

use build::*;
use contour::{ClassifyBlocks, CountCells, DecideMesh, MarkBlocks};
use solid::{DrawSolid, MeasureFaces};

type MarkFaces<'a> = Mark<'a, Faces<'a>>;
type MarkSpheres<'a> = Mark<'a, Spheres<'a>>;
type EmitSingles<'a> = contour::Emit<'a, f32>;
type EmitDoubles<'a> = contour::Emit<'a, f64>;
type TraceSingles<'a> = rays::Trace<'a, f32>;
type TraceDoubles<'a> = rays::Trace<'a, f64>;

broadleaf_device::kernels! {
    static KERNELS = include_str!("../kernels.ptx");
    per_index: [PlaceSpheres, CountCells, EmitSingles, EmitDoubles, MeasureFaces, TraceSingles, TraceDoubles];
    per_block: [
        MarkFaces, FaceDistances, FaceSigns, MarkSpheres, SphereDistances, MarkLeaves, Combine, Adopt, Blur, FindSigns, Widen,
        Redistance, Sift, DrawKept, WriteKept, MarkBlocks, ClassifyBlocks, DecideMesh, DrawSolid,
    ];
    per_round: [SpanHoles];
}
