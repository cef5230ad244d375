//! Counts and connectivity.

use broadleaf_cells::{CellCounts, CellGrid, Relation};
use broadleaf_device::{Buffer, Stream};
use broadleaf_testkit::{Outcome, Rng, assert_fails, cube, on_both_devices};
use broadleaf_volume::{Capacity, Contents, Coord, Flags, Transform, Volume, VolumeOptions};

use crate::reference::{build, check, voxels};

on_both_devices!(known_counts, clouds_match_brute_force, the_ends_of_the_range, bad_input_is_refused);

fn known_counts(stream: &Stream) -> Outcome {
    let solid = |n: i32| (0..n * n * n).map(|at| [at / n / n, at / n % n, at % n]).collect();
    let cases: [(Vec<Coord>, _); 6] = [
        (vec![], [0; 4]),
        (solid(1), [8, 12, 6, 6]),
        (vec![[0, 0, 0], [1, 0, 0]], [12, 20, 11, 10]),
        (solid(2), [27, 54, 36, 24]),
        (vec![[0, 0, 0], [1 << 20, 0, 0]], [16, 24, 12, 12]),
        (solid(32), [33 * 33 * 33, 3 * 32 * 33 * 33, 3 * 32 * 32 * 33, 6 * 32 * 32]),
    ];
    for (coords, [vertices, edges, faces, boundary_faces]) in cases {
        let (volume, grid) = build(stream, &coords)?;
        let cells = coords.len() as u32;
        assert_eq!(grid.counts(stream)?, CellCounts { cells, vertices, edges, faces, boundary_faces });
        check(stream, &grid, &voxels(stream, &volume)?)?;
    }
    Ok(())
}

fn clouds_match_brute_force(stream: &Stream) -> Outcome {
    let (mut rng, (mut volume, mut grid)) = (Rng::with_seed(1), build(stream, &[[0, 0, 0]])?);
    // One grid for all, so that it grows, and meets the links that earlier clouds left.
    for (count, side) in [(3000, 20.0), (4000, 300.0), (0, 1.0), (60, 9000.0), (6000, 40.0), (500, 18.0)] {
        grid.rebuild(stream, &mut volume, &cube(&mut rng, count, side))?;
        check(stream, &grid, &voxels(stream, &volume)?)?;
    }
    assert_eq!(grid.status(stream)?.sticky, Flags::NONE);
    Ok(())
}

fn the_ends_of_the_range(stream: &Stream) -> Outcome {
    let (mut volume, mut grid) =
        build(stream, &[[i32::MIN; 3], [i32::MAX - 1, i32::MIN, i32::MIN], [4095; 3]])?;
    check(stream, &grid, &voxels(stream, &volume)?)?;
    for last in [[i32::MAX, 0, 0], [0, i32::MAX, 0], [0, 0, i32::MAX]] {
        assert_fails!(grid.rebuild(stream, &mut volume, &[[0; 3], last]), "corners are out of range");
        assert_eq!(grid.status(stream)?.flags, Flags::INVALID_INPUT);
        check(stream, &grid, &[])?;
        assert_eq!(grid.locate::<f32>(stream, &[[0; 3]])?.0.to_vec(stream)?, [-1]);
    }
    grid.rebuild(stream, &mut volume, &[[7; 3]])?;
    check(stream, &grid, &[[7; 3]])
}

fn bad_input_is_refused(stream: &Stream) -> Outcome {
    let (volume, mut grid) = build(stream, &[[0, 0, 0]])?;
    let options = VolumeOptions::new(Transform::uniform(2.0)?);
    let coarser = Volume::from_points(stream, &[[0; 3]], &options)?;
    assert_fails!(grid.refresh(stream, &coarser), "the cell grid has");
    let tiles = Volume::from_points(stream, &[[0; 3]], &options.contents(Contents::tiles()))?;
    assert_fails!(CellGrid::new(stream, &tiles, Capacity::new()), "OnIndex");
    assert_fails!(CellGrid::new(stream, &volume, Capacity::new().voxels(7)), "needs at least 8");
    assert_fails!(
        grid.list_into(stream, Relation::FaceCells, &Buffer::zeros(stream, 10)?),
        "room for 5 faces"
    );
    assert_fails!(grid.locate::<f32>(stream, &[[0.0f32; 2]]), "3 columns");
    check(stream, &grid, &[[0; 3]])
}
