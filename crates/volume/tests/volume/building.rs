//! Small inputs whose answers are known.

use broadleaf_device::Stream;
use broadleaf_testkit::{Outcome, Rng, assert_fails, cube, on_both_devices};
use broadleaf_volume::{BoundingBox, Capacity, Flags, Points, Transform, Volume, VolumeOptions};

use crate::reference::*;

on_both_devices!(
    halves_round_up_in_both_precisions,
    voxels_are_in_signed_tree_order,
    the_ends_of_i32_are_voxels,
    invalid_points_are_skipped_and_flagged,
    a_count_outside_its_array_is_refused,
    empty_input_gives_a_valid_volume,
    a_small_cloud_takes_a_few_megabytes,
    transforms_place_the_voxels,
    bad_arguments_are_named,
);

fn halves_round_up_in_both_precisions(stream: &Stream) -> Outcome {
    let xs = [-2.5f32, -1.5, -0.5, 0.5, 2.5];
    let (single, double) = (along_x(&xs), along_x(&xs.map(f64::from)));
    for points in [Points::new(&single), Points::new(&double)] {
        let volume = Volume::from_points(stream, points.clone(), &unit_voxels())?;
        assert_holds(stream, &volume, &along_x(&[-2, -1, 0, 1, 3]))?;
        assert_eq!(volume.index_of(stream, points)?.to_vec(stream)?, [0, 1, 2, 3, 4]);
    }
    Ok(())
}

fn voxels_are_in_signed_tree_order(stream: &Stream) -> Outcome {
    let coords = [
        [4096, 0, 0],
        [0, 0, 8],
        [1, 0, 0],
        [0, 0, 1],
        [0, 0, 0],
        [0, 0, -1],
        [0, -1, 0],
        [-1, 0, 0],
        [-4097, 0, 0],
    ];
    let volume = Volume::from_points(stream, &coords, &unit_voxels())?;
    assert_eq!(volume.index_of(stream, &coords)?.to_vec(stream)?, [8, 7, 6, 5, 4, 3, 2, 1, 0]);
    Ok(())
}

fn the_ends_of_i32_are_voxels(stream: &Stream) -> Outcome {
    let corners: Vec<_> =
        in_box([0; 3], [1; 3]).map(|corner| corner.map(|c| [i32::MIN, i32::MAX][c as usize])).collect();
    assert_holds(stream, &Volume::from_points(stream, &corners, &unit_voxels())?, &corners)
}

fn invalid_points_are_skipped_and_flagged(stream: &Stream) -> Outcome {
    let floats = [[1.0, 0.0, 0.0], [f32::NAN, 0.0, 0.0], [0.0, f32::INFINITY, 0.0], [0.0, 0.0, 3e9]];
    let wide = [[1i64, 0, 0], [1 << 31, 0, 0], [0, -(1 << 31) - 1, 0], [0, 0, 1 << 32]];
    for points in [Points::new(&floats), Points::new(&wide)] {
        let mut volume = Volume::from_points(stream, &[[5; 3]], &unit_voxels().rebuildable())?;
        assert_fails!(volume.rebuild(stream, points.clone()), "point 1 is not finite");
        assert_holds(stream, &volume, &[[5; 3]])?;
        volume.rebuild(stream, points.clone().skip_invalid())?;
        assert_holds(stream, &volume, &[[1, 0, 0]])?;
        let status = volume.status(stream)?;
        assert_eq!((status.skipped, status.flags.bits()), (3, 16));
        assert_eq!(volume.index_of(stream, points.clone())?.to_vec(stream)?, [0, -1, -1, -1]);

        let status = volume.rebuild(stream, points.mask(&[true, false, false, false]))?.status.unwrap();
        assert_eq!((status.skipped, status.flags, status.sticky), (0, Flags::NONE, Flags::INVALID_INPUT));
    }
    Ok(())
}

fn a_count_outside_its_array_is_refused(stream: &Stream) -> Outcome {
    let coords = along_x(&[1, 2]);
    for count in [[3], [-1]] {
        let stored = broadleaf_device::Buffer::from_slice(stream, &count)?;
        for points in [Points::new(&coords).count(&count), Points::new(&coords).count(&stored).skip_invalid()]
        {
            assert_fails!(Volume::from_points(stream, points, &unit_voxels()), "count");
        }
    }
    Ok(())
}

fn empty_input_gives_a_valid_volume(stream: &Stream) -> Outcome {
    let (none, one) = (along_x::<i32>(&[]), along_x(&[5]));
    for points in [Points::new(&none), Points::new(&one).mask(&[false]), Points::new(&one).count(&[0])] {
        assert_holds(stream, &Volume::from_points(stream, points.clone(), &unit_voxels())?, &[])?;
        let mut volume = Volume::from_points(stream, &one, &unit_voxels().rebuildable())?;
        assert_eq!(volume.rebuild(stream, points)?.status.unwrap().flags, Flags::NONE);
        assert_holds(stream, &volume, &[])?;
        assert_eq!(volume.index_of(stream, &one)?.to_vec(stream)?, [-1]);
    }
    Ok(())
}

fn a_small_cloud_takes_a_few_megabytes(stream: &Stream) -> Outcome {
    let points = cube(&mut Rng::with_seed(0), 1000, 20.0);
    assert!(Volume::from_points(stream, &points, &unit_voxels().rebuildable())?.grid().len() < 5 << 20);
    Ok(())
}

fn transforms_place_the_voxels(stream: &Stream) -> Outcome {
    let leg = 0.1 * std::f64::consts::FRAC_1_SQRT_2;
    let rotated = Transform::affine([[leg, -leg, 0.0], [leg, leg, 0.0], [0.0, 0.0, 0.1]], [1.0, 2.0, 3.0])?;
    assert!(rotated.voxel_size().iter().all(|size| (size - 0.1).abs() < 1e-15));
    let stretched = Transform::per_axis([0.5, 2.0, 4.0])?.with_origin([1.0, 2.0, 3.0])?;
    for (transform, world) in
        [(rotated, [1.0 + 30.0 * leg, 2.0 - 10.0 * leg, 3.5]), (stretched, [6.0, -38.0, 23.0])]
    {
        let volume = Volume::from_points(stream, &[world], &VolumeOptions::new(transform))?;
        assert_holds(stream, &volume, &[[10, -20, 5]])?;
        let is_near = |a: [f64; 3], b: [f64; 3]| (0..3).all(|axis| (a[axis] - b[axis]).abs() < 1e-12);
        assert!(is_near(volume.index_to_world(stream, &[[10, -20, 5]])?.get(stream, 0)?, world));
        assert!(is_near(volume.world_to_index(stream, &[world])?.get(stream, 0)?, [10.0, -20.0, 5.0]));
    }
    Ok(())
}

fn bad_arguments_are_named(stream: &Stream) -> Outcome {
    assert_fails!(
        Transform::affine([[1.0, 2.0, 0.0], [2.0, 4.0, 0.0], [0.0, 0.0, 1.0]], [0.0; 3]),
        "singular"
    );
    assert_fails!(Transform::uniform(f64::NAN), "positive and finite");
    assert_fails!(Transform::uniform(1e-50), "range of f32");
    let (one, options) = ([[0; 3]], unit_voxels());
    assert_fails!(Volume::from_points(stream, &[[0; 2]], &options), "3 columns");
    assert_fails!(
        Volume::from_points(stream, Points::new(&one).mask(&[1, 1]), &options),
        "must be 1 integers"
    );
    assert_fails!(Volume::from_points(stream, &one, &options)?.rebuild(stream, &one), "exact size");
    let everything = BoundingBox { min: [i32::MIN; 3], max: [i32::MAX; 3] };
    assert_fails!(Volume::from_box(stream, everything, &options), "no volume can be larger");
    assert_fails!(
        Volume::from_points(stream, &one, &options.capacity(Capacity::new().leaves(u32::MAX))),
        "limit"
    );
    Ok(())
}
