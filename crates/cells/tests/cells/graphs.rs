//! Replays, overflow and growth.

use broadleaf_cells::{Bins, CellGrid, Relation};
use broadleaf_device::{Buffer, Graph, Stream};
use broadleaf_testkit::{Outcome, Rng, assert_fails, cube, on_both_devices};
use broadleaf_volume::{Capacity, Flags, Points, Transform, Volume, VolumeOptions};

use crate::reference::{build, check, voxels};

on_both_devices!(a_replay_follows_the_points, an_overflow_keeps_the_grid_whole, uncapturable_calls_say_so);

fn a_replay_follows_the_points(stream: &Stream) -> Outcome {
    let mut rng = Rng::with_seed(4);
    let points = Buffer::from_slice(stream, &cube(&mut rng, 1000, 30.0))?;
    let (mask, (mut volume, mut grid)) = (Buffer::<u8>::zeros(stream, 1000)?, build(stream, &points)?);
    let room = grid.capacity();
    let boundary = Buffer::zeros(stream, room.boundary_faces as usize)?;
    let bins = Bins {
        offsets: Buffer::zeros(stream, room.cells as usize + 1)?,
        order: Buffer::zeros(stream, 1000)?,
    };
    let masked = Points::new(&points).mask(&mask);
    let graph = Graph::capture(stream, |stream| {
        grid.rebuild(stream, &mut volume, masked.clone())?;
        grid.list_into(stream, Relation::BoundaryFaces, &boundary)?;
        grid.bin_into(stream, masked.clone(), &bins)
    })?;
    for (side, kept) in [(25.0, 900), (10.0, 0), (12.0, 1000)] {
        points.write(stream, &cube(&mut rng, 1000, side))?;
        mask.write(stream, &(0..1000).map(|at| u8::from(at < kept)).collect::<Vec<_>>())?;
        graph.launch(stream)?;
        check(stream, &grid, &voxels(stream, &volume)?)?;
        let direct = grid.bin(stream, masked.clone())?;
        assert_eq!(direct.offsets.get(stream, direct.offsets.len() - 1)?, kept);
        let faces = grid.list(stream, Relation::BoundaryFaces)?;
        for (replayed, direct) in
            [(&boundary, faces), (&bins.offsets, direct.offsets), (&bins.order, direct.order)]
        {
            assert_eq!(replayed.range(0..direct.len())?.to_vec(stream)?, direct.to_vec(stream)?);
        }
    }
    assert_eq!(grid.status(stream)?.sticky, Flags::NONE);
    Ok(())
}

fn an_overflow_keeps_the_grid_whole(stream: &Stream) -> Outcome {
    for (most_cells, most_vertices, of_volume) in [(2, 100, Flags::VOXEL_OVERFLOW), (100, 20, Flags::NONE)] {
        let (near, apart) = ([[0, 0, 0], [1, 0, 0], [1, 0, 0]], [[-9, 0, 0], [3, 0, 0], [6, 0, 0]]);
        let points = Buffer::from_slice(stream, &near)?;
        let options =
            VolumeOptions::new(Transform::uniform(1.0)?).capacity(Capacity::new().voxels(most_cells));
        let mut volume = Volume::from_points(stream, &points, &options)?;
        let mut grid = CellGrid::new(stream, &volume, Capacity::new().voxels(most_vertices))?;
        assert_fails!(grid.rebuild(stream, &mut volume, &apart), "needs at least");
        assert_eq!(grid.status(stream)?.flags, Flags::VOXEL_OVERFLOW);
        check(stream, &grid, &near[..2])?;
        grid.reset_status(stream)?;
        assert_eq!(grid.status(stream)?.sticky, Flags::NONE);

        let graph = Graph::capture(stream, |stream| grid.rebuild(stream, &mut volume, &points))?;
        for (coords, flags) in [(apart, Flags::VOXEL_OVERFLOW), (near, Flags::NONE)] {
            points.write(stream, &coords)?;
            graph.launch(stream)?;
            let status = grid.status(stream)?;
            assert_eq!((status.flags, status.sticky), (flags, Flags::VOXEL_OVERFLOW));
            assert_eq!(status.volume_sticky, of_volume);
            assert_eq!(status.peak.voxels, if of_volume == Flags::NONE { 24 } else { 12 });
            check(stream, &grid, &near[..2])?;
        }

        grid.reserve(stream, Capacity::new().voxels(24))?;
        assert_fails!(graph.launch(stream), "stale");
        check(stream, &grid, &near[..2])?;
        volume.reserve(stream, Capacity::new().voxels(3))?;
        volume.rebuild(stream, &apart)?;
        Graph::capture(stream, |stream| grid.refresh(stream, &volume))?.launch(stream)?;
        check(stream, &grid, &apart)?;
    }
    Ok(())
}

fn uncapturable_calls_say_so(stream: &Stream) -> Outcome {
    let ((mut volume, mut grid), short) = (build(stream, &[[0; 3]])?, Buffer::zeros(stream, 8)?);
    let graph = Graph::capture(stream, |stream| {
        assert_fails!(CellGrid::new(stream, &volume, Capacity::new()), "cannot be captured");
        assert_fails!(grid.list(stream, Relation::CellFaces), "cannot be captured");
        assert_fails!(grid.rebuild(stream, &mut volume, &[[1; 3]]), "cannot be captured");
        assert_fails!(grid.list_into(stream, Relation::CellVertices, &short), "room for 1 cells");
        grid.refresh(stream, &volume)
    })?;
    graph.launch(stream)?;
    let many = Volume::from_points(
        stream,
        &cube(&mut Rng::with_seed(5), 2000, 50.0),
        &VolumeOptions::new(*volume.transform()),
    )?;
    assert_fails!(grid.refresh(stream, &many), "a graph or an alias");
    check(stream, &grid, &[[0; 3]])
}
