//! A grid's values at some voxels, whatever their type.

use anyhow::{Result, bail};
use broadleaf::volume::{self, Coord, GridType};
use broadleaf::{Stream, Volume};
use serde_json::Value;

/// JSON has no numbers for what is not finite.
fn float(number: impl Into<f64>) -> Value {
    let number: f64 = number.into();
    if number.is_finite() { number.into() } else { number.to_string().to_lowercase().into() }
}

fn vector<const N: usize>(components: [impl Into<f64>; N]) -> Value {
    components.into_iter().map(float).collect()
}

/// For an index grid, each index or -1.
pub fn values_at(stream: &Stream, volume: &Volume, voxels: &[Coord]) -> Result<Vec<Value>> {
    let probe = Probe { stream, volume, voxels };
    match volume.grid_type() {
        GridType::OnIndex | GridType::Index => {
            Ok(volume.index_of(stream, voxels)?.to_vec(stream)?.into_iter().map(Value::from).collect())
        }
        GridType::I32 => probe.values::<i32>(Value::from),
        GridType::U32 => probe.values::<u32>(Value::from),
        GridType::I64 => probe.values::<i64>(Value::from),
        GridType::F32 => probe.values::<f32>(float),
        GridType::F64 => probe.values::<f64>(float),
        GridType::Vec3f => probe.values::<[f32; 3]>(vector),
        GridType::Vec3d => probe.values::<[f64; 3]>(vector),
        GridType::Vec4f => probe.values::<[f32; 4]>(vector),
        GridType::Vec4d => probe.values::<[f64; 4]>(vector),
        other => bail!("the values of a grid of {} cannot be shown", other.name()),
    }
}

struct Probe<'a> {
    stream: &'a Stream,
    volume: &'a Volume,
    voxels: &'a [Coord],
}

impl Probe<'_> {
    fn values<T: volume::Value>(&self, to_json: fn(T) -> Value) -> Result<Vec<Value>> {
        let Self { stream, volume, voxels } = *self;
        Ok(volume.lookup(stream, voxels)?.to_vec(stream)?.into_iter().map(to_json).collect())
    }
}
