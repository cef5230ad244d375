//! Locating and binning.

use broadleaf_cells::{CellGrid, Entity};
use broadleaf_device::Stream;
use broadleaf_testkit::{Outcome, Rng, cube, on_both_devices};
use broadleaf_volume::{Capacity, Points, Transform, Volume, VolumeOptions};

use crate::reference::build;

on_both_devices!(local_coordinates_give_the_point_back, bins_are_a_stable_sort);

fn local_coordinates_give_the_point_back(stream: &Stream) -> Outcome {
    let transform = Transform::affine([[0.5, 0.1, 0.0], [0.0, 0.7, 0.2], [0.1, 0.0, 0.3]], [1.0, -2.0, 3.0])?;
    let points = cube(&mut Rng::with_seed(2), 2000, 10.0);
    let volume = Volume::from_points(stream, &points, &VolumeOptions::new(transform))?;
    let grid = CellGrid::new(stream, &volume, Capacity::new())?;
    let (cells, local) = grid.locate::<f64>(stream, &points)?;
    let (cells, middles) =
        (cells.to_vec(stream)?, grid.positions::<f32>(stream, Entity::Cell)?.to_vec(stream)?);
    assert_eq!(cells, volume.index_of(stream, &points)?.to_vec(stream)?);
    for ((point, cell), local) in points.iter().zip(cells).zip(local.to_vec(stream)?) {
        assert!(local.iter().all(|c| (0.0..=1.0).contains(c)));
        for (axis, row) in transform.matrix().iter().enumerate() {
            let from_middle: f64 = row.iter().zip(local).map(|(entry, c)| entry * (c - 0.5)).sum();
            assert!((f64::from(point[axis] - middles[cell as usize][axis]) - from_middle).abs() < 1e-5);
        }
    }
    Ok(())
}

fn bins_are_a_stable_sort(stream: &Stream) -> Outcome {
    let mut rng = Rng::with_seed(3);
    let (volume, mut grid) = build(stream, &cube(&mut rng, 3000, 14.0))?;
    for count in [0, 100, 20_000, 7] {
        let mut points = cube(&mut rng, count, 16.0);
        points.iter_mut().step_by(50).for_each(|point| point[1] = f32::NAN);
        let mask: Vec<bool> = (0..count).map(|at| at % 7 != 3).collect();
        let points = Points::new(&points).mask(&mask);
        let cells = volume.index_of(stream, points.clone())?.to_vec(stream)?;
        let mut order: Vec<i32> = (0..count as i32).collect();
        order.sort_by_key(|&point| cells[point as usize] as u32);
        let before = |cell| order.partition_point(|&point| (cells[point as usize] as u32) < cell) as i32;
        let offsets: Vec<i32> = (0..=grid.counts(stream)?.cells).map(before).collect();
        let bins = grid.bin(stream, points)?;
        assert_eq!((bins.offsets.to_vec(stream)?, bins.order.to_vec(stream)?), (offsets, order));
    }
    Ok(())
}
