use broadleaf_io::{Error, Place, Positions};
use broadleaf_testkit::assert_fails;

use crate::{encode, mesh_of, points_for, points_of};

pub const FORMATS: [&str; 3] = ["ascii", "binary_little_endian", "binary_big_endian"];
const XYZ: &str = "property float x\nproperty float y\nproperty float z\n";

type Row<'a> = Vec<(&'a str, f64)>;

fn file(format: &str, declarations: &str, rows: &[Row<'_>]) -> Vec<u8> {
    let mut bytes = format!("ply\nformat {format} 1.0\n{declarations}end_header\n").into_bytes();
    for row in rows {
        if format == "ascii" {
            let words: Vec<_> = row.iter().map(|(_, value)| value.to_string()).collect();
            bytes.extend((words.join(" ") + "\n").bytes());
        } else {
            bytes.extend(row.iter().flat_map(|&(code, value)| encode(value, code, format.contains("big"))));
        }
    }
    bytes
}

fn floats(values: [f64; 3]) -> Row<'static> {
    values.map(|value| ("f4", value)).into()
}

fn list(values: &[f64]) -> Row<'static> {
    [("u1", values.len() as f64)].into_iter().chain(values.iter().map(|&value| ("i4", value))).collect()
}

/// Five vertices, a face, and an edge from vertex 4 to vertex 1.
pub fn with_face(format: &str, face: &[f64]) -> Vec<u8> {
    let declarations = format!(
        "element vertex 5\n{XYZ}element face 1\nproperty list uchar int vertex_indices\n\
         element edge 1\nproperty int vertex1\nproperty int vertex2\n"
    );
    let mut rows: Vec<_> = (0..5).map(|vertex| floats([vertex.into(), 0.5, -1.25])).collect();
    rows.extend([list(face), vec![("i4", 4.0), ("i4", 1.0)]]);
    file(format, &declarations, &rows)
}

#[test]
fn every_number_type_reads_in_every_encoding() {
    let names = ["char", "uint8", "short", "ushort", "int32", "uint", "int64", "uint64", "float", "float64"];
    for (name, code) in names.into_iter().zip(["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"]) {
        let declarations = format!("element vertex 4\n{}", XYZ.replace("float", name));
        let rows: Vec<Row> = points_for(code).iter().map(|point| point.map(|c| (code, c)).into()).collect();
        for format in FORMATS {
            let points = points_of("a.ply", file(format, &declarations, &rows)).unwrap();
            assert_eq!(
                matches!(points, Positions::F32(_)),
                code == "f4" && format != "ascii",
                "{name} {format}"
            );
            assert_eq!(points.into_f64(), points_for(code), "{name} {format}");
        }
    }
}

#[test]
fn text_keeps_its_digits_though_it_declares_float() {
    let points = vec![[500_000.01, 5_400_000.02, 12.5], [500_000.01, 5_400_000.22, 12.5]];
    let rows: Vec<_> = points.iter().copied().map(floats).collect();
    let bytes = file("ascii", &format!("Created by a modeller\nelement vertex 2\n{XYZ}"), &rows);
    assert_eq!(points_of("a.ply", bytes).unwrap(), Positions::F64(points));
}

#[test]
fn coordinates_are_found_by_name_among_other_properties() {
    let declarations = "element vertex 1\nproperty double Z\nproperty uchar scalar_Deviation (m)\n\
                        property short x\nproperty float y\n";
    let row = vec![("f8", 5_400_000.123_456), ("u1", 9.0), ("i2", -3.0), ("f4", 0.5)];
    let expected = Positions::F64(vec![[-3.0, 0.5, 5_400_000.123_456]]);
    for format in FORMATS {
        assert_eq!(
            points_of("a.ply", file(format, declarations, std::slice::from_ref(&row))).unwrap(),
            expected
        );
    }
}

#[test]
fn elements_come_in_any_order_and_vertices_may_have_lists() {
    let declarations = format!(
        "element camera 1\nproperty float focal\nelement nothing 18446744073709551615\n\
         element face 1\nproperty uchar flags\nproperty list uchar int vertex_index\n\
         element vertex 3\nproperty list uchar int views\n{XYZ}"
    );
    let rows = [
        vec![("f4", 35.0)],
        [vec![("u1", 1.0)], list(&[2.0, 1.0, 0.0])].concat(),
        [list(&[]), floats([1.0, 2.0, 3.0])].concat(),
        [list(&[8.0, 9.0]), floats([4.0, 5.0, 6.0])].concat(),
        [list(&[8.0]), floats([7.0, 8.0, 9.0])].concat(),
    ];
    for format in FORMATS {
        let mesh = mesh_of("a.ply", file(format, &declarations, &rows)).unwrap();
        assert_eq!(mesh.vertices.into_f64(), [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0], [7.0, 8.0, 9.0]]);
        assert_eq!(mesh.triangles, [[2, 1, 0]]);
    }
}

#[test]
fn polygons_become_fans_and_edges_stay_edges() {
    for format in FORMATS {
        let mesh = mesh_of("a.ply", with_face(format, &[3.0, 0.0, 1.0, 2.0])).unwrap();
        assert_eq!(mesh.vertices.len(), 5);
        assert_eq!(mesh.triangles, [[3, 0, 1], [3, 1, 2]]);
        assert_eq!(mesh.edges, [[4, 1]]);
    }
}

#[test]
fn a_file_of_many_windows_reads_whole() {
    let points: Vec<_> = (0..70_000).map(|row| [row.into(), 0.5, (-row).into()]).collect();
    let rows: Vec<_> = points.iter().map(|&point| [floats(point), vec![("u1", 13.0)]].concat()).collect();
    let declarations = format!("element vertex 70000\n{XYZ}property uchar red\n");
    for format in FORMATS {
        assert!(
            points_of("a.ply", file(format, &declarations, &rows)).unwrap().into_f64() == points,
            "{format}"
        );
    }
}

#[test]
fn no_points_and_points_that_are_not_finite_are_ordinary() {
    for format in FORMATS {
        assert!(
            points_of("a.ply", file(format, &format!("element vertex 0\n{XYZ}"), &[])).unwrap().is_empty()
        );
        let odd =
            file(format, &format!("element vertex 1\n{XYZ}"), &[floats([f64::NAN, f64::INFINITY, 1.0])]);
        let [x, y, _] = points_of("a.ply", odd).unwrap().into_f64()[0];
        assert!(x.is_nan() && y.is_infinite());
    }
}

#[test]
fn bad_faces_are_refused() {
    for format in FORMATS {
        assert_fails!(mesh_of("a.ply", with_face(format, &[0.0, 1.0, 5.0])), "no vertex 5: the file has 5");
        assert_fails!(mesh_of("a.ply", with_face(format, &[0.0, -1.0, 2.0])), "no vertex -1");
        assert_fails!(mesh_of("a.ply", with_face(format, &[0.0])), "at least 2 vertices");
    }
    assert_fails!(mesh_of("a.ply", with_face("ascii", &[0.0, 1.5, 2.0])), "line 18: there is no vertex 1.5");
}

#[test]
fn strips_become_triangles_that_turn_one_way() {
    let declarations =
        format!("element vertex 5\n{XYZ}element tristrips 1\nproperty list uchar int vertex_indices\n");
    let mut rows = vec![floats([0.0; 3]); 5];
    rows.push(list(&[0.0, 1.0, 2.0, 3.0, 3.0, -1.0, 4.0, 3.0, 2.0, -1.0]));
    for format in FORMATS {
        assert_eq!(
            mesh_of("a.ply", file(format, &declarations, &rows)).unwrap().triangles,
            [[0, 1, 2], [2, 1, 3], [4, 3, 2]]
        );
    }
}

#[test]
fn every_truncation_is_refused() {
    for format in FORMATS {
        let whole = with_face(format, &[0.0, 1.0, 2.0]);
        let last_newline = usize::from(format == "ascii");
        for length in 0..whole.len() - last_newline {
            let (points, mesh) = (points_of("a.ply", &whole[..length]), mesh_of("a.ply", &whole[..length]));
            assert!(matches!(points, Err(Error::Malformed { .. })), "{format} {length}: {points:?}");
            assert!(matches!(mesh, Err(Error::Malformed { .. })), "{format} {length}: {mesh:?}");
        }
    }
}

#[test]
fn counts_that_lie_are_refused() {
    for format in FORMATS {
        let claiming = |count: u64| {
            points_of("a.ply", file(format, &format!("element vertex {count}\n{XYZ}"), &[floats([1.0; 3])]))
        };
        for count in [2, 4_000_000_000, u64::MAX] {
            assert!(matches!(claiming(count), Err(Error::Malformed { place: Place::Line(3), .. })));
            assert_fails!(claiming(count), &format!("claims {count} rows"));
        }
        assert_fails!(claiming(0), "follow the last row");

        let declarations =
            format!("element vertex 0\n{XYZ}element face 1\nproperty list int int vertex_indices\n");
        let with_length =
            |length: f64| mesh_of("a.ply", file(format, &declarations, &[vec![("i4", length)]]));
        assert_fails!(with_length(2e9), "row 1 of 1 of \"face\"");
        assert_fails!(with_length(-1.0), "not the length of a list");
    }
}

#[test]
fn a_message_names_the_line_and_the_cause() {
    let sound = String::from_utf8(with_face("ascii", &[0.0, 1.0, 2.0])).unwrap();
    for (from, to, message) in [
        ("ply", "plywood", "a.ply: line 1: this is not a PLY file"),
        ("ascii", "ebcdic", "line 2: \"format ebcdic 1.0\" is not a line"),
        ("format ascii 1.0\n", "", "no format line"),
        ("vertex 5", "vertex -5", "line 3: \"-5\" is not a count"),
        ("vertex 5", "point 5", "no element \"vertex\""),
        ("element vertex 5\n", "", "line 3: a property before any element"),
        ("element edge", "element vertex", "line 9: the header has a second"),
        ("float y", "half y", "line 5: \"half\" is not a PLY number type"),
        ("float z", "float w", "line 3: element \"vertex\" has no property \"z\""),
        ("float y", "float x", "more than one property \"x\""),
        ("vertex_indices", "corners", "no list \"vertex_indices\""),
        ("2 0.5", "2 a\x1bb", "line 15: \"a\\u{1b}b\" is not a valid number"),
        ("2 0.5", "2", "line 15: the line has 2 values, fewer"),
        ("2 0.5", "2 7 0.5", "line 15: the line has 4 values, more"),
    ] {
        assert_fails!(mesh_of("a.ply", sound.replacen(from, to, 1)), message);
    }
}
