//! Parts of the format that we read and never write.

use broadleaf_device::Stream;
use broadleaf_testkit::{Outcome, assert_fails, on_both_devices};
use broadleaf_volume::*;

use crate::reference::*;
use crate::surgery::*;

on_both_devices!(
    codes_of_every_width_are_decoded,
    narrow_types_are_widened,
    nodes_may_lie_in_any_order,
    an_index_grids_tiles_get_indices_and_their_channels_follow,
    other_blind_data_is_saved_again,
    a_long_root_in_any_order_is_searched,
    odd_names_and_counts_mean_the_same_once_saved,
    a_leaf_with_a_loose_box_is_refined_whole,
);

fn leaf_values<T: Value>(stream: &Stream, volume: &Volume) -> Outcome<Vec<T>> {
    Ok(volume.lookup(stream, &in_box([0; 3], [7; 3]).collect::<Vec<_>>())?.to_vec(stream)?)
}

fn packed(codes: &[u32], bits: usize) -> Vec<u8> {
    let bit = |at: usize| (codes[at / bits] >> (at % bits) & 1) as u8;
    (0..codes.len() * bits / 8).map(|byte| (0..8).map(|at| bit(8 * byte + at) << at).sum()).collect()
}

fn codes_of_every_width_are_decoded(stream: &Stream) -> Outcome {
    let own_widths = (0..5).map(|log| (16, "FloatN", 1 << log, log << 5));
    for (code, name, bits, flags) in
        own_widths.chain([(13, "Float4", 4, 0), (14, "Float8", 8, 0), (15, "Float16", 16, 0)])
    {
        let codes: Vec<_> = (0..512).map(|slot: u32| slot * 40_503 / 7 % (1 << bits)).collect();
        let scale = bytemuck::bytes_of(&[-3.0f32, 0.25, 0.0, 0.0]).to_vec();
        let volume =
            Volume::from_bytes(stream, &retyped(code, &[scale, packed(&codes, bits)].concat(), flags)?)?;
        assert_eq!((volume.stored_type(), volume.grid_type()), (name, GridType::F32));
        assert!(
            leaf_values::<f32>(stream, &volume)?
                .into_iter()
                .eq(codes.iter().map(|&code| code as f32 / 4.0 - 3.0))
        );
    }
    assert_fails!(Volume::from_bytes(stream, &retyped(16, &[0; 4096], 5 << 5)?), "child offset");
    Ok(())
}

fn narrow_types_are_widened(stream: &Stream) -> Outcome {
    let load = |code, skipped: usize, bits, codes: [u32; 4]| -> Outcome<Volume> {
        let mut grid = retyped(code, &[vec![0; skipped], packed(&codes.repeat(128), bits)].concat(), 0)?;
        // What follows a narrow value is not a part of it.
        let dirty = |value: u32| if bits < 32 { value | u32::MAX << bits.max(8) } else { value };
        add_tile(&mut grid, 1, [8, 0, 0], dirty(codes[1]));
        put(&mut grid, ROOT + 28, dirty(codes[2]));
        Ok(Volume::from_bytes(stream, &grid)?)
    };
    fn probed<T: Value>(stream: &Stream, volume: Volume) -> Outcome<Vec<T>> {
        Ok(volume.lookup(stream, &[[7, 7, 4], [9, 0, 0], [-1, 0, 0], [0, 0, 3]])?.to_vec(stream)?)
    }
    assert_eq!(probed::<i32>(stream, load(3, 16, 16, [7, 0xffff, 0x8000, 300])?)?, [7, -1, -32768, 300]);
    assert_eq!(probed::<u32>(stream, load(26, 16, 8, [7, 255, 128, 0])?)?, [7, 255, 128, 0]);
    assert_eq!(probed::<u32>(stream, load(11, 0, 1, [0, 1, 0, 1])?)?, [0, 1, 0, 1]);
    assert_eq!(probed::<u32>(stream, load(8, 0, 1, [0, 1, 0, 0])?)?, [1, 1, 0, 1]);
    assert_eq!(probed::<u32>(stream, load(12, 16, 32, [1, u32::MAX, 3, 4])?)?, [1, u32::MAX, 3, 4]);
    let halves = probed::<f32>(stream, load(9, 16, 16, [0x3e00, 0xfc00, 1, 0x7bff])?)?;
    assert_eq!(halves, [1.5, f32::NEG_INFINITY, 1.0 / 16_777_216.0, 65504.0]);
    assert_fails!(Volume::from_bytes(stream, &retyped(23, &[], 0)?), "PointIndex");

    let mut masked = grid_of(&[[1, 2, 3]], Contents::voxels())?;
    masked.extend([0xff; 64]);
    let size = masked.len() as u64;
    put(&mut masked, SIZE, size);
    put(&mut masked, TYPE, 22);
    assert_holds(stream, &Volume::from_bytes(stream, &masked)?, &[[1, 2, 3]])
}

fn nodes_may_lie_in_any_order(stream: &Stream) -> Outcome {
    let plain = grid_of(&[[1, 2, 3]], Contents::voxels())?;
    let [leaf, lower, upper] = [0, 1, 2].map(|level| first_node(&plain, level));
    let parts =
        [&plain[..ROOT], &plain[leaf..], &plain[lower..leaf], &plain[upper..lower], &plain[ROOT..upper]];
    let (mut grid, [leaf, lower, upper, root]) = (parts.concat(), [736, 832, 34_688, 305_088i64]);
    put(&mut grid, FLAGS, 2);
    put(&mut grid, TREE, [0, 0, 0, root - TREE as i64]);
    for (slot, parent, child) in
        [(root + 104, root, upper), (upper + 8256, upper, lower), (lower + 1088, lower, leaf)]
    {
        put(&mut grid, slot as usize, child - parent);
    }
    assert!(Volume::from_bytes(stream, &grid)?.to_bytes(stream)? == plain);
    Ok(())
}

fn an_index_grids_tiles_get_indices_and_their_channels_follow(stream: &Stream) -> Outcome {
    let mut grid = grid_of(&[[8, 0, 0], [8, 0, 1]], Contents::voxels())?;
    add_tile(&mut grid, 1, [0; 3], 2u64);
    add_tile(&mut grid, 2, [128, 0, 0], 1u64);
    let leaf = first_node(&grid, 0);
    put(&mut grid, leaf + 80, 3u64);
    put(&mut grid, VALUE_COUNT, 9u64);
    add_blind(&mut grid, "heat", &[(4, 26, 1, &[9, 10, 20, 30, 40, 0, 0, 0, 0])]);

    let volume = Volume::from_bytes(stream, &grid)?;
    volume.validate(stream)?;
    assert_eq!(volume.counts(stream)?.voxels, 512 + 2 + (1 << 21));
    let indices =
        volume.index_of(stream, &[[7, 7, 7], [8, 0, 1], [255, 127, 127], [8, 0, 2]])?.to_vec(stream)?;
    assert_eq!(indices, [511, 513, 513 + (1 << 21), -1]);
    let heat = volume.channel("heat")?;
    assert!(
        heat.numbers::<u8>()?.to_vec(stream)? == [vec![20; 512], vec![30, 40], vec![10; 1 << 21]].concat()
    );
    assert_eq!(heat.background::<u8>()?, [9]);
    assert_eq!(
        volume.channel("stored_index")?.numbers::<i64>()?.range(511..515)?.to_vec(stream)?,
        [1, 2, 3, 0]
    );

    let modest = LoadOptions::new().max_bytes(100 << 20);
    assert_fails!(Volume::from_bytes_with(stream, &grid, &modest), "constant tiles needs a size limit");
    put(&mut grid, VALUE_COUNT, 4u64);
    assert_fails!(Volume::from_bytes(stream, &grid), "do not fit its count of 4 values");
    Ok(())
}

fn other_blind_data_is_saved_again(stream: &Stream) -> Outcome {
    let mut grid = grid_of(&[[0; 3]], Contents::voxels())?;
    add_blind(
        &mut grid,
        "note",
        &[(0, 0, 1, b"hello"), (4, 12, 4, &[0, 0, 0, 0, 1, 2, 3, 4]), (1, 4, 4, &[7; 12])],
    );
    let loaded = Volume::from_bytes(stream, &grid)?;
    let member = VolumeBatch::concatenate(stream, &[&loaded, &loaded])?.member(stream, 1)?;
    let again = Volume::from_bytes(stream, &member.to_bytes(stream)?)?;
    let blind: Vec<_> = again.blind_data().iter().map(|data| (data.name(), data.bytes())).collect();
    assert_eq!(blind, [("note", &b"hello"[..]), ("note_3", &[7; 12])]);
    assert_eq!(again.channel("note_2")?.numbers::<u8>()?.to_vec(stream)?, [1, 2, 3, 4]);
    Ok(())
}

fn a_long_root_in_any_order_is_searched(stream: &Stream) -> Outcome {
    for count in [5, 5000] {
        let origins: Vec<_> = (1..=count).rev().map(|step| [4096 * step, -4096, 0]).collect();
        let mut grid = grid_of(&[[0; 3]], Contents::values(0.5f32))?;
        add_root_tiles(&mut grid, &origins, 2.0);
        let volume = Volume::from_bytes(stream, &grid)?;
        assert_eq!(volume.lookup::<f32>(stream, &origins)?.to_vec(stream)?, vec![2.0; count as usize]);
        assert_eq!(volume.index_of(stream, &[[0, 0, 1], [0, -1, 0]])?.to_vec(stream)?, [1, -1]);
    }
    Ok(())
}

fn odd_names_and_counts_mean_the_same_once_saved(stream: &Stream) -> Outcome {
    let mut grid = grid_of(&[[0; 3]], Contents::voxels())?;
    put(&mut grid, 40, [0xe9u8; 100]);
    put(&mut grid, VALUE_COUNT, 7u64);
    add_blind(&mut grid, "short", &[(4, 26, 1, &[0, 5])]);
    let volume = Volume::from_bytes(stream, &grid)?;
    assert_eq!(volume.name(), "\u{fffd}".repeat(100));
    assert_eq!(volume.channel("short")?.numbers::<u8>()?.to_vec(stream)?, [5]);
    let saved = volume.to_bytes(stream)?;
    assert!(Volume::from_bytes(stream, &saved)?.to_bytes(stream)? == saved);

    let leaf = first_node(&grid, 0);
    put(&mut grid, leaf + 80, 3u64);
    assert_fails!(Volume::from_bytes(stream, &grid), "a row for each of the grid's 7 indices");
    Ok(())
}

fn a_leaf_with_a_loose_box_is_refined_whole(stream: &Stream) -> Outcome {
    let mut grid = grid_of(&[[2, 0, 0]], Contents::voxels())?;
    let leaf = first_node(&grid, 0);
    // The box starts at x = 1 and has an extent of 1, as if that voxel had been turned off since.
    put(&mut grid, leaf, 1i32);
    put(&mut grid, leaf + 12, 1u8);
    let refined = Volume::from_bytes(stream, &grid)?.apply(stream, &Operation::refine([8, 1, 1]))?;
    assert_holds(stream, &refined, &in_box([16, 0, 0], [23, 0, 0]).collect::<Vec<_>>())
}
