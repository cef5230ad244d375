//! Files that other tools wrote.

use broadleaf_io::{Positions, read_mesh, read_points};
use broadleaf_testkit::data;

#[test]
fn counts_and_precision_are_the_files_own() {
    for (name, vertices, triangles, is_single) in [
        ("mesh-formats/cube.ply", 8, 12, false),
        ("mesh-formats/tet.ply", 4, 4, true),
        ("mesh-formats/fuze.ply", 502, 1000, true),
        ("mesh-formats/fuze_ascii.ply", 502, 1000, false),
        ("mesh-formats/negative_indices.obj", 8, 12, false),
        ("mesh-formats/20mm-xyz-cube.stl", 132, 260, true),
        ("mesh-formats/angle_block.STL", 398, 704, true),
        ("mesh-formats/unit_sphere.STL", 642, 1280, true),
        ("mesh-formats/multibody.stl", 20, 32, false),
        ("cloth-ball/frames/cloth_ball92.ply", 46_598, 92_230, true),
        ("cloth-funnel/frames/227.ply", 9450, 18_484, false),
    ] {
        let Some(path) = data(name) else { continue };
        let mesh = read_mesh(&path).unwrap();
        assert_eq!((mesh.vertices.len(), mesh.triangles.len()), (vertices, triangles), "{name}");
        assert_eq!(matches!(mesh.vertices, Positions::F32(_)), is_single, "{name}");
        assert_eq!(read_points(&path).unwrap(), mesh.vertices, "{name}");
    }
}

#[test]
fn the_cubes_enclose_their_volume() {
    for (name, expected) in [("mesh-formats/cube.ply", 1.0), ("mesh-formats/negative_indices.obj", 8.0)] {
        let Some(path) = data(name) else { continue };
        let mesh = read_mesh(path).unwrap();
        let vertices = mesh.vertices.into_f64();
        let cone = |triangle: &[u32; 3]| {
            let [a, b, c] = triangle.map(|corner| vertices[corner as usize]);
            let term = |x: usize, y: usize, z: usize| a[x] * (b[y] * c[z] - b[z] * c[y]);
            term(0, 1, 2) + term(1, 2, 0) + term(2, 0, 1)
        };
        assert_eq!(mesh.triangles.iter().map(cone).sum::<f64>() / 6.0, expected, "{name}");
    }
}

#[test]
fn a_model_is_the_same_in_ascii_and_binary() {
    let Some(folder) = data("mesh-formats") else { return };
    let [binary, ascii] = ["fuze.ply", "fuze_ascii.ply"].map(|name| read_mesh(folder.join(name)).unwrap());
    assert_eq!(binary.triangles, ascii.triangles);
    let (binary, ascii) = (binary.vertices.into_f64(), ascii.vertices.into_f64());
    assert!(binary.as_flattened().iter().zip(ascii.as_flattened()).all(|(a, b)| (a - b).abs() < 1e-6));
}
