//! What all subcommands share: usage, errors and the exit status.

use broadleaf_testkit::Outcome;

use crate::folder::{Folder, VOXELIZE_KNOT};

#[test]
fn bad_arguments_are_explained() {
    let folder = Folder::new();
    folder.expect_error(2, "", "Usage: broadleaf");
    folder.expect_error(2, "voxelize knot.ply", "--voxel-size");
    for size in ["0", "-1", "nan", "inf"] {
        folder.expect_error(2, &format!("voxelize knot.ply --voxel-size {size}"), "positive and finite");
    }
    folder.expect_error(1, &format!("{VOXELIZE_KNOT} --device gpu"), "expected auto, cpu, cuda or cuda:N");
    folder.expect_error(1, &format!("{VOXELIZE_KNOT} --device cuda:4096"), "CUDA is not available");
    assert!(folder.text("--version").contains(env!("CARGO_PKG_VERSION")));
}

#[test]
fn a_closed_pipe_changes_no_status() -> Outcome {
    for (arguments, status) in [("devices", 0), ("--help", 0), ("info absent.nvdb", 1)] {
        let (reader, writer) = std::io::pipe()?;
        drop(reader);
        let found = Folder::new().command(arguments).stdout(writer.try_clone()?).stderr(writer).status()?;
        assert_eq!(found.code(), Some(status), "{arguments}");
    }
    Ok(())
}

#[test]
fn the_library_returns_where_the_program_would_exit() {
    assert_eq!(broadleaf_cli::run(["python", "info", "absent.nvdb"].map(Into::into)), 1);
    assert_eq!(broadleaf_cli::run(["python", "--version"].map(Into::into)), 0);
}
