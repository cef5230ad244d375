use broadleaf_device::{Buffer, Stream};
use broadleaf_testkit::{Outcome, Rng, assert_fails, cpu_stream, cube, on_both_devices};
use broadleaf_user_kernels::*;

on_both_devices!(
    a_launch_covers_each_index_once,
    a_counted_launch_stops_at_the_count_and_the_limit,
    atomics_lose_no_update,
    arithmetic_has_the_bits_of_plain_rust,
    a_block_scans_any_width,
    the_last_block_sees_what_the_others_wrote,
    memory_of_another_device_is_refused,
    streams_are_ordered_by_the_buffers_they_share,
);

fn a_launch_covers_each_index_once(stream: &Stream) -> Outcome {
    for count in [0, 1, 255, 256, 257, 100_003] {
        let (ones, target) =
            (Buffer::from_slice(stream, &vec![1; count])?, Buffer::zeros(stream, count + 1)?);
        stream.launch(count, AddTo { source: ones.slice(), target: target.slice_mut() })?;
        assert_eq!(target.to_vec(stream)?, [vec![1; count], vec![0]].concat());
    }
    Ok(())
}

fn a_counted_launch_stops_at_the_count_and_the_limit(stream: &Stream) -> Outcome {
    let ones = Buffer::from_slice(stream, &vec![1; 600_000])?;
    for (count, limit) in [(0, 10), (7, 10), (u32::MAX, 10), (599_999, 600_000)] {
        let (live, target) = (Buffer::from_slice(stream, &[count])?, Buffer::zeros(stream, 600_000)?);
        stream.launch_counted(
            limit,
            live.slice(),
            AddTo { source: ones.slice(), target: target.slice_mut() },
        )?;
        let end = limit.min(count as usize);
        assert!(target.to_vec(stream)?.iter().enumerate().all(|(at, &sum)| sum == u32::from(at < end)));
    }
    Ok(())
}

fn atomics_lose_no_update(stream: &Stream) -> Outcome {
    let tally = Buffer::zeros(stream, 1)?;
    stream.launch(100_000, Atomics { tally: tally.slice_mut() })?;
    let tally: Tally = tally.get(stream, 0)?;
    let expected = Tally {
        sum: 4_999_950_000,
        halves: 50_000.0,
        claims: 1,
        lowest: -99_999,
        highest: 99_999,
        bits: u32::MAX >> 1,
        claimed: tally.claimed.clamp(1, 100_000),
    };
    assert_eq!(tally, expected);
    Ok(())
}

fn arithmetic_has_the_bits_of_plain_rust(stream: &Stream) -> Outcome {
    let mut rows = cube(&mut Rng::with_seed(1), 20_000, 100.0);
    rows.push([1e-20, 1e-20, 1e-42]);
    let buffer = Buffer::from_slice(stream, &rows)?;
    stream.launch(rows.len(), Arithmetic { rows: buffer.slice_mut() })?;
    let expected: Vec<_> =
        rows.iter().map(|&[a, b, c]| [a * b + c, a.mul_add(b, c), (a * a).sqrt() / b + c.floor()]).collect();
    assert_eq!(buffer.to_vec(stream)?, expected);
    Ok(())
}

fn a_block_scans_any_width(stream: &Stream) -> Outcome {
    let mut rng = Rng::with_seed(2);
    for width in [0, 1, 31, 32, 33, 256, 257, 1024] {
        let mut values: Vec<_> = (0..70 * width).map(|_| rng.u32(..1000)).collect();
        let (buffer, totals) = (Buffer::from_slice(stream, &values)?, Buffer::for_overwrite(stream, 70)?);
        let kernel = ScanRows { values: buffer.slice_mut(), totals: totals.slice_mut(), width: width as u32 };
        stream.launch_blocks(70, kernel)?;
        let mut sums = [0; 70];
        for (at, value) in values.iter_mut().enumerate() {
            (*value, sums[at / width]) = (sums[at / width], sums[at / width] + *value);
        }
        assert_eq!((buffer.to_vec(stream)?, totals.to_vec(stream)?), (values, sums.to_vec()));
    }
    Ok(())
}

fn the_last_block_sees_what_the_others_wrote(stream: &Stream) -> Outcome {
    let (mut rng, result) = (Rng::with_seed(3), Buffer::zeros(stream, 3)?);
    for count in [0, 1, 2, 100, 5000, 5000, 5000] {
        let values: Vec<[u32; 100]> = (0..count).map(|_| [(); 100].map(|()| rng.u32(..100))).collect();
        let (rows, partial) = (Buffer::from_slice(stream, &values)?, Buffer::zeros(stream, count)?);
        let kernel = SumAll { rows: rows.slice(), partial: partial.slice_mut(), result: result.slice_mut() };
        stream.launch_blocks(6000, kernel)?;
        let sums = values.iter().map(|row| row.iter().sum::<u32>());
        assert_eq!(result.to_vec(stream)?, [0, sums.clone().sum(), sums.max().unwrap_or(0)]);
    }
    Ok(())
}

fn memory_of_another_device_is_refused(stream: &Stream) -> Outcome {
    let (on_cpu, target) = (Buffer::from_slice(&cpu_stream(), &[1])?, Buffer::zeros(stream, 1)?);
    let launched = stream.launch(1, AddTo { source: on_cpu.slice(), target: target.slice_mut() });
    let borrowed = stream.launch(1, AddTo { source: [1][..].into(), target: target.slice_mut() });
    if stream.device().is_cuda() {
        assert_fails!(launched, "an array is on cpu");
        assert_fails!(borrowed, "an array is on the host");
    }
    assert_eq!(target.get(stream, 0)?, if stream.device().is_cuda() { 0 } else { 2 });
    Ok(())
}

fn streams_are_ordered_by_the_buffers_they_share(stream: &Stream) -> Outcome {
    let (count, other) = (1 << 20, Stream::new(&stream.device())?);
    let total = Buffer::zeros(stream, count)?;
    for round in 0..20 {
        let (maker, user) = if round % 2 == 0 { (stream, &other) } else { (&other, stream) };
        // It is dropped while the launch may be pending, and the next round could reuse its memory.
        let term = Buffer::for_overwrite(maker, count)?;
        term.fill(maker, round)?;
        user.launch(count, AddTo { source: term.slice(), target: total.slice_mut() })?;
    }
    assert!(total.to_vec(&other)?.iter().all(|&sum| sum == 190));
    Ok(())
}
