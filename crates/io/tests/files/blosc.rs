use broadleaf_io::blosc::{Error, Frame, compress};
use broadleaf_testkit::Rng;

const HEADER: usize = 16;
const SHUFFLED: u8 = 1;

fn decompressed(frame: &[u8]) -> Result<Vec<u8>, Error> {
    let frame = Frame::new(frame)?;
    let mut bytes = vec![0; frame.decompressed_size().min(1 << 20)];
    frame.decompress(&mut bytes).map(|()| bytes)
}

#[test]
fn any_length_and_any_entropy_come_back() {
    let mut rng = Rng::with_seed(1);
    for length in [0, 1, 3, 4, 511, 512, 515, 262_143, 262_144, 262_145, 600_002] {
        for greatest in [0, 3, 255] {
            let bytes: Vec<_> = (0..length).map(|_| rng.u8(..=greatest)).collect();
            let frame = compress(&bytes);
            assert!(decompressed(&frame).unwrap() == bytes, "{length} bytes up to {greatest}");
            assert!(frame.len() <= if greatest == 0 { length / 100 + 100 } else { length + HEADER });
        }
    }
}

#[test]
fn a_mutated_frame_is_read_or_refused() {
    let mut rng = Rng::with_seed(2);
    let good = compress(&(0..4000u32).flat_map(|number| (number / 7).to_le_bytes()).collect::<Vec<_>>());
    let mut refused = 0;
    for round in 0..5000 {
        let mut frame = good.clone();
        // LZ4's streams are good noise for BloscLZ.
        frame[2] &= if round % 2 == 0 { u8::MAX } else { SHUFFLED };
        for _ in 0..rng.usize(1..4) {
            let reach = if rng.bool() { 32 } else { good.len() };
            frame[rng.usize(..reach)] = rng.u8(..);
        }
        refused += usize::from(decompressed(&frame).is_err());
    }
    assert!((2500..5000).contains(&refused), "{refused}");
}
