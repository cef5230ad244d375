//! Exact neighbour search in an unbounded or periodic domain, directly or in a graph.
//!
//! [`HashGrid`] owns a grid, and [`HashGridView`] queries it from a kernel. [`HashGridSet`] gives one kernel
//! many grids.
#![cfg_attr(target_arch = "nvptx64", no_std)]

mod backlog;
mod build;
mod cells;
mod cloud;
#[cfg(not(target_arch = "nvptx64"))]
mod host;
mod images;
mod layout;
mod leaves;
mod lists;
mod nearest;
mod pairs;
mod queries;
mod radius_view;
mod rounded;
mod screen;
mod search;
mod sections;
mod sort;
mod unit_cell;
mod view;

pub use radius_view::{NearPoint, RadiusView};
pub use view::{HashGridView, Neighbor};
#[cfg(not(target_arch = "nvptx64"))]
pub use {
    broadleaf_algorithms::{Error, PairList, PairStatus, Result},
    host::{
        Cloud, Distances, GridOptions, GridStatus, HashGrid, HashGridSet, ImagePairs, ListOptions,
        NeighborLists, Periods, Query,
    },
};

use broadleaf_bvh::tree::{CurveKeys, FitNodes, GroupKeys, SortCrowded};
use build::PlacePoints;
use leaves::{MarkSpareCopies, PointSource};
use queries::{CountInParts, ListOrder};
use rounded::RoundEntries;
use sort::SortLists;

type CountSectionsPlain<'a> = sections::CountSections<'a, true>;
type CountSectionsAny<'a> = sections::CountSections<'a, false>;
type CountFewPoints<'a> = build::CountPoints<'a, true>;
type CountPoints<'a> = build::CountPoints<'a, false>;
type GroupBySectionPlain<'a> = sections::GroupBySection<'a, true>;
type GroupBySectionAny<'a> = sections::GroupBySection<'a, false>;
type SortSectionsPlain<'a> = sections::SortSections<'a, true>;
type SortSectionsAny<'a> = sections::SortSections<'a, false>;
type CountPlain<'a> = queries::CountNeighbors<'a, true>;
type CountAny<'a> = queries::CountNeighbors<'a, false>;
type IndicesPlain<'a> = lists::FillLists<'a, true, { lists::INDICES }>;
type IndicesAny<'a> = lists::FillLists<'a, false, { lists::INDICES }>;
type DistancesPlain<'a> = lists::FillLists<'a, true, { lists::DISTANCES }>;
type DistancesAny<'a> = lists::FillLists<'a, false, { lists::DISTANCES }>;
type SortedPairsPlain<'a> = lists::FillLists<'a, true, { lists::PAIRS }>;
type SortedPairsAny<'a> = lists::FillLists<'a, false, { lists::PAIRS }>;
type NearestPlain<'a> = nearest::FindNearest<'a, true>;
type NearestAny<'a> = nearest::FindNearest<'a, false>;
type PairsPlain<'a> = pairs::FindPairs<'a, pairs::Neighbors<'a, true>, 12>;
type PairsAny<'a> = pairs::FindPairs<'a, pairs::Neighbors<'a, false>, 12>;
type PairsOfImages<'a> = pairs::FindPairs<'a, images::Images<'a>, 16>;
type ListHomes<'a> = images::Images<'a>;
type CountImages<'a> = images::SortedImages<'a, false>;
type WriteImages<'a> = images::SortedImages<'a, true>;
type ListSlots<'a> = PointSource<'a>;
type PointKeys<'a> = CurveKeys<'a, PointSource<'a>>;
type SortCrowdedPoints<'a> = SortCrowded<'a, PointSource<'a>>;
type PointGroupKeys<'a> = GroupKeys<'a, PointSource<'a>>;
type FitPoints<'a> = FitNodes<'a, PointSource<'a>>;

broadleaf_device::kernels! {
    static KERNELS = include_str!("../kernels.ptx");
    per_index: [
        CountPlain, CountAny, IndicesPlain, IndicesAny, DistancesPlain, DistancesAny, SortedPairsPlain, SortedPairsAny,
        CountImages, WriteImages, ListHomes, ListOrder, ListSlots, MarkSpareCopies, PointGroupKeys by PointSource,
    ];
    per_block: [
        CountPoints, PlacePoints, RoundEntries, PairsPlain, PairsAny, PairsOfImages, CountInParts, SortLists,
        CountSectionsPlain, CountSectionsAny, CountFewPoints, GroupBySectionPlain,
        GroupBySectionAny, SortSectionsPlain, SortSectionsAny, PointKeys by PointSource,
        SortCrowdedPoints by PointSource, FitPoints by PointSource, NearestPlain, NearestAny,
    ];
}
