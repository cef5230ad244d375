//! Input files as each subcommand sees them.

use serde_json::json;

use crate::folder::{Folder, KNOT, devices};

fn stl(facets: &[[&str; 3]]) -> String {
    let facet = |[a, b, c]: &[&str; 3]| {
        format!("facet normal 0 0 1\nouter loop\nvertex {a}\nvertex {b}\nvertex {c}\nendloop\nendfacet\n")
    };
    format!("solid\n{}endsolid\n", facets.iter().map(facet).collect::<String>())
}

#[test]
fn survey_coordinates_keep_their_precision_in_every_subcommand() {
    let folder = Folder::new();
    let corners @ [a, b, c] = ["500000.01 5400000.01 0", "500000.02 5400000.01 0", "500000.01 5400000.04 0"];
    folder.write("a.stl", stl(&[corners]));
    folder.write("a.off", format!("OFF 3 1 0\n{a}\n{b}\n{c}\n3 0 1 2\n"));
    folder.write("a.csv", format!("x y z\n{a}\n{b}\n{c}\n").replace(' ', ";").replace('.', ","));
    let header =
        "ply\nformat ascii 1.0\nelement vertex 3\nproperty float x\nproperty float y\nproperty float z";
    folder.write("a.ply", format!("{header}\nend_header\n{a}\n{b}\n{c}\n"));
    for name in ["a.stl", "a.off", "a.csv", "a.ply"] {
        folder.text(&format!("voxelize {name} --voxel-size 0.01 -o a.nvdb"));
        let bounds = json!({ "min": [50_000_001, 540_000_001, 0], "max": [50_000_002, 540_000_004, 0] });
        assert_eq!(folder.json("info a.nvdb --details")["grids"][0]["bounds"], bounds);
        assert_eq!(folder.json(&format!("neighbors {name} --radius 0.02"))["pairs"], 1);
    }
    assert_eq!(folder.json("collide a.stl a.off")["step"], 1.0);
    folder.expect_error(1, "collide a.csv", "a.csv: this format has no faces");
}

#[test]
fn no_output_is_written_under_another_formats_name() {
    let folder = Folder::new();
    folder.write("a.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n");
    folder.text("voxelize a.obj --voxel-size 1 -o a.NVDB");
    let saved = folder.read("a.NVDB");
    for (job, extension) in [
        ("voxelize a.obj --voxel-size 1 -o", "nvdb"),
        ("voxelize a.obj --voxel-size 2 -o a.NVDB --png", "png"),
        ("collide a.obj -o", "npz"),
        ("neighbors a.obj --radius 1 -o", "npz"),
        ("info a.NVDB --png", "png"),
        ("fluid --gif", "gif"),
    ] {
        for name in ["knot.ply", "new.vtk"] {
            folder.expect_error(1, &format!("{job} {name}"), &format!("end the name with .{extension}"));
        }
    }
    assert!(folder.read("knot.ply") == KNOT && folder.read("a.NVDB") == saved);
    assert_eq!(std::fs::read_dir(&folder.0).unwrap().count(), 3);
}

#[test]
fn an_input_that_is_lost_to_skipping_is_an_error_and_replaces_nothing() {
    let folder = Folder::new();
    folder.write("kept", "as it was");
    folder.write("nan.obj", "v nan 0 0\nv 0 inf 0\nv 0 nan 0\nf 1 2 3\n");
    folder.write("survey.obj", "v 0 0 0\nv 500000 5400000 0\nv 500001 5400000 0\nf 1 2 3\n");
    for device in devices() {
        for (job, message) in [
            ("voxelize knot.ply --voxel-size 1e-12", "23920 of the 23920 points are more than 2^31 voxels"),
            ("voxelize survey.obj --voxel-size 0.001", "2 of the 3 points are more than 2^31 voxels"),
            (
                "voxelize survey.obj --voxel-size 0.001 --surface",
                "1 of the 1 triangles are more than 2^31 voxels",
            ),
            (
                "voxelize knot.ply nan.obj --voxel-size 1",
                "nan.obj at voxel size 1.0: none of the 3 points is finite",
            ),
            ("voxelize nan.obj --voxel-size 1 --surface", "none of the 1 triangles is finite"),
            ("neighbors nan.obj --radius 1", "nan.obj: no point is finite"),
        ] {
            folder.expect_error(1, &format!("{job} -o kept --device {device}"), message);
        }
    }
    assert_eq!(folder.read("kept"), b"as it was");
}

#[test]
fn every_subcommand_has_a_size_limit() {
    let folder = Folder::new();
    folder.write("a.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n");
    for (job, size) in [
        ("voxelize --voxel-size 1", 72),
        ("voxelize --voxel-size 1 --surface", 84),
        ("collide", 84),
        ("neighbors --radius 1", 72),
    ] {
        folder.text(&format!("{job} a.obj --max-bytes {size}"));
        folder.expect_error(
            1,
            &format!("{job} a.obj --max-bytes {}", size - 1),
            "raise max_bytes (--max-bytes)",
        );
    }
}

#[test]
fn a_concave_face_covers_only_its_own_voxels() {
    let folder = Folder::new();
    folder.write("a.obj", "v 9 0 0\nv 9 1 0\nv 1 1 0\nv 1 9 0\nv 0 9 0\nv 0 0 0\nf 1 2 3 4 5 6\n");
    assert_eq!(folder.json("voxelize a.obj --voxel-size 1 --surface")["voxels"], 36);
}

#[test]
fn frames_match_though_they_split_or_weld_differently() {
    let folder = Folder::new();
    for (name, corner) in [("convex.obj", "2 0"), ("dented.obj", "1 1.5")] {
        folder.write(name, format!("v 0 0 0\nv {corner} 0\nv 2 2 0\nv 0 2 0\nf 1 2 3 4\n"));
    }
    assert_eq!(folder.json("collide dented.obj convex.obj")["step"], 1.0);

    let square = [["0 0 0", "1 0 0", "1 1 0"], ["0 0 0", "1 1 0", "0 1 0"]];
    for (name, tip) in [("apart.stl", "0 0 1"), ("met.stl", "0 0 0")] {
        folder.write(name, stl(&square) + &stl(&[[tip, "0 0 2", "0 1 2"]]));
    }
    let report = folder.json("collide apart.stl met.stl");
    assert_eq!([&report["vertices"], &report["edges"]], [7, 8]);
    assert!((0.5..1.0).contains(&report["step"].as_f64().unwrap()));
    folder.expect_error(1, "collide met.stl apart.stl", "they have 6 and 7 vertices");

    folder.write("sliver.stl", stl(&[square[0], ["0 0 0", "0 0 0", "1 0 0"], square[1]]));
    assert_eq!(folder.json("collide sliver.stl")["step"], 1.0);
}

#[test]
fn welding_does_not_move_a_vertex_that_only_ends_near_another() {
    let folder = Folder::new();
    for (name, tip) in [("above.stl", "0.02 0.02 0.2"), ("below.stl", "0.02 0.02 -0.09")] {
        folder.write(name, stl(&[["0 0 0", "4 0 0", "0 4 0"], [tip, "1 0 3", "0 1 3"]]));
    }
    let step = folder.json("collide above.stl below.stl --weld 0.1")["step"].as_f64().unwrap();
    assert_eq!(folder.json("collide above.stl below.stl")["step"], step);
    assert!(step < 0.2 / 0.29, "{step}");
}

#[test]
fn collide_points_to_the_option_that_closes_a_crack() {
    let folder = Folder::new();
    folder.write("a.stl", stl(&[["0 0 0", "1 0 0", "1 1 0"], ["0 0 1e-17", "1 1 0", "0 1 0"]]));
    assert!(folder.text("collide a.stl").contains("--weld"));
    let report = folder.json("collide a.stl a.stl --weld 1e-9");
    assert_eq!((&report["vertices"], &report["step"]), (&json!(4), &json!(1.0)));
}

#[test]
fn a_frame_of_positions_alone_is_welded_as_the_first_was() {
    let folder = Folder::new();
    let floor = "v 0 0 0\nv 4 0 0\nv 0 4 0\n";
    folder.write("first.obj", format!("v 0 0 0\n{floor}v 9 9 9\nv 1 1 1\nf 2 3 4\n"));
    // The twins part, and two others meet, so welding it by itself would leave as many vertices as the first has.
    folder.write("later.obj", "v 0 0 0\nv -1 0 0\nv 4 0 0\nv 0 4 0\nv 1 1 -1\nv 1 1 -1\n");
    folder.write("first-welded.obj", format!("{floor}v 9 9 9\nv 1 1 1\nf 1 2 3\n"));
    folder.write("later-welded.obj", format!("{floor}v 1 1 -1\nv 1 1 -1\n"));
    let expected = folder.json("collide first-welded.obj later-welded.obj");
    for later in ["later.obj", "later-welded.obj"] {
        let report = folder.json(&format!("collide first.obj {later} --weld 0.01"));
        for key in ["step", "limiting_pair", "candidates"] {
            assert_eq!(report[key], expected[key], "{later}");
        }
    }
}
