//! Grids that store values.

use std::fmt::Debug;

use broadleaf_device::{Buffer, Graph, Input, Stream};
use broadleaf_testkit::{Outcome, assert_fails, on_both_devices};
use broadleaf_volume::{Contents, Flags, RebuildOptions, Value, Volume};

use crate::reference::*;

on_both_devices!(
    every_type_stores_keeps_and_resets,
    values_survive_growth,
    a_store_that_misses_is_flagged,
    integers_are_never_wrapped
);

fn round_trip<T: Value + PartialEq + Debug>(stream: &Stream, [background, a, b]: [T; 3]) -> Outcome
where
    for<'a> Input<'a>: From<&'a [T; 2]>,
{
    let probes = along_x(&[-1, 300, 301, 150, -5000]);
    let points = Buffer::from_slice(stream, &probes[..2])?;
    let options = unit_voxels().contents(Contents::values(background)).rebuildable();
    let mut volume = Volume::from_points(stream, &points, &options)?;
    let values = |volume: &Volume| -> Outcome<Vec<T>> { Ok(volume.lookup(stream, &probes)?.to_vec(stream)?) };
    volume.store(stream, &points, &[a, b])?;
    assert_eq!(values(&volume)?, [a, b, background, background, background]);

    // The leaf of x = 300 moves from second place to first.
    let keeping = RebuildOptions::new().keep_values();
    let step = Graph::capture(stream, |stream| volume.rebuild_with(stream, &points, &keeping).map(drop))?;
    points.write(stream, &along_x(&[301, 9000]))?;
    step.launch(stream)?;
    assert_eq!(values(&volume)?, [background, b, background, background, background]);
    assert_eq!(values(&Volume::from_bytes(stream, &volume.to_bytes(stream)?)?)?, values(&volume)?);

    volume.rebuild(stream, &points)?;
    assert_eq!((values(&volume)?, volume.background()?), (vec![background; 5], background));
    assert_holds(stream, &volume, &along_x(&[301, 9000]))
}

fn every_type_stores_keeps_and_resets(stream: &Stream) -> Outcome {
    round_trip(stream, [-1i32, 2, 3])?;
    round_trip(stream, [u32::MAX, 2, 3])?;
    round_trip(stream, [-1i64 << 40, 2, 3])?;
    round_trip(stream, [0.5f32, 2.0, 3.0])?;
    round_trip(stream, [0.1f64, 2.0, 3.0])?;
    round_trip(stream, [1f32, 2.0, 3.0].map(|x| [x, -x, 9.0 * x]))?;
    round_trip(stream, [1f64, 2.0, 3.0].map(|x| [x, -x, 0.1 * x]))?;
    round_trip(stream, [1f32, 2.0, 3.0].map(|x| [x, -x, 9.0 * x, 7.0]))?;
    round_trip(stream, [1f64, 2.0, 3.0].map(|x| [x, -x, 0.1 * x, 7.0]))
}

fn values_survive_growth(stream: &Stream) -> Outcome {
    let options = unit_voxels().contents(Contents::values(-1)).rebuildable();
    let mut volume = Volume::from_points(stream, &[[800, 0, 0]], &options)?;
    volume.store(stream, &[[800, 0, 0]], &Buffer::from_slice(stream, &[5])?)?;
    let coords = along_x(&(0..200).map(|leaf| 8 * leaf).collect::<Vec<_>>());
    assert!(volume.rebuild_with(stream, &coords, &RebuildOptions::new().keep_values())?.grew);
    let expected: Vec<_> = coords.iter().map(|coord| if coord[0] == 800 { 5 } else { -1 }).collect();
    assert_eq!(volume.lookup::<i32>(stream, &coords)?.to_vec(stream)?, expected);
    Ok(())
}

fn a_store_that_misses_is_flagged(stream: &Stream) -> Outcome {
    let volume = Volume::from_points(stream, &[[0; 3]], &unit_voxels().contents(Contents::values(0.0f32)))?;
    let (coords, values) = (along_x(&[7, 8]), Buffer::from_slice(stream, &[1.0f32, 2.0])?);
    assert_fails!(volume.store(stream, &coords, &values), "point 1 was not stored");
    assert_eq!(volume.lookup::<f32>(stream, &coords)?.to_vec(stream)?, [1.0, 0.0]);
    let coords = Buffer::from_slice(stream, &coords)?;
    broadleaf_device::Graph::capture(stream, |stream| volume.store(stream, &coords, &values))?
        .launch(stream)?;
    assert_fails!(volume.to_bytes(stream), "value 1 of a store");
    assert_eq!(volume.status(stream)?.sticky, Flags::INVALID_INPUT);
    assert_fails!(volume.store(stream, &coords, &[[0.0; 3]; 2]), "has 1 components, not 3");
    assert_fails!(volume.lookup::<f64>(stream, &coords), "has no double values");
    Ok(())
}

fn integers_are_never_wrapped(stream: &Stream) -> Outcome {
    let (options, coords) = (unit_voxels().contents(Contents::values(9u32)), along_x(&[0, 1, 2]));
    let volume = Volume::from_points(stream, &coords, &options)?;
    assert_fails!(volume.store(stream, &coords, &[-1i64, u32::MAX.into(), 1 << 32]), "(2 in all)");
    assert_eq!(volume.lookup::<u32>(stream, &coords)?.to_vec(stream)?, [9, u32::MAX, 9]);
    assert_fails!(volume.store(stream, &coords, &[0.5; 3]), "cannot store floats");
    Ok(())
}
