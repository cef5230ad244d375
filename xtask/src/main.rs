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
    match Task::parse() {
        Task::Ptx { check: false } => ptx::generate(),
        Task::Ptx { check: true } => ptx::check(),
        Task::Test => test(),
        Task::Lint => lint(),
        Task::Bundle => bundle::bundle(),
    }
}

fn test() -> Result<()> {
    run(cargo().args(["test", "--locked"]))?;
    example::test()?;
    let environment = Environment::prepare()?;
    run(environment.pip_install().args(["--force-reinstall", "--no-deps"]).arg(environment.build_wheel()?))?;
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
    run(&mut environment.module("mypy"))
}
