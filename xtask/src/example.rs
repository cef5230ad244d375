//! The example crate. It is outside the workspace, so Cargo's commands there do not reach it.

use std::process::Command;

use anyhow::Result;
use broadleaf_ptx::KernelCrate;

use crate::shell::{self, run};

const DIRECTORY: &str = "examples/sph";

/// Cargo in the example's folder.
pub fn cargo() -> Command {
    let mut command = shell::cargo();
    command.current_dir(DIRECTORY);
    command
}

pub fn kernels() -> KernelCrate {
    KernelCrate::new(DIRECTORY)
}

/// Through the example's own generator, so that the way that users are shown is the one that is exercised.
pub fn generate_ptx() -> Result<()> {
    run(cargo().args(["run", "--quiet", "--example=ptx"]))
}

pub fn test() -> Result<()> {
    run(cargo().args(["test", "--locked"]))
}

pub fn lint() -> Result<()> {
    run(cargo().args(["fmt", "--check"]))?;
    run(cargo().args(["clippy", "--locked", "--all-targets", "--", "-D", "warnings"]))
}
