//! `broadleaf neighbors`.

use std::io::{Cursor, Read};

use bytemuck::Pod;
use serde_json::{Value, json};

use crate::folder::{Folder, devices};

/// One array of an `.npz` file, which must have this type and shape.
fn array<T: Pod>(folder: &Folder, name: &str, type_code: &str, [rows, columns]: [usize; 2]) -> Vec<T> {
    let (mut archive, mut bytes) =
        (zip::ZipArchive::new(Cursor::new(folder.read("out.npz"))).unwrap(), vec![]);
    archive.by_name(&format!("{name}.npy")).unwrap().read_to_end(&mut bytes).unwrap();
    let (header, body) = bytes[10..].split_at(u16::from_le_bytes([bytes[8], bytes[9]]).into());
    assert_eq!(
        str::from_utf8(header).unwrap().trim_end(),
        format!("{{'descr': '{type_code}', 'fortran_order': False, 'shape': ({rows}, {columns})}}")
    );
    body.chunks(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect()
}

#[test]
fn the_pairs_are_those_of_brute_force() {
    // Whole numbers put many pairs at exactly the radius, and some points on each other.
    let points: Vec<[i32; 3]> =
        (0..400).map(|at| [at * at % 23 - 9, at * 7 % 19, at * at * at % 13]).collect();
    let folder = Folder::new();
    folder.write("cloud.obj", points.iter().map(|[x, y, z]| format!("v {x} {y} {z}\n")).collect::<String>());
    for (option, periods) in [("", [0; 3]), ("--periodic 11,0,5", [11, 0, 5])] {
        let apart = |[a, b]: [usize; 2], axis: usize| match (points[a][axis] - points[b][axis], periods[axis])
        {
            (offset, 0) => offset,
            (offset, period) => offset.rem_euclid(period).min((-offset).rem_euclid(period)),
        };
        let expected: Vec<_> = (0..points.len())
            .flat_map(|a| (a + 1..points.len()).map(move |b| [a, b]))
            .filter(|&pair| (0..3).map(|axis| apart(pair, axis).pow(2)).sum::<i32>() <= 9)
            .map(|pair| pair.map(|index| index as i32))
            .collect();
        assert!(expected.len() > points.len());
        for device in devices() {
            let job = format!("neighbors cloud.obj --radius 3 {option} --device {device}");
            for report in [folder.json(&job), folder.json(&format!("{job} -o out.npz"))] {
                assert_eq!([&report["points"], &report["pairs"]], [points.len(), expected.len()], "{job}");
            }
            assert!(array::<[i32; 2]>(&folder, "pairs", "<i4", [expected.len(), 2]) == expected, "{job}");
        }
    }
}

#[test]
fn the_nearest_are_padded_and_keep_the_precision_of_the_file() {
    let folder = Folder::new();
    let header = "ply\nformat binary_little_endian 1.0\nelement vertex 5\n\
                  property float x\nproperty float y\nproperty float z\nend_header\n";
    let xs = [0.0f32, 1.0, 1.5, 2.0, 9.0];
    folder.write("line.ply", [header.as_bytes(), bytemuck::bytes_of(&xs.map(|x| [x, 0.0, 0.0]))].concat());
    let rows = xs.map(|x| format!("{x} 0 0\n"));
    folder.write("line.obj", rows.map(|row| format!("v {row}")).concat());
    let distances = [1.0, f32::INFINITY, 0.5, 1.0, 0.5, 0.5, 0.5, 1.0, f32::INFINITY, f32::INFINITY];
    for device in devices() {
        let job = format!("--radius 1 --k 2 -o out.npz --device {device}");
        let report = folder.json(&format!("neighbors line.ply {job}"));
        assert_eq!([&report["pairs"], &report["nearest"]], [4, 7]);
        assert_eq!(array::<i32>(&folder, "indices", "<i4", [5, 2]), [1, -1, 2, 0, 1, 3, 2, 1, -1, -1]);
        assert_eq!(array::<f32>(&folder, "distances", "<f4", [5, 2]), distances);
        assert!(folder.text(&format!("neighbors line.obj {job}")).contains("7 neighbours, up to 2 a point"));
        assert_eq!(array::<f64>(&folder, "distances", "<f8", [5, 2]), distances.map(f64::from));
    }
}

#[test]
fn skipped_points_keep_their_numbers_and_no_points_are_ordinary() {
    let folder = Folder::new();
    folder.write("odd.obj", "v 0 0 0\nv nan 0 0\nv 0 1 0\n");
    folder.write("none.obj", "# nothing\n");
    for device in devices() {
        let job = format!("--radius 1 -o out.npz --device {device}");
        let [stdout, stderr] = folder.expect_status(0, &format!("neighbors odd.obj {job} --json"));
        assert_eq!(serde_json::from_str::<Value>(&stdout).unwrap()["skipped"], json!(1));
        assert!(stderr.starts_with("warning: odd.obj: skipped 1 of 3 points"), "{stderr}");
        assert_eq!(array::<i32>(&folder, "pairs", "<i4", [1, 2]), [0, 2]);

        assert_eq!(folder.json(&format!("neighbors none.obj {job}"))["pairs"], 0);
        assert!(array::<i32>(&folder, "pairs", "<i4", [0, 2]).is_empty());
        folder.text(&format!("neighbors none.obj {job} --k 3"));
        assert!(array::<i32>(&folder, "indices", "<i4", [0, 3]).is_empty());
    }
}

#[test]
fn bad_arguments_are_explained() {
    let folder = Folder::new();
    for (status, options, message) in [
        (2, "", "--radius"),
        (2, "--radius 0", "positive"),
        (2, "--radius -1", "positive"),
        (2, "--radius nan", "positive"),
        (2, "--radius 1 --k 0", "--k"),
        (2, "--radius 1 --periodic 1,2", "three lengths"),
        (2, "--radius 1 --periodic -1,2,3", "three lengths"),
        (1, "--radius 1 -o knot.ply", "would replace the input"),
    ] {
        folder.expect_error(status, &format!("neighbors knot.ply {options}"), message);
    }
    folder.expect_error(1, "neighbors absent.npy --radius 1", "absent.npy: ");
}
