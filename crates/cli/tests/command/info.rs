//! `broadleaf info`.

use broadleaf::volume::{Codec, Contents};
use broadleaf::{Transform, Volume, VolumeOptions};
use broadleaf_testkit::{Outcome, cpu_stream};
use serde_json::json;

use crate::folder::Folder;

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
