//! Using a grid in every way that reads it. The fuzz targets include this file too.

use broadleaf_device::{ScalarType, Stream};
use broadleaf_sampling::{Field, Interpolation, neighbors_of};
use broadleaf_volume::*;

/// Operations on more than this would make a test slow, and no more thorough.
const MOST_VOXELS: u64 = 1 << 16;

fn sample(stream: &Stream, field: &Field<'_>, scalar: ScalarType, voxels: &[Coord]) -> Result<()> {
    let between: Vec<_> = voxels.iter().map(|voxel| voxel.map(|c| f64::from(c) - 0.25)).collect();
    match scalar {
        ScalarType::F32 => field.sample_with_gradients::<f32>(stream, &between).map(drop),
        ScalarType::F64 => field.sample::<f64>(stream, &between, Interpolation::Trilinear).map(drop),
        ScalarType::U32 => field.sample::<u32>(stream, voxels, Interpolation::Nearest).map(drop),
        ScalarType::I64 => field.sample::<i64>(stream, voxels, Interpolation::Nearest).map(drop),
        ScalarType::U8 => field.sample::<u8>(stream, voxels, Interpolation::Nearest).map(drop),
        _ => Ok(()),
    }
}

/// Whatever was in its file, a volume that loaded must do all of this without an error.
pub fn exercise(stream: &Stream, mut volume: Volume) -> Result<()> {
    volume.validate(stream)?;
    let bytes = volume.to_bytes(stream)?;
    assert!(Volume::from_bytes(stream, &bytes)?.to_bytes(stream)? == bytes, "saving and loading changed it");

    let voxels = volume.voxels(stream)?.to_vec(stream)?;
    let step = voxels.len() / 16 + 1;
    let mut probes: Vec<_> = voxels.iter().copied().step_by(step).collect();
    assert!(
        volume
            .index_of(stream, &probes)?
            .to_vec(stream)?
            .into_iter()
            .eq((0..voxels.len() as i32).step_by(step))
    );
    probes.extend([[0; 3], [64; 3], [200; 3], [-1; 3], [i32::MIN; 3], [i32::MAX; 3]]);
    probes.extend(volume.bounding_box(stream)?.iter().flat_map(|bounds| [bounds.min, bounds.max]));
    neighbors_of(stream, &volume, &probes, -1..=1)?;
    if let Some((scalar, _)) = volume.grid_type().components() {
        sample(stream, &Field::stored(&volume)?, scalar, &probes)?;
    }
    for channel in volume.channels().iter().take(2) {
        sample(stream, &Field::channels(&volume, channel)?, channel.scalar(), &probes)?;
    }

    volume.apply(stream, &Operation::clip(BoundingBox { min: [-4; 3], max: [12; 3] }))?.validate(stream)?;
    let active = volume.active_voxel_count(stream)?;
    if active <= MOST_VOXELS {
        let same = volume.apply(stream, &Operation::intersection(&volume))?;
        assert_eq!(
            (same.active_voxel_count(stream)?, same.bounding_box(stream)?),
            (active, volume.bounding_box(stream)?)
        );
    }

    let room = Counts { voxels: 1024, leaves: 2, lower_nodes: 1, upper_nodes: 1 };
    if volume.counts(stream)?.leaves <= room.leaves && volume.counts(stream)?.lower_nodes <= 1 {
        volume.reserve(stream, Capacity::from(room).growable())?;
        volume.rebuild(stream, &[[9, 1, 1]])?;
        volume.validate(stream)?;
    }
    Ok(())
}

/// Small grids of each kind, with a long name and a channel.
pub fn seed_grids(stream: &Stream) -> Result<Vec<Vec<u8>>> {
    let seed = |contents| {
        let options = VolumeOptions::new(Transform::uniform(1.0)?).contents(contents).name("n".repeat(260));
        let mut volume = Volume::from_points(stream, &[[1, 2, 3], [1, 2, 7], [9, 0, 0]], &options)?;
        let zeros = broadleaf_sampling::zero_channels::<f32>(stream, &volume, 1)?;
        volume.set_channel(stream, Channel::new("c", &zeros, 1)?)?;
        volume.to_bytes(stream)
    };
    [Contents::voxels(), Contents::tiles(), Contents::values(0.0f32), Contents::values([0.0f64; 3])]
        .into_iter()
        .map(seed)
        .collect()
}

/// The offsets of the 32-byte lines that are not all zeros, and of those after them. A grid is mostly empty
/// tables, where a change would be wasted.
pub fn busy_lines(bytes: &[u8]) -> Vec<usize> {
    let is_busy =
        |at: usize| bytes[at.saturating_sub(32)..bytes.len().min(at + 32)].iter().any(|&byte| byte != 0);
    (0..bytes.len()).step_by(32).filter(|&at| is_busy(at)).collect()
}
