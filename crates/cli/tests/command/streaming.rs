//! `broadleaf voxelize` of a file of several chunks.

use broadleaf::volume::{Codec, Contents, Points};
use broadleaf::{Transform, VolumeBatch, VolumeOptions};
use broadleaf_testkit::{Outcome, Rng, cpu_stream, cube};
use serde_json::Value;

use crate::folder::{Folder, devices};

fn ply(points: &[[f32; 3]]) -> Vec<u8> {
    let properties = ["x", "y", "z"].map(|axis| format!("property float {axis}\n")).concat();
    let header = format!(
        "ply\nformat binary_little_endian 1.0\nelement vertex {}\n{properties}end_header\n",
        points.len()
    );
    header.bytes().chain(points.as_flattened().iter().flat_map(|number| number.to_le_bytes())).collect()
}

#[test]
fn chunks_give_the_bytes_of_one_build() -> Outcome {
    let (folder, stream, mut rng) = (Folder::new(), cpu_stream(), Rng::with_seed(2));
    // Two full chunks that overlap, and the start of a third that lies apart. Each has a point to skip.
    let mut large = cube(&mut rng, (2 << 21) + 1000, 200.0);
    large[2 << 21..].iter_mut().for_each(|point| point[0] += 1000.0);
    large.iter_mut().step_by(1 << 21).for_each(|point| point[1] = f32::NAN);
    let small = cube(&mut rng, 100, 20.0);
    folder.write("large.ply", ply(&large));
    folder.write("small.ply", ply(&small));

    let (all, transform) = ([&large[..], &small].concat(), Transform::uniform(0.5)?);
    let offsets = vec![0, large.len() as u32, all.len() as u32];
    for (flag, contents) in [("", Contents::voxels()), ("--tiles", Contents::tiles())] {
        let options = VolumeOptions::new(transform).contents(contents);
        let whole = VolumeBatch::from_points(
            &stream,
            Points::new(&all).offsets(&offsets).skip_invalid(),
            &[transform; 2],
            &options,
        )?;
        whole.save(&stream, folder.path("whole.nvdb"), Codec::None)?;
        for device in devices() {
            let job = format!(
                "voxelize large.ply small.ply --voxel-size 0.5 {flag} --device {device} -o streamed.nvdb --json"
            );
            let report: Value = serde_json::from_str(&folder.expect_status(0, &job)[0])?;
            assert_eq!([&report["points"], &report["skipped"]], [all.len(), 3]);
            assert!(folder.read("streamed.nvdb") == folder.read("whole.nvdb"), "{job}");
        }
    }
    Ok(())
}
