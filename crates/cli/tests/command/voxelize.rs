//! `broadleaf voxelize`.

use std::collections::BTreeSet;
use std::fs;

use broadleaf::Volume;
use broadleaf::volume::Coord;
use broadleaf_testkit::{Outcome, cpu_stream, cuda, data};
use serde_json::{Value, json};

use crate::folder::{Folder, KNOT, VOXELIZE_KNOT, devices, falling_point};

/// The voxels of `VOXELIZE_KNOT`, worked out without the library.
fn knot_voxels() -> BTreeSet<Coord> {
    let end = b"end_header\n";
    let body = &KNOT[KNOT.windows(end.len()).position(|window| window == end).unwrap() + end.len()..];
    let voxel = |bytes: &[u8; 4]| (f32::from_le_bytes(*bytes) * 8.0 + 0.5).floor() as i32;
    body.as_chunks().0.as_chunks().0.iter().map(|point| point.each_ref().map(voxel)).collect()
}

fn knot_leaves() -> usize {
    knot_voxels().iter().map(|voxel| voxel.map(|c| c >> 3)).collect::<BTreeSet<_>>().len()
}

#[test]
fn voxelize_saves_the_voxels_of_the_points() -> Outcome {
    let (folder, stream, expected) = (Folder::new(), cpu_stream(), knot_voxels());
    let report = folder.json(&format!("{VOXELIZE_KNOT} -o knot.nvdb --device cpu"));
    assert_eq!([&report["points"], &report["skipped"]], [23_920, 0]);
    assert_eq!([&report["voxels"], &report["leaves"]], [expected.len(), knot_leaves()]);
    assert_eq!(report["device"], "cpu");
    assert!(
        ["start", "read", "build", "save", "total"].iter().all(|stage| report["timings"][stage].is_f64())
    );

    let saved = Volume::load(&stream, folder.path("knot.nvdb"))?.voxels(&stream)?.to_vec(&stream)?;
    assert!(BTreeSet::from_iter(saved) == expected);
    let grid = &folder.json("info knot.nvdb")["grids"][0];
    assert_eq!((&grid["type"], &grid["voxels"]), (&json!("OnIndex"), &report["voxels"]));
    assert_eq!(grid["voxel_size"], json!([0.125, 0.125, 0.125]));
    Ok(())
}

#[test]
fn tiles_activate_whole_leaves() {
    let folder = Folder::new();
    let report = folder.json(&format!("{VOXELIZE_KNOT} --tiles -o knot.nvdb"));
    assert_eq!([&report["voxels"], &report["leaves"]], [512 * knot_leaves(), knot_leaves()]);
    assert_eq!(folder.json("info knot.nvdb")["grids"][0]["type"], "Index");
}

#[test]
fn cuda_writes_the_same_files_as_the_cpu() {
    let Some(gpu) = cuda() else { return };
    let folder = Folder::new();
    folder.write("far.obj", "v 500000.01 5400000.02 -3\nv nan 0 0\nv -1 2 3\n");
    for job in [VOXELIZE_KNOT, &format!("{VOXELIZE_KNOT} --tiles"), "voxelize far.obj --voxel-size 0.01"] {
        for device in ["cpu".into(), "cuda".into(), gpu.to_string()] {
            let [text, _] = folder
                .expect_status(0, &format!("{job} -o {device}.nvdb --png {device}.png --device {device}"));
            assert!(text.starts_with(&format!("device  {device}")), "{text}");
            for extension in ["nvdb", "png"] {
                assert!(
                    folder.read(&format!("{device}.{extension}")) == folder.read(&format!("cpu.{extension}")),
                    "{job}"
                );
            }
        }
    }
}

#[test]
fn the_cloth_ball_has_its_known_voxels() -> Outcome {
    let Some(cloth) = data("cloth-ball/frames/cloth_ball92.ply") else { return Ok(()) };
    let folder = Folder::new();
    folder.write("cloth.ply", fs::read(cloth)?);
    assert!(folder.text("voxelize cloth.ply --voxel-size 0.25").contains("16,253 voxels in 228 leaves"));
    Ok(())
}

#[test]
fn survey_coordinates_keep_their_precision() {
    let folder = Folder::new();
    folder.write("survey.OBJ", "v 500000.01 5400000.01 0\nv 500000.02 5400000.03 0\n");
    folder.text("voxelize survey.OBJ --voxel-size 0.01 -o survey.nvdb");
    let bounds = json!({ "min": [50_000_001, 540_000_001, 0], "max": [50_000_002, 540_000_003, 0] });
    assert_eq!(folder.json("info survey.nvdb --details")["grids"][0]["bounds"], bounds);
}

#[test]
fn skipped_points_are_counted_and_warned_of() -> Outcome {
    let folder = Folder::new();
    folder.write("odd.obj", "v 0 0 0\nv nan 0 0\nv 0 1e30 0\n");
    let [stdout, stderr] = folder.expect_status(0, "voxelize odd.obj --voxel-size 1 --json");
    let report: Value = serde_json::from_str(&stdout)?;
    assert_eq!([&report["points"], &report["skipped"], &report["voxels"]], [3, 2, 1]);
    assert!(stderr.starts_with("warning: odd.obj: skipped 2 of 3 points"), "{stderr}");
    Ok(())
}

#[test]
fn no_points_give_an_empty_volume_and_picture() {
    let folder = Folder::new();
    folder.write("none.obj", "# nothing\n");
    assert_eq!(folder.json("voxelize none.obj --voxel-size 1 -o none.nvdb --png none.png")["voxels"], 0);
    let grid = &folder.json("info none.nvdb --details")["grids"][0];
    assert_eq!((&grid["voxels"], &grid["bounds"]), (&json!(0), &Value::Null));
    assert_eq!(folder.coverage("none.png"), 0.0);
}

#[test]
fn the_picture_frames_voxels_at_any_scale() {
    let folder = Folder::new();
    folder.write("one.obj", "v 7 7 7\n");
    folder.write("far.obj", "v -2147483648 0 0\nv 2147483647 0 0\n");
    folder.write("pole.obj", (0..20).map(|z| format!("v 0 0 {z}\n")).collect::<String>());
    for (job, coverage) in [
        (VOXELIZE_KNOT, 0.2..0.6),
        (&format!("{VOXELIZE_KNOT} --tiles"), 0.3..0.7),
        ("voxelize one.obj --voxel-size 1", 0.3..0.7),
        ("voxelize far.obj --voxel-size 1", 1e-6..1e-3),
        ("voxelize pole.obj --voxel-size 1 --up z", 0.03..0.06),
    ] {
        folder.text(&format!("{job} --png picture.png"));
        let found = folder.coverage("picture.png");
        assert!(coverage.contains(&found), "{job}: {found}");
    }
}

#[test]
fn a_bad_file_is_named_and_damages_no_output() {
    let folder = Folder::new();
    folder.write("cut.ply", &KNOT[..KNOT.len() / 2]);
    folder.write("word.obj", "v 0 0 0\nv 1 one 1\n");
    folder.write("kept", "as it was");
    for (input, message) in [
        ("cut.ply", "cut.ply: line 4: the header claims 23920 rows"),
        ("word.obj", "word.obj: line 2: \"one\" is not a valid number"),
        ("absent.npy", "absent.npy: "),
    ] {
        folder.expect_error(1, &format!("voxelize {input} --voxel-size 1 -o kept --json"), message);
        folder.expect_error(1, &format!("info {input}"), input);
    }
    assert_eq!(folder.read("kept"), b"as it was");
}

#[test]
fn outputs_that_would_lose_data_are_refused_before_the_work() -> Outcome {
    let folder = Folder::new();
    for (outputs, message) in [
        ("-o ./knot.ply", "would replace the input"),
        ("-o out --png ./out", "two outputs"),
        ("-o out --png absent/out.png", "there is no folder absent"),
        ("-o .", "this is a folder"),
    ] {
        folder.expect_error(1, &format!("{VOXELIZE_KNOT} {outputs}"), message);
    }
    assert!(folder.read("knot.ply") == KNOT);
    assert_eq!(fs::read_dir(&folder.0)?.count(), 1);
    Ok(())
}

#[test]
fn voxelize_takes_surfaces_operations_and_several_inputs() {
    let folder = falling_point();
    for device in devices() {
        let voxels = |options: &str| {
            folder.json(&format!("voxelize before.obj {options} --voxel-size 1 --device {device}"))["voxels"]
                .clone()
        };
        assert_eq!(
            [voxels("--surface"), voxels("--surface --dilate 1"), voxels("--surface --dual")],
            [25, 147, 72]
        );
        assert_eq!(voxels("after.obj --surface -o both.nvdb"), 50);
        assert_eq!(folder.json("info both.nvdb")["grids"].as_array().unwrap().len(), 2);
    }
    folder.write("cloud.obj", "v 0 0 0\n");
    folder.expect_error(1, "voxelize cloud.obj --voxel-size 1 --surface", "no triangles");
}
