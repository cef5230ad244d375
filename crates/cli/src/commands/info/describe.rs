//! One grid, as JSON and as rows of a table.

use anyhow::Result;
use broadleaf::Stream;
use broadleaf::volume::{BoundingBox, Channel, Coord, Counts, Volume};
use indicatif::HumanBytes;
use serde_json::{Value, json};

use super::probe::values_at;
use crate::report::{Report, counted};

pub struct Description<'a> {
    volume: &'a Volume,
    active_voxels: u64,
    counts: Counts,
    bounds: Option<BoundingBox>,
    probed: &'a [Coord],
    values: Vec<Value>,
}

fn number_type(channel: &Channel) -> String {
    format!("{:?}", channel.scalar()).to_lowercase()
}

impl<'a> Description<'a> {
    pub fn new(stream: &Stream, volume: &'a Volume, probed: &'a [Coord]) -> Result<Self> {
        Ok(Self {
            volume,
            active_voxels: volume.active_voxel_count(stream)?,
            counts: volume.counts(stream)?,
            bounds: volume.bounding_box(stream)?,
            probed,
            values: values_at(stream, volume, probed)?,
        })
    }

    pub fn to_json(&self, with_details: bool) -> Value {
        let (volume, transform) = (self.volume, self.volume.transform());
        let mut grid = json!({
            "name": volume.name(),
            "type": volume.stored_type(),
            "voxels": self.active_voxels,
            "voxel_size": transform.voxel_size(),
            "values": self.values,
        });
        if with_details {
            let channels = volume.channels().iter().map(|channel| {
                json!({ "name": channel.name(), "type": number_type(channel), "columns": channel.columns() })
            });
            let blind = volume
                .blind_data()
                .iter()
                .map(|data| json!({ "name": data.name(), "bytes": data.bytes().len() }));
            grid["leaves"] = self.counts.leaves.into();
            grid["lower_nodes"] = self.counts.lower_nodes.into();
            grid["upper_nodes"] = self.counts.upper_nodes.into();
            grid["origin"] = json!(transform.origin());
            grid["matrix"] = json!(transform.matrix());
            grid["bounds"] = self.bounds.map(|bounds| json!({ "min": bounds.min, "max": bounds.max })).into();
            grid["bytes"] = volume.grid().len().into();
            grid["channels"] = channels.collect();
            grid["blind_data"] = blind.collect();
        }
        grid
    }

    pub fn add_rows(&self, index: usize, report: &mut Report) {
        let Counts { leaves, lower_nodes, upper_nodes, .. } = self.counts;
        let (volume, transform) = (self.volume, self.volume.transform());
        let ([x, y, z], stored, loaded) =
            (transform.voxel_size(), volume.stored_type(), volume.grid_type().name());
        report.row(format!("grid {index}"), format!("{:?}", volume.name()));
        report.row(
            "  type",
            if stored == loaded { stored.into() } else { format!("{stored}, read as {loaded}") },
        );
        report.row("  active", counted(self.active_voxels, "voxel"));
        report
            .row("  nodes", format!("{}, {lower_nodes} lower, {upper_nodes} upper", counted(leaves, "leaf")));
        report.row("  voxel size", if x == y && y == z { x.to_string() } else { format!("{x} x {y} x {z}") });
        report.row("  origin", format!("{:?}", transform.origin()));
        if let Some(BoundingBox { min, max }) = self.bounds {
            report.row("  bounds", format!("{min:?} to {max:?}"));
        }
        report.row("  memory", HumanBytes(volume.grid().len() as u64).to_string());
        for channel in volume.channels() {
            report.row(
                "  channel",
                format!("{:?}, {} x {}", channel.name(), channel.columns(), number_type(channel)),
            );
        }
        for data in volume.blind_data() {
            report
                .row("  blind data", format!("{:?}, {}", data.name(), HumanBytes(data.bytes().len() as u64)));
        }
        for ([i, j, k], value) in self.probed.iter().zip(&self.values) {
            report.row(format!("  at {i},{j},{k}"), value.to_string());
        }
    }
}
