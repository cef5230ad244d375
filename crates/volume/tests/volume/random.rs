//! Seeded random input.

use std::collections::HashMap;

use broadleaf_device::{Buffer, Graph, Stream};
use broadleaf_testkit::{Outcome, Rng, cpu_stream, cube, on_both_devices, usual_or_sanitized};
use broadleaf_volume::{
    BoundingBox, Contents, Coord, Flags, Output, Points, RebuildOptions, Transform, Volume, VolumeBatch,
};

use crate::batches::assert_members;
use crate::reference::*;

on_both_devices!(
    fresh_builds_match_a_set,
    rebuilds_match_fresh_builds_and_carry_indices,
    boxes_match_a_set,
    large_replays_match_the_cpu_byte_for_byte,
    many_points_in_few_members_or_many_match_a_set,
);

fn contents(seed: u64) -> Contents {
    match seed % 6 {
        0 => Contents::tiles(),
        1 => Contents::values([1.0f32, -2.0, 3.0]),
        _ => Contents::voxels(),
    }
}

fn indices(voxels: &[Coord], wanted: &[Coord]) -> Vec<i32> {
    let known: HashMap<_, _> = voxels.iter().zip(0..).collect();
    wanted.iter().map(|voxel| known.get(voxel).copied().unwrap_or(-1)).collect()
}

fn fresh_builds_match_a_set(stream: &Stream) -> Outcome {
    for seed in 0..36 {
        println!("seed {seed}");
        let mut rng = Rng::with_seed(seed);
        let (coords, probes) = (awkward_coords(&mut rng), awkward_coords(&mut rng));
        let (mask, count): (Vec<_>, _) =
            (coords.iter().map(|_| rng.u8(..4) > 0).collect(), [coords.len() * 7 / 8].map(|n| n as u32));
        let live: Vec<_> = (0..count[0] as usize).filter(|&at| mask[at]).map(|at| coords[at]).collect();
        let points = Points::new(&coords).mask(&mask).count(&count);
        let volume = Volume::from_points(stream, points, &unit_voxels().contents(contents(seed)))?;
        assert_holds(stream, &volume, &live)?;
        let expected = indices(&activated(volume.grid_type(), &live), &probes);
        assert_eq!(volume.index_of(stream, &probes)?.to_vec(stream)?, expected);
    }
    Ok(())
}

fn rebuilds_match_fresh_builds_and_carry_indices(stream: &Stream) -> Outcome {
    for seed in 0..4 {
        let (mut rng, options) = (Rng::with_seed(seed), unit_voxels().contents(contents(seed)));
        let mut volume = Volume::from_points(stream, &[[0; 3]], &options.clone().rebuildable())?;
        let mut old = activated(volume.grid_type(), &[[0; 3]]);
        for round in 0..usual_or_sanitized(10, 2) {
            println!("seed {seed}, round {round}");
            let mut coords = awkward_coords(&mut rng);
            coords.extend(old.iter().step_by(old.len() / 50 + 1));
            let extras = RebuildOptions::new().point_indices(Output::New).carry_map(Output::New);
            let rebuilt = volume.rebuild_with(stream, &coords, &extras)?;
            let new = activated(volume.grid_type(), &coords);
            assert_holds(stream, &volume, &coords)?;
            assert_eq!(rebuilt.point_indices.unwrap().to_vec(stream)?, indices(&new, &coords));
            assert!(rebuilt.carry_map.unwrap().to_vec(stream)? == indices(&old, &new));
            let cpu = cpu_stream();
            assert!(
                volume.to_bytes(stream)? == Volume::from_points(&cpu, &coords, &options)?.to_bytes(&cpu)?
            );
            old = new;
        }
    }
    Ok(())
}

fn boxes_match_a_set(stream: &Stream) -> Outcome {
    let mut rng = Rng::with_seed(5);
    for seed in 0..18 {
        let min = [(); 3]
            .map(|()| rng.choice([-20, 120, 4090, i32::MIN + 1, i32::MAX - 30]).unwrap() + rng.i32(0..9));
        let max = min.map(|c| c + rng.i32(-1..=22));
        let volume =
            Volume::from_box(stream, BoundingBox { min, max }, &unit_voxels().contents(contents(seed)))?;
        assert_holds(stream, &volume, &in_box(min, max).collect::<Vec<_>>())?;
    }
    Ok(())
}

/// Large enough for many blocks and threads to race.
fn large_replays_match_the_cpu_byte_for_byte(stream: &Stream) -> Outcome {
    let (mut rng, cpu) = (Rng::with_seed(6), cpu_stream());
    let points = Buffer::from_slice(stream, &cube(&mut rng, 300_000, 700.0))?;
    let mut volume = Volume::from_points(stream, &points, &unit_voxels().rebuildable())?;
    let step = Graph::capture(stream, |stream| volume.rebuild(stream, &points).map(drop))?;
    for side in [30.0, 720.0, 100.0, 2.0] {
        let moved = cube(&mut rng, 300_000, side);
        points.write(stream, &moved)?;
        step.launch(stream)?;
        let coords: Vec<_> = moved.iter().map(|point| point.map(|c| (c + 0.5).floor() as i32)).collect();
        assert_holds(stream, &volume, &coords)?;
        assert!(
            volume.to_bytes(stream)? == Volume::from_points(&cpu, &moved, &unit_voxels())?.to_bytes(&cpu)?
        );
    }
    Ok(())
}

/// A GPU's block takes consecutive points, and gathers the first few thousand leaves of their members in shared memory.
fn many_points_in_few_members_or_many_match_a_set(stream: &Stream) -> Outcome {
    let (mut rng, rows) = (Rng::with_seed(7), 1_500_000);
    // Each voxel comes several times, in no order, and there are 17³ leaves.
    let voxels: Vec<Coord> = (0..100_000).map(|_| [(); 3].map(|()| rng.i32(-60..70))).collect();
    let coords: Vec<_> = (0..rows).map(|_| voxels[rng.usize(..voxels.len())]).collect();
    assert_holds(stream, &Volume::from_points(stream, &coords, &unit_voxels())?, &coords)?;

    let coords: Vec<_> = coords[..300_000].iter().map(|coord| coord.map(|c| c >> 2 & 31)).collect();
    let mut offsets: Vec<_> =
        (0..40).map(|at| if at < 20 { rng.u32(..3000) } else { rng.u32(..290_000) }).collect();
    offsets.extend([0, 0, 5000, 5000, 295_000]);
    offsets.sort_unstable();
    let transforms = vec![Transform::uniform(1.0)?; offsets.len() - 1];
    let build = |offsets: &[u32]| {
        VolumeBatch::from_points(stream, Points::new(&coords).offsets(offsets), &transforms, &unit_voxels())
    };
    let members: Vec<_> =
        offsets.windows(2).map(|ends| coords[ends[0] as usize..ends[1] as usize].to_vec()).collect();
    assert_members(stream, &build(&offsets)?, &members)?;

    // Stages that disagreed on a point's member would leave a leaf empty.
    rng.shuffle(&mut offsets[1..44]);
    let mut flawed = build(&vec![0; offsets.len()])?;
    flawed.reserve(
        stream,
        broadleaf_volume::Capacity::new().leaves(300_000).lower_nodes(4096).upper_nodes(512),
    )?;
    let (coords, offsets) = (Buffer::from_slice(stream, &coords)?, Buffer::from_slice(stream, &offsets)?);
    let rebuild = |stream: &Stream| flawed.rebuild(stream, Points::new(&coords).offsets(&offsets)).map(drop);
    Graph::capture(stream, rebuild)?.launch(stream)?;
    flawed.validate(stream)?;
    assert_eq!(flawed.status(stream)?.flags, Flags::INVALID_INPUT);
    Ok(())
}
