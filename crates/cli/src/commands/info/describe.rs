//! One grid, as JSON and as rows of a table.

use anyhow::Result;
use broadleaf::Stream;
use broadleaf::volume::{BoundingBox, Coord, Counts, Volume};
use indicatif::HumanBytes;
use serde_json::{Value, json};

use super::probe::values_at;
use crate::report::{Report, counted};

/// Adds the grid's rows to the report, and gives its JSON. Both have its values at the `probed` voxels.
pub fn describe(
    stream: &Stream,
    volume: &Volume,
    probed: &[Coord],
    with_details: bool,
    report: &mut Report,
) -> Result<Value> {
    let (active_voxels, transform) = (volume.active_voxel_count(stream)?, volume.transform());
    let Counts { leaves, lower_nodes, upper_nodes, .. } = volume.counts(stream)?;
    let (bounds, values) = (volume.bounding_box(stream)?, values_at(stream, volume, probed)?);
    let ([x, y, z], stored, loaded) =
        (transform.voxel_size(), volume.stored_type(), volume.grid_type().name());

    report
        .row("  type", if stored == loaded { stored.into() } else { format!("{stored}, read as {loaded}") });
    report.row("  active", counted(active_voxels, "voxel"));
    report.row("  nodes", format!("{}, {lower_nodes} lower, {upper_nodes} upper", counted(leaves, "leaf")));
    report.row("  voxel size", if x == y && y == z { x.to_string() } else { format!("{x} x {y} x {z}") });
    report.row("  origin", format!("{:?}", transform.origin()));
    if let Some(BoundingBox { min, max }) = bounds {
        report.row("  bounds", format!("{min:?} to {max:?}"));
    }
    report.row("  memory", HumanBytes(volume.grid().len() as u64).to_string());
    let (mut channels, mut blind_data) = (Vec::new(), Vec::new());
    for channel in volume.channels() {
        let (name, columns) = (channel.name(), channel.columns());
        let scalar = format!("{:?}", channel.scalar()).to_lowercase();
        report.row("  channel", format!("{name:?}, {columns} x {scalar}"));
        channels.push(json!({ "name": name, "type": scalar, "columns": columns }));
    }
    for data in volume.blind_data() {
        let (name, bytes) = (data.name(), data.bytes().len());
        report.row("  blind data", format!("{name:?}, {}", HumanBytes(bytes as u64)));
        blind_data.push(json!({ "name": name, "bytes": bytes }));
    }
    for ([i, j, k], value) in probed.iter().zip(&values) {
        report.row(format!("  at {i},{j},{k}"), value.to_string());
    }

    let mut grid = json!({
        "name": volume.name(),
        "type": stored,
        "voxels": active_voxels,
        "voxel_size": [x, y, z],
        "values": values,
    });
    if with_details {
        grid["leaves"] = leaves.into();
        grid["lower_nodes"] = lower_nodes.into();
        grid["upper_nodes"] = upper_nodes.into();
        grid["origin"] = json!(transform.origin());
        grid["matrix"] = json!(transform.matrix());
        grid["bounds"] = bounds.map(|bounds| json!({ "min": bounds.min, "max": bounds.max })).into();
        grid["bytes"] = volume.grid().len().into();
        grid["channels"] = channels.into();
        grid["blind_data"] = blind_data.into();
    }
    Ok(grid)
}
