//! Writes output files so that a failure never damages what was there.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

/// Refuses a name whose extension promises another format than `extension`. A name without one, as a pipe's or a
/// temporary file's often is, promises nothing.
pub fn check_extension(path: &Path, extension: &str) -> io::Result<()> {
    match path.extension().filter(|found| !found.eq_ignore_ascii_case(extension)) {
        Some(found) => Err(io::Error::new(
            io::ErrorKind::InvalidInput,
            format!("this output cannot be written as .{}; end the name with .{extension}", found.display()),
        )),
        None => Ok(()),
    }
}

/// Gives `contents` a temporary file beside `path`, which replaces `path` only when all is on disk.
///
/// A symbolic link is followed and permissions are kept. A read-only file is refused. A device or a pipe is
/// written directly.
pub fn write_atomically(
    path: &Path,
    contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let write_to = |file: &File| {
        let mut writer = BufWriter::new(file);
        contents(&mut writer)?;
        writer.flush()
    };
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        return write_to(&File::options().write(true).open(path)?);
    }
    // Renaming over a file needs only the folder's permission.
    if existing.as_ref().is_some_and(|metadata| metadata.permissions().readonly()) {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "the file is read-only"));
    }
    let target = if existing.is_some() { path.canonicalize()? } else { std::path::absolute(path)? };
    let directory = target.parent().unwrap_or(&target);
    // Opened by hand so that it gets a new file's usual permissions, and not a temporary file's.
    let temporary =
        tempfile::Builder::new().prefix(".broadleaf").make_in(directory, |path| File::create_new(path))?;
    if let Some(metadata) = existing {
        temporary.as_file().set_permissions(metadata.permissions())?;
    }
    write_to(temporary.as_file())?;
    temporary.as_file().sync_all()?;
    temporary.persist(&target)?;
    Ok(())
}
