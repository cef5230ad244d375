//! Locating points, positions, graphs and the view.

use std::collections::HashMap;

use broadleaf_cells::Particles;
use broadleaf_cells::adaptive::{AdaptiveGrid, AdaptiveOptions, Grading, Part, Relation};
use broadleaf_device::{Buffer, Graph, Stream};
use broadleaf_testkit::{Outcome, Rng, assert_fails, cpu_stream, cube, on_both_devices};
use broadleaf_volume::Transform;

use crate::reference::*;

on_both_devices!(points_find_their_cells, queries_replay);

/// Two environments in one place, under a sheared transform.
fn sheared(stream: &Stream, rng: &mut Rng) -> Outcome<AdaptiveGrid> {
    let transform =
        Transform::affine([[0.5, 0.1, 0.0], [0.0, 0.4, 0.0], [0.2, 0.0, 0.6]], [1.0, -0.5, 0.25])?;
    let seeds = random_cells(rng, 4, true);
    let (coords, levels): (Vec<_>, Vec<_>) = seeds.iter().map(|seed| (seed.coord, seed.level)).unzip();
    let ids: Vec<i32> = seeds.iter().map(|_| rng.i32(0..2)).collect();
    let options = AdaptiveOptions::new().grading(Grading::Face).environment_count(2);
    Ok(AdaptiveGrid::from_points(
        stream,
        Particles::new(&coords).environments(&ids),
        &levels,
        4,
        &transform,
        &options,
    )?)
}

fn assert_near(found: [f64; 3], expected: [f64; 3]) {
    assert!((0..3).all(|axis| (found[axis] - expected[axis]).abs() < 1e-4), "{found:?} is not {expected:?}");
}

fn points_find_their_cells(stream: &Stream) -> Outcome {
    let mut rng = Rng::with_seed(5);
    let grid = sheared(stream, &mut rng)?;
    let (cells, transform) = (cells_of(stream, &grid)?, grid.transform());
    let world = |cell: Cell, local: [f64; 3]| {
        let width = f64::from(1 << cell.level);
        transform
            .index_to_world([0, 1, 2].map(|axis| f64::from(cell.coord[axis]) - 0.5 + width * local[axis]))
    };
    for (&cell, middle) in cells.iter().zip(grid.positions::<f64>(stream, Part::Cell)?.to_vec(stream)?) {
        assert_near(middle, world(cell, [0.5; 3]));
    }
    let owners: HashMap<_, _> =
        (0..).zip(&cells).flat_map(|(index, cell)| cell.voxels().map(move |voxel| (voxel, index))).collect();
    let (points, ids) = (cube(&mut rng, 3000, 11.0), (0..3000).map(|_| rng.i32(0..3)).collect::<Vec<_>>());
    let (found, local) = grid.locate::<f64>(stream, Particles::new(&points).environments(&ids))?;
    let (found, local) = (found.to_vec(stream)?, local.to_vec(stream)?);
    for (at, &point) in points.iter().enumerate() {
        assert_eq!(found[at], *owners.get(&(ids[at], transform.voxel_at(point).unwrap())).unwrap_or(&-1));
        match usize::try_from(found[at]) {
            Ok(cell) => assert_near(world(cells[cell], local[at]), point.map(f64::from)),
            Err(_) => assert_eq!(local[at], [0.0; 3]),
        }
    }
    assert!(found.iter().filter(|&&cell| cell >= 0).count() > 100);
    Ok(())
}

fn queries_replay(stream: &Stream) -> Outcome {
    let grid =
        grid_of(stream, &[Cell::new([0; 3], 2), Cell::new([-1, 0, 0], 0)], 3, &AdaptiveOptions::new())?;
    let (points, levels) = (Buffer::<[i32; 3]>::zeros(stream, 2)?, Buffer::from_slice(stream, &[9; 3])?);
    let (cells, local) = (Buffer::zeros(stream, 2)?, Buffer::<[f32; 3]>::zeros(stream, 2)?);
    let step = Graph::capture(stream, |stream| {
        grid.table_into(stream, Relation::CellLevels, &levels)?;
        grid.locate_into(stream, &points, &cells, &local)
    })?;
    points.write(stream, &[[3, 1, 0], [-1, 0, 0]])?;
    step.launch(stream)?;
    assert_eq!((levels.to_vec(stream)?, cells.to_vec(stream)?), (vec![0, 2, 9], vec![1, 0]));
    assert_eq!(local.to_vec(stream)?, [[0.875, 0.375, 0.125], [0.5; 3]]);
    assert_fails!(grid.table_into(stream, Relation::CellCoords, &levels), "room for 1 rows");
    assert_fails!(grid.positions_into(stream, Part::Face, &local), "room for 2 rows");
    assert_fails!(grid.locate_into(stream, &points, &levels, &local), "2 particles");
    Ok(())
}

#[test]
fn the_view_steps_across_each_face() -> Outcome {
    let grid = sheared(&cpu_stream(), &mut Rng::with_seed(6))?;
    let view = grid.view();
    assert!(view.counts().faces > view.counts().boundary_faces);
    for index in 0..view.counts().faces {
        let (face, middle) =
            (view.face(index), view.transform().world_to_index(view.face_position::<f64>(index)));
        for (step, cell) in [(-0.25, Some(face.inner)), (0.25, face.outer)] {
            let mut beside = middle;
            beside[face.side as usize / 2] += if face.side & 1 == 1 { step } else { -step };
            let world = view.transform().index_to_world(beside);
            let found = view.locate(view.environment(face.inner), world);
            assert_eq!(found.map(|(cell, _)| cell), cell);
            found.into_iter().for_each(|(cell, local)| assert_near(view.position(cell, local), world));
        }
    }
    Ok(())
}
