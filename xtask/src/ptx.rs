//! Generating and checking the PTX of the workspace and the example.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use broadleaf_ptx::{KernelCrate, Verified};

use crate::example;
use crate::python::Environment;
use crate::shell::{read, run};

/// The PTX that is being checked, as it would be loaded.
const RETARGETED: &str = "target/check.ptx";

fn kernel_crates() -> Result<Vec<KernelCrate>> {
    let mut directories =
        fs::read_dir("crates")?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    directories.sort();
    Ok(directories.into_iter().map(KernelCrate::new).filter(|kernels| kernels.ptx_path().exists()).collect())
}

pub fn generate(force: bool) -> Result<()> {
    for kernels in kernel_crates()? {
        if force || !kernels.is_current()? {
            kernels.generate()?;
            println!("compiled {}", kernels.ptx_path().display());
        }
    }
    if force || !example::kernels().is_current()? {
        example::generate_ptx()?;
    }
    Ok(())
}

pub fn check() -> Result<()> {
    let environment = Environment::prepare()?;
    run(environment.pip_install().arg("nvidia-cuda-nvcc>=13,<14"))?;
    let packages =
        read(environment.python().args(["-c", "import sysconfig; print(sysconfig.get_path('platlib'))"]))?;
    let ptxas = Path::new(packages.trim()).join("nvidia/cu13/bin/ptxas");
    for kernels in kernel_crates()?.into_iter().chain([example::kernels()]) {
        let path = kernels.ptx_path();
        let how = match kernels.verify().context("run `cargo xtask ptx --force`")? {
            Verified::Recompiled => "compiles to the same text".into(),
            Verified::HashOnly { made_by, installed } => {
                format!(
                    "was not recompiled, as {made_by} made it and this is {installed}; it matches its hash"
                )
            }
        };
        let text = broadleaf_device::product::retargeted(fs::read_to_string(&path)?);
        let architectures =
            [if text.contains(".target sm_80") { "sm_80" } else { "sm_75" }, "sm_90", "sm_120"];
        fs::write(RETARGETED, text)?;
        for architecture in architectures {
            assemble(&ptxas, &path, architecture)?;
        }
        println!("{} {how}, and assembles for {}", path.display(), architectures.join(", "));
    }
    Ok(())
}

/// An array in local memory is slow, and ptxas has misplaced such arrays on sm_120, so none is allowed.
fn assemble(ptxas: &Path, ptx: &Path, architecture: &str) -> Result<()> {
    let output = Command::new(ptxas)
        .arg(RETARGETED)
        .args(["-arch", architecture, "-o", "target/check.cubin"])
        .output()?;
    ensure!(
        output.status.success(),
        "{} for {architecture}:\n{}",
        ptx.display(),
        String::from_utf8_lossy(&output.stderr)
    );
    let mut entry = "";
    for line in fs::read_to_string(ptx)?.lines() {
        entry = line.strip_prefix(".visible .entry ").unwrap_or(entry);
        ensure!(!line.trim_start().starts_with(".local"), "{}: {entry}) uses local memory", ptx.display());
    }
    Ok(())
}
