//! `broadleaf info`: what a `.nvdb` file holds.

mod describe;
mod draw;
mod probe;

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use broadleaf::volume::{Coord, LoadOptions};
use broadleaf::{Device, Stream, Volume};
use serde_json::{Value, json};

use crate::outputs;
use crate::picture::Up;
use crate::report::{Report, counted};
use crate::stages::Stages;
use describe::Description;

#[derive(clap::Args)]
pub struct Info {
    /// A .nvdb file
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

    /// Refuse a file whose grids take more than this once decoded, such as 500M or 64G [default: 16G]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_bytes: Option<u64>,
}

fn parse_voxel(text: &str) -> Result<Coord> {
    let numbers: Option<Vec<i32>> = text.split(',').map(|number| number.trim().parse().ok()).collect();
    numbers
        .and_then(|numbers| numbers.try_into().ok())
        .context("expected three 32-bit integers, such as -1,2,3")
}

fn parse_size(text: &str) -> Result<u64> {
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let power = match unit.trim().to_ascii_lowercase().as_str() {
        "" | "b" => 0,
        "k" | "kb" | "kib" => 1,
        "m" | "mb" | "mib" => 2,
        "g" | "gb" | "gib" => 3,
        "t" | "tb" | "tib" => 4,
        _ => bail!("expected a whole number of bytes, or of K, M, G or T"),
    };
    Ok(digits
        .parse::<u64>()
        .context("expected a whole number, such as 64G")?
        .saturating_mul(1 << (10 * power)))
}

impl Info {
    pub fn run(&self) -> Result<Report> {
        outputs::check(&[&self.file], &self.png)?;
        let (stream, mut stages, file) =
            (Stream::new(&Device::cpu())?, Stages::default(), self.file.display());
        let options = self.max_bytes.into_iter().fold(LoadOptions::new(), LoadOptions::max_bytes);
        let options = self.grid.iter().fold(options, LoadOptions::name);
        let volumes =
            stages.run("read", "Reading grids", || Volume::load_with(&stream, &self.file, &options))?;
        let grids = volumes.iter().map(|volume| Description::new(&stream, volume, &self.at));
        let grids = grids.collect::<Result<Vec<_>>>()?;

        let described: Value = grids.iter().map(|grid| grid.to_json(self.details)).collect();
        let mut report = Report::new(json!({ "grids": described }));
        report.row("file", format!("{file}, {}", counted(grids.len() as u64, "grid", "grids")));
        for (index, grid) in grids.iter().enumerate() {
            grid.add_rows(index, &mut report);
        }
        if let Some(path) = &self.png {
            let first = volumes.first().with_context(|| format!("{file} has no grid to draw"))?;
            let image =
                stages.run("draw", "Drawing the picture", || draw::active_voxels(&stream, first, self.up));
            image.with_context(|| file.to_string())?.save_png(path)?;
            report.row("wrote", path.to_string_lossy());
        }
        Ok(report)
    }
}
