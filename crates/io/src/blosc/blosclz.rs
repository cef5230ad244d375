//! Decompressing BloscLZ, which is what python-blosc, and so Warp, writes.
//!
//! The top three bits of an instruction are 0 for a run of literal bytes, and otherwise the length of a copy
//! from earlier output. The other five start the run's length or the copy's distance.

const LONG_COPY: usize = 7;
/// A distance with all 13 bits set goes on in two more bytes.
const FAR: usize = (1 << 13) - 1;

fn next(input: &mut &[u8]) -> Option<usize> {
    input.split_off_first().map(|&byte| byte.into())
}

/// Gives the number of bytes written, or `None` if the stream is damaged or does not fit.
pub fn decompress(mut input: &[u8], output: &mut [u8]) -> Option<usize> {
    let mut written = 0;
    while let Some(instruction) = next(&mut input) {
        // The first is always a run, and its top bits hold a version.
        let (kind, low) = (if written == 0 { 0 } else { instruction >> 5 }, instruction & 31);
        if kind == 0 {
            let run = input.split_off(..=low)?;
            output.get_mut(written..written + run.len())?.copy_from_slice(run);
            written += run.len();
            continue;
        }
        let (mut length, mut goes_on) = (kind + 2, kind == LONG_COPY);
        while goes_on {
            let more = next(&mut input)?;
            (length, goes_on) = (length.checked_add(more)?, more == 255);
        }
        let mut distance = low << 8 | next(&mut input)?;
        if distance == FAR {
            distance += next(&mut input)? << 8 | next(&mut input)?;
        }
        let (from, end) = (written.checked_sub(distance + 1)?, written.checked_add(length)?);
        output.get(..end)?;
        // A copy that overlaps itself repeats, so each piece can be as long as all before it.
        while written < end {
            let piece = (written - from).min(end - written);
            output.copy_within(from..from + piece, written);
            written += piece;
        }
    }
    Some(written)
}

#[test]
fn runs_and_copies_of_every_kind() {
    let decompressed = |stream: &[u8]| {
        let mut output = vec![0; 9000];
        decompress(stream, &mut output).map(|written| output[..written].to_vec())
    };
    assert_eq!(decompressed(&[0x21, b'a', b'b', 3 << 5, 1, 0, b'c']).unwrap(), b"abababac");

    // "xyz", its last byte 9 + 32 * 255 + 31 = 8,200 times more, and "xyz" from 8,191 + 11 + 1 bytes back.
    let far = [&[2, b'x', b'y', b'z', 7 << 5][..], &[255; 32], &[31, 0], &[1 << 5 | 31, 255, 0, 11]].concat();
    assert_eq!(decompressed(&far).unwrap(), [&b"xy"[..], &[b'z'; 8201], b"xyz"].concat());

    let too_long = [&[0, 0, 7 << 5][..], &[255; 40], &[0, 0]].concat();
    for damaged in [&[1, 0][..], &[0, 0, 1 << 5, 1], &[0, 0, 7 << 5, 255], &too_long] {
        assert_eq!(decompressed(damaged), None);
    }
}
