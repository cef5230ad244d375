//! `.nvdb` files: our own, other libraries' and damaged ones.

use std::fs;

use broadleaf_device::Stream;
use broadleaf_testkit::{Outcome, assert_fails, cpu_stream, data, on_both_devices};
use broadleaf_volume::{Codec, Coord, GridType, Transform, Value, Volume, VolumeOptions};
use serde_json::{Value as Json, from_value, json};

use crate::reference::*;

on_both_devices!(
    many_grids_come_back_with_their_names_and_transforms,
    spare_capacity_is_not_saved,
    other_libraries_files_have_their_expected_values,
);

fn many_grids_come_back_with_their_names_and_transforms(stream: &Stream) -> Outcome {
    let file = tempfile::NamedTempFile::new()?;
    let grid = |index: i32| {
        let options =
            VolumeOptions::new(Transform::uniform(1.0 + f64::from(index))?).name(format!("é{index}"));
        Volume::from_points(stream, &[[index, 0, -index]], &options)
    };
    let saved = (0..120).map(grid).collect::<Result<Vec<_>, _>>()?;
    Volume::save_all(stream, &saved.iter().map(|volume| &**volume).collect::<Vec<_>>(), &file, Codec::Zip)?;
    let loaded = Volume::load_all(stream, &file)?;
    assert_eq!(loaded.len(), 120);
    for (saved, loaded) in saved.iter().zip(&loaded) {
        assert_eq!((saved.name(), saved.transform()), (loaded.name(), loaded.transform()));
        assert!(saved.to_bytes(stream)? == loaded.to_bytes(stream)?);
    }
    assert_holds(stream, &Volume::load_named(stream, &file, "é7")?, &[[7, 0, -7]])?;
    assert_fails!(Volume::load(stream, &file), "holds 120 grids");
    assert_fails!(Volume::load_named(stream, &file, "x"), "no grid named \"x\"");
    Ok(())
}

fn spare_capacity_is_not_saved(stream: &Stream) -> Outcome {
    let (file, coords) = (tempfile::NamedTempFile::new()?, along_x(&[1, 2]));
    Volume::from_points(stream, &coords, &unit_voxels().rebuildable())?.save(stream, &file, Codec::None)?;
    assert_eq!(fs::metadata(&file)?.len(), 16 + 176 + 1 + 736 + 96 + 32 + 270_400 + 33_856 + 96);
    assert_holds(stream, &Volume::load(stream, &file)?, &coords)
}

fn looked_up<T: Value>(stream: &Stream, volume: &Volume, at: Coord, as_json: fn(T) -> Json) -> Outcome<Json> {
    Ok(as_json(volume.lookup(stream, &[at])?.get(stream, 0)?))
}

fn numbers(value: &Json) -> Vec<f64> {
    value
        .as_array()
        .map_or_else(|| vec![value.as_f64().unwrap()], |parts| parts.iter().flat_map(numbers).collect())
}

fn assert_as_expected(stream: &Stream, volume: &Volume, expected: &Json) -> Outcome {
    assert_eq!(
        (volume.name(), volume.grid_type().name()),
        (expected["name"].as_str().unwrap(), expected["type"].as_str().unwrap())
    );
    assert_eq!(volume.counts(stream)?.leaves, expected["nodes_leaf_lower_upper"][0]);
    let world = volume.transform().index_to_world([1.0f64, 2.0, 3.0]);
    assert!(world.iter().zip(numbers(&expected["world_of_1_2_3"])).all(|(a, b)| (a - b).abs() < 1e-12));
    for probe in expected["probes"].as_array().unwrap() {
        let at: Coord = from_value(probe["ijk"].clone())?;
        let value = match volume.grid_type() {
            GridType::I32 => looked_up(stream, volume, at, |value: i32| json!(value))?,
            GridType::U32 => looked_up(stream, volume, at, |value: u32| json!(value))?,
            GridType::I64 => looked_up(stream, volume, at, |value: i64| json!(value))?,
            GridType::F32 => looked_up(stream, volume, at, |value: f32| json!(value))?,
            GridType::F64 => looked_up(stream, volume, at, |value: f64| json!(value))?,
            GridType::Vec3f => looked_up(stream, volume, at, |value: [f32; 3]| json!(value))?,
            GridType::Vec4f => looked_up(stream, volume, at, |value: [f32; 4]| json!(value))?,
            _ => json!(volume.index_of(stream, &[at])?.get(stream, 0)? + 1),
        };
        assert_eq!(numbers(&value), numbers(&probe["value"]), "at {at:?}");
    }
    Ok(())
}

fn other_libraries_files_have_their_expected_values(stream: &Stream) -> Outcome {
    let Some(folder) = data("nvdb") else { return Ok(()) };
    let expected: Json = serde_json::from_slice(&fs::read(folder.join("expected.json"))?)?;
    for (name, file) in expected.as_object().unwrap() {
        println!("{name}");
        let loaded = Volume::load_all(stream, folder.join(name));
        if ["blosc", "_fp", "long_name", "stats_channel"].iter().any(|feature| name.contains(feature)) {
            assert_fails!(loaded, "cannot be read");
            continue;
        }
        let (loaded, grids) = (loaded?, file["grids"].as_array().unwrap());
        assert_eq!(loaded.len(), grids.len());
        for (mut volume, grid) in loaded.into_iter().zip(grids) {
            let overcount = if name.starts_with("trap_stale") { 512 } else { 0 };
            assert_eq!(volume.active_voxel_count(stream)? + overcount, grid["active"]);
            assert_as_expected(stream, &volume, grid)?;
            volume.reserve(stream, broadleaf_volume::Capacity::new())?;
            assert_as_expected(stream, &volume, grid)?;
            volume.rebuild(stream, &[[30; 3], [-9; 3]])?;
            assert_holds(stream, &volume, &[[30; 3], [-9; 3]])?;
        }
    }
    Ok(())
}

#[test]
fn a_damaged_file_gives_an_error_that_says_what_is_wrong() -> Outcome {
    let (stream, file) = (cpu_stream(), tempfile::NamedTempFile::new()?);
    Volume::from_points(&stream, &[[0; 3]], &unit_voxels())?.save(&stream, &file, Codec::None)?;
    let good = fs::read(&file)?;
    let (grid, tree) = (16 + 176 + 1, 16 + 176 + 1 + 672);
    let with = |at: usize, bytes: &[u8]| [&good[..at], bytes, &good[at + bytes.len()..]].concat();
    for (bytes, cause) in [
        (good[..good.len() - 1].to_vec(), "truncated"),
        (good[..20].to_vec(), "truncated"),
        (with(16, &[0xff; 8]), "truncated"),
        (with(tree, &(1u64 << 40).to_le_bytes()), "past the end"),
        (with(tree + 32, &[0xff; 4]), "the count of 4294967295 leaves"),
        (with(grid - 1, b"x"), "unterminated"),
        (with(grid + 40, &[b'x'; 256]), "unterminated"),
        (with(tree + 64 + 96 + 8, &[1; 8]), "child offset"),
        (b"version https://git-lfs.github.com/spec/v1\n".to_vec(), "Git LFS pointer"),
        (b" BDV\0\0\0\0".to_vec(), "OpenVDB"),
        (Vec::new(), "empty"),
    ] {
        fs::write(&file, bytes)?;
        assert_fails!(Volume::load(&stream, &file), cause);
        assert_fails!(Volume::load(&stream, &file), &*file.path().to_string_lossy());
    }
    Ok(())
}
