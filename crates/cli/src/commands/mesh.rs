//! `broadleaf mesh`: a grid to the mesh of one of its levels.

use std::path::PathBuf;

use anyhow::{Context, Result};
use broadleaf::levelset::{Band, Contour};
use broadleaf::volume::{self, LoadOptions};
use broadleaf::{Stream, Volume};
use serde_json::json;

use crate::device::Resources;
use crate::report::{Report, counted};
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

    /// Take the first grid of this name, or else of this index, where the file has several
    #[arg(long, value_name = "NAME|INDEX")]
    grid: Option<String>,

    #[command(flatten)]
    resources: Resources,
}

impl Mesh {
    pub fn run(&self) -> Result<Report> {
        outputs::check(&[&self.input], &[(self.output.as_ref(), "ply obj stl")])?;
        let name = self.input.display();
        let (stream, mut stages) = self.resources.start()?;
        let volume = stages.run("read", "Reading the grid", || self.load(&stream))?;
        let contour = Band::of(&volume)
            .map_or_else(|_| Contour::stored(&volume, self.level), |band| band.contour(self.level));
        let (vertices, faces) = stages
            .run("build", "Building the mesh", || mesh_solid::mesh(&stream, &contour?))
            .with_context(|| name.to_string())?;
        if faces.is_empty() {
            console::warn(format!(
                "{name} has no value beyond the level {}, so the mesh is empty",
                self.level
            ));
        }
        if let Some(path) = &self.output {
            stages.run("save", "Saving the mesh", || broadleaf::io::write_mesh(path, &vertices, &faces))?;
        }

        let [vertices, triangles] = [vertices.len() as u64, faces.len() as u64];
        let json = json!({ "vertices": vertices, "triangles": triangles });
        let mut report = self.resources.report(&stream, json);
        report.row("mesh", format!("{}, {}", counted(vertices, "vertex"), counted(triangles, "triangle")));
        report.wrote(&self.output);
        Ok(report.timed(&stages))
    }

    /// A name comes before an index, since a grid can be named with digits.
    fn load(&self, stream: &Stream) -> Result<Volume> {
        let all = self.resources.limit.load_options();
        let named =
            Volume::load_one(stream, &self.input, &self.grid.iter().fold(all.clone(), LoadOptions::name));
        match (named, self.grid.as_deref().map(str::parse::<usize>)) {
            (Err(volume::Error::Invalid(_)), Some(Ok(index))) => {
                let volumes = Volume::load_with(stream, &self.input, &all)?;
                let (name, grids) = (self.input.display(), counted(volumes.len() as u64, "grid"));
                let chosen = volumes.into_iter().nth(index);
                chosen.with_context(|| format!("{name} has no grid {index}, only {grids} counted from 0"))
            }
            (named, _) => Ok(named?),
        }
    }
}
