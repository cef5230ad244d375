//! The `broadleaf` program.

use std::process::ExitCode;

fn main() -> ExitCode {
    broadleaf_cli::run(std::env::args_os()).into()
}
