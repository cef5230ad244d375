//! `sdf` and `mesh`, and meshes in and out of `fluid`.

use broadleaf::io::{Positions, read_mesh, write_mesh};
use broadleaf::volume::{Codec, Contents};
use broadleaf::{Transform, Volume, VolumeOptions};
use broadleaf_testkit::{Outcome, cpu_stream};

use crate::folder::{Folder, devices};

fn write_cube(folder: &Folder, name: &str, centre: [f64; 3], side: f64) {
    let corner =
        |at: usize| [0, 1, 2].map(|axis| centre[axis] + side * ((at >> (2 - axis) & 1) as f64 - 0.5));
    let quads = [[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]];
    let faces: Vec<_> = quads.into_iter().flat_map(|[a, b, c, d]| [[a, b, c], [a, c, d]]).collect();
    write_mesh(folder.path(name), &Positions::F64((0..8).map(corner).collect()), &faces).unwrap();
}

#[test]
fn a_mesh_goes_to_a_level_set_and_back() {
    let folder = Folder::new();
    write_cube(&folder, "cube.obj", [5e5, 4e6, 0.013], 2.0);
    for device in devices() {
        for name in ["cube.vdb", "cube.nvdb"] {
            let built = folder
                .json(&format!("sdf cube.obj --voxel-size 0.05 -o {name} --codec blosc --device {device}"));
            let volume = built["volume"].as_f64().unwrap();
            assert!((volume - 8.0).abs() < 0.05, "{built}");
            let meshed = folder.json(&format!("mesh {name} -o back.ply --device {device}"));
            assert_eq!(meshed["triangles"], read_mesh(folder.path("back.ply")).unwrap().triangles.len());
            let again = folder.json(&format!("sdf back.ply --voxel-size 0.05 --device {device}"));
            assert!((again["volume"].as_f64().unwrap() - volume).abs() < 0.03, "{again}");
        }
    }
    folder.expect_status(0, "sdf cube.obj --voxel-size 0.5 --png cube.png");
    assert!(folder.read("cube.png").len() > 5000);
}

#[test]
fn a_small_mesh_at_survey_coordinates_comes_back_in_its_place() {
    let (folder, centre) = (Folder::new(), [5e5, 5.4e6, 100.0]);
    write_cube(&folder, "cube.ply", centre, 0.04);
    folder.expect_status(0, "sdf cube.ply --voxel-size 0.002 -o cube.vdb");
    folder.expect_status(0, "mesh cube.vdb -o back.ply");
    let vertices = read_mesh(folder.path("back.ply")).unwrap().vertices.into_f64();
    let gap = |vertex: &[f64; 3]| (0..3).map(|axis| (vertex[axis] - centre[axis]).abs()).fold(0.0, f64::max);
    assert!(vertices.len() > 1000 && vertices.iter().all(|vertex| (gap(vertex) - 0.02).abs() < 0.001));
}

#[test]
fn a_grid_is_chosen_by_its_name_or_else_its_index() -> Outcome {
    let (folder, stream) = (Folder::new(), cpu_stream());
    // Each has a lone voxel more than the one before, and each voxel is meshed as an octahedron.
    let grid = |voxels: usize, name: &str| -> Outcome<Volume> {
        let coords = &[[1, 1, 1], [3, 3, 3], [5, 5, 5]][..voxels];
        let options = VolumeOptions::new(Transform::uniform(1.0)?).contents(Contents::values(1f32));
        let volume = Volume::from_points(&stream, coords, &options.name(name))?;
        volume.store(&stream, coords, &vec![-1f32; voxels])?;
        Ok(volume)
    };
    let (first, second, third) = (grid(1, "")?, grid(2, "")?, grid(3, "0")?);
    for file in ["three.nvdb", "three.vdb"] {
        Volume::save_all(&stream, &[&first, &second, &third], folder.path(file), Codec::None)?;
        for (choice, triangles) in [(1, 16), (2, 24), (0, 24)] {
            assert_eq!(folder.json(&format!("mesh {file} --grid {choice}"))["triangles"], triangles);
        }
        folder.expect_error(1, &format!("mesh {file} --grid 3"), "no grid 3, only 3 grids");
        folder.expect_error(1, &format!("mesh {file} --grid x"), "no grid named \"x\"");
        folder.expect_error(1, &format!("mesh {file}"), "holds 3 grids");
    }
    Ok(())
}

#[test]
fn what_cannot_work_is_refused_at_once() {
    let folder = Folder::new();
    write_cube(&folder, "cube.ply", [0.0; 3], 4.0);
    folder.expect_status(0, "sdf cube.ply --voxel-size 0.2 -o cube.vdb");
    for (arguments, cause) in [
        ("sdf cube.ply --voxel-size 1e-5", "voxels in"),
        ("sdf cube.ply --voxel-size 0.2 -o a.ply", ".nvdb or .vdb"),
        ("sdf knot.ply --voxel-size 0.2", "no faces"),
        ("mesh cube.vdb -o a.vdb", ".ply or .obj or .stl"),
        ("mesh cube.vdb --level 5", "outside the band"),
    ] {
        let [_, message] = folder.expect_status(1, arguments);
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_fluid_takes_a_mesh_and_writes_its_surface() {
    let folder = Folder::new();
    write_cube(&folder, "block.stl", [0.0, -4.0, 0.0], 4.0);
    let [report, _] =
        folder.expect_status(0, "fluid --frames 2 --collider block.stl -o run --surface --json");
    let run: serde_json::Value = serde_json::from_str(&report).unwrap();
    assert!(run["removed"].as_u64().unwrap() > 500, "{run}");
    let water = folder.json("sdf run/surface_0001.ply --voxel-size 0.2")["volume"].as_f64().unwrap();
    let particles = (run["particles"].as_u64().unwrap() - run["removed"].as_u64().unwrap()) as f64;
    assert!((water / (particles / 64.0) - 1.0).abs() < 0.04, "{water} for {particles}");
}
