//! `broadleaf info`: what a file of grids holds.

mod describe;
mod draw;
mod probe;

use std::path::PathBuf;

use anyhow::{Context, Result};
use broadleaf::volume::{Coord, LoadOptions};
use broadleaf::{Device, Stream, Volume};

use crate::limit::LimitArgument;
use crate::outputs;
use crate::picture::Up;
use crate::report::{Report, counted};
use crate::stages::Stages;
use describe::describe;

#[derive(clap::Args)]
pub struct Info {
    /// A .nvdb or .vdb file
    file: PathBuf,

    /// Give each grid's value at this voxel, or an index grid's index or -1. May be repeated
    #[arg(long, value_name = "I,J,K", value_parser = parse_voxel, allow_hyphen_values = true)]
    at: Vec<Coord>,

    /// Read only the first grid of this name
    #[arg(long, value_name = "NAME")]
    grid: Option<String>,

    /// Add each grid's nodes, transform, bounds and channels to the JSON
    #[arg(long)]
    details: bool,

    /// Draw the active voxels of the first grid in this PNG file
    #[arg(long, value_name = "PICTURE")]
    png: Option<PathBuf>,

    /// The axis that points up in the picture
    #[arg(long, value_name = "AXIS", default_value = "y", requires = "png")]
    up: Up,

    #[command(flatten)]
    limit: LimitArgument,
}

fn parse_voxel(text: &str) -> Result<Coord> {
    let numbers: Option<Vec<i32>> = text.split(',').map(|number| number.trim().parse().ok()).collect();
    numbers
        .and_then(|numbers| numbers.try_into().ok())
        .context("expected three 32-bit integers, such as -1,2,3")
}

impl Info {
    pub fn run(&self) -> Result<Report> {
        outputs::check(&[&self.file], &[(self.png.as_ref(), "png")])?;
        let (stream, mut stages, file) =
            (Stream::new(&Device::cpu())?, Stages::default(), self.file.display());
        let options = self.grid.iter().fold(self.limit.load_options(), LoadOptions::name);
        let volumes =
            stages.run("read", "Reading grids", || Volume::load_with(&stream, &self.file, &options))?;

        let (mut report, mut grids) = (Report::default(), Vec::new());
        report.row("file", format!("{file}, {}", counted(volumes.len() as u64, "grid")));
        for (index, volume) in volumes.iter().enumerate() {
            report.row(format!("grid {index}"), format!("{:?}", volume.name()));
            grids.push(describe(&stream, volume, &self.at, self.details, &mut report)?);
        }
        report.json["grids"] = grids.into();
        if let Some(path) = &self.png {
            let first = volumes.first().with_context(|| format!("{file} has no grid to draw"))?;
            let image =
                stages.run("draw", "Drawing the picture", || draw::active_voxels(&stream, first, self.up));
            image.with_context(|| file.to_string())?.save_png(path)?;
            report.wrote([path]);
        }
        Ok(report)
    }
}
