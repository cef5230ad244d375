//! Numbering, rebuilding, locating and binning, without environments.

use broadleaf_cells::{Bins, CellCounts, CellGrid, Part, Relation};
use broadleaf_device::{Buffer, Graph, Stream};
use broadleaf_testkit::{Outcome, Rng, assert_fails, cpu_stream, cube, on_both_devices};
use broadleaf_volume::{Capacity, Contents, Coord, Flags, Points, Transform, Volume, VolumeOptions};

use crate::reference::*;

on_both_devices!(
    small_shapes_have_their_counts,
    random_sets_match_plain_sets,
    tiles_are_whole_blocks_of_cells,
    replays_follow_the_points_and_overflow_keeps_the_grid,
    a_refresh_follows_the_volume,
    particles_are_located_and_binned,
);

fn small_shapes_have_their_counts(stream: &Stream) -> Outcome {
    let block: Vec<Coord> = (0..8).map(|at| [at / 4 - 1, at / 2 % 2 - 1, at % 2 - 1]).collect();
    for (cells, expected) in [
        (vec![], [0, 0, 0, 0]),
        (vec![[3, 3, 3]], [8, 12, 6, 6]),
        (vec![[7, 0, 0], [8, 0, 0]], [12, 20, 11, 10]),
        (block, [27, 54, 36, 24]),
        (vec![[0, 0, 0], [1 << 20, 0, 0]], [16, 24, 12, 12]),
        (vec![[i32::MAX, 0, i32::MIN], [i32::MIN, 0, i32::MIN], [i32::MAX; 3]], [24, 36, 18, 18]),
    ] {
        let grid = CellGrid::from_points(stream, &cells, &unit())?;
        let CellCounts { vertices, edges, faces, boundary_faces, .. } = grid.counts(stream)?;
        assert_eq!([vertices, edges, faces, boundary_faces], expected);
        check(stream, &grid, alone(&cells))?;
    }
    Ok(())
}

fn random_sets_match_plain_sets(stream: &Stream) -> Outcome {
    let (mut rng, cpu) = (Rng::with_seed(1), cpu_stream());
    let mut grid = CellGrid::from_points(stream, &[[0; 3]], &unit())?;
    for (count, reach) in [(40, 2), (3000, 10), (20_000, 11), (600, 20), (5, 1)] {
        let cells = random_cells(&mut rng, count, reach);
        grid.rebuild(stream, &cells)?;
        check(stream, &grid, alone(&cells))?;
        let fresh = CellGrid::from_points(&cpu, &cells, &unit())?;
        assert_eq!(
            rows::<12>(stream, &grid, Relation::CellEdges)?,
            rows::<12>(&cpu, &fresh, Relation::CellEdges)?
        );
    }
    Ok(())
}

fn tiles_are_whole_blocks_of_cells(stream: &Stream) -> Outcome {
    let volume =
        Volume::from_points(stream, &[[1, 1, 1], [9, -1, 1]], &unit().contents(Contents::values(0f32)))?;
    let cells = volume.voxels(stream)?.to_vec(stream)?;
    let grid = CellGrid::from_volume(stream, volume)?;
    assert_eq!(grid.counts(stream)?.vertices, 2 * 729 - 9);
    check(stream, &grid, alone(&cells))
}

fn replays_follow_the_points_and_overflow_keeps_the_grid(stream: &Stream) -> Outcome {
    let row = |step: i32| (0..6).map(|at| [at * step / 2, 0, 0]).collect::<Vec<Coord>>();
    let (points, mask) = (Buffer::from_slice(stream, &row(1))?, Buffer::from_slice(stream, &[1u8; 6])?);
    let mut grid = CellGrid::from_points(stream, &points, &unit().capacity(Capacity::new().voxels(4)))?;
    let boundary = Buffer::zeros(stream, 14)?;
    let step = Graph::capture(stream, |stream| {
        grid.rebuild(stream, Points::new(&points).mask(&mask))?;
        grid.table_into(stream, Relation::BoundaryFaces, &boundary)
    })?;
    points.write(stream, &row(4))?;
    step.launch(stream)?;
    assert_eq!(grid.status(stream)?.sticky, Flags::VOXEL_OVERFLOW);
    check(stream, &grid, alone(&row(1)))?;
    assert_eq!(boundary.to_vec(stream)?, grid.table(stream, Relation::BoundaryFaces)?.to_vec(stream)?);

    mask.write(stream, &[1, 0, 1, 0, 1, 0])?;
    step.launch(stream)?;
    assert_fails!(grid.counts(stream), "more rows than the array");
    assert_eq!(grid.status(stream)?.sticky, Flags::VOXEL_OVERFLOW | Flags::TRUNCATED);
    check(stream, &grid, alone(&[[0, 0, 0], [4, 0, 0], [8, 0, 0]]))?;
    assert_fails!(grid.table_into(stream, Relation::BoundaryFaces, &boundary), "there are 18");

    grid.reserve(stream, Capacity::new().voxels(100))?;
    assert_fails!(step.launch(stream), "stale");
    grid.rebuild(stream, &points)?;
    check(stream, &grid, alone(&row(4)))
}

fn a_refresh_follows_the_volume(stream: &Stream) -> Outcome {
    let mut rng = Rng::with_seed(2);
    let points = Buffer::from_slice(stream, &random_cells(&mut rng, 300, 5))?;
    let mut grid =
        CellGrid::from_volume(stream, Volume::from_points(stream, &points, &unit().rebuildable())?)?;
    let step = Graph::capture(stream, |stream| {
        grid.volume_mut().rebuild(stream, &points)?;
        grid.refresh(stream)
    })?;
    let cells = random_cells(&mut rng, 300, 6);
    points.write(stream, &cells)?;
    step.launch(stream)?;
    check(stream, &grid, alone(&cells))?;

    drop(step);
    let more = random_cells(&mut rng, 9000, 20);
    let queries = [&cells[..], &more].concat();
    let before = grid.locate::<f32>(stream, &queries)?.0.to_vec(stream)?;
    assert!(grid.volume_mut().rebuild(stream, &more)?.grew);
    assert_eq!(grid.locate::<f32>(stream, &queries)?.0.to_vec(stream)?, before);
    assert_eq!(grid.bin(stream, &queries)?.cells.to_vec(stream)?, before);
    assert_fails!(Graph::capture(stream, |stream| grid.refresh(stream)), "has grown");
    grid.refresh(stream)?;
    check(stream, &grid, alone(&more))
}

fn particles_are_located_and_binned(stream: &Stream) -> Outcome {
    let mut points = cube(&mut Rng::with_seed(3), 20_000, 4.0);
    let options = VolumeOptions::new(Transform::uniform(0.25)?.with_origin([0.5, 0.0, -1.0])?);
    let mut grid = CellGrid::from_points(stream, &points, &options)?;
    points.extend([[9.0, 0.0, 0.0], [f32::NAN; 3]]);
    let (cells, local) = grid.locate::<f32>(stream, &points)?;
    let (cells, local) = (cells.to_vec(stream)?, local.to_vec(stream)?);
    let centres = grid.positions::<f32>(stream, Part::Cell)?.to_vec(stream)?;
    assert_eq!((&cells[20_000..], &local[20_000..]), (&[-1; 2][..], &[[0.0; 3]; 2][..]));
    for ((point, cell), local) in points.iter().zip(&cells).zip(&local).take(20_000) {
        for axis in 0..3 {
            assert!((0.0..=1.0).contains(&local[axis]));
            assert!((centres[*cell as usize][axis] + 0.25 * (local[axis] - 0.5) - point[axis]).abs() < 1e-6);
        }
    }

    assert_eq!(grid.bin(stream, &points[..100])?.order.len(), 100);
    assert_fails!(grid.bin_into(stream, &points, &Bins::with_room(stream, 20_002, 9)?), "and have 10");
    let bins = grid.bin(stream, &points)?;
    assert_eq!(bins.cells.to_vec(stream)?, cells);
    let (offsets, mut order) = (bins.offsets.to_vec(stream)?, bins.order.to_vec(stream)?);
    assert_eq!((offsets[0], offsets[centres.len()]), (0, 20_000));
    for (cell, span) in offsets.windows(2).enumerate() {
        assert!(
            order[span[0] as usize..span[1] as usize].iter().all(|&at| cells[at as usize] == cell as i32)
        );
    }
    order.sort_unstable();
    assert!(order.into_iter().eq(0..20_000));
    Ok(())
}
