//! Operations whose results are larger than the scratch that they start with.

use broadleaf_device::{Buffer, Stream};
use broadleaf_testkit::{Outcome, Rng, assert_fails, on_both_devices};
use broadleaf_volume::Connectivity::*;
use broadleaf_volume::*;

use crate::batches::{assert_members, batch_of};
use crate::operations::{interior, padded};
use crate::reference::*;
use crate::tiles::{assert_same, twins};

on_both_devices!(
    too_many_leaves_take_one_wait,
    too_many_nodes_take_one_wait,
    too_many_tiles_take_one_wait,
    a_result_beyond_the_limit_takes_one_wait,
);

/// Mark, rank, fill and count, twice over, a recount and the write.
const LAUNCHES_OF_TWO_PLANS: u64 = 10;

/// The result of `apply`, which must outgrow its scratch, wait once, and know its exact size all the same.
fn outgrown<G: std::ops::Deref<Target = Grids>>(
    stream: &Stream,
    apply: impl Fn() -> Result<G>,
) -> Outcome<G> {
    let (before, result, after) = (stream.launches_and_waits(), apply()?, stream.launches_and_waits());
    assert!(after[0] - before[0] >= LAUNCHES_OF_TWO_PLANS, "the first scratch was enough");
    assert_eq!(after[1] - before[1], 1);
    let (status, counts) = (result.status(stream)?, result.counts(stream)?);
    assert_eq!((result.capacity(), status.needed, status.sticky), (counts, counts, Flags::NONE));
    Ok(result)
}

fn too_many_leaves_take_one_wait(stream: &Stream) -> Outcome {
    let lone = Volume::from_points(stream, &[[0; 3]], &unit_voxels())?;
    let fine = outgrown(stream, || lone.apply(stream, &Operation::refine_masked([1024, 1024, 72], &[true])))?;
    let solid = Volume::from_box(stream, BoundingBox { min: [0; 3], max: [1023, 1023, 71] }, &unit_voxels())?;
    assert_eq!(fine.capacity(), solid.capacity());
    assert!(fine.leaves(stream)?.to_vec(stream)? == solid.leaves(stream)?.to_vec(stream)?);

    // Each is in the corner of its leaf, and some are near enough to share the leaves that they reach.
    let mut rng = Rng::with_seed(0);
    let mut corners =
        || (0..20_000).map(|_| [(); 3].map(|()| 8 * rng.i32(-48..48) - rng.i32(0..2))).collect();
    let members: [Vec<Coord>; 3] = [corners(), Vec::new(), corners()];
    let chosen = [2, 1, 0, 2];
    let view = batch_of(stream, &members, &unit_voxels())?.select(stream, &chosen)?;
    let faces = in_box([-1; 3], [1; 3]).filter(|offset| offset.iter().map(|c| c.abs()).sum::<i32>() <= 1);
    for (operation, offsets) in [
        (Operation::dual(), in_box([0; 3], [1; 3]).collect::<Vec<_>>()),
        (Operation::dilate(1, Faces), faces.collect()),
    ] {
        let expected = chosen.map(|at| padded(&members[at].iter().copied().collect(), &offsets));
        assert_members(stream, &outgrown(stream, || view.apply(stream, &operation))?, &expected)?;
    }

    let mask: Vec<_> = (0..view.capacity().voxels).map(|voxel| u8::from(voxel % 100 == 0)).collect();
    let (kept, mask) = (mask.len().div_ceil(100) as u32, Buffer::from_slice(stream, &mask)?);
    let few = view.apply(stream, &Operation::prune(&mask))?;
    let (mask, factors) = ((0..kept).map(|voxel| voxel % 2 == 0).collect::<Vec<_>>(), [72, 72, 64]);
    let fine = outgrown(stream, || few.apply(stream, &Operation::refine_masked(factors, &mask)))?;
    assert_eq!(fine.capacity().voxels, kept.div_ceil(2) * 72 * 72 * 64);
    Ok(())
}

fn too_many_nodes_take_one_wait(stream: &Stream) -> Outcome {
    let cube: Vec<_> = in_box([-1; 3], [1; 3]).collect();
    // Each reaches into eight lower nodes, or eight upper ones. A voxel whose neighbours leave the range is an error.
    for (spacing, last) in [(256, [8; 3]), (8192, [3, 3, 4])] {
        let corners = in_box([0; 3], last).map(|node| node.map(|c| spacing * (c - 1)));
        let mut corners: Vec<_> = corners.collect();
        let volume = Volume::from_points(stream, &corners, &unit_voxels())?;
        let dilated = outgrown(stream, || volume.apply(stream, &Operation::dilate(1, Corners)))?;
        assert_holds(stream, &dilated, &padded(&corners.iter().copied().collect(), &cube))?;
        corners.push([i32::MAX, 4, 4]);
        let refused = Volume::from_points(stream, &corners, &unit_voxels())?
            .apply(stream, &Operation::dilate(1, Corners));
        assert!(refused.unwrap_err().to_string().contains("outside the range"));
    }

    // A shift alone takes each of these blocks from one lower node into eight.
    let blocks =
        in_box([0; 3], [8; 3]).flat_map(|node| in_box(node.map(|c| 256 * c), node.map(|c| 256 * c + 3)));
    let blocks: Vec<_> = blocks.collect();
    let volume = Volume::from_points(stream, &blocks, &unit_voxels())?;
    let shrunk = outgrown(stream, || volume.apply(stream, &Operation::pad_excluding_border(1, 2)))?;
    assert_holds(
        stream,
        &shrunk,
        &interior(&blocks.into_iter().collect(), &Vec::from_iter(in_box([1; 3], [2; 3]))),
    )
}

fn too_many_tiles_take_one_wait(stream: &Stream) -> Outcome {
    let tiles = |depth| Vec::from_iter(in_box([0; 3], [5, 5, depth]).map(|at| (2, at.map(|c| 128 * c))));
    let [tiled, plain] = twins(stream, &[[900; 3]], &tiles(0))?;
    let [other_tiled, other_plain] = twins(stream, &[[5, 5, 300], [900; 3]], &tiles(1))?;
    let few = Volume::from_points(stream, &[[-1; 3], [3; 3]], &unit_voxels())?;
    for operation in [
        Operation::dual(),
        Operation::dilate(2, Edges),
        Operation::erode(1, Faces),
        Operation::coarsen([1; 3]),
        Operation::clip(BoundingBox { min: [3; 3], max: [1000; 3] }),
        Operation::difference(&few),
    ] {
        let found = outgrown(stream, || tiled.apply(stream, &operation))?;
        assert_same(stream, &found, &*plain.apply(stream, &operation)?)?;
    }
    for (first, combine, expected) in [
        (&few, Operation::union as fn(_) -> _, few.apply(stream, &Operation::union(&plain))?),
        (&other_tiled, Operation::intersection, other_plain.apply(stream, &Operation::intersection(&plain))?),
    ] {
        assert_same(stream, &*outgrown(stream, || first.apply(stream, &combine(&tiled)))?, &expected)?;
    }
    Ok(())
}

fn a_result_beyond_the_limit_takes_one_wait(stream: &Stream) -> Outcome {
    // The host does not know how many voxels a rebuildable volume has.
    let row = Volume::from_points(stream, &along_x(&[0, 1, 2, 3, 4]), &unit_voxels().rebuildable())?;
    let waits = stream.launches_and_waits()[1];
    assert_fails!(row.apply(stream, &Operation::refine([1024; 3])), "no volume can be larger");
    assert_eq!(stream.launches_and_waits()[1] - waits, 1);
    Ok(())
}
