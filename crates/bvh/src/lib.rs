//! A bounding volume hierarchy that is built and searched on the device, directly or in a graph.
//!
//! [`Bvh`] is a tree over any boxes, which [`BvhView`] queries from a kernel. Structures with leaves of their own, such as
//! meshes, put theirs together from the parts in [`tree`].

#![cfg_attr(target_arch = "nvptx64", no_std)]

mod aabb;
mod boxes;
#[cfg(not(target_arch = "nvptx64"))]
mod host;
mod queries;
mod ray;
#[allow(missing_docs, reason = "the parts are documented as wholes, and their names say the rest")]
#[doc(hidden)]
pub mod tree;
mod view;

pub use aabb::Aabb;
#[cfg(not(target_arch = "nvptx64"))]
#[doc(hidden)]
pub use host::{QueryOrder, VertexGroups, expect_vertices, positions_shape};
pub use ray::Ray;
pub use view::BvhView;
#[cfg(not(target_arch = "nvptx64"))]
pub use {
    host::{Boxes, Bvh, Rays},
    tree::BuildStatus,
};

use boxes::{BoxSource, ExactOverlaps, KeepBoxes};
#[cfg(not(target_arch = "nvptx64"))]
use broadleaf_algorithms::{Error, PairList, Result};
use tree::Everything;

type BoxKeys<'a> = tree::CurveKeys<'a, BoxSource<'a>>;
type SortCrowdedBoxes<'a> = tree::SortCrowded<'a, BoxSource<'a>>;
type BoxGroupKeys<'a> = tree::GroupKeys<'a, BoxSource<'a>>;
type FitBoxes<'a> = tree::FitNodes<'a, BoxSource<'a>>;
type TreeOverlaps<'a> = tree::TreePairs<'a, Everything<'a>>;
type TreeExactOverlaps<'a> = tree::TreePairs<'a, ExactOverlaps<'a>>;
type QueryBoxes<'a> = queries::QueryEach<'a, queries::Overlapping, false>;
type QueryExactBoxes<'a> = queries::QueryEach<'a, queries::Overlapping, true>;
type QueryRays<'a> = queries::QueryEach<'a, queries::Entered<f32>, false>;
type QueryExactRays<'a> = queries::QueryEach<'a, queries::Entered<f64>, true>;

broadleaf_device::kernels! {
    static KERNELS = include_str!("../kernels.ptx");
    per_index: [BoxGroupKeys by BoxSource, KeepBoxes];
    per_block: [
        BoxKeys by BoxSource, SortCrowdedBoxes by BoxSource, FitBoxes by BoxSource, TreeOverlaps by Everything,
        TreeExactOverlaps by ExactOverlaps, QueryBoxes, QueryExactBoxes, QueryRays, QueryExactRays,
    ];
}
