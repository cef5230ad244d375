//! Operations on active constant tiles, against the same voxels held in leaves.

use broadleaf_device::{Graph, Stream};
use broadleaf_testkit::{Outcome, assert_fails, data, on_both_devices};
use broadleaf_volume::Connectivity::{Corners, Edges, Faces};
use broadleaf_volume::*;

use crate::reference::*;
use crate::surgery::*;

on_both_devices!(
    tiles_count_as_their_voxels,
    a_batch_and_its_selections_have_their_members_tiles,
    a_root_tile_is_clipped_and_coarsened_and_never_expanded,
    a_graph_sees_that_a_rebuild_removed_the_tiles,
    a_rebuild_refuses_to_lose_an_inside_that_is_a_root_tile,
    a_real_fog_volume_keeps_its_interior,
);

/// A grid with leaves and tiles at these places, and one with the same voxels and no tiles.
pub fn twins(stream: &Stream, leaves: &[Coord], tiles: &[(usize, Coord)]) -> Outcome<[Volume; 2]> {
    let mut grid = grid_of(leaves, Contents::values(0.0f32))?;
    let mut plain = Volume::from_points(stream, &activated(GridType::F32, leaves), &unit_voxels())?;
    for &(level, min) in tiles {
        add_tile(&mut grid, level, min, 1.0f32);
        let max = min.map(|c| c | if level == 1 { 7 } else { 127 });
        let tile = Volume::from_box(stream, BoundingBox { min, max }, &unit_voxels())?;
        plain = plain.apply(stream, &Operation::union(&tile))?;
    }
    Ok([Volume::from_bytes(stream, &grid)?, plain])
}

fn small_twins(stream: &Stream) -> Outcome<[Volume; 2]> {
    let tiles = [[8, 0, 0], [8, 8, 0], [0, 8, 0], [120, 120, 120], [-8, 0, 0], [1 << 20, 0, 0]];
    twins(stream, &[[0; 3], [-64, 0, 0], [(1 << 20) + 64, 0, 0]], &tiles.map(|min| (1, min)))
}

pub fn assert_same(stream: &Stream, found: &Grids, expected: &Grids) -> Outcome {
    assert_eq!(found.counts(stream)?, expected.counts(stream)?);
    assert!(found.member_bytes(stream)? == expected.member_bytes(stream)?);
    assert_eq!(found.status(stream)?.flags, expected.status(stream)?.flags);
    Ok(())
}

fn tiles_count_as_their_voxels(stream: &Stream) -> Outcome {
    let large = twins(stream, &[[-8, 0, 0], [128, 8, 8]], &[(2, [0; 3]), (1, [128, 0, 8]), (1, [-8, 8, 0])])?;
    let small = small_twins(stream)?;
    for ([tiled, plain], [other_tiled, other_plain]) in [(&small, &large), (&large, &small)] {
        assert_eq!(tiled.active_voxel_count(stream)?, plain.active_voxel_count(stream)?);
        assert_eq!(tiled.bounding_box(stream)?, plain.bounding_box(stream)?);
        for operation in [
            Operation::pad(-1, 2),
            Operation::pad(9, 10),
            Operation::pad_excluding_border(2, 3),
            Operation::dual(),
            Operation::dilate(3, Faces),
            Operation::dilate(2, Edges),
            Operation::erode(1, Corners),
            Operation::erode(2, Faces),
            Operation::coarsen([3, 1, 200]),
            Operation::refine([1, 3, 1]),
            Operation::clip(BoundingBox { min: [-3, 2, 5], max: [124, 500, 121] }),
        ] {
            assert_same(stream, &*tiled.apply(stream, &operation)?, &*plain.apply(stream, &operation)?)?;
        }
        for combine in [Operation::union, Operation::intersection, Operation::difference] {
            let expected = plain.apply(stream, &combine(other_plain))?;
            for (first, second) in [(tiled, other_tiled), (tiled, other_plain), (plain, other_tiled)] {
                assert_same(stream, &*first.apply(stream, &combine(second))?, &expected)?;
            }
        }
    }
    // So large a factor may outgrow the guessed scratch, and so has a recount.
    let (lone, refine) = (twins(stream, &[[64; 3]], &[(1, [0; 3])])?, Operation::refine([32, 16, 8]));
    assert_same(stream, &*lone[0].apply(stream, &refine)?, &*lone[1].apply(stream, &refine)?)?;
    let in_leaves = small[0].apply(stream, &Operation::prune(&[true; 3 * 512]))?;
    assert_eq!(in_leaves.counts(stream)?.voxels, 3 * 512);
    Ok(())
}

fn a_batch_and_its_selections_have_their_members_tiles(stream: &Stream) -> Outcome {
    let [first, second, third] =
        [small_twins(stream)?, twins(stream, &[], &[])?, twins(stream, &[[0; 3]], &[(1, [8; 3])])?];
    let dilated = |twin: usize, members: &[usize]| -> Outcome<VolumeBatch> {
        let batch = VolumeBatch::concatenate(stream, &[&first[twin], &second[twin], &third[twin]])?;
        Ok(batch.select(stream, members)?.apply(stream, &Operation::dilate(1, Faces))?)
    };
    for members in [&[0, 1, 2][..], &[2, 1, 2, 0], &[1]] {
        assert_same(stream, &*dilated(0, members)?, &*dilated(1, members)?)?;
    }
    Ok(())
}

fn a_root_tile_is_clipped_and_coarsened_and_never_expanded(stream: &Stream) -> Outcome {
    let mut grid = grid_of(&[[0; 3]], Contents::values(0.0f32))?;
    add_root_tiles(&mut grid, &[[-4096, 0, 0]], 2.0);
    let mut huge = Volume::from_bytes(stream, &grid)?;
    assert_eq!(huge.active_voxel_count(stream)?, (1 << 36) + 512);

    let (min, max) = ([-2, 0, 0], [1, 1, 1]);
    let clipped = huge.apply(stream, &Operation::clip(BoundingBox { min, max }))?;
    assert_holds(stream, &clipped, &in_box(min, max).collect::<Vec<_>>())?;
    let coarse: Vec<_> = in_box([-4, 0, 0], [-1, 3, 3]).chain([[0; 3]]).collect();
    assert_holds(stream, &huge.apply(stream, &Operation::coarsen([1024; 3]))?, &coarse)?;
    let probes = Volume::from_points(stream, &along_x(&[-5000, -77, 3, 9]), &unit_voxels())?;
    assert_holds(stream, &huge.apply(stream, &Operation::intersection(&probes))?, &along_x(&[-77, 3]))?;
    assert_holds(stream, &probes.apply(stream, &Operation::difference(&huge))?, &along_x(&[-5000, 9]))?;
    for operation in [Operation::dual(), Operation::union(&probes), Operation::coarsen([2; 3])] {
        assert_fails!(huge.apply(stream, &operation), "constant tiles would expand to");
    }

    huge.reserve(stream, Capacity::new())?;
    huge.rebuild(stream, &[[0; 3]])?;
    assert_eq!(huge.apply(stream, &Operation::dual())?.counts(stream)?.voxels, 9 * 9 * 9);
    Ok(())
}

fn a_graph_sees_that_a_rebuild_removed_the_tiles(stream: &Stream) -> Outcome {
    let [mut tiled, _] = twins(stream, &[[0; 3]], &[(1, [16; 3])])?;
    tiled.reserve(stream, Capacity::new())?;
    let (dual, options) = (Operation::dual(), RebuildOptions::new());
    let mut target = tiled.apply(stream, &dual)?;
    target.reserve(stream, Capacity::new())?;
    let graph =
        Graph::capture(stream, |stream| target.rebuild_from(stream, &tiled, &dual, &options).map(drop))?;
    graph.launch(stream)?;
    assert_eq!(target.counts(stream)?.voxels, 2 * 729);
    tiled.rebuild(stream, &[[40; 3]])?;
    graph.launch(stream)?;
    assert_holds(stream, &target, &in_box([40; 3], [48; 3]).collect::<Vec<_>>())
}

fn a_real_fog_volume_keeps_its_interior(stream: &Stream) -> Outcome {
    let Some(path) = data("nvdb/fog_tiles_zip.nvdb") else { return Ok(()) };
    let active = Volume::load(stream, path)?.apply(stream, &Operation::pad(0, 0))?;
    assert_eq!((active.counts(stream)?.voxels, active.counts(stream)?.leaves), (57_777, 152 + 32));
    Ok(())
}

fn a_rebuild_refuses_to_lose_an_inside_that_is_a_root_tile(stream: &Stream) -> Outcome {
    let mut grid = grid_of(&[[0; 3]], Contents::values(3.0f32))?;
    add_root_tiles(&mut grid, &[[-4096, 0, 0]], -3.0);
    put(&mut grid, CLASS, 1u32);
    let mut level_set = Volume::from_bytes(stream, &grid)?;
    level_set.reserve(stream, Capacity::new())?;
    let keeping = RebuildOptions::new().keep_values();
    assert_fails!(level_set.rebuild_with(stream, &[[0; 3]], &keeping), "inside fills a whole upper node");
    Ok(())
}
