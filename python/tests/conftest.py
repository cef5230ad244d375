import importlib
import os
import pathlib

import pytest

import broadleaf as bl

REQUIRE_CUDA = os.environ.get("BROADLEAF_REQUIRE_CUDA") == "1"


@pytest.fixture
def cuda():
    if len(bl.devices()) == 1:
        (pytest.fail if REQUIRE_CUDA else pytest.skip)("there is no CUDA GPU")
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
def cupy(cuda):
    return _library("cupy")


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
