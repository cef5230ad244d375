use broadleaf_io::{Positions, ReadOptions};
use broadleaf_testkit::assert_fails;

use crate::{mesh_of, points_of, with_file};

pub const SCENE: &str = "\
# Two objects that share vertices
mtllib C:\\models\\
v 0.1 0 0
v 1 0 0 1.0
v 9 9 -5400000.123456 # used by nothing
v 9 9 0 0.5 0.5 0.5
vt 0 0
vn 0 0 1
o first
f 5/1/1 1/1/1 2/1/1 \\
  4/1/1
v 0 1e0 0
g second
usemtl steel
f -1//1 -2//1 -5//1
l 1 2/1 4
f 2 5
";

#[test]
fn vertices_keep_their_ids_and_precision() {
    let mesh = mesh_of("a.obj", SCENE).unwrap();
    let vertices = vec![
        [0.1, 0.0, 0.0],
        [1.0, 0.0, 0.0],
        [9.0, 9.0, -5_400_000.123_456],
        [9.0, 9.0, 0.0],
        [0.0, 1.0, 0.0],
    ];
    assert_eq!(mesh.vertices, Positions::F64(vertices));
    assert_eq!(mesh.triangles, [[4, 0, 1], [4, 1, 3], [4, 3, 0]]);
    assert_eq!(mesh.edges, [[0, 1], [1, 3], [1, 4]]);
    assert_eq!(points_of("a.obj", SCENE).unwrap(), mesh.vertices);
}

#[test]
fn an_empty_scene_has_no_points_but_other_text_is_refused() {
    assert!(points_of("a.obj", "# exported\nmtllib a.mtl\n").unwrap().is_empty());
    assert_fails!(points_of("a.obj", "Not Found\n"), "line 1: found \"Not\"");
    assert_fails!(points_of("a.obj", "<html>\n"), "line 1: \"<html>\" does not start");
}

#[test]
fn names_may_be_in_any_encoding() {
    assert_eq!(
        points_of("a.obj", b"# \xa9 2020\no W\xfcrfel\nv 1 2 3").unwrap().into_f64(),
        [[1.0, 2.0, 3.0]]
    );
}

#[test]
fn a_message_names_the_line_and_the_cause() {
    for (line, cause) in [
        ("v 1 2", "a vertex needs 3 coordinates, not 2"),
        ("v 1 two 3", "\"two\" is not a valid number"),
        ("v 1,2,3", "\"1,2,3\" is not a valid number"),
        ("v 1 2 3 v 4 5 6", "\"v\" is not a valid number"),
        ("v1 2 3", "\"v1\" does not start an OBJ statement"),
        ("f 1 2 4", "there is no vertex 4: the file has 3"),
        ("l 1 4294967296", "there is no vertex 4294967296"),
        ("f 0 1 2", "there is no vertex 0"),
        ("f -1 -2 -3", "there is no vertex -3: 2 vertices come before it"),
        ("f 1 2 -9223372036854775808", "there is no vertex -9223372036854775808"),
        ("f 1 2 /3", "\"/3\" is not a vertex index"),
        ("f 1", "a face or line needs at least 2"),
    ] {
        let text = format!("v 0 0 0\r\nv 1 0 0\r\n{line}\r\nv 0 1 0\r\n");
        assert_fails!(mesh_of("a.obj", text), &format!("a.obj: line 3: {cause}"));
    }
}

#[test]
fn welding_joins_near_vertices_and_moves_none_further() {
    let text = "v 0 0 0\nv -0.06 0 0\nv -0.12 0 0\nv 0.09 0.09 0\nv -0 0 0\nv inf 0 0\nf 2 3 4\nl 5 6";
    let welded = |distance| {
        with_file("a.obj", text, |path| ReadOptions::new().weld(distance).read_mesh(path).unwrap())
    };
    let mesh = welded(0.1);
    assert_eq!(
        mesh.vertices.into_f64(),
        [[0.0; 3], [-0.12, 0.0, 0.0], [0.09, 0.09, 0.0], [f64::INFINITY, 0.0, 0.0]]
    );
    assert_eq!((mesh.triangles, mesh.edges), (vec![[0, 1, 2]], vec![[0, 3]]));
    assert_eq!([welded(0.0).vertices.len(), welded(-1.0).vertices.len()], [5, 6]);
}
