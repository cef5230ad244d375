//! Grids, against brute force and on inputs that have broken other libraries.

use broadleaf_device::{Buffer, Graph, Stream};
use broadleaf_neighbors::*;
use broadleaf_testkit::{Outcome, Rng, assert_fails, cpu_stream, cube, on_both_devices, usual_or_sanitized};

on_both_devices!(
    every_query_matches_brute_force,
    many_queries_have_the_answers_that_they_have_alone,
    rounding_to_f32_decides_no_distance,
    lists_of_any_length_are_sorted,
    small_cases_have_their_known_answers,
    a_large_cloud_agrees_with_the_cpu,
    bad_input_is_named_or_skipped,
    a_grid_beyond_the_cache_is_whole,
    the_nearest_of_piles_and_distant_clusters_are_exact,
);

struct Sample {
    points: Vec<[f64; 3]>,
    groups: Vec<i32>,
    mask: Vec<bool>,
}

impl Sample {
    /// On a lattice of eighths, so that many distances are exactly a radius, in two far clusters.
    fn new(rng: &mut Rng, count: usize, is_flat: bool) -> Self {
        let snap = |[x, y, z]: [f32; 3], far: f32| {
            [x + far, y, if is_flat { 0.0 } else { z }].map(|c| f64::from((8.0 * c).round() / 8.0))
        };
        let points = cube(rng, count, 4.0)
            .into_iter()
            .enumerate()
            .map(|(at, point)| snap(point, if at % 5 == 0 { -1e6 } else { 0.0 }))
            .collect();
        Self {
            points,
            groups: (0..count).map(|_| rng.choice([i32::MIN, 0, 0, 7]).unwrap()).collect(),
            mask: (0..count).map(|_| rng.u8(..9) > 0).collect(),
        }
    }

    /// The points in the given precision and dimension, for the length of `work`.
    fn as_cloud<T>(&self, round: usize, work: impl FnOnce(Cloud<'_>) -> T) -> T {
        let single: Vec<_> = self.points.iter().map(|point| point.map(|c| c as f32)).collect();
        let flat: Vec<_> = single.iter().map(|&[x, y, _]| [x, y]).collect();
        let cloud = [Cloud::new(&single), Cloud::new(&self.points), Cloud::new(&flat)][round % 3]
            .clone()
            .mask(&self.mask);
        work(if round % 2 == 1 { cloud.groups(&self.groups) } else { cloud })
    }
}

fn assert_answers(
    stream: &Stream,
    grid: &HashGrid,
    query: &Query<'_>,
    expected: &[Vec<(u32, f64)>],
) -> Outcome {
    let counts: Vec<_> = expected.iter().map(|list| list.len() as u32).collect();
    assert_eq!(grid.counts(stream, query)?.to_vec(stream)?, counts);

    let mut lists = NeighborLists::new(stream, 0, &ListOptions::new().sorted().distances(Distances::Double))?;
    grid.lists(stream, query, &mut lists)?;
    let (used, (indices, distances)): (_, (Vec<_>, Vec<_>)) =
        (0..lists.stored(stream)?, expected.concat().into_iter().unzip());
    assert!(lists.offsets().to_vec(stream)?.windows(2).map(|pair| pair[1] - pair[0]).eq(counts));
    assert!(
        lists.indices().range(used.clone())?.to_vec(stream)? == indices
            && lists.distances::<f64>()?.range(used)?.to_vec(stream)? == distances
    );

    let (indices, distances) = grid.nearest::<f32>(stream, query, 5)?;
    let nearest = expected.iter().flat_map(|list| {
        let mut list = list.clone();
        list.sort_by(|a, b| a.1.total_cmp(&b.1));
        list.into_iter()
            .map(|(index, distance)| (index as i32, distance as f32))
            .chain([(-1, f32::INFINITY); 5])
            .take(5)
    });
    assert!(indices.to_vec(stream)?.into_iter().zip(distances.to_vec(stream)?).eq(nearest));
    Ok(())
}

fn every_query_matches_brute_force(stream: &Stream) -> Outcome {
    let mut rng = Rng::with_seed(0);
    for round in usual_or_sanitized(Vec::from_iter(0..12), vec![1, 3, 4, 9]) {
        let periods = if round < 6 {
            [0.0; 3]
        } else {
            [[4.0, 2.5, 0.5], [3.0, 0.0, 1.25], [0.75, 4.0, 0.0]][round % 3]
        };
        let (own, others) = (
            Sample::new(&mut rng, [500, 2, 700, 0, 300][round % 5], round % 3 == 2),
            Sample::new(&mut rng, 60, round % 3 == 2),
        );
        let grid = own.as_cloud(round, |cloud| {
            HashGrid::new(stream, cloud, &GridOptions::new(0.625).periodic(periods))
        })?;
        grid.validate(stream)?;
        let mut order = grid.order(stream)?.to_vec(stream)?;
        order.sort_unstable();
        assert!(order.into_iter().eq(0..own.points.len() as u32));
        for radius in usual_or_sanitized(vec![0.0, 0.625, 0.9, 1.5, f64::INFINITY], vec![0.625, 1.5]) {
            println!("round {round}, radius {radius}");
            let plain = |from: &Sample, is_own: bool| -> Vec<Vec<(u32, f64)>> {
                let distance = |a: usize, b: usize| {
                    let gaps = [0, 1, 2]
                        .map(|axis| ((from.points[a][axis] - own.points[b][axis]).abs(), periods[axis]));
                    gaps.map(
                        |(gap, period)| {
                            if period > 0.0 { (gap % period).min(period - gap % period) } else { gap }
                        },
                    )
                    .iter()
                    .map(|gap| gap * gap)
                    .sum::<f64>()
                    .sqrt()
                };
                let sees = |a: usize, b: usize| {
                    from.mask[a]
                        && own.mask[b]
                        && !(is_own && a == b)
                        && (round % 2 == 0 || from.groups[a] == own.groups[b])
                };
                let list = |a| {
                    (0..own.points.len())
                        .filter(|&b| sees(a, b) && distance(a, b) <= radius)
                        .map(|b| (b as u32, distance(a, b)))
                        .collect()
                };
                (0..from.points.len()).map(list).collect()
            };
            let within = plain(&own, true);
            assert_answers(stream, &grid, &Query::own(radius), &within)?;
            others.as_cloud(round, |cloud| {
                assert_answers(stream, &grid, &Query::at(cloud, radius), &plain(&others, false))
            })?;
            let mut pairs = PairList::new(stream)?;
            grid.pairs(stream, radius, &mut pairs)?;
            pairs.sort(stream)?;
            let expected = (0..)
                .zip(&within)
                .flat_map(|(a, list)| list.iter().map(move |&(b, _)| [a, b]))
                .filter(|[a, b]| a < b);
            assert!(pairs.to_vec(stream)?.into_iter().eq(expected.clone()));
            grid.sorted_pairs(stream, radius, &mut pairs)?;
            assert!(pairs.to_vec(stream)?.into_iter().eq(expected));
        }
    }
    Ok(())
}

/// So many are sorted by cell first.
fn many_queries_have_the_answers_that_they_have_alone(stream: &Stream) -> Outcome {
    let mut rng = Rng::with_seed(1);
    for round in 0..6 {
        let options = GridOptions::new(0.25).periodic([if round < 4 { 0.0 } else { 4.0 }, 0.0, 0.0]);
        let grid = Sample::new(&mut rng, 900, round % 3 == 2)
            .as_cloud(round, |own| HashGrid::new(stream, own, &options))?;
        let (few, mut lists) = (Sample::new(&mut rng, 500, round % 3 == 2), ListOptions::new().sorted());
        lists = lists.distances(Distances::Double);
        let mut lists = NeighborLists::new(stream, 0, &lists)?;
        few.as_cloud(round, |at| grid.lists(stream, &Query::at(at, 0.25), &mut lists))?;
        let used = 0..lists.stored(stream)?;
        let items: Vec<_> = lists
            .indices()
            .range(used.clone())?
            .to_vec(stream)?
            .into_iter()
            .zip(lists.distances::<f64>()?.range(used)?.to_vec(stream)?)
            .collect();
        let offsets = lists.offsets().to_vec(stream)?;
        let alone = offsets.windows(2).map(|ends| items[ends[0] as usize..ends[1] as usize].to_vec());
        let many = Sample {
            points: few.points.repeat(70),
            groups: few.groups.repeat(70),
            mask: few.mask.repeat(70),
        };
        let expected: Vec<_> = alone.cycle().take(35_000).collect();
        many.as_cloud(round, |at| assert_answers(stream, &grid, &Query::at(at, 0.25), &expected))?;
    }

    let mut points = cube(&mut rng, 40_000, 20.0);
    let (grid, mut lists) = (
        HashGrid::new(stream, &points, &GridOptions::new(1.0))?,
        NeighborLists::new(stream, 0, &ListOptions::new())?,
    );
    let (expected, counts) =
        (grid.counts(stream, &Query::own(1.0))?.to_vec(stream)?, Buffer::zeros(stream, 40_000)?);
    let (at, live) = (Buffer::from_slice(stream, &points)?, Buffer::from_slice(stream, &[30_000])?);
    let query = Query::at(Cloud::new(&at).count(&live), 1.0);
    Graph::capture(stream, |stream| grid.counts_into(stream, &query, &counts))?.launch(stream)?;
    let with_itself = (0..40_000).map(|point| if point < 30_000 { expected[point] + 1 } else { 0 });
    assert!(counts.to_vec(stream)?.into_iter().eq(with_itself));
    points[777][1] = f32::NAN;
    assert_fails!(grid.lists(stream, &Query::at(&points, 1.0), &mut lists), "777");
    Ok(())
}

/// Each point has one partner just inside the radius and one just outside, by far less than `f32` resolves there.
fn rounding_to_f32_decides_no_distance(stream: &Stream) -> Outcome {
    for (offset, spacing, period) in
        [(5.4e6, 4.0, 0.0), (0.0, 1e5, 0.0), (-3e3, 4.0, 400.0), (5.4e6, 4.0, 400.0)]
    {
        let triple = |at: u32| {
            let [x, y] = [at % 100, at / 100].map(|step| offset + spacing * f64::from(step) + 0.123_456_789);
            [[x, y, 0.0], [x - (1.0 - 1e-8), y, 0.0], [x + (1.0 + 1e-8), y, 0.0]]
        };
        let points: Vec<_> = (0..2000).flat_map(triple).collect();
        let grid = HashGrid::new(stream, &points, &GridOptions::new(1.0).periodic([period; 3]))?;
        assert!(grid.counts(stream, &Query::own(1.0))?.to_vec(stream)? == [1, 1, 0].repeat(2000));
    }
    Ok(())
}

fn lists_of_any_length_are_sorted(stream: &Stream) -> Outcome {
    let points: Vec<_> = (0..3000).map(|at| [(at * 1237 % 3000) as f32, 0.0]).collect();
    let grid = HashGrid::new(stream, &points, &GridOptions::new(500.0))?;
    let queries: Vec<_> = (0..100).map(|at| [31.0 * at as f32 - 2600.0, 0.0]).collect();
    let within = |[x, _]: [f32; 2]| {
        (0..)
            .zip(&points)
            .map(|(index, point)| (index, f64::from((point[0] - x).abs())))
            .filter(|item| item.1 <= 2600.0)
            .collect()
    };
    assert_answers(
        stream,
        &grid,
        &Query::at(&queries, 2600.0),
        &queries.iter().copied().map(within).collect::<Vec<_>>(),
    )
}

fn small_cases_have_their_known_answers(stream: &Stream) -> Outcome {
    let counts = |grid: &HashGrid, query: Query<'_>| -> Outcome<Vec<u32>> {
        Ok(grid.counts(stream, &query)?.to_vec(stream)?)
    };
    let unit = GridOptions::new(1.0);
    assert_eq!(
        counts(&HashGrid::new(stream, &[[-0.3f32, 0.0, 0.0]], &unit)?, Query::at(&[[0.2, 0.0, 0.0]], 0.6))?,
        [1]
    );

    let centres: Vec<_> =
        (0..1000).map(|at| [at % 10, at / 10 % 10, at / 100].map(|c| 0.05 + 0.1 * c as f32)).collect();
    let periodic = HashGrid::new(stream, &centres, &GridOptions::new(0.11).periodic([1.0; 3]))?;
    assert_eq!(counts(&periodic, Query::own(0.11))?, [6; 1000]);

    let grouped = HashGrid::new(stream, Cloud::new(&[[0.0; 3]; 4]).groups(&[0, 2, i32::MAX, 2]), &unit)?;
    assert_eq!(
        counts(&grouped, Query::at(Cloud::new(&[[0.0; 3]; 4]).groups(&[0, 1, 2, i32::MAX]), 1.0))?,
        [1, 0, 2, 1]
    );

    // In `f32` the first two seem exactly 1 apart.
    let close =
        HashGrid::new(stream, &[[0.0f32, 0.0], [1.0, 1e-5], [-1.0, 0.0], [1e30, 1e30], [1e30, 1e30]], &unit)?;
    assert_eq!(counts(&close, Query::own(1.0))?, [1, 0, 1, 1, 1]);
    Ok(())
}

fn a_large_cloud_agrees_with_the_cpu(stream: &Stream) -> Outcome {
    let (points, cpu) = (cube(&mut Rng::with_seed(2), 150_000, 27.0), cpu_stream());
    let (grid, mut pairs) =
        (HashGrid::new(stream, &points, &GridOptions::new(1.0))?, PairList::counting(stream)?);
    grid.validate(stream)?;
    let counts = grid.counts(stream, &Query::own(1.0))?.to_vec(stream)?;
    // Other cells and the other precision take the other paths.
    let doubles: Vec<_> = points.iter().map(|point| point.map(f64::from)).collect();
    assert!(
        counts
            == HashGrid::new(&cpu, &doubles, &GridOptions::new(0.9))?
                .counts(&cpu, &Query::own(1.0))?
                .to_vec(&cpu)?
    );
    grid.pairs(stream, 1.0, &mut pairs)?;
    assert_eq!(2 * pairs.status(stream)?.found, counts.iter().map(|&count| u64::from(count)).sum());
    Ok(())
}

fn a_grid_beyond_the_cache_is_whole(stream: &Stream) -> Outcome {
    let mut points = cube(&mut Rng::with_seed(3), 2_200_000, 300.0);
    points[..10_000].fill([1.0; 3]);
    points[100_000..400_000].fill([2.0; 3]);
    points[60_000][1] = f32::NAN;
    let doubles: Vec<_> = points.iter().map(|point| point.map(f64::from)).collect();
    let groups: Vec<_> = (0..points.len() as i32).map(|at| at % 3 - 1).collect();
    for has_groups in [false, true] {
        let cloud = || {
            if has_groups { Cloud::new(&doubles).groups(&groups) } else { Cloud::new(&points) }.skip_invalid()
        };
        let options = GridOptions::new(1.0).periodic([0.0, if has_groups { 90.0 } else { 0.0 }, 0.0]);
        let mut grid = HashGrid::new(stream, cloud(), &options)?;
        for count in [70, 2_150_000] {
            grid.rebuild(stream, cloud().count(&[count]))?;
            grid.validate(stream)?;
            assert_eq!(grid.status(stream)?.skipped, u32::from(count > 60_000));
            let expected = (0..).zip(&doubles).map(|(at, &point)| {
                (at < count && at != 60_000).then_some((point, if has_groups { at % 3 - 1 } else { 0 }))
            });
            assert!(grid.points(stream)?.into_iter().eq(expected));
        }
    }
    Ok(())
}

fn bad_input_is_named_or_skipped(stream: &Stream) -> Outcome {
    let (points, unit) = ([[0.0f32, 0.0], [f32::NAN, 0.0], [0.0, 0.5], [0.0, 0.0]], GridOptions::new(1.0));
    let cloud = Cloud::new(&points).groups(&[0, 0, 0, 1i64 << 32]);
    assert_fails!(HashGrid::new(stream, cloud.clone(), &unit), "point 1 is not finite");
    let mut grid = HashGrid::new(stream, cloud.skip_invalid(), &unit)?;
    assert_eq!(
        (grid.status(stream)?.skipped, grid.counts(stream, &Query::own(1.0))?.to_vec(stream)?),
        (2, vec![1, 0, 1, 0])
    );
    assert_fails!(grid.rebuild(stream, &points), "both have groups");
    assert_fails!(grid.rebuild(stream, Cloud::new(&[[0.0f64; 2]]).groups(&[0])), "would be rounded");
    assert_fails!(grid.counts(stream, &Query::at(&[[0.0; 3]], 1.0)), "the grid is 2D");
    assert_fails!(grid.counts(stream, &Query::own(f64::NAN)), "radius");
    assert_fails!(grid.nearest::<f32>(stream, &Query::own(1.0), 0), "at least 1");
    assert_fails!(HashGrid::new(stream, &points, &GridOptions::new(0.0)), "cell size");
    assert_fails!(HashGrid::new(stream, &points, &unit.periodic([1.0; 3])), "along z");
    Ok(())
}

#[test]
fn a_set_answers_after_its_grids_are_gone() -> Outcome {
    let stream = cpu_stream();
    let grids = [1, 2]
        .map(|count| HashGrid::new(&stream, &vec![[0.5f32; 3]; count], &GridOptions::new(1.0)).unwrap());
    let set = HashGridSet::new(&stream, &grids.each_ref())?;
    drop(grids);
    let mut found = Vec::new();
    for grid in 0..2 {
        set.view()
            .get(grid)
            .for_each_neighbor([0.5, 0.5, 0.0], 0.5, 0, |neighbor| found.push((grid, neighbor.offset)));
    }
    assert_eq!(found, [0, 1, 1].map(|grid| (grid, [0.0, 0.0, 0.5])));
    Ok(())
}

fn the_nearest_of_piles_and_distant_clusters_are_exact(stream: &Stream) -> Outcome {
    let mut rng = Rng::with_seed(9);
    let mut points: Vec<_> =
        cube(&mut rng, 3000, 1.0).into_iter().map(|point| point.map(f64::from)).collect();
    for (index, point) in points.iter_mut().enumerate() {
        *point = [*point, [0.1; 3], point.map(|c| c + 1e7), [point[0], 0.0, 0.0]][index % 4];
    }
    let mut grid = HashGrid::new(stream, &points[..7], &GridOptions::new(1e-3))?;
    grid.nearest::<f64>(stream, &Query::own(f64::INFINITY), 3)?;
    grid.rebuild(stream, &points)?;
    let others = [[0.1; 3], [0.1, 0.1, 0.1001], [1e7; 3], [-4e9, 3.0, 1e5], [5e6; 3]];
    for (k, are_own) in [(3, true), (3, false), (40, true), (2500, false), (3005, false)]
        .into_iter()
        .take(usual_or_sanitized(5, 3))
    {
        let query = if are_own { Query::own(f64::INFINITY) } else { Query::at(&others, f64::INFINITY) };
        let found = grid.nearest::<f64>(stream, &query, k as u32)?.0.to_vec(stream)?;
        for (row, centre) in if are_own { &points[..200] } else { &others }.iter().enumerate() {
            let squared = |index: &i32| {
                (0..3).map(|axis| (points[*index as usize][axis] - centre[axis]).powi(2)).sum::<f64>()
            };
            let mut expected: Vec<_> = (0..3000).filter(|&index| !are_own || index != row as i32).collect();
            expected.sort_by(|a, b| squared(a).total_cmp(&squared(b)));
            expected.resize(k, -1);
            assert!(found[row * k..][..k] == expected, "row {row} of {k}");
        }
    }
    Ok(())
}
