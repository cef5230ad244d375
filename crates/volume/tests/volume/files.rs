//! `.nvdb` files: our own and other libraries'.

use std::fs;

use broadleaf_device::{Buffer, Scalar, Stream};
use broadleaf_testkit::{Outcome, assert_fails, cpu_stream, data, on_both_devices, usual_or_sanitized};
use broadleaf_volume::{Channel, Codec, Coord, GridType, Transform, Value, Volume, VolumeOptions};
use serde_json::{Value as Json, from_value, json};

use crate::reference::*;
use crate::surgery::{get, put};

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
    let count = usual_or_sanitized(120, 8);
    let saved = (0..count).map(grid).collect::<Result<Vec<_>, _>>()?;
    for codec in [Codec::Zip, Codec::Blosc] {
        Volume::save_all(stream, &saved.iter().map(|volume| &**volume).collect::<Vec<_>>(), &file, codec)?;
        let loaded = Volume::load_all(stream, &file)?;
        assert_eq!(loaded.len(), count as usize);
        for (saved, loaded) in saved.iter().zip(&loaded) {
            assert_eq!((saved.name(), saved.transform()), (loaded.name(), loaded.transform()));
            assert!(saved.to_bytes(stream)? == loaded.to_bytes(stream)?);
        }
        assert_holds(stream, &Volume::load_named(stream, &file, "é7")?, &[[7, 0, -7]])?;
    }
    assert_fails!(Volume::load(stream, &file), &format!("holds {count} grids"));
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

fn in_channel<T: Scalar>(stream: &Stream, volume: &Volume, name: &str, at: Coord) -> Outcome<T> {
    let channel = volume.channel(name)?;
    Ok(match usize::try_from(volume.index_of(stream, &[at])?.get(stream, 0)?) {
        Ok(index) => channel.numbers()?.get(stream, index)?,
        Err(_) => channel.background()?[0],
    })
}

fn numbers(value: &Json) -> Vec<f64> {
    value
        .as_array()
        .map_or_else(|| vec![value.as_f64().unwrap()], |parts| parts.iter().flat_map(numbers).collect())
}

fn assert_as_expected(stream: &Stream, volume: &Volume, expected: &Json) -> Outcome {
    volume.validate(stream)?;
    assert_eq!(volume.name(), expected["name"]);
    let bounds = volume.bounding_box(stream)?.map(|bounds| json!([bounds.min, bounds.max]));
    assert_eq!(bounds.as_ref(), Some(&expected["bbox"]).filter(|_| expected["active"] != 0));
    assert_eq!(volume.counts(stream)?.leaves, expected["nodes_leaf_lower_upper"][0]);
    let world = volume.transform().index_to_world([1.0f64, 2.0, 3.0]);
    assert!(world.iter().zip(numbers(&expected["world_of_1_2_3"])).all(|(a, b)| (a - b).abs() < 1e-12));
    for probe in expected["probes"].as_array().unwrap().iter().take(usual_or_sanitized(usize::MAX, 2)) {
        let at: Coord = from_value(probe["ijk"].clone())?;
        let value = match volume.grid_type() {
            GridType::I32 => looked_up(stream, volume, at, |value: i32| json!(value))?,
            GridType::U32 => looked_up(stream, volume, at, |value: u32| json!(value))?,
            GridType::I64 => looked_up(stream, volume, at, |value: i64| json!(value))?,
            GridType::F32 => looked_up(stream, volume, at, |value: f32| json!(value))?,
            GridType::F64 => looked_up(stream, volume, at, |value: f64| json!(value))?,
            GridType::Vec3f => looked_up(stream, volume, at, |value: [f32; 3]| json!(value))?,
            GridType::Vec4f => looked_up(stream, volume, at, |value: [f32; 4]| json!(value))?,
            _ if volume.channels().is_empty() => json!(volume.index_of(stream, &[at])?.get(stream, 0)? + 1),
            _ => {
                assert_eq!(json!(in_channel::<f32>(stream, volume, "channel_0", at)?), probe["channel0"]);
                json!(in_channel::<i64>(stream, volume, "stored_index", at)? + 1)
            }
        };
        let tolerance = if expected["type"].as_str().unwrap().starts_with("Float") { 1e-6 } else { 0.0 };
        let (found, wanted) = (numbers(&value), numbers(&probe["value"]));
        assert_eq!(found.len(), wanted.len());
        assert!(found.iter().zip(&wanted).all(|(a, b)| (a - b).abs() <= tolerance), "{found:?} for {probe}");
    }
    Ok(())
}

fn other_libraries_files_have_their_expected_values(stream: &Stream) -> Outcome {
    let Some(folder) = data("nvdb") else { return Ok(()) };
    let expected: Json = serde_json::from_slice(&fs::read(folder.join("expected.json"))?)?;
    for (name, file) in expected.as_object().unwrap() {
        println!("{name}");
        let (loaded, grids) =
            (Volume::load_all(stream, folder.join(name))?, file["grids"].as_array().unwrap());
        assert_eq!(loaded.len(), grids.len());
        for (mut volume, grid) in loaded.into_iter().zip(grids) {
            let overcount = if name.starts_with("trap_stale") { 512 } else { 0 };
            assert_eq!(volume.active_voxel_count(stream)? + overcount, grid["active"]);
            assert_eq!(volume.stored_type(), grid["type"]);
            assert_as_expected(stream, &volume, grid)?;
            assert_as_expected(stream, &Volume::from_bytes(stream, &volume.to_bytes(stream)?)?, grid)?;
            assert_eq!(Volume::load_named(stream, folder.join(name), volume.name())?.name(), volume.name());
            volume.reserve(stream, broadleaf_volume::Capacity::new())?;
            assert_as_expected(stream, &volume, grid)?;
            volume.rebuild(stream, &[[30; 3], [-9; 3]])?;
            assert_holds(stream, &volume, &[[30; 3], [-9; 3]])?;
        }
    }
    Ok(())
}

#[test]
fn records_describe_their_grids() -> Outcome {
    let (stream, file) = (cpu_stream(), tempfile::NamedTempFile::new()?);
    let mut volume = Volume::from_points(&stream, &[[1, 2, 3], [9, 2, 3]], &unit_voxels().name("ab"))?;
    volume.set_channel(&stream, Channel::new("c", &Buffer::from_slice(&stream, &[1.0f32, 2.0])?, 1)?)?;
    for codec in [Codec::None, Codec::Zip, Codec::Blosc] {
        volume.save(&stream, &file, codec)?;
        let bytes = fs::read(&file)?;
        let sizes = [volume.to_bytes(&stream)?.len() as u64, bytes.len() as u64 - 16 - 176 - 3];
        assert_eq!(get::<[u16; 2]>(&bytes, 12), [1, codec as u16]);
        assert_eq!(get::<[u64; 4]>(&bytes, 16), [sizes[0], sizes[1], 97 * 67 + 98, 2]);
        assert_eq!(get::<[f64; 6]>(&bytes, 16 + 40), [1.0, 2.0, 3.0, 10.0, 3.0, 4.0]);
        assert_eq!(get::<[i32; 6]>(&bytes, 16 + 88), [1, 2, 3, 9, 2, 3]);
        assert_eq!(get::<[u32; 8]>(&bytes, 16 + 136), [3, 2, 1, 1, 1, 0, 0, 0]);
        assert_eq!(get::<[u16; 2]>(&bytes, 16 + 168), [codec as u16, 1]);
    }
    Ok(())
}

#[test]
fn a_bare_grid_whose_checksum_looks_like_a_version_is_not_a_segment() -> Outcome {
    let (stream, file) = (cpu_stream(), tempfile::NamedTempFile::new()?);
    let mut grid = Volume::from_points(&stream, &[[1, 2, 3]], &unit_voxels())?.to_bytes(&stream)?;
    put(&mut grid, 8, 32u32 << 21);
    fs::write(&file, grid)?;
    assert_fails!(Volume::load(&stream, &file), "grid 0 (\"\"): its header does not match its checksum");
    Ok(())
}

#[test]
fn a_name_of_another_format_is_refused_before_anything_is_replaced() -> Outcome {
    let (stream, folder) = (cpu_stream(), tempfile::tempdir()?);
    let (volume, scan) =
        (Volume::from_points(&stream, &[[0; 3]], &unit_voxels())?, folder.path().join("scan.ply"));
    fs::write(&scan, "ply")?;
    assert_fails!(volume.save(&stream, &scan, Codec::None), "end the name with .nvdb or .vdb");
    assert_fails!(volume.save(&stream, folder.path().join("knot.vdb"), Codec::None), "save it as .nvdb");
    assert_eq!((fs::read_to_string(&scan)?, fs::read_dir(&folder)?.count()), ("ply".into(), 1));
    Ok(volume.save(&stream, folder.path().join("scan.NVDB"), Codec::None)?)
}

#[cfg(target_os = "linux")]
#[test]
fn a_pipe_is_read_like_a_file() -> Outcome {
    use std::io::Write;
    use std::os::fd::AsRawFd;

    let (stream, file) = (cpu_stream(), tempfile::NamedTempFile::new()?);
    let named = |name| Volume::from_points(&stream, &[[1, 2, 3]], &unit_voxels().name(name));
    Volume::save_all(&stream, &[&*named("a")?, &*named("b")?], &file, Codec::Blosc)?;
    let (reader, mut writer) = std::io::pipe()?;
    let bytes = fs::read(&file)?;
    let writing = std::thread::spawn(move || writer.write_all(&bytes));
    let loaded = Volume::load_named(&stream, format!("/dev/fd/{}", reader.as_raw_fd()), "b")?;
    writing.join().unwrap()?;
    assert_eq!(loaded.name(), "b");
    assert_fails!(Volume::load(&stream, "/dev/zero"), "not a NanoVDB or OpenVDB file");
    Ok(())
}
