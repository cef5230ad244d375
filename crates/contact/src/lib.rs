//! Collision detection that stays on the device, directly or in a graph.
//!
//! [`CollisionMesh`] finds a mesh's candidate pairs, its intersections and its collision-free step. [`Bvh`] is a tree over any
//! boxes, which [`BvhView`] queries from a kernel. [`potential`] has the forces between what a mesh finds.

#![cfg_attr(target_arch = "nvptx64", no_std)]

#[cfg(not(target_arch = "nvptx64"))]
mod host;
mod mesh;
pub mod potential;

pub use broadleaf_bvh::{Aabb, BvhView, Ray};
#[cfg(not(target_arch = "nvptx64"))]
pub use {
    broadleaf_algorithms::{DeviceList, Error, PairList, PairStatus, Result},
    broadleaf_bvh::{Boxes, BuildStatus, Bvh, Rays},
    host::{CollisionMesh, Filter, MeshOptions, Motion, PairType, Step, edges_of},
};

use broadleaf_bvh::tree::{CurveKeys, FitNodes, GroupKeys, SortCrowded, TreePairs};
use mesh::{Candidates, FinishStep, Intersections, LimitStep, LoadVertices, Measure, MeshSource, PlainPairs};
use potential::*;

type MeshKeys<'a> = CurveKeys<'a, MeshSource<'a>>;
type SortCrowdedMesh<'a> = SortCrowded<'a, MeshSource<'a>>;
type MeshGroupKeys<'a> = GroupKeys<'a, MeshSource<'a>>;
type FitMesh<'a> = FitNodes<'a, MeshSource<'a>>;
type TreeCandidates<'a> = TreePairs<'a, Candidates<'a>>;
type TreeIntersections<'a> = TreePairs<'a, Intersections<'a>>;
type TreeStep<'a> = TreePairs<'a, LimitStep<'a>>;
type PlainCandidates<'a> = PlainPairs<'a, Candidates<'a>>;
type PlainIntersections<'a> = PlainPairs<'a, Intersections<'a>>;
type PlainStep<'a> = PlainPairs<'a, LimitStep<'a>>;

broadleaf_device::kernels! {
    static KERNELS = include_str!("../kernels.ptx");
    per_index: [
        MeshGroupKeys by MeshSource, LoadVertices, Measure,
        LoadPoints, SortByFirst, MergeRecords, Conclude, WriteTerms, FindStarts, ListGroups, Announce, MultiplyTerms, ListEntries,
        MarkBlocks, PlaceBlocks, PlaceRows, Lag, ConcludeFriction, EvaluateFriction, FrictionLinks, LeastDistance, AdaptStiffness,
        EnergyRuns, BalanceRuns, VectorRuns, DiagonalRuns, BlockRuns,
    ];
    per_block: [
        MeshKeys by MeshSource, SortCrowdedMesh by MeshSource, FitMesh by MeshSource, TreeCandidates by Candidates,
        TreeIntersections by Intersections, TreeStep by LimitStep, PlainCandidates, PlainIntersections, PlainStep, FinishStep,
        ReduceCandidates, PlainLinks, MollifiedLinks, EnergySpans, BalanceSpans, VectorSpans, DiagonalSpans, BlockSpans,
    ];
}
