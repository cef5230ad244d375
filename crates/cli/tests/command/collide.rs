//! `broadleaf collide`.

use std::fs;

use broadleaf_testkit::data;
use serde_json::json;

use crate::folder::{Folder, devices, falling_point};

#[test]
fn collide_finds_the_step_and_saves_the_pairs_on_any_device() {
    let folder = falling_point();
    for device in devices() {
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
