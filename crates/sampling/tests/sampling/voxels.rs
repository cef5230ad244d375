//! What moves whole voxels: nearest sampling, neighbours, injection and dense boxes.

use broadleaf_device::{Buffer, Stream};
use broadleaf_sampling::Interpolation::Nearest;
use broadleaf_sampling::{Field, FieldMut, neighbors, neighbors_of, zero_channels};
use broadleaf_testkit::{Outcome, assert_fails, on_both_devices};
use broadleaf_volume::{BoundingBox, Contents, Coord, Points, Volume};

use crate::scene::*;

on_both_devices!(
    nearest_rounds_as_building_does,
    neighbor_tables_match_a_map,
    neighbors_do_not_wrap,
    injection_leaves_absent_voxels_alone,
    injection_between_valued_grids,
    dense_boxes_go_in_and_come_back,
    a_batch_without_members_gives_nothing
);

fn nearest_rounds_as_building_does(stream: &Stream) -> Outcome {
    let world = [-2.5f32, -1.5, -0.5, 0.5, 2.5, 1.5].map(|x| [x, 0.0, 0.0]);
    let volume = Volume::from_points(stream, &world[..5], &unit_voxels())?;
    let samples = Field::channels(&volume, &[1u8, 2, 3, 4, 5])?.sample::<u8>(stream, &world, Nearest)?;
    assert_eq!(samples.to_vec(stream)?, [1, 2, 3, 4, 5, 0]);
    let samples = Field::channels(&volume, &[[-1i16, 2]; 5])?.sample::<i16>(stream, &world[4..], Nearest)?;
    assert_eq!(samples.to_vec(stream)?, [-1, 2, 0, 0]);
    Ok(())
}

fn neighbor_tables_match_a_map(stream: &Stream) -> Outcome {
    for (contents, min, max) in
        [(Contents::voxels(), -1, 1), (Contents::voxels(), -4, -2), (Contents::tiles(), 0, 1)]
    {
        for scene in Scene::both(stream, 5, contents)? {
            let mut expected = Vec::new();
            for &(member, voxel) in &scene.voxels {
                let around = coords_between(voxel.map(|c| c + min), voxel.map(|c| c + max));
                expected.extend(
                    around.map(|at| scene.indices.get(&(member, at)).map_or(-1, |&index| index as i32)),
                );
            }
            assert!(neighbors(stream, &scene.batch, min..=max)?.to_vec(stream)? == expected);

            let coords = scene.batch.voxels(stream)?;
            let offsets: Vec<_> = scene.batch.offsets(stream)?.iter().map(|first| first.voxels).collect();
            let points = Points::new(&coords).offsets(&offsets);
            assert!(neighbors_of(stream, &scene.batch, points, min..=max)?.to_vec(stream)? == expected);
        }
    }
    Ok(())
}

fn neighbors_do_not_wrap(stream: &Stream) -> Outcome {
    let volume = Volume::from_points(stream, &[[i32::MIN; 3], [i32::MAX; 3]], &unit_voxels())?;
    let mut expected = [-1; 54];
    (expected[13], expected[40]) = (0, 1);
    assert_eq!(neighbors(stream, &volume, -1..=1)?.to_vec(stream)?, expected);
    assert_eq!(neighbors_of(stream, &volume, &[[f32::NAN; 3]], 0..=1)?.to_vec(stream)?, [-1; 8]);
    assert_fails!(neighbors(stream, &volume, i32::MIN..=i32::MAX), "offsets an axis");
    Ok(())
}

fn injection_leaves_absent_voxels_alone(stream: &Stream) -> Outcome {
    let ([whole, selected], [other, other_selected]) =
        (Scene::both(stream, 6, Contents::voxels())?, Scene::both(stream, 16, Contents::voxels())?);
    let numbers = zero_channels::<i64>(stream, &whole.batch, 1)?;
    let rows = vec![0i64; selected.voxels.len()];
    let source = Field::channels(&selected.batch, &rows)?;
    assert_fails!(FieldMut::channels(&whole.batch, &numbers, 1)?.inject_from(stream, &source), "transforms");
    for (source, target) in [(&whole, &other), (&other_selected, &selected)] {
        let rows: Vec<_> = (0..source.voxels.len() as i64).map(|index| [index, -index << 33]).collect();
        let copied = zero_channels::<i64>(stream, &target.batch, 2)?;
        copied.fill(stream, 7)?;
        FieldMut::channels(&target.batch, &copied, 2)?
            .inject_from(stream, &Field::channels(&source.batch, &rows)?)?;
        let row = |voxel| source.indices.get(voxel).map_or([7; 2], |&index| rows[index]);
        let expected: Vec<_> = target.voxels.iter().flat_map(row).collect();
        assert!(expected.contains(&7) && expected.iter().any(|&number| number < 0));
        assert_eq!(copied.to_vec(stream)?, expected);
    }
    Ok(())
}

fn injection_between_valued_grids(stream: &Stream) -> Outcome {
    let build = |coords: &[Coord], background: i32| {
        Volume::from_points(stream, coords, &unit_voxels().contents(Contents::values(background)))
    };
    let (source, target) = (build(&[[-1; 3], [500; 3]], 1)?, build(&[[-1; 3], [0; 3]], 2)?);
    source.store(stream, &[[-1; 3], [500; 3]], &[5, 6])?;
    let field = FieldMut::stored(&target)?;
    field.inject_from(stream, &Field::stored(&source)?)?;
    let empty = build(&[], 3)?;
    field.inject_from(stream, &Field::stored(&empty)?)?;
    let values = target.lookup::<i32>(stream, &[[-1; 3], [-8; 3], [0; 3], [500; 3]])?;
    assert_eq!(values.to_vec(stream)?, [5, 1, 2, 2]);

    assert_fails!(field.inject_from(stream, &Field::channels(&empty, &[1.0f32])?), "1 x f32");
    let [scene, _] = Scene::both(stream, 7, Contents::values(0))?;
    assert_fails!(field.inject_from(stream, &Field::stored(&scene.batch)?), "5 and 1 members");
    assert_fails!(field.cleared(), "only channels");
    Ok(())
}

fn dense_boxes_go_in_and_come_back(stream: &Stream) -> Outcome {
    let (inner, outer) =
        (BoundingBox { min: [-2, -9, -1], max: [1, 1, 8] }, BoundingBox { min: [-3, -10, -4], max: [9; 3] });
    let cells = |BoundingBox { min, max }| {
        (0..5).flat_map(move |member| coords_between(min, max).map(move |at| (member, at)))
    };
    let value = |(member, [x, y, z]): (usize, Coord)| [x, y, 100 * member as i32 + z].map(|c| c as f32);
    let dense: Vec<_> = cells(inner).map(value).collect();
    for (contents, missing) in [(Contents::voxels(), [0.0; 3]), (Contents::values([0.5f32; 3]), [0.5; 3])] {
        for Scene { batch, indices, .. } in Scene::both(stream, 8, contents)? {
            let rows = zero_channels::<f32>(stream, &batch, 3)?;
            let grouped = rows.cast::<[f32; 3]>()?;
            let (target, field) = match batch.grid_type().is_index() {
                true => (FieldMut::channels(&batch, &rows, 3)?, Field::channels(&batch, &grouped)?),
                false => (FieldMut::stored(&batch)?, Field::stored(&batch)?),
            };
            target.write_dense(stream, inner, &dense)?;
            let is_set = |cell: &(usize, Coord)| {
                indices.contains_key(cell)
                    && (0..3).all(|axis| (inner.min[axis]..=inner.max[axis]).contains(&cell.1[axis]))
            };
            let expected: Vec<_> =
                cells(outer).flat_map(|cell| if is_set(&cell) { value(cell) } else { missing }).collect();
            assert!(field.read_dense::<f32>(stream, outer)?.to_vec(stream)? == expected);

            assert!(field.read_dense::<f32>(stream, BoundingBox { min: [1; 3], max: [0; 3] })?.is_empty());
            assert_fails!(target.write_dense(stream, outer, &dense), "rows and columns");
            let everything = BoundingBox { min: [i32::MIN; 3], max: [i32::MAX; 3] };
            assert_fails!(field.read_dense::<f32>(stream, everything), "cells");
        }
    }
    Ok(())
}

fn a_batch_without_members_gives_nothing(stream: &Stream) -> Outcome {
    let [scene, _] = Scene::both(stream, 9, Contents::voxels())?;
    let (none, rows) = (scene.batch.select(stream, &[])?, Buffer::<f32>::zeros(stream, 0)?);
    let (field, points) = (Field::channels(&none, &rows)?, Points::new(&[[0; 3]]).offsets(&[0]));
    assert_eq!(field.sample::<f32>(stream, points, Nearest)?.to_vec(stream)?, [0.0]);
    FieldMut::channels(&none, &rows, 1)?.inject_from(stream, &field)?;
    assert!(neighbors(stream, &none, -1..=1)?.is_empty());
    Ok(())
}
