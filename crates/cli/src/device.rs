//! The `--device` argument of every subcommand that computes.

use anyhow::Result;
use broadleaf::device::DeviceInfo;
use broadleaf::{Device, Stream};
use indicatif::HumanBytes;

use crate::report::counted;

#[derive(clap::Args)]
pub struct DeviceArgument {
    /// Where to compute: auto, cpu, cuda or cuda:N. auto takes the first GPU if there is one
    #[arg(long, default_value = "auto")]
    device: String,
}

impl DeviceArgument {
    /// Starts the device.
    pub fn open(&self) -> Result<Stream> {
        Ok(Stream::new(&self.device.parse()?)?)
    }

    /// Says which device was opened, and whether it was the user's choice.
    pub fn describe(&self, opened: &Device) -> String {
        let choice = if self.device == "auto" { ", picked by auto" } else { "" };
        format!("{opened} ({}){choice}", hardware(&opened.info()))
    }
}

pub fn hardware(info: &DeviceInfo) -> String {
    let name = &info.name;
    match (info.memory, info.compute_capability) {
        (Some(memory), Some((major, minor))) => {
            format!("{name}, {}, compute capability {major}.{minor}", HumanBytes(memory as u64))
        }
        _ => format!("{name}, {}", counted(info.processors, "thread", "threads")),
    }
}
