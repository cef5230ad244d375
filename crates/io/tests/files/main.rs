//! Reading point and mesh files, sound and damaged.

mod any_format;
mod blosc;
mod las;
mod limits;
mod npy;
mod obj;
mod off;
mod output;
mod ply;
mod polygons;
mod real;
mod stl;
mod table;

use std::path::PathBuf;

use broadleaf_io::{Mesh, Positions, Result, read_mesh, read_points};

/// A small sound file for each path through the parsers.
fn samples() -> Vec<(&'static str, Vec<u8>)> {
    let counting: Vec<_> = (0..48).collect();
    let mut samples =
        ply::FORMATS.map(|format| ("a.ply", ply::with_face(format, &[0.0, 1.0, 2.0, 3.0]))).to_vec();
    samples.extend([
        ("a.obj", obj::SCENE.into()),
        ("a.off", off::SCENE.into()),
        ("a.stl", stl::ascii().into()),
        ("a.stl", stl::binary()),
        ("a.csv", table::SURVEY.into()),
        ("a.xyz", "3\nwater\nO 0 0 0,5\nH 1 0 0\nH 0 1 0\n".into()),
        ("a.npy", npy::file("'<f4'", "True", "(4, 3)", &counting)),
        ("a.npy", npy::file("'>i2'", "False", "(6, 4)", &counting)),
        ("a.npy", npy::file(npy::RECORD, "False", "(2,)", &counting)),
        ("a.las", las::file(0, 7, las::Storage::Plain)),
        ("a.laz", las::file(5, 20, las::Storage::Chunks(12))),
        ("a.laz", las::file(8, 20, las::Storage::VariableChunks(12))),
    ]);
    samples
}

fn with_file<T>(name: &str, contents: impl AsRef<[u8]>, read: impl FnOnce(PathBuf) -> T) -> T {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join(name);
    std::fs::write(&path, contents).unwrap();
    read(path)
}

fn points_of(name: &str, contents: impl AsRef<[u8]>) -> Result<Positions> {
    with_file(name, contents, read_points)
}

fn mesh_of(name: &str, contents: impl AsRef<[u8]>) -> Result<Mesh> {
    with_file(name, contents, read_mesh)
}

/// A number as a binary file stores it. The type is spelled as in NumPy, such as `f4` or `u1`.
fn encode(value: f64, code: &str, is_big_endian: bool) -> Vec<u8> {
    let mut bytes = match code {
        "f4" => (value as f32).to_le_bytes().to_vec(),
        "f8" => value.to_le_bytes().to_vec(),
        _ => (value as i64).to_le_bytes()[..code[1..].parse().unwrap()].to_vec(),
    };
    if is_big_endian {
        bytes.reverse();
    }
    bytes
}

/// Points that every number type holds exactly, negative where it has a sign.
fn points_for(code: &str) -> Vec<[f64; 3]> {
    let low = if code.starts_with('u') { 200.0 } else { -100.0 };
    vec![[1.0, 2.0, 3.0], [low, 5.0, 6.0], [7.0, low, 9.0], [10.0, 11.0, low]]
}
