"""Long runs of graph replays, all at once on their own threads and streams. The CPU takes a short one."""

import contextlib
import functools
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import cloud

import broadleaf as bl

# The last input of each structure does not fit.
INPUTS = 7


def rows(array):
    return sorted(array.tolist())


def clouds(side, last_side):
    return [cloud(seed, side=side + seed / 4) for seed in range(INPUTS - 1)] + [cloud(9, side=last_side)]


def volume(points):
    built = bl.Volume.from_points(points, max_voxels=1900)
    return (
        lambda: built.rebuild(points),
        lambda: built.voxels().tolist(),
        lambda: bool(built.status().flags & bl.Flags.OVERFLOW),
    )


def batch(points, offsets):
    built = bl.VolumeBatch.from_points(
        points, offsets=offsets, max_voxels=1950, max_leaves=2000, max_upper_nodes=64, max_lower_nodes=64
    )
    dual = built.dual()
    dual.reserve(max_voxels=16_000, max_leaves=2000, max_upper_nodes=64, max_lower_nodes=64)
    return (
        lambda: (built.rebuild(points, offsets=offsets), built.dual(out=dual)),
        lambda: dual.voxels().tolist(),
        lambda: bool(built.status().flags & bl.Flags.OVERFLOW),
    )


def cells(points, ids):
    grid = bl.CellGrid.from_points(
        points, environments=ids, environment_count=3, max_voxels=1950, max_leaves=2000
    )
    return (
        lambda: grid.rebuild(points, environments=ids),
        lambda: grid.cell_vertices().tolist(),
        lambda: bool(grid.status().flags & bl.Flags.OVERFLOW),
    )


def pair_search(device, rebuild, search, extra=tuple):
    pairs = bl.PairList(20_000, device=device)
    return (
        lambda: (rebuild(), search(pairs)),
        lambda: (rows(pairs.pairs()), extra()),
        lambda: pairs.status().overflowed,
    )


def hash_grid(points):
    grid = bl.HashGrid(points, 1.0)
    return pair_search(grid.device, lambda: grid.rebuild(points), lambda pairs: grid.pairs(out=pairs))


def tree(corners):
    lower, upper = corners[:, :3], corners[:, 3:]
    built = bl.Bvh(lower, upper)
    return pair_search(
        built.device, lambda: built.rebuild(lower, upper), lambda pairs: built.self_pairs(out=pairs)
    )


def mesh(motion):
    start, end = motion[:, :3], motion[:, 3:]
    built = bl.CollisionMesh(start, end, faces=np.arange(900).reshape(-1, 3))
    return pair_search(
        built.device,
        lambda: (built.rebuild(start, end), built.max_step()),
        lambda pairs: built.candidates("ee", out=pairs),
        lambda: built.last_step().size,
    )


def triangles(seed, side):
    start = np.repeat(cloud(seed, 300, side), 3, 0) + cloud(seed + 20, 900, 1.0)
    return np.hstack([start, start + cloud(seed + 40, 900, 0.02)])


CASES = [
    (volume, clouds(10, 30), []),
    (batch, clouds(10, 40), [np.array([0, 700, 700, 2000])]),
    (cells, clouds(10, 40), [np.arange(2000) % 3]),
    (hash_grid, clouds(12, 5), []),
    (tree, [np.hstack([points, points + 1]) for points in clouds(14, 6)], []),
    (mesh, [triangles(seed, 12) for seed in range(INPUTS - 1)] + [triangles(9, 1)], []),
]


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
    step, answer, has_overflowed = make(current, *map(put, constants))
    replay = record(step, current, inputs, torch)
    for done in range(replays):
        replay()
        # The interval shares no factor with the number of inputs, so each gets its turn.
        if done % (replays // 400 * INPUTS + 1) == 0 or done < 2 * INPUTS:
            assert has_overflowed() == (done % INPUTS == INPUTS - 1), (make.__name__, done)
            assert has_overflowed() or answer() == expected[done % INPUTS], (make.__name__, done)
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
