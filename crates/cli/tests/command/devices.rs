//! `broadleaf devices`.

use crate::folder::{Folder, VOXELIZE_KNOT};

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
