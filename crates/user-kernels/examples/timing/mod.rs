//! How the examples time their work.

use std::time::Instant;

use broadleaf_device::{Graph, Stream};
use broadleaf_testkit::Outcome;

/// The median of 21 replays.
pub fn time_ms(stream: &Stream, mut work: impl FnMut(&Stream) -> Outcome) -> Outcome<f64> {
    work(stream)?;
    let (graph, mut times) = (Graph::capture(stream, work)?, Vec::new());
    for _ in 0..21 {
        stream.synchronize()?;
        let start = Instant::now();
        graph.launch(stream)?;
        stream.synchronize()?;
        times.push(start.elapsed());
    }
    times.sort();
    Ok(1e3 * times[10].as_secs_f64())
}
