//! The `--max-bytes` argument of every subcommand that describes or works on an input file.

use anyhow::{Context, Result, bail};
use broadleaf::io::ReadOptions;
use broadleaf::volume::LoadOptions;

#[derive(clap::Args)]
pub struct LimitArgument {
    /// Refuse an input that takes more than this once decoded, such as 500M or 64G [default: 16G]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_bytes: Option<u64>,
}

impl LimitArgument {
    pub fn options(&self) -> ReadOptions {
        self.max_bytes.into_iter().fold(ReadOptions::new(), ReadOptions::max_bytes)
    }

    pub fn load_options(&self) -> LoadOptions {
        self.max_bytes.into_iter().fold(LoadOptions::new(), LoadOptions::max_bytes)
    }
}

fn parse_size(text: &str) -> Result<u64> {
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let power = match unit.trim().to_ascii_lowercase().as_str() {
        "" | "b" => 0,
        "k" | "kb" | "kib" => 1,
        "m" | "mb" | "mib" => 2,
        "g" | "gb" | "gib" => 3,
        "t" | "tb" | "tib" => 4,
        _ => bail!("expected a whole number of bytes, or of K, M, G or T"),
    };
    Ok(digits
        .parse::<u64>()
        .context("expected a whole number, such as 64G")?
        .saturating_mul(1 << (10 * power)))
}
