//! The command, run as a user runs it. `BROADLEAF_COMMAND` names another copy of the program to test.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use broadleaf::volume::{Codec, Contents, Coord};
use broadleaf::{Transform, Volume, VolumeOptions};
use broadleaf_testkit::{Outcome, cpu_stream, cuda, data};
use serde_json::{Value, json};

const KNOT: &[u8] = include_bytes!("../../../samples/knot.ply");
const VOXELIZE_KNOT: &str = "voxelize knot.ply --voxel-size 0.125";

/// A temporary working folder that starts with `knot.ply`.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("knot.ply", KNOT);
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn command(&self, arguments: &str) -> Command {
        let named = std::env::var_os("BROADLEAF_COMMAND").unwrap_or(env!("CARGO_BIN_EXE_broadleaf").into());
        // A relative path would be looked for in the new working folder.
        let mut command = Command::new(Path::new(&named).canonicalize().unwrap_or(named.into()));
        command.args(arguments.split_whitespace()).current_dir(&self.0);
        command
    }

    /// Gives standard output and standard error.
    fn expect_status(&self, status: i32, arguments: &str) -> [String; 2] {
        let Output { status: found, stdout, stderr } = self.command(arguments).output().unwrap();
        let streams = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(found.code(), Some(status), "{arguments}: {streams:?}");
        streams
    }

    fn text(&self, arguments: &str) -> String {
        let [stdout, stderr] = self.expect_status(0, arguments);
        assert_eq!(stderr, "");
        stdout
    }

    fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.text(&format!("{arguments} --json"))).unwrap()
    }

    fn expect_error(&self, status: i32, arguments: &str, message: &str) {
        let [stdout, stderr] = self.expect_status(status, arguments);
        assert!(stdout.is_empty() && stderr.contains(message), "{arguments}: {stdout}{stderr}");
    }

    /// The share of a picture that differs from the backdrop, which is what each row starts with.
    fn coverage(&self, name: &str) -> f64 {
        let mut reader = png::Decoder::new(std::io::Cursor::new(self.read(name))).read_info().unwrap();
        let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
        let row_size = reader.next_frame(&mut bytes).unwrap().line_size;
        let drawn = |row: &[u8]| row.chunks(3).filter(|pixel| *pixel != &row[..3]).count();
        bytes.chunks(row_size).map(drawn).sum::<usize>() as f64 / (bytes.len() / 3) as f64
    }
}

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
    assert_eq!(folder.json("info survey.nvdb")["grids"][0]["bounds"], bounds);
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
    let grid = &folder.json("info none.nvdb")["grids"][0];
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
fn bad_arguments_are_explained() {
    let folder = Folder::new();
    folder.expect_error(2, "", "Usage: broadleaf");
    folder.expect_error(2, "voxelize knot.ply", "--voxel-size");
    for size in ["0", "-1", "nan", "inf"] {
        folder.expect_error(2, &format!("voxelize knot.ply --voxel-size {size}"), "positive and finite");
    }
    folder.expect_error(1, &format!("{VOXELIZE_KNOT} --device gpu"), "expected auto, cpu, cuda or cuda:N");
    folder.expect_error(1, &format!("{VOXELIZE_KNOT} --device cuda:4096"), "CUDA is not available");
    assert!(folder.text("--version").contains(env!("CARGO_PKG_VERSION")));
}

#[test]
fn auto_says_which_of_the_listed_devices_it_picked() {
    let folder = Folder::new();
    let listed = &folder.json("devices")["devices"];
    assert_eq!(listed[0]["id"], "cpu");
    assert!(folder.text("devices").starts_with("cpu "));
    let picked = folder.json(VOXELIZE_KNOT)["device"].clone();
    assert!(listed.as_array().unwrap().iter().any(|device| device["id"] == picked));
    let text = folder.text(VOXELIZE_KNOT);
    assert!(text.contains(picked.as_str().unwrap()) && text.contains("picked by auto"), "{text}");
}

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
    Ok(())
}

#[test]
fn a_closed_pipe_changes_no_status() -> Outcome {
    for (arguments, status) in [("devices", 0), ("--help", 0), ("info absent.nvdb", 1)] {
        let (reader, writer) = std::io::pipe()?;
        drop(reader);
        let found = Folder::new().command(arguments).stdout(writer.try_clone()?).stderr(writer).status()?;
        assert_eq!(found.code(), Some(status), "{arguments}");
    }
    Ok(())
}

#[test]
fn the_library_returns_where_the_program_would_exit() {
    assert_eq!(broadleaf_cli::run(["python", "info", "absent.nvdb"].map(Into::into)), 1);
    assert_eq!(broadleaf_cli::run(["python", "--version"].map(Into::into)), 0);
}

/// A square with a point above it, which falls through it in `after.obj`.
fn falling_point() -> Folder {
    let folder = Folder::new();
    for (name, z) in [("before.obj", 1), ("after.obj", -1), ("resting.obj", 0)] {
        folder.write(name, format!("v 0 0 0\nv 4 0 0\nv 4 4 0\nv 0 4 0\nv 3 1 {z}\nf 1 2 3 4\n"));
    }
    folder
}

#[test]
fn collide_finds_the_step_and_saves_the_pairs_on_any_device() {
    let folder = falling_point();
    for device in ["cpu"].into_iter().chain(cuda().map(|_| "cuda")) {
        let report = folder.json(&format!("collide before.obj after.obj --device {device} -o {device}.npz"));
        assert_eq!(report["candidates"], json!({"ee": 0, "fv": 4}));
        assert_eq!(report["limiting_pair"], json!({"type": "fv", "ids": [0, 4]}));
        assert!((report["step"].as_f64().unwrap() - 0.45).abs() < 1e-9);
        assert!(folder.read(&format!("{device}.npz")) == folder.read("cpu.npz"));
    }
    let still = folder.json("collide before.obj --all-types --exact --inflate 0.5");
    assert_eq!((still["candidates"].as_object().unwrap().len(), &still["step"]), (6, &json!(1.0)));
}

#[test]
fn collide_explains_a_step_of_zero_and_frames_that_differ() {
    let folder = falling_point();
    assert!(folder.text("collide resting.obj").contains("triangle 0 and vertex 4 start 0.0 apart"));
    assert!(folder.text("collide before.obj --min-distance 1.5").contains("start 1.0 apart"));
    folder.expect_error(1, "collide before.obj knot.ply", "not frames of one mesh: they have 5 and");
    folder.expect_error(2, "collide before.obj --inflate -1", "not negative");
}

#[test]
fn voxelize_takes_surfaces_operations_and_several_inputs() {
    let folder = falling_point();
    for device in ["cpu"].into_iter().chain(cuda().map(|_| "cuda")) {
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

#[test]
fn collide_takes_frames_whose_triangles_turn_differently() {
    let (Some(cubes), folder) = (data("two-cubes"), Folder::new()) else { return };
    for name in ["far", "intersecting"] {
        folder.write(&format!("{name}.ply"), fs::read(cubes.join(format!("two-cubes-{name}.ply"))).unwrap());
    }
    let report = folder.json("collide far.ply intersecting.ply");
    assert_eq!((&report["candidates"], &report["step"]), (&json!({"ee": 4427, "fv": 1560}), &json!(0.0)));
    assert!(report["explanation"].as_str().unwrap().contains("unreferenced vertices"));
    assert!(folder.text("collide intersecting.ply").contains("already cross"));
}
