//! NanoVDB sparse volumes that rebuild in place, on CPU threads or CUDA, directly or in a graph.
//!
//! [`Volume`] owns a grid, and [`VolumeView`] queries it from a kernel. [`VolumeBatch`] and [`BatchView`] do the
//! same for many at once, and an [`Operation`] makes new topology from either.
#![cfg_attr(target_arch = "nvptx64", no_std)]

mod accessor;
mod batch_view;
mod build;
mod coord;
mod cubes;
mod cursor;
mod directory;
mod grid_type;
#[cfg(not(target_arch = "nvptx64"))]
mod host;
mod inside;
mod layout;
mod mask;
#[cfg(target_arch = "nvptx64")]
mod point_threads;
mod points;
mod query;
mod ray_walk;
mod relocate;
mod shapes;
mod statistics;
mod status;
mod transform;
mod view;

pub use accessor::{Accessor, ValueAccessor};
pub use batch_view::BatchView;
pub use broadleaf_algorithms::Flags;
pub use build::Canvas;
pub use coord::{BoundingBox, Coord, voxel_order};
pub use cubes::Cube;
pub use cursor::VoxelCursor;
pub use directory::NO_INDEX;
pub use grid_type::{GridClass, GridType, Value};
#[cfg(not(target_arch = "nvptx64"))]
pub use host::{
    BlindData, Capacity, Channel, Codec, Connectivity, Contents, Drawing, Error, Grids, LoadOptions,
    Metadatum, Operation, Output, Points, RebuildOptions, Rebuilt, Result, Volume, VolumeBatch,
    VolumeOptions,
};
pub use points::PointSource;
pub use ray_walk::Stretch;
pub use status::{Counts, Status};
pub use transform::{Precision, Transform};
pub use view::{IndexedWord, ValueView, VolumeView};

use batch_view::{CopyMembers, SelectSpans};
use build::{
    CarryMap, CountVoxels, DrawSurface, IndexPoints, KeepSigns, RankNodes, StashValues, WriteNodes,
    WriteValues,
};
use directory::FillDirectory;
use inside::FillInside;
use query::{Convert, ListLeaves, ListMembers, ListVoxels};
use relocate::ShiftChildren;
use shapes::{Draw, Recount};
use statistics::{CopyActive, Summarize};

type RecountSpreadTiles<'a> = Recount<'a, shapes::Operands<'a, 0>>;
type RecountShrinking<'a> = Recount<'a, shapes::Operands<'a, 1>>;
type RecountCoarsening<'a> = Recount<'a, shapes::Operands<'a, 2>>;
type RecountRefinedTiles<'a> = Recount<'a, shapes::Operands<'a, 3>>;
type RecountIntersecting<'a> = Recount<'a, shapes::Operands<'a, 4>>;
type RecountSubtracting<'a> = Recount<'a, shapes::Operands<'a, 5>>;
type RecountClipping<'a> = Recount<'a, shapes::Operands<'a, 6>>;
type RecountPadding<'a> = Recount<'a, shapes::Padding<'a>>;
type RecountScaling<'a> = Recount<'a, shapes::Scaling<'a>>;
type RecountSpreading<'a> = Recount<'a, shapes::Spreading<'a>>;
type CornersPlain<'a> = build::DrawCorners<'a, true>;
type CornersAny<'a> = build::DrawCorners<'a, false>;
type DrawDense<'a> = Draw<'a, shapes::Dense<'a>>;
type DrawPadding<'a> = Draw<'a, shapes::Padding<'a>>;
type DrawPaddingMarks<'a> = Draw<'a, shapes::PaddingMarks<'a>>;
type DrawScaling<'a> = Draw<'a, shapes::Scaling<'a>>;
type DrawSelecting<'a> = Draw<'a, shapes::Selecting<'a>>;
type DrawShrinking<'a> = Draw<'a, shapes::Shrinking<'a>>;
type DrawSpreading<'a> = Draw<'a, shapes::Spreading<'a>>;
type MarkPlain<'a> = build::MarkPoints<'a, true, false>;
type MarkMany<'a> = build::MarkPoints<'a, true, true>;
type MarkAny<'a> = build::MarkPoints<'a, false, false>;
type FillPlain<'a> = build::FillPoints<'a, true>;
type FillAny<'a> = build::FillPoints<'a, false>;
type FillManyPlain<'a> = build::FillMany<'a, true>;
type FillManyAny<'a> = build::FillMany<'a, false>;
type IndexOfPlain<'a> = query::IndexOf<'a, true>;
type IndexOfAny<'a> = query::IndexOf<'a, false>;
type LookUpPlain<'a> = query::LookUp<'a, true>;
type LookUpAny<'a> = query::LookUp<'a, false>;
type StorePlain<'a> = query::Store<'a, true>;
type StoreAny<'a> = query::Store<'a, false>;
type DrawTiles<'a> = Draw<'a, shapes::Tiles<'a>>;

broadleaf_device::kernels! {
    static KERNELS = include_str!("../kernels.ptx");
    per_index: [IndexPoints, ListLeaves, ListMembers, CopyActive];
    per_block: [
        MarkPlain, MarkMany, MarkAny, RankNodes, FillPlain, FillAny, FillManyPlain, FillManyAny, CountVoxels, CarryMap, KeepSigns, StashValues, WriteNodes, WriteValues, ListVoxels,
        ShiftChildren, SelectSpans, CopyMembers, CornersPlain, CornersAny, DrawDense, DrawScaling, DrawSelecting,
        DrawPadding, DrawPaddingMarks, DrawShrinking, DrawSpreading, DrawSurface, DrawTiles, FillDirectory, Convert,
        IndexOfPlain, IndexOfAny, LookUpPlain, LookUpAny, StorePlain, StoreAny, FillInside, Summarize,
    ];
    per_round: [
        RecountPadding, RecountScaling, RecountSpreading, RecountSpreadTiles, RecountShrinking, RecountCoarsening,
        RecountRefinedTiles, RecountIntersecting, RecountSubtracting, RecountClipping,
    ];
}
