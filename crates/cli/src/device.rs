//! The arguments of every subcommand that computes: its device, and the limit on its input.

use anyhow::Result;
use broadleaf::Stream;
use broadleaf::device::DeviceInfo;
use indicatif::HumanBytes;
use serde_json::Value;

use crate::limit::LimitArgument;
use crate::report::{Report, counted};
use crate::stages::Stages;

#[derive(clap::Args)]
pub struct Resources {
    #[command(flatten)]
    pub limit: LimitArgument,

    /// Where to compute: auto, cpu, cuda or cuda:N. auto takes the first GPU if there is one
    #[arg(long, default_value = "auto")]
    device: String,
}

impl Resources {
    /// Starts the device, as the first stage.
    pub fn start(&self) -> Result<(Stream, Stages)> {
        let mut stages = Stages::default();
        let stream = stages.run("start", "Starting the device", || Stream::new(&self.device.parse()?))?;
        Ok((stream, stages))
    }

    /// A report that says which device was opened, and whether it was the user's choice.
    pub fn report(&self, stream: &Stream, mut json: Value) -> Report {
        let (opened, choice) = (stream.device(), if self.device == "auto" { ", picked by auto" } else { "" });
        json["device"] = opened.to_string().into();
        let mut report = Report::new(json);
        report.row("device", format!("{opened} ({}){choice}", hardware(&opened.info())));
        report
    }
}

pub fn hardware(info: &DeviceInfo) -> String {
    let name = &info.name;
    match (info.memory, info.compute_capability) {
        (Some(memory), Some((major, minor))) => {
            format!("{name}, {}, compute capability {major}.{minor}", HumanBytes(memory as u64))
        }
        _ => format!("{name}, {}", counted(info.processors, "thread")),
    }
}
