//! `broadleaf voxelize`: points to a volume, its file and its picture.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use broadleaf::io::{Positions, read_points};
use broadleaf::volume::{Codec, Contents, Counts};
use broadleaf::{Stream, Transform, Volume, VolumeOptions};
use serde_json::json;

use crate::device::DeviceArgument;
use crate::picture::{self, Up};
use crate::report::{Report, counted};
use crate::stages::Stages;
use crate::{console, outputs};

/// A tile is 2³ voxels wide.
const TILE_BITS: u32 = 3;

#[derive(clap::Args)]
pub struct Voxelize {
    /// A PLY, OBJ or NPY file
    input: PathBuf,

    /// The edge of a voxel, in the units of the points
    #[arg(long, value_name = "H", value_parser = parse_voxel_size, allow_negative_numbers = true)]
    voxel_size: Transform,

    /// Write the volume to this .nvdb file
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,

    /// Activate each point's whole tile of 8 x 8 x 8 voxels
    #[arg(long)]
    tiles: bool,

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
        outputs::check(&[&self.input], self.output.iter().chain(&self.png))?;
        let mut stages = Stages::default();
        let stream = stages.run("start", "Starting the device", || self.device.open())?;
        let points = stages.run("read", "Reading points", || read_points(&self.input))?;
        let point_count = points.len() as u64;
        let volume = stages.run("build", "Building the volume", || self.build(&stream, points))?;

        let Counts { voxels, leaves, .. } = volume.counts(&stream)?;
        let skipped = volume.status(&stream)?.skipped;
        if skipped > 0 {
            let (input, all) = (self.input.display(), counted(point_count, "point", "points"));
            let cause = "not finite, or more than 2^31 voxels from the origin";
            console::tell("warning", &format!("{input}: skipped {skipped} of {all}: {cause}"));
        }
        if let Some(path) = &self.output {
            stages.run("save", "Saving the volume", || volume.save(&stream, path, Codec::None))?;
        }
        if let Some(path) = &self.png {
            stages.run("draw", "Drawing the picture", || self.draw(&stream, &volume, path))?;
        }

        let mut report = Report::new(json!({
            "points": point_count,
            "skipped": skipped,
            "voxels": voxels,
            "leaves": leaves,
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

    fn build(&self, stream: &Stream, points: Positions) -> Result<Volume> {
        let contents = if self.tiles { Contents::tiles() } else { Contents::voxels() };
        let options = VolumeOptions::new(self.voxel_size).contents(contents);
        let volume = match points {
            Positions::F32(points) => Volume::from_points(stream, &points, &options),
            other => Volume::from_points(stream, &other.into_f64(), &options),
        };
        let volume = volume.with_context(|| {
            format!("{} at voxel size {:?}", self.input.display(), self.voxel_size.voxel_size()[0])
        })?;
        stream.synchronize()?;
        Ok(volume)
    }

    fn draw(&self, stream: &Stream, volume: &Volume, path: &Path) -> Result<()> {
        let cubes = if self.tiles {
            let origins = volume.leaves(stream)?.to_vec(stream)?;
            origins.into_iter().map(|origin| origin.map(|c| c >> TILE_BITS)).collect()
        } else {
            volume.voxels(stream)?.to_vec(stream)?
        };
        picture::draw(&cubes, self.up).save_png(path)
    }
}
