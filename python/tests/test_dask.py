"""Voxelizing Dask arrays, on a cluster of two processes."""

import subprocess
import sys

import numpy as np
import pytest

import broadleaf as bl

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")
voxelize = pytest.importorskip("broadleaf.dask").voxelize

POINTS = np.random.default_rng(0).normal(scale=20, size=(50_000, 3))


@pytest.fixture(scope="module", autouse=True)
def cluster():
    local = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with local, distributed.Client(local):
        yield


@pytest.mark.parametrize("chunks", [(7000, 3), (20_000, 1), -1, ((0, 49_999, 0, 1), 3)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32])
def test_any_chunks_give_the_bytes_of_one_build(device, chunks, dtype):
    points = POINTS.astype(dtype)
    volume = voxelize(da.from_array(points, chunks=chunks), 0.5, origin=(0.1, 0, 0), device=device)
    assert volume.to_bytes() == bl.Volume.from_points(points, 0.5, origin=(0.1, 0, 0)).to_bytes()


def test_survey_points_may_be_filtered_to_chunks_of_unknown_size():
    survey = POINTS / 100 + (500_000, 5_400_000, 0)
    points, transform = da.from_array(survey, chunks=(9000, 3)), bl.Transform(0.01)
    for least in (0.1, np.inf):
        expected = bl.Volume.from_points(survey[survey[:, 2] > least], transform=transform)
        assert voxelize(points[points[:, 2] > least], transform=transform).to_bytes() == expected.to_bytes()


def test_invalid_points_are_skipped_only_on_request():
    points = da.from_array(np.array([[np.nan, 0, 0], [1, 2, 3], [0, 1e30, 0]]), chunks=(1, 3))
    with pytest.raises(bl.ArgumentError, match="is not finite"):
        voxelize(points)
    assert voxelize(points, skip_invalid=True).voxels().tolist() == [[1, 2, 3]]


def test_bad_arguments_are_refused():
    with pytest.raises(bl.ArrayTypeError, match="Dask array"):
        voxelize(POINTS)
    with pytest.raises(bl.ArgumentError, match=r"\(4, 2\)"):
        voxelize(da.zeros((4, 2)))
    with pytest.raises(bl.ArgumentError, match="positive"):
        voxelize(da.zeros((4, 3)), 0)


def test_only_this_module_needs_dask():
    script = "import sys; sys.modules['dask'] = None; import broadleaf; print('fine'); import broadleaf.dask"
    outcome = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert outcome.stdout == "fine\n"
    assert 'pip install "broadleaf[dask]"' in outcome.stderr
