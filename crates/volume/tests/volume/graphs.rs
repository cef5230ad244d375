//! Rebuilds and queries inside graphs.

use broadleaf_device::{Buffer, Graph, Stream};
use broadleaf_testkit::{Outcome, assert_fails, on_both_devices};
use broadleaf_volume::{Capacity, Error, Flags, Output, Points, RebuildOptions, Volume};

use crate::reference::*;

on_both_devices!(
    an_overflow_in_a_replay_loses_nothing_and_is_remembered,
    a_graph_outlives_its_volume,
    reserving_makes_a_graph_stale,
    replays_and_rebuilds_from_several_threads_take_turns,
    calls_that_cannot_be_captured_leave_the_capture_alone,
);

fn an_overflow_in_a_replay_loses_nothing_and_is_remembered(stream: &Stream) -> Outcome {
    let (points, count) = (Buffer::zeros(stream, 6)?, Buffer::<u32>::zeros(stream, 1)?);
    let (indices, map) = (Buffer::zeros(stream, 6)?, Buffer::zeros(stream, 4)?);
    let mut volume =
        Volume::from_points(stream, &points, &unit_voxels().capacity(Capacity::new().voxels(4)))?;
    let step = Graph::capture(stream, |stream| {
        let extras = RebuildOptions::new().point_indices(&indices).carry_map(&map);
        volume.rebuild_with(stream, Points::new(&points).count(&count), &extras).map(drop)
    })?;
    for (xs, live, held, flags, point_indices, carried) in [
        ([2, 0, 1, 9, 9, 9], 3, [0, 1, 2], Flags::NONE, [2, 0, 1, -1, -1, -1], [0, -1, -1]),
        ([1, 2, 3, 4, 5, 6], 6, [0, 1, 2], Flags::VOXEL_OVERFLOW, [-1; 6], [0, 1, 2]),
        ([-9, 2, 2, 1, 0, 0], 4, [-9, 1, 2], Flags::NONE, [0, 2, 2, 1, -1, -1], [-1, 1, 2]),
    ] {
        points.write(stream, &along_x(&xs))?;
        count.write(stream, &[live])?;
        step.launch(stream)?;
        assert_eq!(volume.voxels(stream).is_ok(), flags == Flags::NONE);
        assert_eq!(volume.status(stream)?.flags, flags);
        assert_holds(stream, &volume, &along_x(&held))?;
        assert_eq!(indices.to_vec(stream)?, point_indices);
        assert_eq!(map.to_vec(stream)?[..3], carried);
    }
    let status = volume.status(stream)?;
    assert_eq!((status.sticky, status.peak.voxels, status.needed.voxels), (Flags::VOXEL_OVERFLOW, 6, 3));
    volume.reset_status(stream)?;
    let status = volume.status(stream)?;
    assert_eq!((status.sticky, status.peak.voxels), (Flags::NONE, 0));
    Ok(())
}

fn a_graph_outlives_its_volume(stream: &Stream) -> Outcome {
    let (points, indices) = (Buffer::from_slice(stream, &along_x(&[0, 1]))?, Buffer::zeros(stream, 2)?);
    let mut volume = Volume::from_points(stream, &points, &unit_voxels().rebuildable())?;
    let voxels = Buffer::zeros(stream, volume.capacity().voxels as usize)?;
    let step = Graph::capture(stream, |stream| {
        volume.rebuild(stream, &points)?;
        volume.voxels_into(stream, &voxels)?;
        volume.index_of_into(stream, &points, &indices)
    })?;
    drop(volume);
    stream.synchronize()?;
    points.write(stream, &along_x(&[500, -500]))?;
    step.launch(stream)?;
    assert_eq!(indices.to_vec(stream)?, [1, 0]);
    assert_eq!(voxels.range(0..3)?.to_vec(stream)?, along_x(&[-500, 500, 0]));
    Ok(())
}

fn reserving_makes_a_graph_stale(stream: &Stream) -> Outcome {
    let points = Buffer::from_slice(stream, &[[1; 3]])?;
    let mut volume = Volume::from_points(stream, &points, &unit_voxels().rebuildable())?;
    let step = Graph::capture(stream, |stream| volume.rebuild(stream, &points).map(drop))?;
    volume.reserve(stream, Capacity::new().voxels(100_000))?;
    assert_fails!(step.launch(stream), "stale");
    assert_holds(stream, &volume, &[[1; 3]])
}

fn calls_that_cannot_be_captured_leave_the_capture_alone(stream: &Stream) -> Outcome {
    let points = Buffer::from_slice(stream, &[[1; 3]])?;
    let mut volume = Volume::from_points(stream, &[[2; 3]], &unit_voxels().rebuildable())?;
    let step = Graph::capture(stream, |stream| {
        volume.rebuild(stream, &points)?;
        assert_fails!(volume.rebuild(stream, &[[3; 3]]), "a host array cannot be captured");
        let new_map = RebuildOptions::new().carry_map(Output::New);
        assert_fails!(volume.rebuild_with(stream, &points, &new_map), "cannot be captured");
        assert_fails!(volume.voxels(stream), "live count cannot be captured");
        assert_fails!(volume.status(stream), "cannot be captured");
        assert_fails!(volume.reserve(stream, Capacity::new()), "cannot be captured");
        assert_fails!(volume.voxels_into(stream, &points), "there can be 4096 voxels");
        assert_fails!(Volume::from_points(stream, &points, &unit_voxels()), "cannot be captured");
        Ok::<_, Error>(())
    })?;
    step.launch(stream)?;
    assert_holds(stream, &volume, &[[1; 3]])
}

fn replays_and_rebuilds_from_several_threads_take_turns(stream: &Stream) -> Outcome {
    let coords: Vec<_> = in_box([-20; 3], [20; 3]).map(|voxel| voxel.map(|c| 3 * c)).collect();
    let points = Buffer::from_slice(stream, &coords)?;
    let mut volume = Volume::from_points(stream, &points, &unit_voxels().rebuildable())?;
    let step = Graph::capture(stream, |stream| volume.rebuild(stream, &points).map(drop))?;
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| (0..10).try_for_each(|_| step.launch(&Stream::new(&stream.device())?)).unwrap());
        }
        (0..10).try_for_each(|_| volume.rebuild(stream, &points).map(drop))
    })?;
    assert_holds(stream, &volume, &coords)
}
