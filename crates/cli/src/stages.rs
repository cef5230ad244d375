//! The stages of a long job: each is shown while it runs, and timed.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::Value;

const TICK: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Stages {
    finished: Vec<(&'static str, Duration)>,
}

impl Stages {
    /// Runs one stage. Its activity is shown on standard error, if that is a terminal, until it ends.
    pub fn run<T>(&mut self, name: &'static str, activity: &'static str, work: impl FnOnce() -> T) -> T {
        let style =
            ProgressStyle::with_template("{spinner} {msg} ({elapsed})").expect("the template is valid");
        let spinner = ProgressBar::new_spinner()
            .with_style(style)
            .with_message(activity)
            .with_finish(ProgressFinish::AndClear);
        spinner.enable_steady_tick(TICK);
        let start = Instant::now();
        let outcome = work();
        self.finished.push((name, start.elapsed()));
        outcome
    }

    /// Gives some of the last stage's time to another, which took turns with it.
    pub fn split_last(&mut self, name: &'static str, time: Duration) {
        if let Some((last, whole)) = self.finished.pop() {
            self.finished.extend([(name, time), (last, whole.saturating_sub(time))]);
        }
    }

    /// An object with the seconds of each stage, and their `total`.
    pub fn json(&self) -> Value {
        let total = ("total", self.finished.iter().map(|(_, time)| time).sum());
        self.finished.iter().chain([&total]).map(|(name, time)| (*name, time.as_secs_f64())).collect()
    }

    pub fn text(&self) -> String {
        let times: Vec<_> = self.finished.iter().map(|(name, time)| format!("{name} {time:.1?}")).collect();
        times.join(", ")
    }
}
