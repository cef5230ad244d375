//! Tilted cells and their images.

use broadleaf_device::Stream;
use broadleaf_neighbors::*;
use broadleaf_testkit::{Outcome, Rng, assert_fails, cube, on_both_devices};

on_both_devices!(tilted_cells_give_the_images_of_plain_loops);

fn tilted_cells_give_the_images_of_plain_loops(stream: &Stream) -> Outcome {
    let cells = [
        [[5.0, 0.0, 0.0], [7.5, 4.0, 0.0], [-1.0, 2.0, 4.5]],
        [[0.0, 0.9, 0.9], [0.9, 0.0, 0.9], [0.9, 0.9, 0.0]],
        [[3.0, 1.0, 0.5], [0.0; 3], [0.5, -1.0, 2.0]],
        [[0.0; 3]; 3],
    ];
    let (mut rng, radius) = (Rng::with_seed(8), 1.7);
    let points: Vec<_> = cube(&mut rng, 120, 4.0).into_iter().map(|point| point.map(f64::from)).collect();
    let groups: Vec<_> = (0..120).map(|point| [0, 0, 1, 2, 2, 3][point % 6]).collect();
    let (mut expected, mut nearest) = (Vec::new(), vec![Vec::new(); 120]);
    for [i, j] in broadleaf_testkit::all_pairs(120, 120, |i, j| groups[i] == groups[j]) {
        let (cell, mut least) = (cells[groups[i as usize]], f64::INFINITY);
        for shift in (0..17i32.pow(3)).map(|at| [at / 289 - 8, at / 17 % 17 - 8, at % 17 - 8]) {
            let along = |axis: usize| {
                (0..3).fold(points[j as usize][axis] - points[i as usize][axis], |sum, row| {
                    sum + f64::from(shift[row]) * cell[row][axis]
                })
            };
            let distance = along(0).hypot(along(1)).hypot(along(2));
            least = least.min(distance);
            let is_periodic = (0..3).all(|row| shift[row] == 0 || cell[row] != [0.0; 3]);
            if distance <= radius && is_periodic && (i, [0; 3]) < (j, if i == j { shift } else { [1; 3] }) {
                expected.push(([i, j], shift));
            }
        }
        nearest[i as usize].extend((i != j).then_some((least, j as i32)));
    }
    nearest.iter_mut().for_each(|list| list.sort_by(|a, b| a.0.total_cmp(&b.0)));
    let (groups, mut found) =
        (groups.iter().map(|&group| group as i32).collect::<Vec<_>>(), ImagePairs::new(stream, None)?);
    for cell_size in [0.3, 1.7, 10.0] {
        let options = GridOptions::new(cell_size).periods(Periods::CellOfEachGroup(cells.to_vec()));
        let grid = HashGrid::new(stream, Cloud::new(&points).groups(&groups), &options)?;
        grid.validate(stream)?;
        for sorts in [false, true] {
            (if sorts { HashGrid::sorted_image_pairs } else { HashGrid::image_pairs })(
                &grid, stream, radius, &mut found,
            )?;
            let used = 0..found.stored(stream)?;
            let (pairs, shifts) = (
                found.pairs().range(used.clone())?.to_vec(stream)?,
                found.shifts().range(used)?.to_vec(stream)?,
            );
            let mut images: Vec<_> = pairs.into_iter().zip(shifts).collect();
            if !sorts {
                images.sort_unstable();
            }
            assert!(
                images == expected,
                "{} and not {} in cells of {cell_size}",
                images.len(),
                expected.len()
            );
        }
        for radius in [0.5, radius, 2.6] {
            let counts =
                nearest.iter().map(|list| list.iter().filter(|near| near.0 <= radius).count() as u32);
            assert_eq!(grid.counts(stream, &Query::own(radius))?.to_vec(stream)?, counts.collect::<Vec<_>>());
        }
        let indices = grid.nearest::<f64>(stream, &Query::own(f64::INFINITY), 19)?.0.to_vec(stream)?;
        assert!(indices.into_iter().eq(nearest.iter().flat_map(|list| list[..19].iter().map(|near| near.1))));
        assert_fails!(grid.image_pairs(stream, f64::INFINITY, &mut found), "more periods");
    }
    let flat = [[1.0, 2.0, 3.0], [2.0, 4.0, 6.0], [0.0, 0.0, 1.0]];
    assert_fails!(
        HashGrid::new(stream, &points, &GridOptions::new(1.0).periods(Periods::Cell(flat))),
        "cell 0 is singular"
    );
    let too_few = GridOptions::new(1.0).periods(Periods::CellOfEachGroup(cells[..3].to_vec()));
    assert_fails!(HashGrid::new(stream, Cloud::new(&points).groups(&groups), &too_few), "point 5 ");
    Ok(())
}
