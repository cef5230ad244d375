//! Seeded random input.

use std::collections::HashMap;

use broadleaf_device::{Buffer, Graph, Stream};
use broadleaf_testkit::{Outcome, Rng, cpu_stream, cube, on_both_devices};
use broadleaf_volume::{BoundingBox, Contents, Coord, Output, Points, RebuildOptions, Volume};

use crate::reference::*;

on_both_devices!(
    fresh_builds_match_a_set,
    rebuilds_match_fresh_builds_and_carry_indices,
    boxes_match_a_set,
    large_replays_match_the_cpu_byte_for_byte,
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
        for round in 0..10 {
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
    let points = Buffer::from_slice(stream, &cube(&mut rng, 200_000, 700.0))?;
    let mut volume = Volume::from_points(stream, &points, &unit_voxels().rebuildable())?;
    let step = Graph::capture(stream, |stream| volume.rebuild(stream, &points).map(drop))?;
    for side in [30.0, 720.0, 100.0, 2.0] {
        let moved = cube(&mut rng, 200_000, side);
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
