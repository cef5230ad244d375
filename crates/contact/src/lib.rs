//! Collision detection that stays on the device, directly or in a graph.
//!
//! [`Bvh`] is a tree over any boxes, which [`BvhView`] queries from a kernel. [`CollisionMesh`] finds a
//! mesh's candidate pairs, its intersections and its collision-free step.
#![cfg_attr(target_arch = "nvptx64", no_std)]

mod aabb;
mod boxes;
#[cfg(not(target_arch = "nvptx64"))]
mod host;
mod mesh;
mod queries;
mod sink;
mod tree;

pub use aabb::{Aabb, Ray};
pub use tree::BvhView;
#[cfg(not(target_arch = "nvptx64"))]
pub use {
    broadleaf_algorithms::{Error, PairList, PairStatus, Result},
    host::{
        Boxes, BuildStatus, Bvh, CollisionMesh, Filter, MeshOptions, Motion, PairType, Rays, Step, edges_of,
    },
};

use boxes::{BoxSource, ExactOverlaps, GroupKeys, KeepBoxes};
use mesh::{Candidates, FinishStep, Intersections, LimitStep, LoadVertices, Measure, MeshSource, PlainPairs};
use sink::Everything;
use tree::{CurveKeys, FitNodes, TreePairs};

type BoxKeys<'a> = CurveKeys<'a, BoxSource<'a>>;
type MeshKeys<'a> = CurveKeys<'a, MeshSource<'a>>;
type FitBoxes<'a> = FitNodes<'a, BoxSource<'a>>;
type FitMesh<'a> = FitNodes<'a, MeshSource<'a>>;
type TreeOverlaps<'a> = TreePairs<'a, Everything<'a>>;
type TreeExactOverlaps<'a> = TreePairs<'a, ExactOverlaps<'a>>;
type QueryBoxes<'a> = queries::QueryEach<'a, queries::Overlapping>;
type QueryRays<'a> = queries::QueryEach<'a, queries::Entered<f32>>;
type QueryExactRays<'a> = queries::QueryEach<'a, queries::Entered<f64>>;
type TreeCandidates<'a> = TreePairs<'a, Candidates<'a>>;
type TreeIntersections<'a> = TreePairs<'a, Intersections<'a>>;
type TreeStep<'a> = TreePairs<'a, LimitStep<'a>>;
type PlainCandidates<'a> = PlainPairs<'a, Candidates<'a>>;
type PlainIntersections<'a> = PlainPairs<'a, Intersections<'a>>;
type PlainStep<'a> = PlainPairs<'a, LimitStep<'a>>;

broadleaf_device::kernels! {
    static KERNELS = include_str!("../kernels.ptx");
    per_index: [GroupKeys, KeepBoxes, LoadVertices, Measure];
    per_block: [
        BoxKeys, MeshKeys, FitBoxes, FitMesh, QueryBoxes, QueryRays, QueryExactRays, TreeOverlaps, TreeExactOverlaps, TreeCandidates, TreeIntersections, TreeStep,
        PlainCandidates, PlainIntersections, PlainStep, FinishStep,
    ];
}

#[cfg(test)]
#[test]
fn the_ptx_matches_the_kernels() {
    KERNELS.check_layouts().unwrap();
}
