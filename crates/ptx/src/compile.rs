//! Running the compiler for the GPU target.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::{Error, at};

/// For every crate in the build. A panic becomes a trap, with no formatting code behind it. The host
/// build is the one that is linted: here, all that only the host calls looks unused.
pub const RUSTFLAGS: &str = "-Ctarget-cpu=sm_75 -Ctarget-feature=+ptx70 -Zunstable-options \
    -Cpanic=immediate-abort -Aunused -Aunexpected_cfgs";

/// A static library with fat LTO needs no linker, and its assembly output is the whole PTX module.
pub const ARGUMENTS: &[&str] = &[
    "--lib",
    "--release",
    "--crate-type=staticlib",
    "--target=nvptx64-nvidia-cuda",
    "-Zbuild-std=core",
    "--config=profile.release.lto='fat'",
    "--config=profile.release.codegen-units=1",
    "--config=profile.release.debug=false",
    "--config=profile.release.strip=false",
    "--message-format=json-render-diagnostics",
    "--",
    "--emit=asm",
    "--cfg=broadleaf_entry_points",
    "-Zcrate-attr=feature(abi_ptx,asm_experimental_arch)",
    // A GPU call spills the kernel's struct to local memory, so all is inlined.
    "-Cllvm-args=--inline-threshold=100000",
    // This pass does not see that the assumptions about address spaces are of use, and drops them.
    "-Cllvm-args=--opt-disable=drop-unnecessary-assumes",
];

pub struct Compiled {
    pub ptx: String,
    pub sources: Vec<PathBuf>,
}

/// The version of the compiler that Cargo would use in `directory`.
pub fn compiler(directory: &Path) -> Result<String, Error> {
    let rustc = PathBuf::from(std::env::var_os("RUSTC").unwrap_or("rustc".into()));
    let output = Command::new(&rustc).current_dir(directory).arg("--version").output().map_err(at(&rustc))?;
    if !output.status.success() {
        return Err(Error::Compile(String::from_utf8_lossy(&output.stderr).into()));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}

pub fn compile(directory: &Path) -> Result<Compiled, Error> {
    let cargo = PathBuf::from(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    let output = Command::new(&cargo)
        .current_dir(directory)
        .env("RUSTC_BOOTSTRAP", "1")
        .env("RUSTFLAGS", RUSTFLAGS)
        .env_remove("CARGO_ENCODED_RUSTFLAGS")
        .arg("rustc")
        .args(ARGUMENTS)
        .stderr(Stdio::inherit())
        .output()
        .map_err(at(&cargo))?;
    let library = static_library(&output.stdout).filter(|_| output.status.success()).ok_or_else(|| {
        let hint = "if the standard library's source is missing, run `rustup component add rust-src`";
        Error::Compile(format!("the kernels in {} did not compile; {hint}", directory.display()))
    })?;
    let assembly = assembly_of(&library)?;
    let ptx = fs::read_to_string(&assembly).map_err(at(&assembly))?;
    if let Some(line) =
        ptx.lines().find(|line| line.starts_with(".extern") && !line.starts_with(".extern .shared"))
    {
        return Err(Error::Compile(format!("a kernel needs a function that a GPU does not have: {line}")));
    }
    let dependencies = library.with_extension("d");
    let sources = prerequisites(&fs::read_to_string(&dependencies).map_err(at(&dependencies))?);
    Ok(Compiled { ptx, sources })
}

fn static_library(messages: &[u8]) -> Option<PathBuf> {
    let messages = serde_json::Deserializer::from_slice(messages).into_iter::<Value>().map_while(Result::ok);
    let files = messages.filter_map(|message| message["filenames"].as_array().cloned()).flatten();
    files
        .filter_map(|file| file.as_str().map(PathBuf::from))
        .filter(|file| file.extension().is_some_and(|e| e == "a"))
        .last()
}

/// Cargo does not report the assembly file. It shares its hashed name with the copy of the library
/// under `deps`, where builds with other flags have left theirs too.
fn assembly_of(library: &Path) -> Result<PathBuf, Error> {
    let deps = library.with_file_name("deps");
    let contents = fs::read(library).map_err(at(library))?;
    let prefix = format!("{}-", library.file_stem().unwrap_or_default().display());
    let twin = fs::read_dir(&deps).map_err(at(&deps))?.flatten().find_map(|entry| {
        let name = entry.file_name().into_string().ok().filter(|name| name.starts_with(&prefix))?;
        let stem = name.strip_prefix("lib")?.strip_suffix(".a")?;
        (fs::read(entry.path()).ok()? == contents).then(|| deps.join(format!("{stem}.s")))
    });
    twin.ok_or_else(|| Error::Compile(format!("the compiler left no assembly in {}", deps.display())))
}

/// The files in a Makefile rule, in which a space inside a name has a backslash before it.
fn prerequisites(rule: &str) -> Vec<PathBuf> {
    let list = rule.lines().next().and_then(|line| line.split_once(": ")).map_or("", |(_, list)| list);
    list.replace("\\ ", "\0")
        .split(' ')
        .filter(|name| !name.is_empty())
        .map(|name| name.replace('\0', " ").into())
        .collect()
}
