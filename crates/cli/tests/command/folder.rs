//! A folder of input files, and running the command in it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use broadleaf_testkit::cuda;
use serde_json::Value;

pub const KNOT: &[u8] = include_bytes!("../../../../samples/knot.ply");
pub const VOXELIZE_KNOT: &str = "voxelize knot.ply --voxel-size 0.125";

/// The values of `--device` that this machine can run.
pub fn devices() -> impl Iterator<Item = &'static str> {
    ["cpu"].into_iter().chain(cuda().map(|_| "cuda"))
}

/// A temporary working folder that starts with `knot.ply`.
pub struct Folder(pub tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("knot.ply", KNOT);
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn command(&self, arguments: &str) -> Command {
        let named = std::env::var_os("BROADLEAF_COMMAND").unwrap_or(env!("CARGO_BIN_EXE_broadleaf").into());
        // A relative path would be looked for in the new working folder.
        let mut command = Command::new(Path::new(&named).canonicalize().unwrap_or(named.into()));
        command.args(arguments.split_whitespace()).current_dir(&self.0);
        command
    }

    /// Gives standard output and standard error.
    pub fn expect_status(&self, status: i32, arguments: &str) -> [String; 2] {
        let Output { status: found, stdout, stderr } = self.command(arguments).output().unwrap();
        let streams = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(found.code(), Some(status), "{arguments}: {streams:?}");
        streams
    }

    pub fn text(&self, arguments: &str) -> String {
        let [stdout, stderr] = self.expect_status(0, arguments);
        assert_eq!(stderr, "");
        stdout
    }

    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.text(&format!("{arguments} --json"))).unwrap()
    }

    pub fn expect_error(&self, status: i32, arguments: &str, message: &str) {
        let [stdout, stderr] = self.expect_status(status, arguments);
        assert!(stdout.is_empty() && stderr.contains(message), "{arguments}: {stdout}{stderr}");
    }

    /// The share of a picture that differs from the backdrop, which is what each row starts with.
    pub fn coverage(&self, name: &str) -> f64 {
        let mut reader = png::Decoder::new(std::io::Cursor::new(self.read(name))).read_info().unwrap();
        let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
        let row_size = reader.next_frame(&mut bytes).unwrap().line_size;
        let drawn = |row: &[u8]| row.chunks(3).filter(|pixel| *pixel != &row[..3]).count();
        bytes.chunks(row_size).map(drawn).sum::<usize>() as f64 / (bytes.len() / 3) as f64
    }
}

/// A square with a point above it, which falls through it in `after.obj`.
pub fn falling_point() -> Folder {
    let folder = Folder::new();
    for (name, z) in [("before.obj", 1), ("after.obj", -1), ("resting.obj", 0)] {
        folder.write(name, format!("v 0 0 0\nv 4 0 0\nv 4 4 0\nv 0 4 0\nv 3 1 {z}\nf 1 2 3 4\n"));
    }
    folder
}
