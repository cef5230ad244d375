//! Every topology operation, against plain sets.

use std::collections::HashSet;

use broadleaf_device::{Buffer, Graph, Stream};
use broadleaf_testkit::{Outcome, Rng, assert_fails, on_both_devices};
use broadleaf_volume::Connectivity::*;
use broadleaf_volume::*;

use crate::batches::{assert_members, batch_of};
use crate::reference::*;

on_both_devices!(
    operations_match_plain_sets,
    transforms_follow_the_voxels,
    voxels_past_the_range_are_flagged_and_not_wrapped,
    an_operation_replays_into_a_target,
    launches_and_waits_do_not_grow_with_the_batch,
    bad_operations_are_named,
);

type Set = HashSet<Coord>;
type Plain = Box<dyn Fn(&Set, &Set) -> Vec<Coord>>;

fn plus(a: Coord, b: Coord) -> Coord {
    [0, 1, 2].map(|axis| a[axis] + b[axis])
}

pub fn padded(set: &Set, offsets: &[Coord]) -> Vec<Coord> {
    set.iter()
        .flat_map(|&voxel| offsets.iter().map(move |&offset| plus(voxel, offset)))
        .collect::<Set>()
        .into_iter()
        .collect()
}

pub fn interior(set: &Set, offsets: &[Coord]) -> Vec<Coord> {
    let candidates = set.iter().map(|&voxel| plus(voxel, offsets[0].map(|c| -c)));
    candidates.filter(|&voxel| offsets.iter().all(|&offset| set.contains(&plus(voxel, offset)))).collect()
}

/// `steps` single steps, one after another.
fn stepped(steps: u32, connectivity: Connectivity, step: fn(&Set, &[Coord]) -> Vec<Coord>) -> Plain {
    let near = move |offset: &Coord| offset.iter().map(|c| c.abs()).sum::<i32>() <= connectivity as i32;
    let offsets: Vec<_> = in_box([-1; 3], [1; 3]).filter(near).collect();
    Box::new(move |set, _| {
        (0..steps)
            .fold(set.clone(), |set, _| step(&set, &offsets).into_iter().collect())
            .into_iter()
            .collect()
    })
}

fn refined(set: &Set, factors: Coord) -> Vec<Coord> {
    let scaled = set.iter().map(|voxel| [0, 1, 2].map(|axis| voxel[axis] * factors[axis])).collect();
    padded(&scaled, &in_box([0; 3], factors.map(|factor| factor - 1)).collect::<Vec<_>>())
}

fn is_kept(voxel: &Coord) -> bool {
    (voxel[0] + 3 * voxel[1] + 7 * voxel[2]).rem_euclid(5) < 2
}

/// A nearly solid block across the borders of nodes, with some strays; or next to nothing.
fn member(rng: &mut Rng, kind: usize) -> Vec<Coord> {
    let min = [[-7, 121, -4101], [0, -3, 4090]][kind % 2];
    match kind {
        0 | 1 => {
            let strays: Vec<_> = (0..9).map(|_| min.map(|c| c + rng.i32(-40..40))).collect();
            in_box(min, min.map(|c| c + 12)).filter(|_| rng.u32(..400) > 0).chain(strays).collect()
        }
        2 => Vec::new(),
        _ => vec![[-1, 0, 7]],
    }
}

fn operations_match_plain_sets(stream: &Stream) -> Outcome {
    let mut rng = Rng::with_seed(0);
    let all: Vec<_> = (0..4).map(|kind| member(&mut rng, kind)).collect();
    let chosen = [3, 1, 2, 0, 1];
    let (batch, members) =
        (batch_of(stream, &all, &unit_voxels())?.select(stream, &chosen)?, chosen.map(|at| all[at].clone()));
    let others = [2, 1, 0, 2, 0].map(|kind| {
        member(&mut rng, kind).into_iter().map(|voxel| plus(voxel, [3, 0, -2])).collect::<Vec<_>>()
    });
    let other = batch_of(stream, &others, &unit_voxels())?;
    let mask: Vec<u8> =
        batch.voxels(stream)?.to_vec(stream)?.iter().map(|voxel| is_kept(voxel).into()).collect();
    let mask = Buffer::from_slice(stream, &mask)?;
    let kept = |set: &Set| set.iter().copied().filter(is_kept).collect::<Set>();
    let bounds = BoundingBox { min: [-3, -1, i32::MIN], max: [8, 127, 4096] };

    let mut cases: Vec<(Operation<'_>, Plain)> = vec![
        (Operation::union(&other), Box::new(|a, b| a.union(b).copied().collect())),
        (Operation::intersection(&other), Box::new(|a, b| a.intersection(b).copied().collect())),
        (Operation::difference(&other), Box::new(|a, b| a.difference(b).copied().collect())),
        (Operation::prune(&mask), Box::new(move |set, _| kept(set).into_iter().collect())),
        (Operation::refine_masked([2, 1, 3], &mask), Box::new(move |set, _| refined(&kept(set), [2, 1, 3]))),
        (
            Operation::clip(bounds),
            Box::new(move |set, _| {
                set.iter()
                    .copied()
                    .filter(|v| (0..3).all(|i| bounds.min[i] <= v[i] && v[i] <= bounds.max[i]))
                    .collect()
            }),
        ),
    ];
    for (min, max) in [(0, 0), (0, 1), (-2, 1), (3, 4), (-17, -16), (-4, 4), (8, 8)] {
        let offsets = move || in_box([min; 3], [max; 3]).collect::<Vec<_>>();
        cases.push((Operation::pad(min, max), Box::new(move |set, _| padded(set, &offsets()))));
        cases.push((
            Operation::pad_excluding_border(min, max),
            Box::new(move |set, _| interior(set, &offsets())),
        ));
    }
    for (steps, connectivity) in
        [(0, Faces), (1, Faces), (1, Edges), (1, Corners), (3, Faces), (2, Edges), (9, Faces), (9, Edges)]
    {
        cases.push((Operation::dilate(steps, connectivity), stepped(steps, connectivity, padded)));
        cases.push((Operation::erode(steps, connectivity), stepped(steps, connectivity, interior)));
    }
    for factors in [[1, 1, 1], [2, 2, 2], [3, 4, 5], [1, 17, 2]] {
        let coarse = move |voxel: &Coord| [0, 1, 2].map(|axis| voxel[axis].div_euclid(factors[axis]));
        cases.push((
            Operation::coarsen(factors.map(|f| f as u32)),
            Box::new(move |set, _| set.iter().map(coarse).collect()),
        ));
        cases.push((
            Operation::refine(factors.map(|f| f as u32)),
            Box::new(move |set, _| refined(set, factors)),
        ));
    }
    for (number, (operation, plain)) in cases.iter().enumerate() {
        println!("case {number}");
        let set = |voxels: &Vec<Coord>| voxels.iter().copied().collect::<Set>();
        let expected: Vec<_> =
            members.iter().zip(&others).map(|(own, other)| plain(&set(own), &set(other))).collect();
        let waits = stream.launches_and_waits()[1];
        let mut result = batch.apply(stream, operation)?;
        assert_eq!(stream.launches_and_waits()[1] - waits, 1);
        assert_members(stream, &result, &expected)?;

        result.reserve(stream, Capacity::new())?;
        result.rebuild(stream, Points::new(&[[0i32; 3]; 0]).offsets(&[0; 6]))?;
        let replay = Graph::capture(stream, |stream| {
            result.rebuild_from(stream, &batch, operation, &RebuildOptions::new()).map(drop)
        })?;
        replay.launch(stream)?;
        assert_members(stream, &result, &expected)?;
    }
    Ok(())
}

fn transforms_follow_the_voxels(stream: &Stream) -> Outcome {
    let options = VolumeOptions::new(Transform::uniform(2.0)?.with_origin([10.0; 3])?);
    let solid = Volume::from_box(stream, BoundingBox { min: [-2; 3], max: [2; 3] }, &options)?;
    for (operation, voxels, size, origin) in [
        (Operation::dual(), 216, 2.0, 9.0),
        (Operation::dual_excluding_border(), 64, 2.0, 9.0),
        (Operation::coarsen([4; 3]), 8, 8.0, 13.0),
        (Operation::refine([4; 3]), 8000, 0.5, 9.25),
    ] {
        let result = solid.apply(stream, &operation)?;
        result.validate(stream)?;
        assert_eq!(
            (result.counts(stream)?.voxels, result.transform().voxel_size(), result.transform().origin()),
            (voxels, [size; 3], [origin; 3])
        );
    }
    let there_and_back =
        solid.apply(stream, &Operation::refine([3; 3]))?.apply(stream, &Operation::coarsen([3; 3]))?;
    assert_holds(stream, &solid.apply(stream, &Operation::difference(&there_and_back))?, &[])
}

fn voxels_past_the_range_are_flagged_and_not_wrapped(stream: &Stream) -> Outcome {
    let ends = [[i32::MAX; 3], [i32::MIN; 3]];
    let volume = Volume::from_points(stream, &ends, &unit_voxels())?;
    let unwatched = |operation: Operation<'_>| -> Outcome<Volume> {
        assert_fails!(volume.apply(stream, &operation), "outside the range");
        let options = VolumeOptions::new(operation.transform(volume.transform())?).rebuildable();
        let mut result = Volume::from_points(stream, &[[0; 3]], &options)?;
        result.rebuild_from(stream, &volume, &operation, &RebuildOptions::new().without_waiting())?;
        assert_eq!(result.status(stream)?.flags, Flags::INVALID_INPUT);
        Ok(result)
    };
    let dilated = unwatched(Operation::dilate(1, Corners))?;
    let expected: Vec<_> =
        in_box([i32::MAX - 1; 3], ends[0]).chain(in_box(ends[1], [i32::MIN + 1; 3])).collect();
    assert_holds(stream, &dilated, &expected)?;
    assert_holds(stream, &unwatched(Operation::refine([2; 3]))?, &[])?;
    assert_holds(stream, &dilated.apply(stream, &Operation::erode(1, Faces))?, &[])
}

fn an_operation_replays_into_a_target(stream: &Stream) -> Outcome {
    let (points, offsets) =
        (Buffer::from_slice(stream, &along_x(&[0, 50, 100]))?, Buffer::from_slice(stream, &[0, 1, 2])?);
    let jagged = || Points::new(&points).offsets(&offsets);
    let mut batch = VolumeBatch::from_points(
        stream,
        jagged(),
        &[Transform::uniform(1.0)?; 2],
        &unit_voxels().rebuildable(),
    )?;
    let reversed = batch.select(stream, &[1, 0])?;
    let mut dual = reversed.apply(stream, &Operation::dual())?;
    dual.reserve(stream, Capacity::new().voxels(20))?;
    let step = Graph::capture(stream, |stream| {
        batch.rebuild(stream, jagged())?;
        dual.rebuild_from(stream, &reversed, &Operation::dual(), &RebuildOptions::new()).map(drop)
    })?;
    let corners = |xs: &[i32]| xs.iter().flat_map(|&x| in_box([x, 0, 0], [x + 1, 1, 1])).collect::<Vec<_>>();
    for (given, flags) in [([0, 0, 2], Flags::NONE), ([0, 1, 3], Flags::VOXEL_OVERFLOW)] {
        offsets.write(stream, &given)?;
        step.launch(stream)?;
        assert_eq!(dual.status(stream)?.flags, flags);
        assert_members(stream, &dual, &[corners(&[0, 50]), Vec::new()])?;
    }
    assert_fails!(
        dual.rebuild_from(stream, &reversed, &Operation::pad(0, 1), &RebuildOptions::new()),
        "transforms"
    );
    Ok(())
}

fn launches_and_waits_do_not_grow_with_the_batch(stream: &Stream) -> Outcome {
    let cost = |members: usize| -> Outcome<_> {
        let (batch, chosen) = (
            batch_of(stream, &vec![vec![[0; 3]]; members], &unit_voxels())?,
            Vec::from_iter((0..members).rev()),
        );
        let (folder, before) = (tempfile::tempdir()?, stream.launches_and_waits());
        let dilated =
            batch.select(stream, &chosen)?.compact(stream)?.apply(stream, &Operation::dilate(1, Corners))?;
        assert_eq!(dilated.capacity().upper_nodes as usize, 8 * members);
        let after = stream.launches_and_waits();
        batch.save(stream, folder.path().join("batch.nvdb"), Codec::None)?;
        let saved = stream.launches_and_waits();
        let loaded = VolumeBatch::load(stream, folder.path().join("batch.nvdb"))?;
        assert_eq!(
            (stream.launches_and_waits(), saved[0], loaded.member_count()),
            (saved, after[0], members)
        );
        Ok([after[0] - before[0], after[1] - before[1]])
    };
    let ([launches, waits], large) = (cost(2)?, cost(70)?);
    // Only a larger batch's dilation can outgrow its scratch, and so has a recount.
    assert_eq!((large, cost(200)?), ([launches + 1, waits], large));

    let volume = Volume::from_points(stream, &[[0; 3]], &unit_voxels().rebuildable())?;
    let batch = batch_of(stream, &[vec![[1; 3]], vec![[2; 3]]], &unit_voxels())?;
    let (view, waits) = (batch.select(stream, &[1])?, stream.launches_and_waits()[1]);
    let joined = VolumeBatch::concatenate(stream, &[&volume, &batch, &view, &volume])?;
    assert_eq!(stream.launches_and_waits()[1] - waits, 1);
    assert_members(stream, &joined, &[0, 1, 2, 2, 0].map(|c| vec![[c; 3]]))
}

fn bad_operations_are_named(stream: &Stream) -> Outcome {
    let volume = Volume::from_points(stream, &[[0; 3]], &unit_voxels())?;
    let (shifted, two) =
        (volume.apply(stream, &Operation::dual())?, batch_of(stream, &[vec![], vec![]], &unit_voxels())?);
    assert_fails!(volume.apply(stream, &Operation::union(&shifted)), "differ in member 0");
    assert_fails!(volume.apply(stream, &Operation::union(&two)), "1 and 2 members");
    assert_fails!(shifted.apply(stream, &Operation::refine([1024; 3])), "no volume can be larger");
    assert_fails!(volume.apply(stream, &Operation::pad(1, 0)), "from 1 to 0");
    assert_fails!(volume.apply(stream, &Operation::dilate(u32::MAX, Faces)), "within -1024 to 1024");
    assert_fails!(volume.apply(stream, &Operation::coarsen([2, 0, 2])), "factors");
    assert_fails!(volume.apply(stream, &Operation::prune(&[true, true])), "each of the 1 voxels");
    Ok(())
}
