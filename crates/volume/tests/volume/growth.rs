//! Capacity: what overflows, what grows, and what is kept.

use broadleaf_device::{Buffer, Stream};
use broadleaf_testkit::{Outcome, assert_fails, on_both_devices};
use broadleaf_volume::{Capacity, Contents, Counts, Error, Flags, Output, RebuildOptions, Volume};

use crate::reference::*;

on_both_devices!(
    each_level_overflows_with_its_own_flag,
    far_flung_points_overflow_and_then_grow,
    a_capacity_beyond_memory_is_an_error,
    a_held_volume_does_not_move,
    reserving_keeps_the_contents,
    a_given_carry_map_limits_growth,
);

fn each_level_overflows_with_its_own_flag(stream: &Stream) -> Outcome {
    let (room, first) = (Capacity::new(), [[-7, 3, 1]]);
    for (capacity, spacing, flag) in [
        (room.leaves(2), 8, 1),
        (room.lower_nodes(2), 128, 2),
        (room.upper_nodes(2), 4096, 4),
        (room.voxels(2), 1, 8),
    ] {
        let mut volume = Volume::from_points(stream, &first, &unit_voxels().capacity(capacity))?;
        let (before, coords) = (volume.grid().to_vec(stream)?, along_x(&[0, spacing, 2 * spacing]));
        assert!(matches!(volume.rebuild(stream, &coords), Err(Error::Overflow { .. })));
        assert_eq!(volume.status(stream)?.flags.bits(), flag);
        assert!(volume.grid().to_vec(stream)? == before);
        volume.rebuild(stream, &coords[1..])?;
        assert_holds(stream, &volume, &coords[1..])?;
        assert_fails!(
            Volume::from_points(stream, &coords, &unit_voxels().capacity(capacity)),
            "capacity is fixed"
        );
    }
    Ok(())
}

fn far_flung_points_overflow_and_then_grow(stream: &Stream) -> Outcome {
    let coords: Vec<_> = in_box([-5; 3], [4; 3]).map(|node| node.map(|c| c * 4096)).collect();
    let options = unit_voxels().capacity(Capacity::new().upper_nodes(8).growable());
    let mut volume = Volume::from_points(stream, &coords[..2], &options)?;
    let before = volume.grid().to_vec(stream)?;
    volume.rebuild_with(stream, &coords, &RebuildOptions::new().without_waiting())?;
    assert!(volume.status(stream)?.flags.intersects(Flags::UPPER_OVERFLOW));
    assert!(volume.grid().to_vec(stream)? == before);
    volume.rebuild(stream, &coords[3..6])?;
    assert_holds(stream, &volume, &coords[3..6])?;

    volume.reset_status(stream)?;
    let rebuilt = volume.rebuild(stream, &coords)?;
    assert_eq!((rebuilt.grew, rebuilt.status.unwrap().sticky), (true, Flags::NONE));
    assert_eq!(
        (volume.counts(stream)?.upper_nodes, volume.voxels(stream)?.to_vec(stream)?),
        (1000, coords.clone())
    );
    assert!(!volume.rebuild(stream, &coords)?.grew);
    Ok(())
}

fn a_capacity_beyond_memory_is_an_error(stream: &Stream) -> Outcome {
    let options = unit_voxels().contents(Contents::values([0.0f64; 4]));
    let huge = Capacity::new().leaves(Counts::LIMIT.leaves);
    assert_fails!(Volume::from_points(stream, &[[0; 3]], &options.clone().capacity(huge)), "out of memory");
    let mut volume = Volume::from_points(stream, &[[0; 3]], &options.rebuildable())?;
    assert_fails!(volume.reserve(stream, huge), "out of memory");
    volume.rebuild(stream, &[[9; 3]])?;
    assert_holds(stream, &volume, &[[9; 3]])
}

fn a_held_volume_does_not_move(stream: &Stream) -> Outcome {
    let coords = along_x(&(0..200).map(|leaf| 8 * leaf).collect::<Vec<_>>());
    let mut volume = Volume::from_points(stream, &coords[..1], &unit_voxels().rebuildable())?;
    let hold = volume.grid().hold();
    assert_fails!(volume.rebuild(stream, &coords), "does not grow by itself");
    assert_holds(stream, &volume, &coords[..1])?;
    drop(hold);
    assert!(volume.rebuild(stream, &coords)?.grew);
    assert_holds(stream, &volume, &coords)
}

fn reserving_keeps_the_contents(stream: &Stream) -> Outcome {
    let coords = [[-1, 5000, 3], [200, 0, 0], [0; 3]];
    let mut volume = Volume::from_points(stream, &coords, &unit_voxels())?;
    let bytes = volume.to_bytes(stream)?;
    assert_fails!(volume.reserve(stream, Capacity::new().leaves(2)), "needs at least");
    volume.reserve(stream, Capacity::new().leaves(1000))?;
    assert_eq!((volume.capacity().leaves, volume.is_rebuildable()), (1000, true));
    assert!(volume.to_bytes(stream)? == bytes);
    volume.rebuild(stream, &[[300, -9, 0]])?;
    assert_holds(stream, &volume, &[[300, -9, 0]])
}

fn a_given_carry_map_limits_growth(stream: &Stream) -> Outcome {
    let options = unit_voxels().capacity(Capacity::new().voxels(2).growable());
    let mut volume = Volume::from_points(stream, &[[2, 0, 0]], &options)?;
    let map = Buffer::from_slice(stream, &[7; 4])?;
    let carrying = RebuildOptions::new().carry_map(&map);
    assert!(volume.rebuild_with(stream, &along_x(&[1, 2, 3]), &carrying)?.grew);
    assert_eq!(map.to_vec(stream)?, [-1, 0, -1, 7]);
    let five = along_x(&[1, 2, 3, 4, 5]);
    assert!(matches!(volume.rebuild_with(stream, &five, &carrying), Err(Error::Overflow { .. })));
    let map = volume.rebuild_with(stream, &five, &RebuildOptions::new().carry_map(Output::New))?.carry_map;
    assert_eq!(map.unwrap().to_vec(stream)?, [0, 1, 2, -1, -1]);
    Ok(())
}
