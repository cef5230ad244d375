//! `broadleaf sdf`: a mesh to a level set, its file and its picture.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use broadleaf::levelset::LevelSetOptions;
use broadleaf::volume::Codec;
use serde_json::json;

use crate::device::Resources;
use crate::picture::{self, Up};
use crate::report::{Report, counted};
use crate::{console, mesh_solid, outputs};

#[derive(clap::Args)]
pub struct Sdf {
    /// A PLY, OBJ, STL or OFF mesh. It may have holes and overlapping parts
    input: PathBuf,

    /// The edge of a voxel, in the units of the mesh
    #[arg(long, value_name = "H", value_parser = parse_positive, allow_negative_numbers = true)]
    voxel_size: f64,

    /// How many voxels the band reaches each way, from 1.5 to 64
    #[arg(long, value_name = "W", default_value = "3", value_parser = parse_positive, allow_negative_numbers = true)]
    half_width: f64,

    /// Write the level set to this .vdb or .nvdb file
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,

    /// How to compress that file: none, zip or blosc
    #[arg(long, value_name = "CODEC", default_value = "none", requires = "output")]
    codec: Codec,

    /// Draw the surface in this PNG file
    #[arg(long, value_name = "PICTURE")]
    png: Option<PathBuf>,

    /// The axis that points up in the picture
    #[arg(long, value_name = "AXIS", default_value = "y", requires = "png")]
    up: Up,

    #[command(flatten)]
    resources: Resources,
}

fn parse_positive(text: &str) -> Result<f64> {
    text.parse()
        .ok()
        .filter(|number: &f64| number.is_finite() && *number > 0.0)
        .context("expected a positive number")
}

impl Sdf {
    pub fn run(&self) -> Result<Report> {
        outputs::check(&[&self.input], &[(self.output.as_ref(), "nvdb vdb"), (self.png.as_ref(), "png")])?;
        let name = self.input.display();
        let (stream, mut stages) = self.resources.start()?;
        let mesh = stages
            .run("read", "Reading the mesh", || self.resources.limit.options().read_mesh(&self.input))?;
        ensure!(!mesh.triangles.is_empty(), "{name} has no faces, so it bounds no solid");
        let (vertices, triangles) = (mesh.vertices.into_f64(), mesh.triangles.len() as u64);
        let placement = mesh_solid::placement(vertices[mesh.triangles[0][0] as usize], self.voxel_size)?;
        let options = LevelSetOptions::on(placement).name("surface");
        let sizes = [self.voxel_size, self.half_width];
        let build = || mesh_solid::level_set(&stream, &vertices, &mesh.triangles, options, sizes);
        let level_set = stages
            .run("build", "Building the level set", build)
            .with_context(|| format!("{name} at voxel size {}", self.voxel_size))?;
        let (voxels, leaves) =
            (level_set.volume().active_voxel_count(&stream)?, level_set.counts(&stream)?.leaves);
        let measures = stages.run("measure", "Measuring the solid", || level_set.measures(&stream))?[0];
        if measures.volume == 0.0 {
            console::warn(format!(
                "{name} has no voxel inside it: it is an open sheet, or thinner than a voxel"
            ));
        }
        if let Some(path) = &self.output {
            stages.run("save", "Saving the level set", || level_set.save(&stream, path, self.codec))?;
        }
        if let Some(path) = &self.png {
            stages.run("draw", "Drawing the picture", || {
                picture::draw_level_set(&stream, &level_set, self.up)?.save_png(path)
            })?;
        }

        let json = json!({
            "triangles": triangles,
            "voxels": voxels,
            "leaves": leaves,
            "volume": measures.volume,
            "area": measures.area,
        });
        let mut report = self.resources.report(&stream, json);
        report.row("input", counted(triangles, "triangle"));
        report.row("band", format!("{} in {}", counted(voxels, "voxel"), counted(leaves, "leaf")));
        report.row("solid", format!("volume {:.5e}, area {:.5e}", measures.volume, measures.area));
        report.wrote(self.output.iter().chain(&self.png));
        Ok(report.timed(&stages))
    }
}
