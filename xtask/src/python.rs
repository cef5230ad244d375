//! The virtual environment, and the wheel.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::shell::{root, run};

/// The environment of the interpreter `BROADLEAF_PYTHON`, or else `.venv`, with the development tools installed.
pub struct Environment {
    python: PathBuf,
}

impl Environment {
    pub fn prepare() -> Result<Self> {
        let given = std::env::var_os("BROADLEAF_PYTHON").map(PathBuf::from);
        let own = root().join(if cfg!(windows) { ".venv/Scripts/python.exe" } else { ".venv/bin/python" });
        if given.is_none() && !own.exists() {
            run(Command::new(if cfg!(windows) { "python" } else { "python3" }).args(["-m", "venv", ".venv"]))?;
        }
        let environment = Self { python: given.unwrap_or(own) };
        run(environment.pip_install().arg("--requirement=python/requirements-dev.txt"))?;
        Ok(environment)
    }

    /// `PYTHONPATH` is removed, so that the tests see the installed wheel and nothing else.
    pub fn python(&self) -> Command {
        let mut command = Command::new(&self.python);
        command.env_remove("PYTHONPATH");
        command
    }

    pub fn module(&self, name: &str) -> Command {
        let mut command = self.python();
        command.args(["-m", name]);
        command
    }

    pub fn pip_install(&self) -> Command {
        let mut command = self.module("pip");
        command.args(["install", "--quiet", "--disable-pip-version-check"]);
        command
    }

    pub fn install_wheel(&self) -> Result<()> {
        run(self.pip_install().args(["--force-reinstall", "--no-deps"]).arg(self.build_wheel()?))
    }

    /// Writes `python/broadleaf/_core.pyi`, against which mypy checks the package's calls.
    pub fn generate_stub(&self) -> Result<()> {
        run(self
            .module("maturin")
            .args(["generate-stubs", "--profile=release", "--locked", "--out=python", "--interpreter"])
            .arg(&self.python)
            // The stub is read from the library's symbols.
            .args(["--", "-Cstrip=none"]))
    }

    /// Builds the wheel in `dist`, and returns its path.
    pub fn build_wheel(&self) -> Result<PathBuf> {
        let dist = Path::new("dist");
        if dist.exists() {
            std::fs::remove_dir_all(dist)?;
        }
        run(self
            .module("maturin")
            .args(["build", "--release", "--locked", "--out=dist", "--interpreter"])
            .arg(&self.python))?;
        Ok(std::fs::read_dir(dist)?.next().context("maturin wrote no wheel")??.path())
    }
}
