//! Convolution, pooling, sampling and rays against plain loops.

use std::collections::{HashMap, HashSet};

use broadleaf_device::{Buffer, Graph, Stream};
use broadleaf_sampling::learning::{
    Basis, Features, KernelMap, Number, Pooling, RayBundle, RayLists, Sampler, Window, bf16, expect_version,
    f16, note_version,
};
use broadleaf_testkit::{Outcome, assert_fails, on_both_devices};
use broadleaf_volume::{Coord, Flags, Operation, Transform, Volume, VolumeOptions};
use fastrand::Rng;

fn cloud(seed: u64) -> Vec<Coord> {
    let mut random = Rng::with_seed(seed);
    (0..400).map(|_| [0; 3].map(|_| random.i32(-5..5))).collect()
}

fn options() -> Outcome<VolumeOptions> {
    Ok(VolumeOptions::new(Transform::uniform(1.0)?))
}

/// Small whole numbers, whose products and sums every type holds exactly.
fn integers(count: usize, seed: u64) -> Vec<f64> {
    let mut random = Rng::with_seed(seed);
    (0..count).map(|_| if random.u8(..4) == 0 { random.i32(-1..=1).into() } else { 0.0 }).collect()
}

fn features<T: Number>(
    stream: &Stream,
    numbers: &[f64],
    channels: usize,
    convert: fn(f64) -> T,
) -> Outcome<(Buffer<T>, Features)> {
    let buffer = Buffer::from_slice(stream, &numbers.iter().copied().map(convert).collect::<Vec<_>>())?;
    Ok((buffer.clone(), Features::new(&buffer, channels)?))
}

/// Each coarse voxel, tap and fine voxel of a window of 3 that starts at `lowest`.
fn pairs(
    stream: &Stream,
    fine: &Volume,
    coarse: &Volume,
    stride: i32,
    lowest: i32,
) -> Outcome<Vec<[usize; 3]>> {
    let indices: HashMap<Coord, usize> = fine.voxels(stream)?.to_vec(stream)?.into_iter().zip(0..).collect();
    let mut pairs = Vec::new();
    for (row, voxel) in coarse.voxels(stream)?.to_vec(stream)?.into_iter().enumerate() {
        for tap in 0..27 {
            let steps = [tap / 9, tap / 3 % 3, tap % 3];
            pairs.extend(
                indices
                    .get(&[0, 1, 2].map(|axis| stride * voxel[axis] + lowest + steps[axis]))
                    .map(|&source| [row, tap as usize, source]),
            );
        }
    }
    Ok(pairs)
}

fn check_convolution<T: Number + Into<f64>, S: Number + Into<f64>>(
    stream: &Stream,
    convert: fn(f64) -> T,
    of_sums: fn(f64) -> S,
) -> Outcome {
    let fine = Volume::from_points(stream, &cloud(0), &options()?)?;
    let halved = fine.apply(stream, &Operation::coarsen([2; 3]))?;
    for (coarse, stride, [ins, outs]) in
        [(&fine, 1, [3, 5]), (&fine, 1, [24, 32]), (&halved, 2, [8, 64]), (&fine, 1, [40, 120])]
    {
        let (rows, sources) = (coarse.capacity().voxels as usize, fine.capacity().voxels as usize);
        let [input, weights, pull] =
            [sources * ins, outs * 27 * ins, rows * outs].map(|count| integers(count, count as u64));
        let mut expected = [rows * outs, sources * ins, weights.len()].map(|count| vec![0.0; count]);
        let mut exchanged = weights.clone();
        for [row, tap, source] in pairs(stream, &fine, coarse, stride, -1)? {
            for (from, to) in (0..ins * outs).map(|both| (both / outs, both % outs)) {
                let at = (to * 27 + tap) * ins + from;
                expected[0][row * outs + to] += weights[at] * input[source * ins + from];
                expected[1][source * ins + from] += weights[at] * pull[row * outs + to];
                expected[2][at] += pull[row * outs + to] * input[source * ins + from];
                exchanged[(from * 27 + tap) * outs + to] = weights[at];
            }
        }

        let mut map = KernelMap::new(&fine, coarse, Window::convolution([3; 3], [stride as u32; 3]))?;
        let of = |numbers: &[f64], channels| features(stream, numbers, channels, convert);
        let (out, back, change) =
            (of(&pull, outs)?, of(&input, ins)?, features(stream, &weights, 27 * ins, of_sums)?);
        let (input, pull) = (of(&input, ins)?.1, of(&pull, outs)?.1);
        map.convolve(stream, &input, &of(&weights, 27 * ins)?.1, None, &out.1)?;
        map.convolve_transposed(stream, &pull, &of(&exchanged, 27 * outs)?.1, None, &back.1)?;
        map.weight_gradient(stream, &input, &pull, &change.1)?;
        for (found, expected) in [out.0, back.0].iter().zip(&expected) {
            assert!(
                found.to_vec(stream)?.into_iter().map(Into::into).eq(expected.iter().copied()),
                "{ins} to {outs}"
            );
        }
        assert!(
            change.0.to_vec(stream)?.into_iter().map(Into::into).eq(expected[2].iter().copied()),
            "{ins} to {outs}"
        );
    }
    Ok(())
}

fn convolutions_are_exact_in_every_type(stream: &Stream) -> Outcome {
    check_convolution(stream, f16::from_f64, |number| number as f32)?;
    check_convolution(stream, bf16::from_f64, |number| number as f32)?;
    check_convolution(stream, |number| number as f32, |number| number as f32)?;
    check_convolution(stream, |number| number, |number| number)
}

fn pooling_follows_a_replayed_rebuild(stream: &Stream) -> Outcome {
    let points = Buffer::from_slice(stream, &cloud(0))?;
    let mut fine = Volume::from_points(stream, &points, &options()?.rebuildable())?;
    let coarse = fine.apply(stream, &Operation::coarsen([2; 3]))?;
    let mut map = KernelMap::new(&fine, &coarse, Window::pooling([3; 3], [2; 3]))?;
    let (room, rows) = (fine.capacity().voxels as usize, coarse.capacity().voxels as usize);
    let values: Vec<_> = (0..room).map(|at| (at * 37 % room) as f64).collect();
    let of = |numbers: &[f64]| features(stream, numbers, 1, |number| number as f32);
    let (input, greatest, back, winners) =
        (of(&values)?, of(&values[..rows])?, of(&values)?, Buffer::zeros(stream, rows)?);
    let graph = Graph::capture(stream, |stream| {
        fine.rebuild(stream, &points)?;
        map.pool(stream, Pooling::Max, &input.1, Some(&winners), &greatest.1)?;
        map.upsample(stream, &greatest.1, Some(&winners), &back.1)
    })?;
    for seed in 0..3 {
        points.write(stream, &cloud(seed))?;
        graph.launch(stream)?;
        let (pairs, mut expected, mut spread) =
            (pairs(stream, &fine, &coarse, 2, 0)?, vec![f32::NEG_INFINITY; rows], vec![0.0; room]);
        pairs.iter().for_each(|&[row, _, source]| expected[row] = expected[row].max(values[source] as f32));
        pairs
            .iter()
            .filter(|pair| expected[pair[0]] == values[pair[2]] as f32)
            .for_each(|&[row, _, source]| spread[source] += expected[row]);
        assert_eq!((greatest.0.to_vec(stream)?, back.0.to_vec(stream)?), (expected, spread));
    }
    Ok(())
}

fn sampling_keeps_a_linear_field_and_splatting_is_its_transpose(stream: &Stream) -> Outcome {
    let points: Vec<_> =
        cloud(1).into_iter().map(|voxel| voxel.map(|along| 0.37 * f64::from(along))).collect();
    let own = Volume::from_points(stream, &points, &options()?)?;
    let grid = own.apply(stream, &Operation::pad(-1, 1))?;
    let field = |[x, y, z]: [f64; 3]| x - 2.0 * y + 3.0 * z;
    let stored: Vec<_> =
        grid.voxels(stream)?.to_vec(stream)?.into_iter().map(|voxel| field(voxel.map(f64::from))).collect();
    let of = |numbers: &[f64], channels| features(stream, numbers, channels, |number| number);
    let (at_voxels, ones, samples, sums, slopes) =
        (of(&stored, 1)?, of(&[1.0; 400], 1)?, of(&[0.0; 400], 1)?, of(&stored, 1)?, of(&[0.0; 1200], 3)?);
    for basis in [Basis::Trilinear, Basis::Quadratic] {
        let sampler = Sampler::new(&grid, &points, basis);
        sampler.sample(stream, &at_voxels.1, &samples.1)?;
        sampler.splat(stream, &ones.1, &sums.1)?;
        sampler.point_gradients(stream, &at_voxels.1, &ones.1, &slopes.1)?;
        let samples = samples.0.to_vec(stream)?;
        assert!(samples.iter().zip(&points).all(|(found, &point)| (found - field(point)).abs() < 1e-12));
        assert!(
            slopes
                .0
                .to_vec(stream)?
                .iter()
                .zip([1.0, -2.0, 3.0].iter().cycle())
                .all(|(found, expected)| (found - expected).abs() < 1e-12)
        );
        let dot: f64 = sums.0.to_vec(stream)?.iter().zip(&stored).map(|(a, b)| a * b).sum();
        assert!((dot - samples.iter().sum::<f64>()).abs() < 1e-9);
    }
    let few = of(&stored[..own.capacity().voxels as usize], 1)?;
    assert_fails!(
        Sampler::new(&own, &points, Basis::Quadratic).splat(stream, &ones.1, &few.1),
        "found no voxel"
    );
    Ok(())
}

fn a_ray_passes_over_empty_nodes(stream: &Stream) -> Outcome {
    let grid = Volume::from_points(stream, &[[7, 0, 0], [8, 0, 0], [9, 1, 0], [100_000, 0, 0]], &options()?)?;
    let (mut lists, rays) = (
        RayLists::new(stream, 2)?,
        RayBundle::new(&[[0.0, 0.0, 0.0], [0.0, 5.0, 0.0]], &[[0.5, 0.0, 0.0]; 2]),
    );
    lists.voxels_along_rays(stream, &grid, &rays)?;
    let items = lists.items().range(0..lists.stored(stream)?)?.to_vec(stream)?;
    assert_eq!(
        items.iter().map(|item| (item.voxel[0], item.index)).collect::<Vec<_>>(),
        [(7, 0), (8, 1), (100_000, 3)]
    );
    lists.segments_along_rays(stream, &grid, &rays)?;
    assert_eq!(lists.offsets().to_vec(stream)?, [0, 2, 2]);
    assert_eq!(lists.times().range(0..2)?.to_vec(stream)?, [[13.0, 17.0], [199_999.0, 200_001.0]]);
    Ok(())
}

on_both_devices!(
    a_window_reaches_what_it_pairs,
    a_replayed_rebuild_is_noticed,
    convolutions_are_exact_in_every_type,
    pooling_follows_a_replayed_rebuild,
    sampling_keeps_a_linear_field_and_splatting_is_its_transpose,
    a_ray_passes_over_empty_nodes,
);

fn a_window_reaches_what_it_pairs(stream: &Stream) -> Outcome {
    let given = &cloud(9)[..30];
    let grid = Volume::from_points(stream, given, &options()?)?;
    for (size, stride) in [(1, 2), (2, 2), (3, 2), (2, 3), (5, 3)] {
        let window = Window::convolution([size as u32; 3], [stride as u32; 3]);
        let holds = |coarse: &Coord, fine: &Coord| {
            (0..3).all(|axis| (0..size).contains(&(fine[axis] - stride * coarse[axis] + (size - 1) / 2)))
        };
        let all = || (0..40 * 40 * 40).map(|at| [at / 1600 - 20, at / 40 % 40 - 20, at % 40 - 20]);
        let coarse: HashSet<_> =
            all().filter(|coarse| given.iter().any(|fine| holds(coarse, fine))).collect();
        let fine: HashSet<_> = all().filter(|fine| given.iter().any(|coarse| holds(coarse, fine))).collect();
        for (found, expected) in
            [(window.coarse_grid(stream, &grid)?, coarse), (window.fine_grid(stream, &grid)?, fine)]
        {
            assert_eq!(HashSet::from_iter(found.voxels(stream)?.to_vec(stream)?), expected);
        }
    }
    Ok(())
}

fn a_replayed_rebuild_is_noticed(stream: &Stream) -> Outcome {
    let (points, noted) = (Buffer::from_slice(stream, &cloud(3))?, Buffer::zeros(stream, 1)?);
    let mut grid = Volume::from_points(stream, &points, &options()?.rebuildable())?;
    let backward = Graph::capture(stream, |stream| expect_version(stream, &grid, &noted))?;
    let rebuild = Graph::capture(stream, |stream| grid.rebuild(stream, &points).map(drop))?;
    note_version(stream, &grid, &noted)?;
    backward.launch(stream)?;
    expect_version(stream, &grid, &noted)?;
    assert_eq!(grid.status(stream)?.sticky, Flags::NONE);
    rebuild.launch(stream)?;
    assert_fails!(expect_version(stream, &grid, &noted), "a replay has rebuilt it");
    backward.launch(stream)?;
    assert_eq!(grid.status(stream)?.sticky, Flags::STALE);
    Ok(())
}
