//! Replaying after a rebuild.

use broadleaf_device::{Buffer, Graph, Stream};
use broadleaf_sampling::Interpolation::{Nearest, Trilinear};
use broadleaf_sampling::{Field, FieldMut, neighbors, neighbors_into, zero_channels};
use broadleaf_testkit::{Outcome, assert_fails, on_both_devices};
use broadleaf_volume::{BoundingBox, Capacity, Volume};

use crate::scene::unit_voxels;

on_both_devices!(a_replay_follows_the_rebuild, a_capture_needs_rows_for_the_capacity);

fn a_replay_follows_the_rebuild(stream: &Stream) -> Outcome {
    let along_x = |xs: [f32; 3]| xs.map(|x| [x, 0.0, 0.0]);
    let (points, masses) =
        (Buffer::from_slice(stream, &along_x([0.0; 3]))?, Buffer::from_slice(stream, &[4.0f32; 3])?);
    let mut volume =
        Volume::from_points(stream, &points, &unit_voxels().capacity(Capacity::new().voxels(4)))?;
    let fixed = Volume::from_points(stream, &[[-1, 0, 0], [5, 0, 0]], &unit_voxels())?;
    let floats = |len| Buffer::<f32>::zeros(stream, len);
    let (sums, samples, dense, copied) = (floats(4)?, floats(3)?, floats(2)?, floats(2)?);
    let (table, bounds) = (Buffer::zeros(stream, 4 * 8)?, BoundingBox { min: [-1, 0, 0], max: [0; 3] });
    let step = Graph::capture(stream, |stream| {
        volume.rebuild(stream, &points)?;
        FieldMut::channels(&volume, &sums, 1)?.cleared()?.splat(stream, &points, &masses)?;
        let field = Field::channels(&volume, &sums)?;
        field.sample_into(stream, &points, Trilinear, &samples)?;
        field.read_dense_into(stream, bounds, &dense)?;
        FieldMut::channels(&fixed, &copied, 1)?.inject_from(stream, &field)?;
        neighbors_into(stream, &volume, 0..=1, &table)
    })?;
    points.write(stream, &along_x([-0.75, 0.0, 9.0]))?;
    for _ in 0..2 {
        step.launch(stream)?;
        assert_eq!(sums.to_vec(stream)?, [3.0, 5.0, 4.0, 0.0]);
        assert_eq!(samples.to_vec(stream)?, [3.5, 5.0, 4.0]);
        assert_eq!((dense.to_vec(stream)?, copied.to_vec(stream)?), (vec![3.0, 5.0], vec![3.0, 0.0]));
        assert_eq!(table.to_vec(stream)?[..24], neighbors(stream, &volume, 0..=1)?.to_vec(stream)?);
    }
    Ok(())
}

fn a_capture_needs_rows_for_the_capacity(stream: &Stream) -> Outcome {
    let points = Buffer::from_slice(stream, &[[0; 3]])?;
    let volume = Volume::from_points(stream, &points, &unit_voxels().capacity(Capacity::new().voxels(4)))?;
    let (rows, samples) = (zero_channels::<f32>(stream, &volume, 1)?, Buffer::<f32>::zeros(stream, 1)?);
    let sample =
        |stream: &Stream| Field::channels(&volume, &rows)?.sample_into(stream, &points, Nearest, &samples);
    sample(stream)?;
    assert_fails!(Graph::capture(stream, sample), "there can be 4 voxels");
    Ok(())
}
