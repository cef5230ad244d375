//! The example crate. It is outside the workspace, so Cargo's commands there do not reach it.

use std::process::Command;

use anyhow::Result;
use broadleaf_ptx::KernelCrate;

use crate::shell::{self, root, run};

const DIRECTORY: &str = "examples/sph";

/// Cargo in the example's folder. The workspace's target directory saves building common dependencies twice.
pub fn cargo() -> Command {
    let target = root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()));
    let mut command = shell::cargo();
    command.current_dir(DIRECTORY).env("CARGO_TARGET_DIR", target);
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
