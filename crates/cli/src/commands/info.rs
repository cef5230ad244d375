//! `broadleaf info`: what a `.nvdb` file holds.

use std::path::PathBuf;

use anyhow::Result;
use broadleaf::volume::{BoundingBox, Counts};
use broadleaf::{Device, Stream, Volume};
use indicatif::HumanBytes;
use serde_json::{Value, json};

use crate::report::{Report, counted};
use crate::stages::Stages;

#[derive(clap::Args)]
pub struct Info {
    /// A .nvdb file
    file: PathBuf,
}

struct Grid {
    volume: Volume,
    active_voxels: u64,
    counts: Counts,
    bounds: Option<BoundingBox>,
}

impl Info {
    pub fn run(&self) -> Result<Report> {
        let stream = Stream::new(&Device::cpu())?;
        let volumes =
            Stages::default().run("read", "Reading grids", || Volume::load_all(&stream, &self.file))?;
        let grids =
            volumes.into_iter().map(|volume| Grid::measure(&stream, volume)).collect::<Result<Vec<_>>>()?;

        let mut report = Report::new(json!({ "grids": grids.iter().map(Grid::to_json).collect::<Value>() }));
        report.row(
            "file",
            format!("{}, {}", self.file.display(), counted(grids.len() as u64, "grid", "grids")),
        );
        for (index, grid) in grids.iter().enumerate() {
            report.row(format!("grid {index}"), format!("{:?}", grid.volume.name()));
            grid.add_rows(&mut report);
        }
        Ok(report)
    }
}

impl Grid {
    fn measure(stream: &Stream, volume: Volume) -> Result<Self> {
        Ok(Self {
            active_voxels: volume.active_voxel_count(stream)?,
            counts: volume.counts(stream)?,
            bounds: volume.bounding_box(stream)?,
            volume,
        })
    }

    fn to_json(&self) -> Value {
        let transform = self.volume.transform();
        json!({
            "name": self.volume.name(),
            "type": self.volume.grid_type().name(),
            "voxels": self.active_voxels,
            "leaves": self.counts.leaves,
            "lower_nodes": self.counts.lower_nodes,
            "upper_nodes": self.counts.upper_nodes,
            "voxel_size": transform.voxel_size(),
            "origin": transform.origin(),
            "matrix": transform.matrix(),
            "bounds": self.bounds.map(|bounds| json!({ "min": bounds.min, "max": bounds.max })),
            "bytes": self.volume.grid().len(),
        })
    }

    fn add_rows(&self, report: &mut Report) {
        let Counts { leaves, lower_nodes, upper_nodes, .. } = self.counts;
        let transform = self.volume.transform();
        let [x, y, z] = transform.voxel_size();
        report.row("  type", self.volume.grid_type().name());
        report.row("  active", counted(self.active_voxels, "voxel", "voxels"));
        report.row(
            "  nodes",
            format!("{}, {lower_nodes} lower, {upper_nodes} upper", counted(leaves, "leaf", "leaves")),
        );
        report.row("  voxel size", if x == y && y == z { x.to_string() } else { format!("{x} x {y} x {z}") });
        report.row("  origin", format!("{:?}", transform.origin()));
        if let Some(BoundingBox { min, max }) = self.bounds {
            report.row("  bounds", format!("{min:?} to {max:?}"));
        }
        report.row("  memory", HumanBytes(self.volume.grid().len() as u64).to_string());
    }
}
