//! The size limit, and reading in chunks.

use broadleaf_io::{Error, Positions, ReadOptions, read_points};
use broadleaf_testkit::assert_fails;

use crate::{obj, samples, with_file};

#[test]
fn the_limit_is_on_the_size_of_the_result() {
    for (name, bytes) in samples() {
        with_file(name, bytes, |path| {
            let points = read_points(&path).unwrap();
            let size = points.len() as u64 * if matches!(points, Positions::F32(_)) { 12 } else { 24 };
            assert_eq!(ReadOptions::new().max_bytes(size).read_points(&path).unwrap(), points);
            let tight = ReadOptions::new().max_bytes(size - 1);
            assert!(
                matches!(tight.read_points(&path), Err(Error::TooLarge { needed, .. }) if needed == size)
            );
            assert_fails!(tight.read_chunks(&path, 1, |_| Ok::<_, Error>(())), "raise max_bytes");
        });
    }
    with_file("a.obj", obj::SCENE, |path| {
        let size = 5 * 24 + 3 * 12 + 3 * 8;
        assert_eq!(ReadOptions::new().max_bytes(size).read_mesh(&path).unwrap().edges.len(), 3);
        assert_fails!(ReadOptions::new().max_bytes(size - 1).read_mesh(&path), "the limit is 179");
    });
    let endless =
        with_file("a.obj", "#".repeat(1 << 20), |path| ReadOptions::new().max_bytes(1000).read_points(path));
    assert_fails!(endless, "the limit is 1000");
}

#[test]
fn chunks_are_the_whole_in_pieces() {
    for (name, bytes) in samples() {
        with_file(name, bytes, |path| {
            let whole = read_points(&path).unwrap().into_f64();
            for size in [1, 3, 4, usize::MAX] {
                let mut chunks = Vec::new();
                let keep = |chunk: &Positions| {
                    chunks.push(chunk.clone().into_f64());
                    Ok::<_, Error>(())
                };
                ReadOptions::new().read_chunks(&path, size, keep).unwrap();
                assert_eq!(chunks, whole.chunks(size).collect::<Vec<_>>(), "{name} {size}");
            }
        });
    }
}

#[test]
fn the_callers_error_ends_the_reading() {
    for (name, bytes) in samples() {
        with_file(name, bytes, |path| {
            let mut calls = 0;
            let outcome: Result<(), Box<dyn std::error::Error>> =
                ReadOptions::new().read_chunks(path, 1, |_| {
                    calls += 1;
                    Err("enough".into())
                });
            assert_eq!((outcome.unwrap_err().to_string(), calls), ("enough".into(), 1), "{name}");
        });
    }
}
