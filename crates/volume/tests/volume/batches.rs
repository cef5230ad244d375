//! Batches, their views and their builders.

use broadleaf_device::{Buffer, Graph, Stream};
use broadleaf_testkit::{Outcome, Rng, assert_fails, cpu_stream, cube, on_both_devices};
use broadleaf_volume::*;

use crate::reference::*;

on_both_devices!(
    members_are_the_volumes_that_they_would_be_alone,
    thousands_of_members_or_none,
    a_loaded_batch_of_one_rebuilds_as_a_copied_one_does,
    a_selection_of_exact_size_has_only_its_own_counts,
    selections_concatenations_and_files_keep_values,
    a_rebuild_carries_indices_and_values_across_members,
    bad_offsets_are_refused_or_flagged,
    masks_and_invalid_points_stay_in_their_own_members,
    masks_and_the_nearest_eight,
    a_surface_has_the_voxels_that_its_triangles_cut,
);

fn offsets_of<T>(members: &[Vec<T>]) -> Vec<u32> {
    (0..=members.len()).map(|count| members[..count].iter().map(Vec::len).sum::<usize>() as u32).collect()
}

pub fn batch_of(stream: &Stream, members: &[Vec<Coord>], options: &VolumeOptions) -> Outcome<VolumeBatch> {
    let (flat, offsets, transforms) =
        (members.concat(), offsets_of(members), vec![Transform::uniform(1.0)?; members.len()]);
    Ok(VolumeBatch::from_points(stream, Points::new(&flat).offsets(&offsets), &transforms, options)?)
}

pub fn assert_members(stream: &Stream, batch: &VolumeBatch, points: &[Vec<Coord>]) -> Outcome {
    batch.validate(stream)?;
    let members: Vec<_> = points.iter().map(|points| activated(batch.grid_type(), points)).collect();
    let (voxels, offsets) = (members.concat(), offsets_of(&members));
    assert_eq!(batch.offsets(stream)?.iter().map(|before| before.voxels).collect::<Vec<_>>(), offsets);
    assert!(batch.voxels(stream)?.to_vec(stream)? == voxels, "the voxels or their order differ");
    assert!(
        batch.leaves(stream)?.to_vec(stream)?
            == members.iter().flat_map(|voxels| nodes(voxels, 3)).collect::<Vec<_>>()
    );
    assert!(
        batch
            .index_of(stream, Points::new(&voxels).offsets(&offsets))?
            .to_vec(stream)?
            .into_iter()
            .eq(0..voxels.len() as i32)
    );
    Ok(())
}

fn a_selection_of_exact_size_has_only_its_own_counts(stream: &Stream) -> Outcome {
    let wide = (0..40).map(|at| [4096 * at, 0, 0]).collect();
    let repeats = batch_of(stream, &[wide, vec![[1; 3]]], &unit_voxels())?.select(stream, &[1; 8000])?;
    assert_eq!((repeats.capacity(), repeats.capacity().upper_nodes), (repeats.counts(stream)?, 8000));
    Ok(())
}

fn a_loaded_batch_of_one_rebuilds_as_a_copied_one_does(stream: &Stream) -> Outcome {
    let Some(path) = broadleaf_testkit::data("nvdb/sphere_f32_zip.nvdb") else { return Ok(()) };
    let mut batches = [
        VolumeBatch::load(stream, &path)?,
        VolumeBatch::concatenate(stream, &[&*Volume::load(stream, &path)?])?,
    ];
    assert!(batches[0].member_bytes(stream)? == batches[1].member_bytes(stream)?);
    for batch in &mut batches {
        batch.reserve(stream, Capacity::new())?;
        batch.rebuild(stream, Points::new(&[[1; 3]]).offsets(&[0, 1]))?;
    }
    assert!(batches[0].member_bytes(stream)? == batches[1].member_bytes(stream)?);
    Ok(())
}

fn members_are_the_volumes_that_they_would_be_alone(stream: &Stream) -> Outcome {
    let (mut rng, cpu) = (Rng::with_seed(0), cpu_stream());
    let members: Vec<_> = [0, 500, 0, 1, 3000, 0].iter().map(|&count| cube(&mut rng, count, 90.0)).collect();
    let transforms = (1..=6)
        .map(|size| Transform::uniform(0.3 * f64::from(size))?.with_origin([size.into(); 3]))
        .collect::<Result<Vec<_>>>()?;
    let (flat, offsets) = (members.concat(), offsets_of(&members));
    for contents in [Contents::voxels(), Contents::tiles(), Contents::values([1.0f64; 3])] {
        let batch = VolumeBatch::from_points(
            stream,
            Points::new(&flat).offsets(&offsets),
            &transforms,
            &unit_voxels().contents(contents),
        )?;
        batch.validate(stream)?;
        for (member, bytes) in batch.member_bytes(stream)?.into_iter().enumerate() {
            let alone = Volume::from_points(
                &cpu,
                &members[member],
                &VolumeOptions::new(transforms[member]).contents(contents),
            )?;
            assert!(
                bytes == alone.to_bytes(&cpu)? && batch.member(stream, member)?.to_bytes(stream)? == bytes
            );
        }
        let world =
            batch.index_to_world::<f64>(stream, Points::new(&[[0; 3]; 2]).offsets(&[0, 0, 1, 1, 1, 1, 2]))?;
        assert_eq!(world.to_vec(stream)?, [[2.0; 3], [6.0; 3]]);
    }
    Ok(())
}

fn thousands_of_members_or_none(stream: &Stream) -> Outcome {
    let members: Vec<_> =
        (0..4096).map(|member| if member % 64 == 1 { vec![[member, 0, 0]] } else { Vec::new() }).collect();
    assert_members(
        stream,
        &batch_of(stream, &members, &unit_voxels())?.apply(stream, &Operation::pad(0, 0))?,
        &members,
    )?;
    let none = batch_of(stream, &[], &unit_voxels())?;
    assert_members(stream, &none.apply(stream, &Operation::dual())?.compact(stream)?, &[])?;
    assert_fails!(batch_of(stream, &vec![Vec::new(); 32_769], &unit_voxels()), "32768 members");
    Ok(())
}

fn selections_concatenations_and_files_keep_values(stream: &Stream) -> Outcome {
    let (members, options) =
        ([0, 10, 20].map(|x| along_x(&[x])), unit_voxels().contents(Contents::values(-1)));
    let mut batch = batch_of(stream, &members, &options)?;
    let view = batch.select(stream, &[2, 1, 0])?.select(stream, &[0, 2])?;
    view.store(stream, Points::new(&along_x(&[20, 0])).offsets(&[0, 1, 2]), &[7, 8])?;
    let single = Volume::from_points(stream, &[[-5, 0, 0]], &options.rebuildable().name("single"))?;
    let joined = VolumeBatch::concatenate(stream, &[&view, &single, &*batch.slice(stream, 1..3)?])?;
    let file = tempfile::NamedTempFile::new()?;
    joined.save(stream, &file, Codec::Zip)?;
    let xs = [20, 0, -5, 10, 20];
    for batch in [joined, VolumeBatch::load(stream, &file)?] {
        assert_members(stream, &batch, &xs.map(|x| along_x(&[x])))?;
        let values = batch.lookup::<i32>(stream, Points::new(&along_x(&xs)).offsets(&[0, 1, 2, 3, 4, 5]))?;
        assert_eq!((values.to_vec(stream)?, batch.names()[2].as_str()), (vec![7, 8, -1, -1, 7], "single"));
    }
    assert_fails!(batch.select(stream, &[3]), "no member 3");
    assert_fails!(
        VolumeBatch::concatenate(stream, &[&batch, &*batch_of(stream, &members, &unit_voxels())?]),
        "one type"
    );
    batch.reserve(stream, Capacity::new())?;
    assert_members(stream, &batch, &members)?;
    assert_fails!(view.voxels(stream), "stale");

    let dilated = batch_of(stream, &members, &unit_voxels())?
        .select(stream, &[2, 0])?
        .apply(stream, &Operation::dilate(1, Connectivity::Corners))?;
    assert_members(stream, &dilated, &[20, 0].map(|x| in_box([x - 1, -1, -1], [x + 1, 1, 1]).collect()))
}

fn a_rebuild_carries_indices_and_values_across_members(stream: &Stream) -> Outcome {
    let (before, after) = ([along_x(&[0]), along_x(&[0, 9000])], [along_x(&[-9000, 9000]), along_x(&[9000])]);
    let (flat, extras) =
        (after.concat(), RebuildOptions::new().carry_map(Output::New).point_indices(Output::New));
    let points = || Points::new(&flat).offsets(&[0, 2, 3]);
    let mut batch = batch_of(stream, &before, &unit_voxels().rebuildable())?;
    let rebuilt = batch.rebuild_with(stream, points(), &extras)?;
    assert_members(stream, &batch, &after)?;
    assert_eq!(
        [rebuilt.carry_map.unwrap().to_vec(stream)?, rebuilt.point_indices.unwrap().to_vec(stream)?],
        [[-1, -1, 2], [0, 1, 2]]
    );

    let mut valued =
        batch_of(stream, &before, &unit_voxels().contents(Contents::values(0.0f32)).rebuildable())?;
    assert_fails!(valued.store(stream, points(), &[1.0, 2.0, 3.0]), "(2 in all)");
    valued.rebuild_with(stream, points(), &RebuildOptions::new().keep_values())?;
    assert_eq!(valued.lookup::<f32>(stream, points())?.to_vec(stream)?, [0.0, 0.0, 3.0]);
    Ok(())
}

fn bad_offsets_are_refused_or_flagged(stream: &Stream) -> Outcome {
    let (points, transforms) = (along_x(&[1, 2, 3]), [Transform::uniform(1.0)?; 2]);
    let build = |points: Points<'_>| VolumeBatch::from_points(stream, points, &transforms, &unit_voxels());
    assert_fails!(build(Points::new(&points)), "need offsets");
    assert_fails!(build(Points::new(&points).offsets(&[0, 3])), "must be 3 integers");
    let (points, stored) = (Buffer::from_slice(stream, &points)?, Buffer::from_slice(stream, &[0, 1, 3])?);
    let mut batch = VolumeBatch::from_points(
        stream,
        Points::new(&points).offsets(&stored),
        &transforms,
        &unit_voxels().rebuildable(),
    )?;
    let indices = Buffer::zeros(stream, 3)?;
    let rebuild = Graph::capture(stream, |stream| {
        batch.rebuild(stream, Points::new(&points).offsets(&stored)).map(drop)
    })?;
    let query = Graph::capture(stream, |stream| {
        batch.index_of_into(stream, Points::new(&points).offsets(&stored), &indices)
    })?;
    for offsets in [[1, 2, 3], [0, 3, 2], [0, 2, 4], [0, -1, 3]] {
        assert_fails!(build(Points::new(&points).offsets(&offsets)), "offset");
        stored.write(stream, &offsets)?;
        assert_fails!(build(Points::new(&points).offsets(&stored)), "offset");
        for graph in [&rebuild, &query] {
            graph.launch(stream)?;
            batch.validate(stream)?;
            assert_fails!(batch.counts(stream), "offsets");
            assert_eq!(batch.status(stream)?.flags, Flags::INVALID_INPUT);
        }
    }
    Ok(())
}

/// A CPU reads 64 points at once, and remembers lower nodes by their position modulo 1,024 voxels, up to 2^19.
fn masks_and_invalid_points_stay_in_their_own_members(stream: &Stream) -> Outcome {
    let mut rng = Rng::with_seed(2);
    let mut coordinate = || [0, 1024, -1024, 1 << 19, 1 << 20, -(1 << 20)][rng.usize(..6)] + rng.i32(-2..2);
    let members = [63, 0, 1, 64, 65, 200, 128, 3].map(|len| vec![[0; 3]; len]);
    let members = members.map(|member| member.iter().map(|coord| coord.map(|_| coordinate())).collect());
    let (offsets, coords) = (offsets_of(&members), members.concat());
    let transforms = [Transform::uniform(1.0)?; 8];
    let (is_invalid, is_enabled) = (|at: u32| at % 150 == 63, |at: u32| at % 3 != 1 && at != 213);
    let mask: Vec<_> = (0..coords.len() as u32).map(is_enabled).collect();
    let positions: Vec<_> = (0..)
        .zip(&coords)
        .map(|(at, coord)| if is_invalid(at) { [f32::NAN; 3] } else { coord.map(|c| c as f32) })
        .collect();
    for (points, skipped) in [(Points::new(&coords), 0), (Points::new(&positions), 3)] {
        let kept = |ends: &[u32]| {
            (ends[0]..ends[1])
                .filter(|&at| is_enabled(at) && (skipped == 0 || !is_invalid(at)))
                .map(|at| coords[at as usize])
                .collect()
        };
        let batch = VolumeBatch::from_points(
            stream,
            points.offsets(&offsets).mask(&mask).skip_invalid(),
            &transforms,
            &unit_voxels(),
        )?;
        assert_members(stream, &batch, &offsets.windows(2).map(kept).collect::<Vec<_>>())?;
        assert_eq!(batch.status(stream)?.skipped, skipped);
    }
    Ok(())
}

fn masks_and_the_nearest_eight(stream: &Stream) -> Outcome {
    let (mut rng, bounds) = (Rng::with_seed(1), BoundingBox { min: [-9, 120, 0], max: [3, 130, 2] });
    let masks: [Vec<_>; 2] =
        [4, 200].map(|odds| in_box(bounds.min, bounds.max).map(|_| rng.u8(..odds) == 0).collect());
    let expected = masks.each_ref().map(|mask| {
        in_box(bounds.min, bounds.max).zip(mask).filter(|entry| *entry.1).map(|entry| entry.0).collect()
    });
    let transforms = [Transform::uniform(1.0)?; 2];
    assert_members(
        stream,
        &VolumeBatch::from_mask(stream, bounds, &masks.concat(), &transforms, &unit_voxels())?,
        &expected,
    )?;
    assert_fails!(Volume::from_mask(stream, bounds, &[true], &unit_voxels()), "429 integers");

    let points = cube(&mut rng, 300, 40.0);
    let corners = points
        .iter()
        .map(|point| point.map(|c| c.floor() as i32))
        .flat_map(|low| in_box(low, low.map(|c| c + 1)));
    assert_holds(
        stream,
        &Volume::from_points(stream, Points::new(&points).nearest_eight(), &unit_voxels())?,
        &corners.collect::<Vec<_>>(),
    )
}

/// Cuts the triangle with each side of the voxel, and sees whether anything is left.
fn cuts(triangle: [[f64; 3]; 3], voxel: Coord) -> bool {
    let mut polygon = triangle.to_vec();
    for (axis, sign) in (0..3).flat_map(|axis| [(axis, 1.0), (axis, -1.0)]) {
        let room = |point: [f64; 3]| 0.5 - sign * (point[axis] - f64::from(voxel[axis]));
        let sides = polygon.iter().zip(polygon.iter().cycle().skip(1));
        polygon = sides
            .flat_map(|(&a, &b)| {
                let crossing = [0, 1, 2].map(|i| a[i] + (b[i] - a[i]) * room(a) / (room(a) - room(b)));
                (room(a) >= 0.0)
                    .then_some(a)
                    .into_iter()
                    .chain(((room(a) >= 0.0) != (room(b) >= 0.0)).then_some(crossing))
            })
            .collect();
    }
    !polygon.is_empty()
}

fn a_surface_has_the_voxels_that_its_triangles_cut(stream: &Stream) -> Outcome {
    let vertices: Vec<_> =
        cube(&mut Rng::with_seed(2), 12, 36.0).iter().map(|point| point.map(f64::from)).collect();
    let faces = [[0, 1, 2], [2, 1, 3], [4, 4, 5], [6, 6, 6], [7, 8, 9], [9, 10, 11]];
    let is_cut = |faces: &[[u32; 3]], voxel| {
        faces.iter().any(|face| cuts(face.map(|vertex| vertices[vertex as usize]), voxel))
    };
    let expected = [&faces[..4], &faces[4..]]
        .map(|faces| in_box([-19; 3], [19; 3]).filter(|&voxel| is_cut(faces, voxel)).collect());
    let meshes = Points::new(&vertices).offsets(&[0, 7, 12]).skip_invalid().surface(&faces);
    assert_members(
        stream,
        &VolumeBatch::from_points(stream, meshes, &[Transform::uniform(1.0)?; 2], &unit_voxels())?,
        &expected,
    )?;

    let on_a_side = [[0.0, 0.0, 0.5], [0.4, 0.0, 0.5], [0.0, 0.4, 0.5], [f64::NAN; 3]];
    let volume = Volume::from_points(
        stream,
        Points::new(&on_a_side).skip_invalid().surface(&[[0, 1, 2], [0, 1, 3], [0, 1, 4], [-1, 1, 2]]),
        &unit_voxels(),
    )?;
    assert_eq!(volume.status(stream)?.skipped, 3);
    assert_holds(stream, &volume, &[[0, 0, 1]])
}
