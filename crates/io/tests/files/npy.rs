use broadleaf_io::{Error, Positions};
use broadleaf_testkit::assert_fails;

use crate::{encode, mesh_of, points_for, points_of};

/// 24 bytes, with the coordinates at 12, 20 and 0.
pub const RECORD: &str =
    "[('Z', '<i2'), ('rgb', '|u1', (3,)), ('', '|V3'), ('tag', '<U1'), ('x', '<f8'), ('y', '<f4')]";

pub fn file(descr: &str, fortran_order: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': {descr}, 'fortran_order': {fortran_order}, 'shape': {shape}, }}  \n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

#[test]
fn every_number_type_reads_in_every_order() {
    for code in ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"] {
        let expected = points_for(code);
        for (mark, width) in [('<', 3), ('>', 3), ('<', 4), ('>', 4)] {
            let entry = |row: usize, column: usize| {
                encode(expected[row].get(column).copied().unwrap_or(42.0), code, mark == '>')
            };
            let by_rows: Vec<_> = (0..4 * width).flat_map(|at| entry(at / width, at % width)).collect();
            let by_columns: Vec<_> = (0..4 * width).flat_map(|at| entry(at % 4, at / 4)).collect();
            for (fortran_order, data) in [("False", by_rows), ("True", by_columns)] {
                let bytes = file(&format!("'{mark}{code}'"), fortran_order, &format!("(4, {width})"), &data);
                let points = points_of("a.npy", bytes).unwrap();
                assert_eq!(matches!(points, Positions::F32(_)), code == "f4");
                assert_eq!(points.into_f64(), expected, "{mark}{code} {fortran_order} {width}");
            }
        }
    }
}

#[test]
fn a_record_array_gives_its_named_fields() {
    let row =
        [encode(-3.0, "i2", false), vec![9; 10], encode(500_000.01, "f8", false), encode(2.5, "f4", false)]
            .concat();
    let points = points_of("a.npy", file(RECORD, "False", "(2,)", &row.repeat(2))).unwrap();
    assert_eq!(points.into_f64(), [[500_000.01, 2.5, -3.0]; 2]);
}

#[test]
fn long_columns_are_read_in_runs() {
    let data: Vec<_> = (0..120_000i32).flat_map(i32::to_le_bytes).collect();
    let expected = (0..40_000).map(|row| [row, row + 40_000, row + 80_000].map(f64::from));
    assert!(
        points_of("a.npy", file("'<i4'", "True", "(40000, 3)", &data))
            .unwrap()
            .into_f64()
            .into_iter()
            .eq(expected)
    );
}

#[test]
fn other_writers_headers_are_read() {
    let header = br#"{"shape":(1L,3L),"fortran_order":False,"descr":"|u1"}"#;
    let bytes = [b"\x93NUMPY\x02\x00", &(header.len() as u32).to_le_bytes()[..], header, &[1, 2, 3]].concat();
    assert_eq!(points_of("a.npy", bytes).unwrap().into_f64(), [[1.0, 2.0, 3.0]]);
}

#[test]
fn no_points_is_ordinary() {
    for shape in ["(0, 3)", "(0, 18446744073709551615)"] {
        for fortran_order in ["False", "True"] {
            assert!(points_of("a.npy", file("'<f4'", fortran_order, shape, &[])).unwrap().is_empty());
        }
    }
}

#[test]
fn arrays_that_are_not_points_are_refused() {
    for (descr, shape, message) in [
        ("'<f4'", "(12,)", "shape [12]"),
        ("'<f4'", "()", "shape []"),
        ("'<f4'", "(6, 2)", "shape [6, 2]"),
        ("'<f4'", "(3, 4)", "transpose"),
        ("'<c8'", "(2, 3)", "\"<c8\""),
        ("'|O'", "(2, 3)", "\"|O\""),
        ("[('x', '<f4')]", "(12,)", "record array"),
        ("'<f4'", "(-4, 3)", "byte 0: the header does not describe an array"),
        ("'<f4'", "(18446744073709551615, 18446744073709551615)", "does not describe an array"),
        ("'<f4'", &"(1,".repeat(5000), "does not describe an array"),
        ("[('x', '<f4'), ('y', '<f4'), ('z', '<f4'), ('note', '|O')]", "(2,)", "has objects"),
    ] {
        assert_fails!(points_of("a.npy", file(descr, "False", shape, &[0; 48])), message);
    }
    assert_fails!(mesh_of("a.npy", file("'<f4'", "False", "(4, 3)", &[0; 48])), "no faces");
}

#[test]
fn sizes_that_lie_are_refused() {
    for shape in ["(3, 3)", "(5, 3)", "(4000000000, 3)"] {
        assert_fails!(points_of("a.npy", file("'<f4'", "False", shape, &[0; 48])), "and 48 remain");
    }
    assert_fails!(
        points_of("a.npy", b"\x93NUMPY\x02\x00\xff\xff\xff\xff{"),
        "byte 12: the file is cut short"
    );
}

#[test]
fn every_truncation_is_refused() {
    let whole = file("'<f4'", "True", "(4, 3)", &[0; 48]);
    for length in 0..whole.len() {
        assert!(matches!(points_of("a.npy", &whole[..length]), Err(Error::Malformed { .. })), "{length}");
    }
}
