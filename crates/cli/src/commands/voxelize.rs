//! `broadleaf voxelize`: points to a volume, its file and its picture.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use broadleaf::io::Positions;
use broadleaf::volume::{Codec, Connectivity, Contents, Counts, Points};
use broadleaf::{Operation, Stream, Transform, VolumeBatch, VolumeOptions};
use serde_json::json;

use crate::device::DeviceArgument;
use crate::jagged::Jagged;
use crate::picture::{self, Up};
use crate::report::{Report, counted};
use crate::stages::Stages;
use crate::{console, outputs};

/// A tile is 2³ voxels wide.
const TILE_BITS: u32 = 3;

#[derive(clap::Args)]
pub struct Voxelize {
    /// PLY, OBJ or NPY files. Several make one batch, with a grid for each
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
    device: DeviceArgument,
}

fn parse_voxel_size(text: &str) -> Result<Transform> {
    Ok(Transform::uniform(text.parse().ok().context("expected a number, such as 0.25")?)?)
}

impl Voxelize {
    pub fn run(&self) -> Result<Report> {
        let inputs: Vec<_> = self.inputs.iter().map(PathBuf::as_path).collect();
        outputs::check(&inputs, self.output.iter().chain(&self.png))?;
        let mut stages = Stages::default();
        let stream = stages.run("start", "Starting the device", || self.device.open())?;
        let input = stages.run("read", "Reading points", || Jagged::read(&inputs, self.surface))?;
        let (point_count, names) = (
            input.positions.len() as u64,
            inputs.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", "),
        );
        let built = stages.run("build", "Building the volume", || self.build(&stream, input));
        let (volume, skipped) =
            built.with_context(|| format!("{names} at voxel size {:?}", self.voxel_size.voxel_size()[0]))?;

        let Counts { voxels, leaves, .. } = volume.counts(&stream)?;
        if skipped > 0 {
            let all =
                if self.surface { "the triangles".into() } else { counted(point_count, "point", "points") };
            let cause = "not finite, or more than 2^31 voxels from the origin";
            console::tell("warning", &format!("{names}: skipped {skipped} of {all}: {cause}"));
        }
        if let Some(path) = &self.output {
            stages.run("save", "Saving the volume", || volume.save(&stream, path, self.codec))?;
        }
        if let Some(path) = &self.png {
            stages.run("draw", "Drawing the picture", || self.draw(&stream, &volume, path))?;
        }

        let mut report = Report::new(json!({
            "points": point_count,
            "skipped": skipped,
            "voxels": voxels,
            "leaves": leaves,
            "grids": volume.member_count(),
            "device": stream.device().to_string(),
            "timings": stages.json(),
        }));
        report.row("device", self.device.describe(&stream.device()));
        report.row("input", format!("{}, {skipped} skipped", counted(point_count, "point", "points")));
        report.row(
            "volume",
            format!("{} in {}", counted(voxels, "voxel", "voxels"), counted(leaves, "leaf", "leaves")),
        );
        for path in self.output.iter().chain(&self.png) {
            report.row("wrote", path.to_string_lossy());
        }
        report.row("time", stages.text());
        Ok(report)
    }

    /// Also returns the number of points or triangles that were skipped.
    fn build(&self, stream: &Stream, input: Jagged) -> Result<(VolumeBatch, u32)> {
        let contents = if self.tiles { Contents::tiles() } else { Contents::voxels() };
        let (options, transforms) = (
            VolumeOptions::new(self.voxel_size).contents(contents),
            vec![self.voxel_size; self.inputs.len()],
        );
        let double;
        let mut points = match &input.positions {
            Positions::F32(points) => Points::new(points),
            _ => {
                double = input.positions.into_f64();
                Points::new(&double)
            }
        };
        if self.inputs.len() > 1 {
            points = points.offsets(&input.offsets);
        }
        if self.surface {
            points = points.surface(&input.faces);
        }
        let mut batch = VolumeBatch::from_points(stream, points, &transforms, &options)?;
        let skipped = batch.status(stream)?.skipped;
        let dilation = self.dilate.map(|steps| Operation::dilate(steps, Connectivity::Corners));
        for operation in dilation.into_iter().chain(self.dual.then(Operation::dual)) {
            batch = batch.apply(stream, &operation)?;
            ensure!(
                batch.status(stream)?.skipped == 0,
                "the result would reach past 2^31 voxels from the origin"
            );
        }
        Ok((batch, skipped))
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
