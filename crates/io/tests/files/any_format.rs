use broadleaf_io::{Error, read_points};
use broadleaf_testkit::{Rng, assert_fails};

use crate::{mesh_of, obj, off, ply, points_of, samples, stl};

const TRIANGLE: [f64; 3] = [0.0, 1.0, 2.0];

fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(to_bytes).collect()
}

#[test]
fn text_reads_the_same_however_it_was_saved() {
    let ascii_ply = String::from_utf8(ply::with_face("ascii", &TRIANGLE)).unwrap();
    for (name, clean) in
        [("a.ply", &*ascii_ply), ("a.obj", obj::SCENE), ("a.off", off::SCENE), ("a.stl", &stl::ascii())]
    {
        let expected = mesh_of(name, clean).unwrap();
        let variants = [
            clean.replace('\n', "\r\n").into_bytes(),
            clean.replace('\n', "\r").into_bytes(),
            clean.replace('\n', " \t\n").into_bytes(),
            clean.replace("\nv", "\n\n  v").replace("\n3", "\n\n3").into_bytes(),
            clean.replace(' ', "\t").into_bytes(),
            clean.replace('.', ",").into_bytes(),
            clean.trim_end().into(),
            format!("\u{feff}{clean}").into_bytes(),
            utf16(clean, u16::to_le_bytes),
            utf16(clean, u16::to_be_bytes),
        ];
        for (index, variant) in variants.iter().enumerate() {
            assert_eq!(mesh_of(&name.to_uppercase(), variant).unwrap(), expected, "{name}, variant {index}");
        }
    }
}

#[test]
fn microsofts_words_for_what_is_not_finite_are_numbers() {
    for (name, start) in [("a.obj", "v"), ("a.off", "OFF 1 0 0\n"), ("a.xyz", "")] {
        let [x, y, z] =
            points_of(name, format!("{start} -nan(ind) -1.#INF00 1.#QNAN")).unwrap().into_f64()[0];
        assert!(x.is_nan() && y == f64::NEG_INFINITY && z.is_nan(), "{name}");
    }
}

#[test]
fn lines_are_counted_across_windows() {
    // Lines of 9 bytes put a CRLF across the edge of a window for one of these comments.
    for padding in 0..9 {
        let text = format!("#{}\r\n{}v 1\r\n", "-".repeat(300_000 + padding), "v 1 2 3\r\n".repeat(30_000));
        assert_fails!(points_of("a.obj", text), "line 30002:");
    }
}

#[test]
fn utf16_is_decoded_across_windows() {
    let text = "v 1 2 3 # \u{1f333}\u{20ac}\r\n".repeat(40_000);
    assert!(
        points_of("a.obj", utf16(&text, u16::to_le_bytes)).unwrap().into_f64() == [[1.0, 2.0, 3.0]; 40_000]
    );
}

#[test]
fn a_signature_outweighs_the_extension() {
    for name in ["cloud", "cloud.obj", "cloud.npy"] {
        assert_eq!(points_of(name, ply::with_face("ascii", &TRIANGLE)).unwrap().len(), 5);
    }
    assert_eq!(points_of("a.xyz", "plywood\n1 2 3").unwrap().len(), 1);
}

#[test]
fn other_files_are_named_for_what_they_are() {
    assert_fails!(points_of("a.ply", ""), "a.ply: byte 0: the file is empty");
    assert_fails!(points_of("a.obj", "version https://git-lfs.github.com/spec/v1\n"), "Git LFS pointer");
    assert_fails!(points_of("a.npy", b"PK\x03\x04"), ".npz");
    assert_fails!(points_of("a.asc", "NCOLS 3\nNROWS 1\ncellsize 5\n1 2 3\n"), "Esri raster");
    assert_fails!(points_of("a.fbx", "Kaydara"), "a.fbx: unknown format");
    let directory = tempfile::tempdir().unwrap();
    assert!(matches!(read_points(directory.path()), Err(Error::Io { .. })));
    assert_fails!(read_points(directory.path().join("absent.ply")), "absent.ply: ");
}

#[test]
fn a_damaged_file_gives_an_error_or_a_sound_mesh() {
    let mut rng = Rng::with_seed(1);
    for (name, original) in samples() {
        for _ in 0..600 {
            let mut bytes = original.clone();
            for _ in 0..rng.usize(1..4) {
                let at = rng.usize(..bytes.len());
                match rng.u8(..5) {
                    0 => bytes[at] = rng.u8(..),
                    1 => bytes[at] = *rng.choice(b"0123456789-.,;\"# \n\r\\/").unwrap(),
                    3 => bytes[at..].iter_mut().take(4).for_each(|byte| *byte = 0xff),
                    2 => _ = bytes.remove(at),
                    _ => _ = bytes.splice(at..at, vec![b'9'; rng.usize(1..20)]),
                }
            }
            match (points_of(name, &bytes), mesh_of(name, &bytes)) {
                (points, Ok(mesh)) => {
                    let count = points.unwrap().len();
                    assert_eq!(mesh.vertices.len(), count);
                    let mut indices = mesh.triangles.as_flattened().iter().chain(mesh.edges.as_flattened());
                    assert!(indices.all(|&index| (index as usize) < count));
                }
                (Err(error), _) | (_, Err(error)) => {
                    assert!(!matches!(error, Error::Io { .. }), "{error}");
                    assert!(!error.to_string().contains(char::is_control), "{error:?}");
                }
            }
        }
    }
}
