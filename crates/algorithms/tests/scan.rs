//! Prefix sums against a loop.

use broadleaf_algorithms::Scanner;
use broadleaf_device::{Arena, Stream};
use broadleaf_testkit::{Outcome, Rng, on_both_devices};

on_both_devices!(sums_match_a_loop);

fn sums_match_a_loop(stream: &Stream) -> Outcome {
    let mut rng = Rng::with_seed(1);
    for len in [0, 1, 7, 8, 2047, 2048, 2049, 600_001] {
        let scanner = Arena::zeroed(stream, |arena| Scanner::take(arena, len))?;
        for _ in 0..2 {
            let counts: Vec<u32> = (0..len).map(|_| rng.u32(..1000)).collect();
            scanner.counts()?.write(stream, &counts)?;
            scanner.run(stream)?;
            let before =
                counts.iter().chain(&[0]).scan(0, |sum, count| Some(std::mem::replace(sum, *sum + count)));
            assert_eq!(scanner.sums().to_vec(stream)?, before.collect::<Vec<_>>());
        }
    }
    Ok(())
}
