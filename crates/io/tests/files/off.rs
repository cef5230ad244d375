use broadleaf_testkit::assert_fails;

use crate::{mesh_of, points_of};

pub const SCENE: &str =
    "OFF\n# a square\n4 2 0\n0 0 0\n1.5 0 0\n2 9 0 # corner\n0 5400000.01 0\n4 0 1 2 3 255 0 0\n2 0 2\n";

#[test]
fn every_form_of_header_gives_the_same_mesh() {
    let coloured =
        "COFF\n4 3\n0 0 0 9 9 9\n1.5 0 0 9 9 9\n2 9 0 9 9 9\n0 5400000.01 0 9 9 9\n4 0 1 2 3\n1 3\n2 0 2";
    let headers = ["OFF\n", "OFF ", "OFF", "off\n", "", "# title\n\nOFF\n"];
    for text in
        headers.map(|header| SCENE.replace("OFF\n# a square\n", header)).iter().chain([&coloured.into()])
    {
        let mesh = mesh_of("a.off", text).unwrap();
        assert_eq!(points_of("a.off", text).unwrap(), mesh.vertices);
        assert_eq!(
            mesh.vertices.into_f64(),
            [[0.0; 3], [1.5, 0.0, 0.0], [2.0, 9.0, 0.0], [0.0, 5_400_000.01, 0.0]]
        );
        assert_eq!((mesh.triangles, mesh.edges), (vec![[0, 1, 2], [0, 2, 3]], vec![[0, 2]]));
    }
}

#[test]
fn a_message_names_the_line_and_the_cause() {
    for (from, to, message) in [
        ("OFF", "Not Found", "line 1: this is not an OFF file"),
        ("OFF", "OFF BINARY", "binary OFF"),
        ("OFF", "4OFF", "only 3 coordinates"),
        ("OFF", "nOFF", "only 3 coordinates"),
        ("4 2 0", "4", "line 3: \"4\" is not the counts"),
        ("4 2 0", "4000000000000 2 0", "line 8: vertex 5 of 4000000000000 has 8 values"),
        ("4 2 0", "4 3 0", "cut short before face 3 of 3"),
        ("4 2 0", "4 1 0", "line 9: the file goes on"),
        ("1.5 0 0", "1.5 0", "line 5: a vertex needs 3 coordinates"),
        ("2 0 2", "2 0 4", "line 9: there is no vertex 4"),
        ("2 0 2", "3 0 2", "line 9: the face declares 3 corners, and has 2"),
    ] {
        assert_fails!(mesh_of("a.off", SCENE.replacen(from, to, 1)), message);
    }
}
