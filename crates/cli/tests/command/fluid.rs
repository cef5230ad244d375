//! `broadleaf fluid`.

use std::fs;

use broadleaf::volume::{BoundingBox, Codec, Contents};
use broadleaf::{Transform, Volume, VolumeOptions};
use broadleaf_testkit::{Outcome, cpu_stream};
use serde_json::{Value, json};

use crate::folder::{Folder, VOXELIZE_KNOT, devices};

/// 11³ particles.
const COARSE: &str = "fluid --voxel-size 2";

fn centre(report: &Value) -> [f64; 3] {
    serde_json::from_value(report["centre_of_mass"].clone()).unwrap()
}

/// The rows of one array in a `.vtu` file.
fn array<T: bytemuck::Pod>(file: &[u8], name: &str) -> Vec<T> {
    let start = file.windows(2).position(|pair| pair == b"\n_").unwrap();
    let header = std::str::from_utf8(&file[..start]).unwrap();
    let element = header.split_once(&format!("Name=\"{name}\"")).unwrap().1;
    let offset: usize =
        element.split_once("offset=\"").unwrap().1.split('"').next().unwrap().parse().unwrap();
    let (length, bytes) = file[start + 2 + offset..].split_first_chunk().unwrap();
    bytes[..usize::from_ne_bytes(*length)].chunks(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect()
}

/// Writes `ball.nvdb`, a level set of a ball on the y axis.
fn write_ball(folder: &Folder, height: f32, radius: f32, background: f32) -> Outcome {
    let stream = cpu_stream();
    let options = VolumeOptions::new(Transform::uniform(1.0)?).contents(Contents::values(background));
    let ball = Volume::from_box(&stream, BoundingBox { min: [-16; 3], max: [15; 3] }, &options)?;
    let voxels = ball.voxels(&stream)?.to_vec(&stream)?;
    let distance = |&[x, y, z]: &[i32; 3]| (x as f32).hypot(y as f32 - height).hypot(z as f32) - radius;
    ball.store(&stream, &voxels, &voxels.iter().map(distance).collect::<Vec<_>>())?;
    Ok(ball.save(&stream, folder.path("ball.nvdb"), Codec::None)?)
}

#[test]
fn fluid_falls_freely_and_writes_nothing_unasked() {
    let folder = Folder::new();
    for device in devices() {
        let report = folder.json(&format!("fluid --voxel-size 1 --frames 6 --device {device}"));
        let counts = ["particles", "frames", "steps", "removed", "unconverged"].map(|key| &report[key]);
        assert_eq!(json!(counts), json!([21 * 21 * 21, 6, 6, 0, 0]));
        assert!(report["step_ms"].as_f64().unwrap() > 0.0);
        let ([x, y, z], fall) = (centre(&report), 10.0 * (6.0 * 7.0 / 2.0) / 3600.0);
        assert!(x.hypot(y + fall).hypot(z) < 0.01, "{report}");
    }
    assert!(folder.text(&format!("{COARSE} --frames 1")).contains("1,331 in 1 environment"));
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 1);
}

#[test]
fn the_animation_shows_the_solid_and_each_panels_water() -> Outcome {
    let folder = Folder::new();
    write_ball(&folder, -10.0, 4.0, 3.0)?;
    for device in devices() {
        folder.json(&format!(
            "{COARSE} --frames 16 --envs 4 --collider ball.nvdb --gif a.gif --device {device}"
        ));
        let mut options = gif::DecodeOptions::new();
        options.set_color_output(gif::ColorOutput::RGBA);
        let decoder = options.read_info(fs::File::open(folder.path("a.gif"))?)?;
        assert_eq!((decoder.width(), decoder.height()), (1200, 375));

        let (mut screen, mut depths) = (vec![[0u8; 4]; 1200 * 375], Vec::new());
        for frame in decoder {
            let frame = frame?;
            let changes = screen.iter_mut().zip(frame.buffer.as_chunks().0).filter(|(_, new)| new[3] != 0);
            changes.for_each(|(shown, new)| *shown = *new);
            // The mean row of the pixels in a panel that have much more of one channel than of another.
            let depth = |panel: usize, more: usize, less: usize| {
                let is_tinted = |&at: &usize| {
                    at % 1200 / 400 == panel && screen[at][more] > screen[at][less].saturating_add(60)
                };
                let rows: Vec<_> = (0..screen.len()).filter(is_tinted).map(|at| at / 1200).collect();
                assert!(rows.len() > 300, "panel {panel} has {} pixels of channel {more}", rows.len());
                rows.iter().sum::<usize>() as f64 / rows.len() as f64
            };
            let water = [0, 1, 2].map(|panel| depth(panel, 2, 0));
            assert!(depth(0, 0, 2) > water[0] && water[0] > water[1].max(water[2]) + 10.0, "{water:?}");
            depths.push(water);
        }
        assert_eq!(depths.len(), 16);
        // The others are also thrown, perhaps away from the camera, which looks like rising.
        assert!(depths[15][0] > depths[0][0] + 3.0 && depths[15][1] != depths[0][1], "{depths:?}");
    }
    Ok(())
}

#[test]
fn a_dam_breaks_and_stays_in_its_tank() {
    let folder = Folder::new();
    for device in devices() {
        let report = folder.json(&format!("{COARSE} --scene dam-break --frames 80 -o out --device {device}"));
        let ([x, y, _], divergence) = (centre(&report), report["max_divergence"].as_f64().unwrap());
        assert!(x > -5.0 && y < 2.5 && divergence > 0.0 && divergence < 1e-2, "{report}");
        let positions = array::<[f32; 3]>(&folder.read("out/particles_0080.vtu"), "position");
        assert_eq!(report["particles"], positions.len());
        assert!(positions.iter().all(|[x, y, z]| x.abs() <= 11.0 && *y >= -1.0 && z.abs() <= 5.0));
    }
    assert_eq!(folder.json("fluid --scene dam-break --voxel-size 0.3 --frames 1")["steps"], 2);
}

#[test]
fn frames_hold_each_environment_in_world_space() -> Outcome {
    let (folder, stream) = (Folder::new(), cpu_stream());
    for device in devices() {
        let run = format!("fluid --voxel-size 1 --frames 2 --device {device}");
        folder.json(&format!("{run} -o alone"));
        assert_eq!(folder.json(&format!("{run} --envs 3 -o deep/batch"))["particles"], 3 * 9261);
        let list = String::from_utf8(folder.read("deep/batch/fluid.pvd"))?;
        assert!(list.matches("<DataSet").count() == 2 && list.contains(r#"file="particles_0002.vtu""#));

        let file = folder.read("deep/batch/particles_0002.vtu");
        let (positions, velocities) =
            (array::<[f32; 3]>(&file, "position"), array::<[f32; 3]>(&file, "velocity"));
        assert_eq!(array::<i32>(&file, "environment"), [[0; 9261], [1; 9261], [2; 9261]].as_flattened());
        let alone = array::<f32>(&folder.read("alone/particles_0002.vtu"), "position");
        assert!(alone.iter().zip(positions.as_flattened()).all(|(a, b)| (a - b).abs() < 1e-4));

        let middle = |environment: usize| 9261 * environment + 9261 / 2;
        assert!(positions[middle(1)][1] > 1.0 && velocities[middle(1)] != velocities[middle(2)]);
        for environment in 0..3 {
            let name = format!("velocity_{environment}");
            let grid = Volume::load_named(&stream, folder.path("deep/batch/grids_0002.nvdb"), &name)?;
            let [x, y, z] = positions[middle(environment)];
            let found = grid.lookup::<[f32; 3]>(&stream, &[[x, y, z], [x, y + 7.0, z]])?.to_vec(&stream)?;
            // The water turns, so it moves a little differently at the cell's centre.
            let is_near = |axis: usize| (found[0][axis] - velocities[middle(environment)][axis]).abs() < 0.5;
            assert!(is_near(0) && is_near(2) && (found[0][1] + 1.0 / 3.0).abs() < 0.01, "{found:?}");
            assert_eq!(found[1], [0.0; 3]);
        }
    }
    Ok(())
}

#[test]
fn the_saved_pressure_bears_the_column() -> Outcome {
    let (folder, stream) = (Folder::new(), cpu_stream());
    for device in devices() {
        folder.json(&format!("{COARSE} --scene dam-break --frames 1 -o out --device {device}"));
        let grid = Volume::load_named(&stream, folder.path("out/grids_0001.nvdb"), "pressure")?;
        let up_the_wall = [0.0f32, 4.0, 8.0, 12.0].map(|y| [-10.0, y, 0.0]);
        let found = grid.lookup::<f32>(&stream, &up_the_wall)?.to_vec(&stream)?;
        // At rest, 9 units of water would give 90.
        assert!(
            found.is_sorted_by(|a, b| a > b) && (30.0..90.0).contains(&found[0]) && found[3] == 0.0,
            "{found:?}"
        );
    }
    Ok(())
}

#[test]
fn a_collider_holds_water_back_and_displaces_it() -> Outcome {
    let folder = Folder::new();
    for device in devices() {
        let run = format!("{COARSE} --frames 50 --device {device}");
        write_ball(&folder, -12.0, 6.0, 3.0)?;
        let (plain, held) = (folder.json(&run), folder.json(&format!("{run} --collider ball.nvdb")));
        assert!(centre(&held)[1] > centre(&plain)[1] + 0.1, "{plain} {held}");

        write_ball(&folder, 0.0, 3.0, 3.0)?;
        let [stdout, stderr] = folder.expect_status(0, &format!("{run} --collider ball.nvdb --json"));
        let removed = serde_json::from_str::<Value>(&stdout)?["removed"].as_u64().unwrap();
        assert!((95..125).contains(&removed), "the ball's volume is that of 113 particles, not {removed}");
        assert!(stderr.contains(&format!("removed {removed} particles that started inside")), "{stderr}");
    }
    Ok(())
}

#[test]
fn a_wrong_collider_is_explained() -> Outcome {
    let folder = Folder::new();
    let refuse =
        |file: &str, message| folder.expect_error(1, &format!("{COARSE} --collider {file}"), message);
    refuse("absent.nvdb", "absent.nvdb");
    refuse("knot.ply", "knot.ply");
    folder.text(&format!("{VOXELIZE_KNOT} -o knot.nvdb"));
    refuse("knot.nvdb", "knot.nvdb: a collider must be a level set");
    write_ball(&folder, 0.0, 3.0, 0.0)?;
    refuse("ball.nvdb", "(float, background 0)");
    write_ball(&folder, 0.0, 15.0, 3.0)?;
    refuse("ball.nvdb", "all the water would start inside");
    refuse("ball.nvdb --max-bytes 1K", "size limit");
    fs::rename(folder.path("ball.nvdb"), folder.path("grids_0007.nvdb"))?;
    refuse("grids_0007.nvdb -o .", "would replace the input");
    Ok(())
}

#[test]
fn absurd_arguments_fail_before_the_run() {
    let folder = Folder::new();
    for size in ["0", "-1", "nan", "inf", "11"] {
        folder.expect_error(2, &format!("fluid --voxel-size {size}"), "positive number of at most 10");
    }
    for count in ["--frames 0", "--frames -1", "--envs 0", "--envs 1.5"] {
        folder.expect_error(2, &format!("fluid {count}"), "whole number from 1");
    }
    if cfg!(target_os = "linux") {
        folder.expect_error(1, "fluid --frames 4000000000 --gif /proc/a.gif", "cannot write this file");
    }
    for huge in ["--voxel-size 0.001", "--scene dam-break --voxel-size 1e-300", "--envs 4000000000"] {
        folder.expect_error(1, &format!("fluid {huge}"), "give a larger --voxel-size or fewer --envs");
    }
    for (output, message) in [
        ("--gif absent/a.gif", "there is no folder absent"),
        ("--gif .", "this is a folder"),
        ("-o out --gif particles_0002.vtu", "end the name with .gif"),
        ("--gif knot.ply", "end the name with .gif"),
        ("-o water.NVDB", "-o writes a folder of frames"),
        ("-o knot.ply", "-o needs a folder"),
        ("-o knot.ply/out", "cannot make this folder"),
        ("-o out --envs 40000", "grids of 32767 environments"),
    ] {
        folder.expect_error(1, &format!("{COARSE} --frames 4000000000 {output}"), message);
    }
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 1);
}
