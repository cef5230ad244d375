use std::path::Path;
use std::{fs, io};

use broadleaf_io::output::{check_extension, write_atomically};
use broadleaf_testkit::assert_fails;

#[test]
fn a_failure_leaves_the_old_file_and_nothing_else() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("out");
    write_atomically(&path, |file| file.write_all(b"old")).unwrap();
    let failed =
        write_atomically(&path, |file| file.write_all(&[0; 100_000]).and(Err(io::Error::other("full"))));
    assert!(failed.is_err());
    assert_eq!(fs::read(&path).unwrap(), b"old");
    assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 1);
}

#[cfg(unix)]
#[test]
fn a_link_is_written_through() {
    let directory = tempfile::tempdir().unwrap();
    let (file, link) = (directory.path().join("file"), directory.path().join("link"));
    fs::write(&file, "old").unwrap();
    std::os::unix::fs::symlink(&file, &link).unwrap();
    write_atomically(&link, |file| file.write_all(b"new")).unwrap();
    assert!(link.is_symlink());
    assert_eq!(fs::read(&file).unwrap(), b"new");
}

#[test]
fn a_write_protected_file_is_not_replaced() {
    crate::with_file("kept", "old", |path| {
        let mut permissions = fs::metadata(&path).unwrap().permissions();
        permissions.set_readonly(true);
        fs::set_permissions(&path, permissions).unwrap();
        assert_fails!(write_atomically(&path, |file| file.write_all(b"new")), "read-only");
        assert_eq!(fs::read(&path).unwrap(), b"old");
    });
}

#[test]
fn a_name_has_the_formats_extension_or_none() {
    for name in ["a.nvdb", "a.ply.NVDB", "run.1/a", "/dev/stdout"] {
        check_extension(Path::new(name), "nvdb").unwrap();
    }
    for name in ["a.vdb", "a.nvdb.gz", "a.PLY"] {
        assert_fails!(check_extension(Path::new(name), "nvdb"), "end the name with .nvdb");
    }
}
