import importlib
import os
import pathlib

import pytest

import broadleaf as bl

REQUIRE_CUDA = os.environ.get("BROADLEAF_REQUIRE_CUDA") == "1"
IN_CI = os.environ.get("CI") == "true"
NO_GPU = "there is no CUDA GPU"
ORACLES_IMPORTED_BY_MODULES = ("scipy", "warp")

# JAX would take most of the GPU's memory, and it needs two devices to shard an array.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
os.environ["XLA_FLAGS"] = os.environ.get("XLA_FLAGS", "") + " --xla_force_host_platform_device_count=2"
# Memory that is allocated without being cleared then does not happen to be zero.
os.environ["BROADLEAF_POISON"] = "1"


class ModuleWithOracles(pytest.Module):
    """A module that imports a missing oracle is skipped."""

    def collect(self):
        try:
            return super().collect()
        except self.CollectError as error:
            cause = error.__cause__
            if isinstance(cause, ModuleNotFoundError) and cause.name in ORACLES_IMPORTED_BY_MODULES:
                pytest.skip(f"{self.name} needs {cause.name}", allow_module_level=True)
            raise


def pytest_pycollect_makemodule(module_path, parent):
    return ModuleWithOracles.from_parent(parent, path=module_path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI has all that the tests need but a GPU, so any other skip there is a failure."""
    report = yield
    if IN_CI and report.skipped and not hasattr(report, "wasxfail") and NO_GPU not in report.longrepr[2]:
        report.outcome, report.longrepr = "failed", f"CI may not skip this test. {report.longrepr[2]}"
    return report


pytest_make_collect_report = pytest_runtest_makereport


@pytest.fixture
def cuda():
    if len(bl.devices()) == 1:
        (pytest.fail if REQUIRE_CUDA else pytest.skip)(NO_GPU)
    return "cuda:0"


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    return "cpu" if request.param == "cpu" else request.getfixturevalue("cuda")


@pytest.fixture(params=["none", "zip", "blosc"])
def codec(request):
    """Each codec that Warp can use here."""
    if request.param == "blosc":
        pytest.importorskip("blosc")
    return request.param


def _library(name):
    return importlib.import_module(name) if REQUIRE_CUDA else pytest.importorskip(name)


@pytest.fixture
def torch():
    return _library("torch")


@pytest.fixture
def jax():
    return _library("jax")


@pytest.fixture
def cupy(cuda):
    return _library("cupy")


@pytest.fixture
def openvdb(monkeypatch):
    monkeypatch.syspath_prepend(pathlib.Path(__file__).parents[2] / "benchmarks")
    peer = importlib.import_module("openvdb_peer")
    if not peer.is_installed():
        pytest.skip(f"OpenVDB is not in {peer.PREFIX}")
    return peer


@pytest.fixture
def ipctk():
    return pytest.importorskip("ipctk")


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(pathlib.Path(__file__).parents[2] / "examples")
    return importlib.import_module


@pytest.fixture
def dask():
    return pytest.importorskip("dask")


@pytest.fixture(scope="session")
def data():
    default = pathlib.Path(__file__).parents[3] / "shared" / "data"
    folder = pathlib.Path(os.environ.get("BROADLEAF_DATA", default))
    if not folder.is_dir():
        pytest.skip(f"{folder} is absent")
    return folder
