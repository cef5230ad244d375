//! The spatial structures that a simulation rebuilds on every step, on CPU threads or a CUDA GPU,
//! directly or inside a CUDA graph.
//!
//! ```
//! use broadleaf::{Buffer, Device, Graph, Stream, Transform, Volume, VolumeOptions};
//!
//! let stream = Stream::new(&Device::auto()?)?;
//! let points = Buffer::from_slice(&stream, &[[0.0f32, 0.0, 0.0], [0.31, 0.0, 0.0]])?;
//! let options = VolumeOptions::new(Transform::uniform(0.1)?).rebuildable();
//! let mut volume = Volume::from_points(&stream, &points, &options)?;
//! assert_eq!(volume.voxels(&stream)?.to_vec(&stream)?, [[0, 0, 0], [3, 0, 0]]);
//!
//! // Record the rebuild once. Each launch reads the points as they are then.
//! let step = Graph::capture(&stream, |stream| volume.rebuild(stream, &points).map(drop))?;
//! points.write(&stream, &[[0.5, 0.0, 0.0], [-0.2, 0.0, 0.0]])?;
//! step.launch(&stream)?;
//! assert_eq!(volume.voxels(&stream)?.to_vec(&stream)?, [[-2, 0, 0], [5, 0, 0]]);
//! assert_eq!(volume.status(&stream)?.sticky, broadleaf::volume::Flags::NONE);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[doc(inline)]
pub use {
    broadleaf_bvh as bvh, broadleaf_cells as cells, broadleaf_cells::adaptive, broadleaf_contact as contact,
    broadleaf_contact::potential, broadleaf_device as device, broadleaf_fluid as fluid, broadleaf_io as io,
    broadleaf_levelset as levelset, broadleaf_neighbors as neighbors, broadleaf_sampling as sampling,
    broadleaf_sampling::learning, broadleaf_surface as surface, broadleaf_volume as volume,
};

pub use broadleaf_cells::CellGrid;
pub use broadleaf_cells::adaptive::AdaptiveGrid;
pub use broadleaf_contact::potential::{Contact, Friction};
pub use broadleaf_contact::{Bvh, CollisionMesh, DeviceList, PairList};
pub use broadleaf_device::{Buffer, Device, Graph, Stream};
pub use broadleaf_fluid::Fluid;
pub use broadleaf_levelset::LevelSet;
pub use broadleaf_neighbors::HashGrid;
pub use broadleaf_surface::Surface;
pub use broadleaf_volume::{Operation, Transform, Volume, VolumeBatch, VolumeOptions};

#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
struct ReadmeExamples;
