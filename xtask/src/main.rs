//! `cargo xtask`: the project's own commands.

mod bundle;
mod example;
mod ptx;
mod python;
mod shell;

use anyhow::Result;
use clap::Parser;

use python::Environment;
use shell::{cargo, run};

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Generate the PTX that is out of date
    Ptx {
        /// Generate nothing: fail if any PTX is stale, does not assemble or uses local memory
        #[arg(long)]
        check: bool,
        /// Generate all of it, as after a change of compiler or of a dependency's version
        #[arg(long, conflicts_with = "check")]
        force: bool,
    },
    /// Set up and run every test
    Test,
    /// Run the formatters and linters
    Lint,
    /// Put the test programs, the command, the example and the wheel in bundle/, for a GPU machine without Rust
    Bundle,
}

fn main() -> Result<()> {
    std::env::set_current_dir(shell::root())?;
    // The example is a workspace of its own. One target directory saves building common dependencies twice.
    let target = shell::root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()));
    // SAFETY: there is no other thread.
    unsafe { std::env::set_var("CARGO_TARGET_DIR", target) };
    match Task::parse() {
        Task::Ptx { check: false, force } => ptx::generate(force),
        Task::Ptx { check: true, .. } => ptx::check(),
        Task::Test => test(),
        Task::Lint => lint(),
        Task::Bundle => bundle::bundle(),
    }
}

fn test() -> Result<()> {
    run(cargo().args(["test", "--locked"]))?;
    example::test()?;
    let environment = Environment::prepare()?;
    environment.install_wheel()?;
    run(&mut environment.module("pytest"))
}

fn lint() -> Result<()> {
    run(cargo().args(["fmt", "--all", "--check"]))?;
    run(cargo().args(["clippy", "--locked", "--workspace", "--all-targets", "--", "-D", "warnings"]))?;
    run(cargo().args(["doc", "--locked", "--no-deps", "--lib"]).env("RUSTDOCFLAGS", "-D warnings"))?;
    example::lint()?;
    let environment = Environment::prepare()?;
    run(environment.module("ruff").arg("check"))?;
    run(environment.module("ruff").args(["format", "--check"]))?;
    environment.generate_stub()?;
    run(&mut environment.module("mypy"))
}
