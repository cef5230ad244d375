//! `broadleaf voxelize`: points to a volume, its file and its picture.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use broadleaf::volume::{Codec, Connectivity, Counts};
use broadleaf::{Operation, Stream, Transform, Volume, VolumeBatch};
use serde_json::json;

use crate::device::Resources;
use crate::picture::{self, Up};
use crate::report::{Report, counted};
use crate::voxelizer::{Tally, Voxelizer};
use crate::{console, outputs};

/// A tile is 2³ voxels wide.
const TILE_BITS: u32 = 3;

#[derive(clap::Args)]
pub struct Voxelize {
    /// PLY, OBJ, STL, OFF, NPY, LAS, LAZ, XYZ, CSV, TXT, PTS or ASC files. Several make one batch, with a grid for each
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,

    /// The edge of a voxel, in the units of the points
    #[arg(long, value_name = "H", value_parser = parse_voxel_size, allow_negative_numbers = true)]
    voxel_size: Transform,

    /// Write the volume to this .nvdb file
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,

    /// How to compress that file: none, zip or blosc
    #[arg(long, value_name = "CODEC", default_value = "none", requires = "output")]
    codec: Codec,

    /// Activate each point's whole tile of 8 x 8 x 8 voxels
    #[arg(long)]
    tiles: bool,

    /// Activate every voxel that the mesh's triangles and lines pass through, and not only its vertices'
    #[arg(long)]
    surface: bool,

    /// Add the voxels within N steps, through faces, edges and corners
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=1024), conflicts_with = "tiles")]
    dilate: Option<u32>,

    /// Take the corners of the voxels, after any dilation
    #[arg(long, conflicts_with = "tiles")]
    dual: bool,

    /// Draw the voxels in this PNG file
    #[arg(long, value_name = "PICTURE")]
    png: Option<PathBuf>,

    /// The axis that points up in the picture
    #[arg(long, value_name = "AXIS", default_value = "y", requires = "png")]
    up: Up,

    #[command(flatten)]
    resources: Resources,
}

fn parse_voxel_size(text: &str) -> Result<Transform> {
    Ok(Transform::uniform(text.parse().ok().context("expected a number, such as 0.25")?)?)
}

impl Voxelize {
    pub fn run(&self) -> Result<Report> {
        let inputs: Vec<_> = self.inputs.iter().map(PathBuf::as_path).collect();
        outputs::check(&inputs, &[(self.output.as_ref(), "nvdb"), (self.png.as_ref(), "png")])?;
        let (stream, mut stages) = self.resources.start()?;
        let (volume, Tally { points: point_count, skipped, reading_time }) =
            stages.run("build", "Reading and building the volume", || self.build(&stream))?;
        stages.split_last("read", reading_time);

        let Counts { voxels, leaves, .. } = volume.counts(&stream)?;
        if skipped > 0 {
            let all = if self.surface { "the triangles".into() } else { counted(point_count, "point") };
            let cause = "not finite, or more than 2^31 voxels from the origin";
            console::warn(format!("{}: skipped {skipped} of {all}: {cause}", self.names()));
        }
        if let Some(path) = &self.output {
            stages.run("save", "Saving the volume", || volume.save(&stream, path, self.codec))?;
        }
        if let Some(path) = &self.png {
            stages.run("draw", "Drawing the picture", || self.draw(&stream, &volume, path))?;
        }

        let json = json!({
            "points": point_count,
            "skipped": skipped,
            "voxels": voxels,
            "leaves": leaves,
            "grids": volume.member_count(),
        });
        let mut report = self.resources.report(&stream, json);
        report.row("input", format!("{}, {skipped} skipped", counted(point_count, "point")));
        report.row("volume", format!("{} in {}", counted(voxels, "voxel"), counted(leaves, "leaf")));
        report.wrote(self.output.iter().chain(&self.png));
        Ok(report.timed(&stages))
    }

    fn names(&self) -> String {
        self.inputs.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", ")
    }

    fn build(&self, stream: &Stream) -> Result<(VolumeBatch, Tally)> {
        let (reading, tally) = (self.resources.limit.options(), Tally::default());
        let mut voxelizer =
            Voxelizer { stream, reading, transform: self.voxel_size, tiles: self.tiles, tally };
        let voxelize = if self.surface { Voxelizer::surface } else { Voxelizer::points };
        let members = self.inputs.iter().map(|path| voxelize(&mut voxelizer, path)).collect::<Result<_>>()?;
        let batch = self.reshape(stream, members).with_context(|| {
            format!("{} at voxel size {:?}", self.names(), self.voxel_size.voxel_size()[0])
        })?;
        Ok((batch, voxelizer.tally))
    }

    fn reshape(&self, stream: &Stream, members: Vec<Volume>) -> Result<VolumeBatch> {
        let mut batch = VolumeBatch::from_volumes(stream, members)?;
        let dilation = self.dilate.map(|steps| Operation::dilate(steps, Connectivity::Corners));
        for operation in dilation.into_iter().chain(self.dual.then(Operation::dual)) {
            batch = batch.apply(stream, &operation)?;
        }
        Ok(batch)
    }

    fn draw(&self, stream: &Stream, volume: &VolumeBatch, path: &Path) -> Result<()> {
        let cubes = if self.tiles {
            let origins = volume.leaves(stream)?.to_vec(stream)?;
            origins.into_iter().map(|origin| origin.map(|c| c >> TILE_BITS)).collect()
        } else {
            volume.voxels(stream)?.to_vec(stream)?
        };
        picture::draw(&cubes, self.up).save_png(path)
    }
}
