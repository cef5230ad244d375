use broadleaf_device::{Buffer, Error, Graph, Stream};
use broadleaf_testkit::{Outcome, assert_fails, on_both_devices};
use broadleaf_user_kernels::{AddTo, CountDown, Spread};

on_both_devices!(
    a_replay_reads_what_the_buffers_hold_then,
    a_graph_keeps_its_buffers,
    the_default_stream_has_graphs_too,
    a_refused_call_leaves_the_capture_valid,
    an_abandoned_capture_runs_nothing,
    loops_nest_and_may_run_no_round,
    a_failed_loop_body_ends_the_capture_cleanly,
    rounds_see_every_blocks_writes_and_end_when_all_agree,
);

fn add(stream: &Stream, source: &Buffer<u32>, target: &Buffer<u32>) -> Result<(), Error> {
    stream.launch(target.len(), AddTo { source: source.slice(), target: target.slice_mut() })
}

fn a_replay_reads_what_the_buffers_hold_then(stream: &Stream) -> Outcome {
    let (term, total) = (Buffer::from_slice(stream, &[1, 2])?, Buffer::zeros(stream, 2)?);
    let graph = Graph::capture(stream, |stream| add(stream, &term, &total))?;
    assert_eq!(total.to_vec(stream)?, [0, 0]);
    graph.launch(stream)?;
    term.write(stream, &[10, 20])?;
    graph.launch(&Stream::new(&stream.device())?)?;
    assert_eq!(total.to_vec(stream)?, [11, 22]);
    Ok(())
}

fn the_default_stream_has_graphs_too(stream: &Stream) -> Outcome {
    // SAFETY: the default stream always exists.
    let stream = &unsafe { Stream::from_foreign(&stream.device(), 0) }.unwrap_or_else(|_| stream.clone());
    let (term, total) = (Buffer::from_slice(stream, &[3])?, Buffer::zeros(stream, 1)?);
    Graph::capture(stream, |stream| add(stream, &term, &total))?.launch(stream)?;
    assert_eq!(total.get(stream, 0)?, 3);
    Ok(())
}

fn a_graph_keeps_its_buffers(stream: &Stream) -> Outcome {
    let (term, total) = (Buffer::from_slice(stream, &[7; 1000])?, Buffer::zeros(stream, 1000)?);
    let graph = Graph::capture(stream, |stream| add(stream, &term, &total))?;
    drop(term);
    stream.synchronize()?;
    let _would_reuse_it = Buffer::from_slice(stream, &[9u32; 1000])?;
    graph.launch(stream)?;
    assert!(total.is_held());
    drop(graph);
    assert!(!total.is_held());
    assert_eq!(total.to_vec(stream)?, [7; 1000]);
    Ok(())
}

fn a_refused_call_leaves_the_capture_valid(stream: &Stream) -> Outcome {
    let (term, total) = (Buffer::from_slice(stream, &[1])?, Buffer::zeros(stream, 1)?);
    let capture = Graph::begin(stream)?;
    add(stream, &term, &total)?;
    assert_fails!(Buffer::<u32>::zeros(stream, 1), "allocating an array cannot be captured");
    assert_fails!(term.to_vec(stream), "cannot be captured");
    assert_fails!(term.write(stream, &[5]), "cannot be captured");
    assert_fails!(stream.synchronize(), "cannot be captured");
    assert_fails!(Graph::begin(stream), "cannot be captured");
    add(stream, &term, &total)?;
    capture.finish()?.launch(stream)?;
    assert_eq!(total.get(stream, 0)?, 2);
    Ok(())
}

fn an_abandoned_capture_runs_nothing(stream: &Stream) -> Outcome {
    let (term, total) = (Buffer::from_slice(stream, &[1])?, Buffer::zeros(stream, 1)?);
    let failed =
        Graph::capture(stream, |stream| add(stream, &term, &total).and(total.get(stream, 0)).map(drop));
    assert_fails!(failed, "cannot be captured");
    assert_eq!((total.get(stream, 0)?, total.is_held()), (0, false));
    Ok(())
}

fn loops_nest_and_may_run_no_round(stream: &Stream) -> Outcome {
    let (one, three) = (Buffer::from_slice(stream, &[1])?, Buffer::from_slice(stream, &[3])?);
    let (outer, inner, total) =
        (Buffer::zeros(stream, 1)?, Buffer::zeros(stream, 1)?, Buffer::zeros(stream, 1)?);
    let work = |stream: &Stream| {
        total.clear(stream)?;
        stream.repeat_while(&outer, |stream| {
            inner.copy_from(stream, &three)?;
            stream.repeat_while(&inner, |stream| {
                add(stream, &one, &total)?;
                stream.launch(1, CountDown { left: inner.slice_mut() })
            })?;
            stream.launch(1, CountDown { left: outer.slice_mut() })
        })?;
        add(stream, &one, &total)
    };
    let graph = Graph::capture(stream, work)?;
    for rounds in [4, 0, 100] {
        outer.write(stream, &[rounds])?;
        graph.launch(stream)?;
        assert_eq!(total.get(stream, 0)?, 3 * rounds + 1);
    }
    outer.write(stream, &[2])?;
    work(stream)?;
    assert_eq!(total.get(stream, 0)?, 7);
    Ok(())
}

fn a_failed_loop_body_ends_the_capture_cleanly(stream: &Stream) -> Outcome {
    let left = Buffer::from_slice(stream, &[1])?;
    let failed = Graph::capture(stream, |stream| stream.repeat_while(&left, Stream::synchronize));
    assert_fails!(failed, "cannot be captured");
    assert_eq!(left.get(stream, 0)?, 1);
    Ok(())
}

fn rounds_see_every_blocks_writes_and_end_when_all_agree(stream: &Stream) -> Outcome {
    let (barrier, rounds) = (Buffer::zeros(stream, 1)?, Buffer::zeros(stream, 1)?);
    // Each stride crosses from block to block, and the last round changes nothing.
    for (steps, stride) in [(1, 1), (2, 3), (3, 500), (40, 9001)] {
        let len = steps * stride;
        let (ring, spare) = (Buffer::zeros(stream, len)?, Buffer::zeros(stream, len)?);
        let kernel = Spread {
            rings: [ring.slice_mut(), spare.slice_mut()],
            rounds: rounds.slice_mut(),
            stride: stride as u32,
        };
        let spread = |stream: &Stream| stream.launch_rounds(len.div_ceil(256), kernel, barrier.slice_mut());
        let graph = Graph::capture(stream, spread)?;
        for is_replayed in [false, true, true] {
            ring.clear(stream)?;
            ring.range(0..stride)?.write(stream, &Vec::from_iter(1..=stride as u32))?;
            if is_replayed { graph.launch(stream) } else { spread(stream) }?;
            assert_eq!(rounds.get(stream, 0)? as usize, steps);
            assert!(ring.to_vec(stream)?.into_iter().eq((1..=stride as u32).cycle().take(len)));
        }
        assert_fails!(stream.launch_rounds(1, kernel, broadleaf_device::SliceMut::empty()), "one barrier");
    }
    Ok(())
}
