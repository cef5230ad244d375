//! What the fuzz targets share.

use std::io::Write;
use std::path::Path;

use broadleaf_io::{Error, ReadOptions};

/// Gives `read` a temporary file that has this extension and these bytes.
pub fn with_file(extension: &str, bytes: &[u8], read: impl FnOnce(&Path)) {
    let mut file = tempfile::Builder::new().suffix(&format!(".{extension}")).tempfile().unwrap();
    file.write_all(bytes).unwrap();
    read(file.path());
}

/// Panics unless the bytes give an error, or the same points however they are read and a sound mesh.
pub fn read_geometry(extension: &str, bytes: &[u8]) {
    with_file(extension, bytes, |path| {
        // A few compressed bytes can soundly hold millions of points, which would only slow the search.
        let options = ReadOptions::new().max_bytes(1 << 20);
        let count = options.read_points(path).ok().map(|points| points.len());
        let mut streamed = 0;
        let outcome = options.read_chunks(path, 3, |chunk| {
            streamed += chunk.len();
            Ok::<_, Error>(())
        });
        assert_eq!(outcome.ok().map(|()| streamed), count);

        let Ok(mesh) = options.read_mesh(path) else { return };
        assert_eq!(Some(mesh.vertices.len()), count);
        for mesh in [mesh, options.weld(0.5).read_mesh(path).unwrap()] {
            let mut indices = mesh.triangles.as_flattened().iter().chain(mesh.edges.as_flattened());
            assert!(indices.all(|&index| (index as usize) < mesh.vertices.len()));
        }
    });
}
