//! Grids in graphs, and when their room runs out.

use broadleaf_device::{Buffer, Graph, Stream};
use broadleaf_neighbors::*;
use broadleaf_testkit::{Outcome, Rng, assert_fails, cube, on_both_devices};

on_both_devices!(
    a_replay_follows_points_groups_and_count,
    lists_that_overflow_in_a_replay_are_empty_and_say_so,
    a_capture_with_more_points_than_room_is_refused,
    rebuilds_of_different_lengths_give_right_answers_or_a_flag
);

fn a_replay_follows_points_groups_and_count(stream: &Stream) -> Outcome {
    let (points, groups) =
        (Buffer::from_slice(stream, &[[0.0f32, 0.0], [0.5, 0.0]])?, Buffer::<i32>::zeros(stream, 2)?);
    let (count, counts) = (Buffer::from_slice(stream, &[2])?, Buffer::zeros(stream, 2)?);
    let cloud = || Cloud::new(&points).groups(&groups).count(&count);
    let mut grid = HashGrid::new(stream, cloud(), &GridOptions::new(1.0))?;
    let step = Graph::capture(stream, |stream| {
        grid.rebuild(stream, cloud())?;
        grid.counts_into(stream, &Query::own(1.0), &counts)
    })?;
    drop(grid);
    points.write(stream, &[[16.0, 0.0], [16.5, 0.0]])?;
    for (given, live, expected) in [([0, 0], 2, 1), ([0, 9], 2, 0), ([9, 9], 2, 1), ([9, 9], 1, 0)] {
        groups.write(stream, &given)?;
        count.write(stream, &[live])?;
        step.launch(stream)?;
        assert_eq!(counts.to_vec(stream)?, [expected; 2]);
    }
    Ok(())
}

fn lists_that_overflow_in_a_replay_are_empty_and_say_so(stream: &Stream) -> Outcome {
    let points = Buffer::<[f64; 2]>::zeros(stream, 3)?;
    let mut grid = HashGrid::new(stream, &points, &GridOptions::new(1.0))?;
    let mut lists =
        NeighborLists::new(stream, 3, &ListOptions::new().capacity(3).distances(Distances::Single))?;
    let step = Graph::capture(stream, |stream| {
        grid.rebuild(stream, &points)?;
        grid.lists(stream, &Query::own(1.0), &mut lists)
    })?;
    for (x, offsets) in [(0.0, [0; 4]), (5.0, [0, 1, 1, 2])] {
        points.write(stream, &[[0.0, 0.0], [x, 0.0], [0.5, 0.0]])?;
        step.launch(stream)?;
        assert_eq!(lists.offsets().to_vec(stream)?, offsets);
    }
    let status = lists.status(stream)?;
    assert_eq!((status.overflowed, status.ever_overflowed, status.peak), (false, true, 6));
    lists.reserve(stream, 7)?;
    assert_eq!((lists.indices().get(stream, 0)?, lists.distances::<f32>()?.get(stream, 1)?), (2, 0.5));
    assert_fails!(step.launch(stream), "stale");
    Ok(())
}

fn a_capture_with_more_points_than_room_is_refused(stream: &Stream) -> Outcome {
    let many = Buffer::from_slice(stream, &cube(&mut Rng::with_seed(1), 100_000, 40.0))?;
    let (few, query) = (many.range(0..2500)?, Query::own(1.0));
    let direct =
        HashGrid::new(stream, &many, &GridOptions::new(1.0))?.counts(stream, &query)?.to_vec(stream)?;
    for capacity in [0, 100_000] {
        let mut grid = HashGrid::new(stream, &few, &GridOptions::new(1.0).capacity(capacity))?;
        match Graph::capture(stream, |stream| {
            grid.rebuild(stream, &few).and_then(|()| grid.rebuild(stream, &many))
        }) {
            Ok(step) => step.launch(stream)?,
            Err(error) => {
                assert!(capacity == 0 && error.to_string().contains("100000 points, and room for 2500"));
                grid.rebuild(stream, &many)?;
            }
        }
        assert!(grid.counts(stream, &query)?.to_vec(stream)? == direct);
    }
    Ok(())
}

fn rebuilds_of_different_lengths_give_right_answers_or_a_flag(stream: &Stream) -> Outcome {
    let row = |len: u8| {
        Buffer::from_slice(stream, &(0..len).map(|at| [f32::from(at), 0.0, 0.0]).collect::<Vec<_>>())
    };
    let (long, short, own) = (row(5)?, row(3)?, Query::own(1.0));
    let (mut grid, many, few) = (
        HashGrid::new(stream, &long, &GridOptions::new(1.0))?,
        Buffer::zeros(stream, 5)?,
        Buffer::zeros(stream, 3)?,
    );
    let rebuild = Graph::capture(stream, |stream| grid.rebuild(stream, &long))?;
    let count_many = Graph::capture(stream, |stream| grid.counts_into(stream, &own, &many))?;
    grid.rebuild(stream, &short)?;
    let count_few = Graph::capture(stream, |stream| grid.counts_into(stream, &own, &few))?;

    count_many.launch(stream)?;
    count_few.launch(stream)?;
    assert_eq!((many.to_vec(stream)?, few.to_vec(stream)?), (vec![1, 2, 1, 0, 0], vec![1, 2, 1]));
    assert!(!grid.status(stream)?.ever_lacked_rows);

    rebuild.launch(stream)?;
    assert_eq!(grid.counts(stream, &own)?.to_vec(stream)?, [1, 2, 2, 2, 1]);
    assert_eq!((grid.order(stream)?.len(), grid.points(stream)?.len()), (5, 5));
    assert_fails!(grid.counts_into(stream, &own, &few), "must have 5 items");
    count_few.launch(stream)?;
    assert_eq!((few.to_vec(stream)?, grid.status(stream)?.ever_lacked_rows), (vec![0; 3], true));
    grid.reset_status(stream)?;
    assert!(!grid.status(stream)?.ever_lacked_rows);

    let (mut lists, none) =
        (NeighborLists::new(stream, 0, &ListOptions::new())?, Buffer::<u32>::zeros(stream, 0)?);
    for kind in 0..4 {
        grid.rebuild(stream, &row(0)?)?;
        grid.reset_status(stream)?;
        let query = Graph::capture(stream, |stream| match kind {
            0 => grid.counts_into(stream, &own, &none),
            1 => grid.lists(stream, &own, &mut lists),
            2 => grid.nearest_into::<f32>(stream, &own, 1, &none.cast()?, &none.cast()?),
            _ => grid.order_into(stream, &none),
        })?;
        query.launch(stream)?;
        assert!(!grid.status(stream)?.ever_lacked_rows);
        rebuild.launch(stream)?;
        query.launch(stream)?;
        assert!(grid.status(stream)?.ever_lacked_rows, "query {kind}");
    }
    Ok(())
}
