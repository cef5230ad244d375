//! `broadleaf mesh`: a grid to the mesh of one of its levels.

use std::path::PathBuf;

use anyhow::{Context, Result};
use broadleaf::Volume;
use broadleaf::levelset::{Band, Contour};
use broadleaf::volume::LoadOptions;
use serde_json::json;

use crate::device::DeviceArgument;
use crate::limit::LimitArgument;
use crate::report::{Report, counted};
use crate::stages::Stages;
use crate::{console, mesh_solid, outputs};

#[derive(clap::Args)]
pub struct Mesh {
    /// A .vdb or .nvdb file
    input: PathBuf,

    /// Write the mesh to this PLY, OBJ or STL file
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,

    /// The value on the surface
    #[arg(long, value_name = "VALUE", default_value = "0", allow_negative_numbers = true)]
    level: f64,

    /// Take the first grid of this name, where the file has several
    #[arg(long, value_name = "NAME")]
    grid: Option<String>,

    #[command(flatten)]
    limit: LimitArgument,

    #[command(flatten)]
    device: DeviceArgument,
}

impl Mesh {
    pub fn run(&self) -> Result<Report> {
        outputs::check(&[&self.input], &[(self.output.as_ref(), "ply obj stl")])?;
        let (mut stages, name) = (Stages::default(), self.input.display());
        let stream = stages.run("start", "Starting the device", || self.device.open())?;
        let options = self.grid.iter().fold(self.limit.load_options(), LoadOptions::name);
        let volume =
            stages.run("read", "Reading the grid", || Volume::load_one(&stream, &self.input, &options))?;
        let contour = Band::of(&volume)
            .map_or_else(|_| Contour::stored(&volume, self.level), |band| band.contour(self.level));
        let (vertices, faces) = stages
            .run("build", "Building the mesh", || mesh_solid::mesh(&stream, &contour?))
            .with_context(|| name.to_string())?;
        if faces.is_empty() {
            console::tell(
                "warning",
                &format!("{name} has no value beyond the level {}, so the mesh is empty", self.level),
            );
        }
        if let Some(path) = &self.output {
            stages.run("save", "Saving the mesh", || broadleaf::io::write_mesh(path, &vertices, &faces))?;
        }

        let [vertices, triangles] = [vertices.len() as u64, faces.len() as u64];
        let mut report = Report::new(json!({
            "vertices": vertices,
            "triangles": triangles,
            "device": stream.device().to_string(),
            "timings": stages.json(),
        }));
        report.row("device", self.device.describe(&stream.device()));
        report.row(
            "mesh",
            format!(
                "{}, {}",
                counted(vertices, "vertex", "vertices"),
                counted(triangles, "triangle", "triangles")
            ),
        );
        if let Some(path) = &self.output {
            report.row("wrote", path.to_string_lossy());
        }
        report.row("time", stages.text());
        Ok(report)
    }
}
