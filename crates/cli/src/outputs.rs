//! Output files. Their paths are checked before the work, so that a slip costs neither time nor data.

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use broadleaf::io::output::{check_extension, write_atomically};

/// [`write_atomically`], with the file's name in any error.
pub fn write(path: &Path, contents: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    write_atomically(path, contents).with_context(|| path.display().to_string())
}

/// Each output, if it is asked for, comes with the extensions of its formats, between spaces. One is refused if it is a folder, has no
/// folder, would replace an input or another output, is named as another format, or cannot be written.
pub fn check(inputs: &[&Path], outputs: &[(Option<&PathBuf>, &str)]) -> Result<()> {
    let inputs: Vec<_> = inputs.iter().filter_map(|input| input.canonicalize().ok()).collect();
    let mut claimed = Vec::new();
    for (output, extension) in outputs.iter().filter_map(|&(output, extension)| Some((output?, extension))) {
        let name = output.display();
        ensure!(!output.is_dir(), "{name}: this is a folder, and an output needs a file's name");
        let folder = output.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        ensure!(folder.is_dir(), "{name}: there is no folder {}", folder.display());
        let target = match output.canonicalize() {
            Ok(existing) => existing,
            Err(_) => folder.canonicalize()?.join(output.file_name().unwrap_or_default()),
        };
        ensure!(!inputs.contains(&target), "{name}: the output would replace the input");
        ensure!(!claimed.contains(&target), "{name}: two outputs have this name");
        let named = extension.split(' ').find(|known| check_extension(output, known).is_ok());
        check_extension(output, named.unwrap_or(&extension.replace(' ', " or .")))
            .with_context(|| name.to_string())?;
        probe(output)?;
        claimed.push(target);
    }
    Ok(())
}

/// Refuses an output that cannot be created, by starting to write it and giving up.
fn probe(output: &Path) -> Result<()> {
    // Closing a pipe would end its reader's input.
    if output.exists() && !output.is_file() {
        return Ok(());
    }
    let mut was_opened = false;
    let attempt = write_atomically(output, |_| {
        was_opened = true;
        Err(ErrorKind::Interrupted.into())
    });
    if was_opened {
        Ok(())
    } else {
        attempt.with_context(|| format!("{}: cannot write this file", output.display()))
    }
}
