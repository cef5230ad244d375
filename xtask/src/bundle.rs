//! Test programs for a GPU machine that has no Rust.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use serde_json::Value;

use crate::example;
use crate::python::Environment;
use crate::shell::{cargo, read};

pub fn bundle() -> Result<()> {
    let tests = Path::new("bundle/tests");
    if tests.exists() {
        fs::remove_dir_all(tests)?;
    }
    fs::create_dir_all(tests)?;
    copy_programs(cargo().args(["test", "--no-run", "--test=*"]), tests)?;
    copy_programs(example::cargo().args(["build", "--locked"]), tests)?;
    let wheel = Environment::prepare()?.build_wheel()?;
    fs::copy(&wheel, Path::new("bundle").join(wheel.file_name().unwrap_or_default()))?;
    fs::copy("xtask/run-bundle.sh", "bundle/run")?;
    println!("copy bundle/ to the GPU machine and run `bundle/run` or `bundle/run memcheck`");
    Ok(())
}

/// Runs a Cargo build. Its test programs go to `tests`, and its other programs to `bundle`.
fn copy_programs(build: &mut Command, tests: &Path) -> Result<()> {
    let messages =
        read(build.args(["--config=profile.dev.strip=true", "--message-format=json-render-diagnostics"]))?;
    for message in messages.lines().map(serde_json::from_str::<Value>) {
        let message = message?;
        if let (Some(program), Some(name)) =
            (message["executable"].as_str(), message["target"]["name"].as_str())
        {
            let folder = if message["profile"]["test"] == true { tests } else { Path::new("bundle") };
            fs::copy(program, folder.join(name))?;
        }
    }
    Ok(())
}
