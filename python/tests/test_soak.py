"""Long runs of graph replays, all at once on their own threads and streams. The CPU takes a short one."""

import contextlib
import functools
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from soak_cases import CASES, INPUTS
from support import cloud, long

import broadleaf as bl

pytestmark = long


def record(step, current, inputs, torch):
    """A function that replays the step with the next input. On a GPU the graph itself takes that."""
    if not torch:
        turns = itertools.cycle(inputs)
        with bl.Graph("cpu") as graph:
            step()
        return lambda: (np.copyto(current, next(turns)), graph.replay())

    pool, turn = torch.as_tensor(np.stack(inputs)).to(current), torch.tensor([0], device=current.device)

    def take_next():
        torch.index_select(pool, 0, turn, out=current[None])
        turn.add_(1).remainder_(INPUTS)

    # A whole round, so that PyTorch has loaded its kernels before the capture.
    for _ in inputs:
        take_next()
    with (
        bl.Graph(current.device) as graph,
        torch.cuda.stream(torch.cuda.ExternalStream(graph.stream.cuda_stream)),
    ):
        take_next()
        step()
    return lambda kept=(pool, turn): graph.replay()


def replay_and_check(case, torch, replays, pause):
    make, inputs, constants = case
    expected = []
    for given in inputs[:-1]:
        step, answer, _ = make(given, *constants)
        step()
        expected.append(answer())
    put = functools.partial(torch.as_tensor, device="cuda") if torch else np.array
    current = put(inputs[0])
    step, answer, has_failed = make(current, *map(put, constants))
    replay = record(step, current, inputs, torch)
    for done in range(replays):
        replay()
        # The interval shares no factor with the number of inputs, so each gets its turn.
        if done % (replays // 400 * INPUTS + 1) == 0 or done < 2 * INPUTS:
            assert has_failed() == (done % INPUTS == INPUTS - 1), (make.__name__, done)
            assert has_failed() or answer() == expected[done % INPUTS], (make.__name__, done)
        if done + 1 in (replays // 10, replays):
            pause()


def pour(device, replays, pause):
    """A drop that settles in a bowl. Its runs are not repeatable, so its own measures are checked."""
    stream = bl.Stream(device)
    fluid = bl.Fluid(cloud(1, 60, 0.5), 0.25, collider=bl.Collider.bowl(1.0), stream=stream, max_voxels=60)
    for tenths in (1, 9):
        status = fluid.advance(replays * tenths // 10, stream=stream)
        assert status.max_divergence < 1e-2 and status.removed == 0
        assert np.linalg.norm(fluid.positions.numpy(stream=stream), axis=1).max() < 1.5
        pause()
    assert status.steps == replays


def test_many_replays_stay_right_in_flat_memory(device, request):
    torch = None if device == "cpu" else request.getfixturevalue("torch")
    replays, used = 100_000 if torch else 200, []

    def measure():
        bl.synchronize(device)
        used.append((bl.allocated_bytes(device), -torch.cuda.mem_get_info()[0] if torch else 0))

    barrier = threading.Barrier(len(CASES) + 1, measure)

    def run(case):
        try:
            if case is None:
                return pour(device, replays, barrier.wait)
            with torch.cuda.stream(torch.cuda.Stream()) if torch else contextlib.nullcontext():
                return replay_and_check(case, torch, replays, barrier.wait)
        except threading.BrokenBarrierError:
            return None
        except BaseException:
            barrier.abort()
            raise

    with ThreadPoolExecutor(len(CASES) + 1) as threads:
        list(threads.map(run, [*CASES, None]))
    assert used[1] == pytest.approx(used[0], abs=2**20 if torch else 2**16)
