//! What a simulation asks of a triangle mesh: the closest point, inside or outside, and what a ray hits.
//!
//! [`Surface`] answers for arrays of queries, directly or in a graph, and [`SurfaceView`] for one at a time in a kernel.

#![cfg_attr(target_arch = "nvptx64", no_std)]

mod boundary;
mod faces;
#[cfg(not(target_arch = "nvptx64"))]
mod host;
mod outline;
mod queries;
mod view;

pub use boundary::{Boundary, BoundaryPart, BoundaryReach};
pub use broadleaf_bvh::Ray;
pub use view::{SurfacePoint, SurfaceView};
#[cfg(not(target_arch = "nvptx64"))]
pub use {
    broadleaf_algorithms::{Error, Result},
    broadleaf_bvh::Rays,
    host::{Closest, Hits, Queries, Surface, SurfaceStatus},
};

use broadleaf_bvh::tree::{CurveKeys, FitNodes, GroupKeys, SortCrowded};
use faces::{Faces, LoadFaces};
use outline::FitOutline;
use queries::{FindClosest, Wind};

type FaceKeys<'a> = CurveKeys<'a, Faces<'a>>;
type SortCrowdedFaces<'a> = SortCrowded<'a, Faces<'a>>;
type FaceGroupKeys<'a> = GroupKeys<'a, Faces<'a>>;
type FitFaces<'a> = FitNodes<'a, Faces<'a>>;
type CastSingles<'a> = queries::CastRays<'a, f32>;
type CastDoubles<'a> = queries::CastRays<'a, f64>;

broadleaf_device::kernels! {
    static KERNELS = include_str!("../kernels.ptx");
    per_index: [FaceGroupKeys by Faces, LoadFaces, FindClosest, Wind, CastSingles, CastDoubles];
    per_block: [FaceKeys by Faces, SortCrowdedFaces by Faces, FitFaces by Faces, FitOutline];
}
