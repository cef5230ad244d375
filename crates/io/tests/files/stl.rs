use broadleaf_io::{Error, Positions};
use broadleaf_testkit::assert_fails;

use crate::{mesh_of, points_of};

const FACETS: [[[f32; 3]; 3]; 2] = [
    [[0.0, 0.0, 0.0], [1.5, 0.0, 0.0], [0.0, 1.0, 0.0]],
    [[1.5, -0.0, 0.0], [1.0, 1.0, 2.0], [0.0, 1.0, 0.0]],
];
const VERTICES: [[f64; 3]; 4] = [[0.0; 3], [1.5, 0.0, 0.0], [0.0, 1.0, 0.0], [1.0, 1.0, 2.0]];

fn binary_solid(title: &[u8], facets: &[[[f32; 3]; 3]]) -> Vec<u8> {
    let mut bytes = title.to_vec();
    bytes.resize(80, b' ');
    bytes.extend((facets.len() as u32).to_le_bytes());
    for facet in facets {
        bytes
            .extend([f32::NAN; 3].iter().chain(facet.as_flattened()).flat_map(|number| number.to_le_bytes()));
        bytes.extend([7, 7]);
    }
    bytes
}

fn ascii_solid(facets: &[[[f32; 3]; 3]]) -> String {
    let facet = |corners: &[[f32; 3]; 3]| {
        let vertices = corners.map(|[x, y, z]| format!("vertex {x} {y} {z}\n")).concat();
        format!("facet normal 0 0 1\nouter loop\n{vertices}endloop\nendfacet\n")
    };
    format!(
        "solid a facet of part\n{}endsolid a facet of part\n",
        facets.iter().map(facet).collect::<String>()
    )
}

pub fn binary() -> Vec<u8> {
    binary_solid(b"solid", &FACETS)
}

pub fn ascii() -> String {
    ascii_solid(&FACETS)
}

fn assert_welded(bytes: &[u8], is_single: bool) {
    let mesh = mesh_of("a.stl", bytes).unwrap();
    assert_eq!(points_of("a.stl", bytes).unwrap(), mesh.vertices);
    assert_eq!(matches!(mesh.vertices, Positions::F32(_)), is_single);
    assert_eq!((mesh.vertices.into_f64(), mesh.triangles), (VERTICES.into(), vec![[0, 1, 2], [1, 3, 2]]));
}

#[test]
fn binary_files_are_welded_whatever_their_title() {
    for title in [&b"solid part\nfacet"[..], b"", b"ply\n", b"\xff\xfeS", b"\xef\xbb\xbfsolid", b"PK\x03\x04"]
    {
        assert_welded(&binary_solid(title, &FACETS), true);
    }
    assert_welded(&[binary(), b"\r\n\0".into()].concat(), true);
    assert_welded(&FACETS.map(|facet| binary_solid(b"solid", &[facet])).concat(), true);
    assert!(points_of("a.stl", binary_solid(b"solid", &[])).unwrap().is_empty());
}

#[test]
fn padding_after_the_last_facet_is_passed_over() {
    for padding in [&[0; 50][..], &[0; 328], &[b' '; 100], &[0x1a; 72], &[0xff; 4096], b"endsolid part\n"] {
        assert_welded(&[&binary(), padding].concat(), true);
    }
    assert_welded((ascii().replacen("part", &"part".repeat(40), 1) + "\0\0\x1a").as_bytes(), false);
    let hidden = [binary(), vec![0; 168], binary()].concat();
    assert_fails!(mesh_of("a.stl", hidden), "byte 184: 352 bytes follow the 2 facets");
}

#[test]
fn a_count_of_zero_gives_way_to_a_length_that_fits() {
    let mut bytes = binary();
    bytes[80] = 0;
    assert_welded(&bytes, true);
    for (length, message) in [(183, "99 bytes follow the 0 facets"), (100, "16 bytes follow the 0 facets")] {
        assert_fails!(mesh_of("a.stl", &bytes[..length]), message);
    }
}

#[test]
fn text_is_welded_however_it_is_spelled() {
    for text in [
        ascii(),
        ascii().to_uppercase(),
        ascii().replace('\n', " "),
        ascii().replace("end", "end "),
        ascii().replace("0 0 1\n", "-1.#IND 0 1\n"),
        ascii().replace("normal 0 0 1", "normal -1.#IND -1.#IND -1.#IND").replace('\n', " "),
        ascii().replacen("part\n", "part\ncolor 1 0 0\n", 1),
        FACETS.map(|facet| ascii_solid(&[facet])).concat(),
    ] {
        assert_welded(text.as_bytes(), false);
    }
}

#[test]
fn every_truncation_is_refused() {
    let (binary, ascii) = (binary(), ascii());
    for whole in [&binary[..], &ascii.as_bytes()[..ascii.find("endsolid").unwrap() + 8]] {
        for length in 0..whole.len() {
            assert!(matches!(points_of("a.stl", &whole[..length]), Err(Error::Malformed { .. })), "{length}");
        }
    }
}

#[test]
fn counts_that_lie_are_refused() {
    for (count, message) in [(1, "50 bytes follow the 1"), (u32::MAX, "claims 4294967295")] {
        let mut bytes = binary();
        bytes[80..84].copy_from_slice(&count.to_le_bytes());
        assert_fails!(mesh_of("a.stl", bytes), message);
    }
}

#[test]
fn a_message_names_the_line_and_the_cause() {
    for (from, to, message) in [
        ("solid", "<html>", "line 1: expected solid, and found \"<html>\""),
        ("vertex 0 0 0\n", "", "line 7: a facet needs 3 vertices, not 2"),
        ("1.5 0 0", "1.5 0", "line 5: a vertex needs 3 coordinates"),
        ("1.5 0 0", "1.5 0 0 0", "line 5: expected vertex or endfacet, and found \"0\""),
        ("1.5 0 0", "1.5 0 one", "line 5: \"one\" is not a valid number"),
        ("endfacet\n", "", "line 8: expected vertex or endfacet"),
    ] {
        assert_fails!(mesh_of("a.stl", ascii().replacen(from, to, 1)), message);
    }
}
