//! `broadleaf info`.

use broadleaf::volume::{Codec, Contents};
use broadleaf::{Transform, Volume, VolumeOptions};
use broadleaf_testkit::{Outcome, cpu_stream, data};
use serde_json::{Value, json};

use crate::folder::{Folder, VOXELIZE_KNOT};

#[test]
fn info_lists_every_grid_and_escapes_names() -> Outcome {
    let (folder, stream, name) = (Folder::new(), cpu_stream(), "\x1b[2Jred\n\u{202e}é");
    let options = VolumeOptions::new(Transform::per_axis([1.0, 2.0, 4.0])?);
    let first = Volume::from_points(&stream, &[[1, 2, 3]], &options.clone().name(name))?;
    let second = Volume::from_points(&stream, &[[1, 2, 3]], &options.contents(Contents::values(0.5f32)))?;
    Volume::save_all(&stream, &[&first, &second], folder.path("two.nvdb"), Codec::Zip)?;

    let grids = &folder.json("info two.nvdb")["grids"];
    assert_eq!([&grids[0]["name"], &grids[1]["type"]], [name, "float"]);
    assert_eq!([&grids[0]["voxels"], &grids[1]["voxels"]], [1, 512]);
    assert_eq!(grids[1]["voxel_size"], json!([1.0, 2.0, 4.0]));
    let text = folder.text("info two.nvdb");
    assert!(text.contains(r#""\u{1b}[2Jred\n\u{202e}é""#) && !text.contains('\x1b'), "{text}");
    assert!(folder.text("info two.nvdb --json").contains(r#""\u001b[2Jred\n\u202eé""#));
    Ok(())
}

#[test]
fn info_gives_a_value_for_each_voxel_asked_for() -> Outcome {
    let (folder, stream, options) =
        (Folder::new(), cpu_stream(), VolumeOptions::new(Transform::uniform(0.5)?));
    let indexed = Volume::from_points(&stream, &[[-1, 2, 3], [5, 5, 5]], &options.clone().name("i"))?;
    let options = options.contents(Contents::values([0.5, f32::NAN, f32::NEG_INFINITY])).name("v");
    let valued = Volume::from_points(&stream, &[[-1, 2, 3]], &options)?;
    valued.store(&stream, &[[-1, 2, 3]], &[[1.0f32, 2.0, 3.0]])?;
    Volume::save_all(&stream, &[&indexed, &valued], folder.path("two.nvdb"), Codec::Blosc)?;

    let (size, outside) = ([0.5; 3], json!([0.5, "nan", "-inf"]));
    assert_eq!(
        folder.json("info two.nvdb --at -1,2,3 --at=-9,-9,-9 --at 5,5,5"),
        json!({ "grids": [
            { "name": "i", "type": "OnIndex", "voxels": 2, "voxel_size": size, "values": [0, -1, 1] },
            { "name": "v", "type": "Vec3f", "voxels": 512, "voxel_size": size, "values": [[1.0, 2.0, 3.0], outside, outside] },
        ]})
    );
    assert_eq!(folder.json("info two.nvdb --grid v")["grids"][0]["name"], "v");
    assert!(folder.text("info two.nvdb --at 5,5,5").contains("at 5,5,5"));
    for voxel in ["1,2", "1,2,3,4", "1.5,2,3", "3000000000,0,0"] {
        folder.expect_error(2, &format!("info two.nvdb --at {voxel}"), "three 32-bit integers");
    }
    folder.expect_error(1, "info two.nvdb --max-bytes 1M", "raise max_bytes");
    assert_eq!(folder.json("info two.nvdb --max-bytes 2MiB")["grids"][1]["values"], json!([]));
    folder.expect_error(1, "info two.nvdb --png two.nvdb", "would replace the input");
    Ok(())
}

#[test]
fn every_codec_holds_the_same_grid_and_info_draws_it() {
    let folder = Folder::new();
    folder.text(&format!("{VOXELIZE_KNOT} -o plain.nvdb --png built.png"));
    for (code, codec) in (0..).zip(["none", "zip", "blosc"]) {
        folder.text(&format!("{VOXELIZE_KNOT} -o knot.nvdb --codec {codec}"));
        assert_eq!(folder.read("knot.nvdb")[14], code);
        assert_eq!(folder.json("info knot.nvdb --details"), folder.json("info plain.nvdb --details"));
    }
    folder.text("info knot.nvdb --png loaded.png");
    assert!(folder.read("loaded.png") == folder.read("built.png"));
    folder.expect_error(2, &format!("{VOXELIZE_KNOT} -o knot.nvdb --codec lz"), "unknown codec");
}

#[test]
fn info_names_the_stored_type_and_draws_vast_tiles() -> Outcome {
    let (Some(files), folder) = (data("nvdb"), Folder::new()) else { return Ok(()) };
    let first_grid = |name: &str, options: &str| -> Outcome<Value> {
        folder.write("in.nvdb", std::fs::read(files.join(name))?);
        Ok(folder.json(&format!("info in.nvdb {options}"))["grids"][0].take())
    };
    assert_eq!(first_grid("small_fpn_zip.nvdb", "")?["type"], "FloatN");
    assert_eq!(first_grid("sphere_f32_zip.nvdb", "--at 0,0,0")?["values"], json!([-0.3f32]));
    let channels = &first_grid("onindex_stats_channel_zip.nvdb", "--details")?["channels"];
    assert_eq!(channels[0], json!({ "name": "channel_0", "type": "f32", "columns": 1 }));
    assert_eq!(first_grid("tiles_all_levels_zip.nvdb", "--png tiles.png")?["voxels"], 68_721_574_401u64);
    assert!(folder.coverage("tiles.png") > 0.1);
    Ok(())
}
