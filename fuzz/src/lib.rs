//! What the fuzz targets share.

use std::io::Write;
use std::path::Path;

use broadleaf_io::{read_mesh, read_points};

/// Gives `read` a temporary file that has this extension and these bytes.
pub fn with_file(extension: &str, bytes: &[u8], read: impl FnOnce(&Path)) {
    let mut file = tempfile::Builder::new().suffix(&format!(".{extension}")).tempfile().unwrap();
    file.write_all(bytes).unwrap();
    read(file.path());
}

/// Panics unless the bytes give an error or a sound mesh.
pub fn read_geometry(extension: &str, bytes: &[u8]) {
    with_file(extension, bytes, |path| {
        let points = read_points(path);
        let Ok(mesh) = read_mesh(path) else { return };
        assert_eq!(points.unwrap().len(), mesh.vertices.len());
        let mut indices = mesh.triangles.as_flattened().iter().chain(mesh.edges.as_flattened());
        assert!(indices.all(|&index| (index as usize) < mesh.vertices.len()));
    });
}
