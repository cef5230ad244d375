"""No slow call can hide: each public one is timed by a row of the benchmark, or is listed here with the reason why not."""

import inspect
import pathlib
import sys

import pytest

import broadleaf as bl

# They describe work, or fetch a few numbers.
LAUNCH_NOTHING = """
    Collider Filter Graph Hessian HashGridSet ImagePairs NeighborLists ResultArrays RayLists PairList Stream Transform
    status reset_status counts active_voxel_count bounding_box voxel_offsets leaf_offsets environment_offsets last_step solves
    set_metadata Isosurface.arrays Isosurface.buffers grid to_warp channel_background remove_channel devices allocated_bytes release_cached_memory synchronize repeat_while
"""
# They copy memory, or work on the host. The suite `files` times reading.
COPY_OR_USE_THE_HOST = """
    collisions Isosurface.to_mesh Array.numpy Array.tolist array zeros reserve to to_bytes from_bytes from_warp set_channel fields
    validate save save_all load load_all read_mesh read_points write_mesh write_points edges_of
"""
# These share a name with the above.
LAUNCH = {"CellGrid.counts", "HashGrid.counts"}


def public_calls():
    """By qualified name, the code of each function, method and constructor that is written in the package."""
    for name in bl.__all__:
        exported = getattr(bl, name)
        members = inspect.getmembers(exported) if inspect.isclass(exported) else [(name, exported)]
        for member, value in members:
            code = getattr(inspect.unwrap(getattr(value, "__func__", value)), "__code__", None)
            is_public = member[0] != "_" or member == "__getitem__"
            builds = member == "__init__" and "stream" in inspect.signature(value).parameters
            if code and (is_public or builds) and "broadleaf" in pathlib.Path(code.co_filename).parts:
                yield value.__qualname__, code


@pytest.fixture
def calls(monkeypatch, data):
    monkeypatch.syspath_prepend(pathlib.Path(__file__).parents[2] / "benchmarks")
    return pytest.importorskip("calls")


def test_every_call_that_launches_work_has_a_row(calls):
    bench, called = calls.Bench("cpu", scale=1 / 2000), set()

    def note(frame, event, _):
        # Only what a row calls itself counts, and not what one call makes of another.
        caller = frame.f_back.f_back if frame.f_back.f_code.co_name == "wrapper" else frame.f_back
        if event == "call" and not caller.f_globals["__name__"].startswith("broadleaf"):
            called.add(frame.f_code)

    for row in calls.all_rows(bench):
        sys.setprofile(note)
        try:
            row.work()
        finally:
            sys.setprofile(None)
        bench.prepared(row)()

    exempt = set((LAUNCH_NOTHING + COPY_OR_USE_THE_HOST).split())
    untimed = {name for name, code in public_calls() if code not in called}
    assert len(called) > 70
    assert {
        name for name in untimed if name in LAUNCH or exempt.isdisjoint([name, *name.split(".")])
    } == set()
