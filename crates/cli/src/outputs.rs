//! Checks on output paths, made before the work so that a slip costs neither time nor data.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

/// Refuses an output that is a folder, has no folder, or would replace an input or another output.
pub fn check<'a>(inputs: &[&Path], outputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
    let inputs: Vec<_> = inputs.iter().filter_map(|input| input.canonicalize().ok()).collect();
    let mut claimed = Vec::new();
    for output in outputs {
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
        claimed.push(target);
    }
    Ok(())
}
