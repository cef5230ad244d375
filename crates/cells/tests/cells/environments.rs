//! Environments that overlap in space.

use broadleaf_cells::{CellGrid, Particles, Relation};
use broadleaf_device::{Buffer, Graph, Stream};
use broadleaf_testkit::{Outcome, Rng, assert_fails, cube, on_both_devices};
use broadleaf_volume::{Capacity, Coord, Flags, Points};

use crate::reference::*;

on_both_devices!(
    environments_share_nothing_as_they_move,
    an_overflow_keeps_the_offsets,
    bad_ids_and_wide_environments_are_flagged,
    a_thousand_environments_take_little_memory,
);

fn environments_share_nothing_as_they_move(stream: &Stream) -> Outcome {
    let mut rng = Rng::with_seed(4);
    let (points, ids) = (Buffer::<Coord>::zeros(stream, 2000)?, Buffer::<i32>::zeros(stream, 2000)?);
    let particles = || Particles::new(&points).environments(&ids);
    let options = unit().capacity(Capacity::new().voxels(2000).leaves(2000).lower_nodes(64));
    let mut grid = CellGrid::from_environments(stream, particles(), 7, &options)?;
    let step = Graph::capture(stream, |stream| grid.rebuild(stream, particles()).map(drop))?;
    for reach in [1, 4, 8, 9, 30] {
        let cells = random_cells(&mut rng, 2000, reach);
        let environments: Vec<i32> = cells.iter().map(|_| [1, 2, 4, 5][rng.usize(0..4)]).collect();
        points.write(stream, &cells)?;
        ids.write(stream, &environments)?;
        step.launch(stream)?;
        check(stream, &grid, environments.iter().copied().zip(cells.iter().copied()))?;

        let (found, owners) =
            (grid.locate::<f32>(stream, particles())?.0, rows(stream, &grid, Relation::CellEnvironments)?);
        assert!(
            found.to_vec(stream)?.iter().zip(&environments).all(|(&cell, &id)| owners[cell as usize] == [id])
        );
        // These are where environment 2 lies in the volume, as environment 1 counts.
        let offsets = grid.environment_offsets(stream)?;
        let (own, other) = (offsets[1].unwrap(), offsets[2].unwrap());
        let beyond: Vec<Coord> =
            cells.iter().map(|cell| [0, 1, 2].map(|axis| cell[axis] + other[axis] - own[axis])).collect();
        let found = grid.locate::<f32>(stream, Particles::new(&beyond).environments(&[1; 2000]))?.0;
        assert_eq!(found.to_vec(stream)?, [-1; 2000]);
    }
    assert_eq!(grid.status(stream)?.sticky, Flags::NONE);
    Ok(())
}

fn an_overflow_keeps_the_offsets(stream: &Stream) -> Outcome {
    let (points, ids) =
        (Buffer::from_slice(stream, &[[5, 5, 5]; 3])?, Buffer::from_slice(stream, &[0, 0, 1])?);
    let particles = || Particles::new(&points).environments(&ids);
    let mut grid =
        CellGrid::from_environments(stream, particles(), 2, &unit().capacity(Capacity::new().voxels(2)))?;
    points.write(stream, &[[-90, 0, 0], [70, 0, 0], [0, 40, 0]])?;
    grid.rebuild_without_waiting(stream, particles())?;
    assert_eq!(grid.status(stream)?.flags, Flags::VOXEL_OVERFLOW);
    check(stream, &grid, [(0, [5; 3]), (1, [5; 3])])?;
    assert_fails!(grid.rebuild(stream, particles()), "capacity is fixed");
    grid.refresh(stream)?;
    check(stream, &grid, [(0, [5; 3]), (1, [5; 3])])
}

fn bad_ids_and_wide_environments_are_flagged(stream: &Stream) -> Outcome {
    let cells = [[i32::MIN, 0, 0], [i32::MAX, 0, 0], [1, i32::MIN, 0], [1, i32::MAX, 0], [i32::MAX, 2, 2]];
    let wide = Particles::new(&cells).environments(&[0, 0, 1, 1, 2]);
    assert_fails!(CellGrid::from_environments(stream, wide.clone(), 3, &unit()), "too wide");
    let mut grid =
        CellGrid::from_environments(stream, Particles::new(&[[0; 3]]).environments(&[0]), 3, &unit())?;
    grid.rebuild_without_waiting(stream, wide)?;
    assert_fails!(grid.counts(stream), "too wide");
    let status = grid.status(stream)?;
    assert_eq!((status.flags, status.skipped), (Flags::UNPLACED | Flags::INVALID_INPUT, 2));
    assert_eq!(
        grid.environment_offsets(stream)?.iter().map(Option::is_some).collect::<Vec<_>>(),
        [false, true, true]
    );
    check(stream, &grid, [(1, cells[2]), (1, cells[3]), (2, cells[4])])?;

    let ids = [-1i64, 3, 0, 1 << 32, 1];
    assert_fails!(grid.rebuild(stream, Particles::new(&cells).environments(&ids)), "point 0 ");
    let status =
        grid.rebuild(stream, Particles::new(Points::new(&cells).skip_invalid()).environments(&ids))?.unwrap();
    assert_eq!((status.flags, status.skipped), (Flags::INVALID_INPUT, 3));
    assert_fails!(grid.rebuild(stream, &cells), "each point needs one");
    assert_fails!(grid.rebuild(stream, Particles::new(&cells).environments(&[0])), "must be 5 integers");
    assert_fails!(CellGrid::from_environments(stream, &cells, 0, &unit()), "not 0");
    let mut plain = CellGrid::from_points(stream, &cells, &unit())?;
    assert_fails!(plain.rebuild(stream, Particles::new(&cells).environments(&[0; 5])), "no environments");
    Ok(())
}

fn a_thousand_environments_take_little_memory(stream: &Stream) -> Outcome {
    let points = cube(&mut Rng::with_seed(5), 1000, 10.0).repeat(1024);
    let ids: Vec<u32> = (0..1024 * 1000).map(|at| at / 1000).collect();
    let grid =
        CellGrid::from_environments(stream, Particles::new(&points).environments(&ids), 1024, &unit())?;
    let one = CellGrid::from_points(stream, &points[..1000], &unit())?.counts(stream)?;
    assert_eq!(grid.counts(stream)?.vertices, 1024 * one.vertices);
    assert!(grid.volume().grid().size_in_bytes() < 32 << 20);
    Ok(())
}
