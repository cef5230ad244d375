//! What a subcommand has to say, for people and for programs.

use std::path::PathBuf;

use anyhow::{Context, Result};
use indicatif::HumanCount;
use serde_json::Value;

use crate::console;
use crate::stages::Stages;

/// One result in two forms: a JSON object, and a table of labelled rows.
#[derive(Default)]
pub struct Report {
    pub json: Value,
    rows: Vec<(String, String)>,
}

impl Report {
    pub fn new(json: Value) -> Self {
        Self { json, rows: Vec::new() }
    }

    pub fn row(&mut self, label: impl Into<String>, text: impl AsRef<str>) {
        self.rows.push((label.into(), console::escaped(text.as_ref())));
    }

    /// Names the files that were written.
    pub fn wrote<'a>(&mut self, paths: impl IntoIterator<Item = &'a PathBuf>) {
        paths.into_iter().for_each(|path| self.row("wrote", path.to_string_lossy()));
    }

    /// Ends both forms with the times of the stages.
    pub fn timed(mut self, stages: &Stages) -> Self {
        self.json["timings"] = stages.json();
        self.row("time", stages.text());
        self
    }

    pub fn print(&self, as_json: bool) -> Result<()> {
        let text = if as_json { console::escaped_json(&format!("{:#}", self.json)) } else { self.table() };
        console::print(&text).context("could not write to standard output")
    }

    fn table(&self) -> String {
        let width = self.rows.iter().map(|(label, _)| label.len()).max().unwrap_or(0);
        let lines: Vec<_> = self.rows.iter().map(|(label, text)| format!("{label:width$}  {text}")).collect();
        lines.join("\n")
    }
}

/// A count with its noun, such as "1 leaf" or "1,200 leaves".
pub fn counted(count: impl Into<u64>, noun: &str) -> String {
    match (count.into(), noun) {
        (1, _) => format!("1 {noun}"),
        (count, "leaf") => format!("{} leaves", HumanCount(count)),
        (count, "vertex") => format!("{} vertices", HumanCount(count)),
        (count, _) => format!("{} {noun}s", HumanCount(count)),
    }
}
