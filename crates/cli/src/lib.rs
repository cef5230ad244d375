//! The `broadleaf` command, as a function that a program or a Python package can call.

mod commands;
mod console;
mod device;
mod flow;
mod frames;
mod limit;
mod memory;
mod mesh_solid;
mod npz;
mod outputs;
mod picture;
mod report;
mod stages;
mod voxelizer;

use std::ffi::OsString;

use clap::Parser;

use commands::Command;

const SUCCESS: u8 = 0;
const FAILURE: u8 = 1;
const BAD_USAGE: u8 = 2;

/// Sparse volumes, level sets and collision detection on CPU threads or a CUDA GPU
#[derive(Parser)]
#[command(name = "broadleaf", bin_name = "broadleaf", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,

    /// Print the result as one JSON object
    #[arg(long, global = true, display_order = 100)]
    json: bool,
}

/// Runs the command. The first argument is the program's name, as in [`std::env::args_os`].
///
/// It returns the exit status and never ends the process: 0 for success, 1 for a failure, and 2 for
/// arguments that cannot be parsed.
pub fn run(args: impl IntoIterator<Item = OsString>) -> u8 {
    let arguments = match Arguments::try_parse_from(args) {
        Ok(arguments) => arguments,
        Err(usage_or_help) => {
            let _ = usage_or_help.print();
            return if usage_or_help.use_stderr() { BAD_USAGE } else { SUCCESS };
        }
    };
    match arguments.command.run().and_then(|report| report.print(arguments.json)) {
        Ok(()) => SUCCESS,
        Err(error) => {
            console::tell("error", &format!("{error:#}"));
            FAILURE
        }
    }
}
