import ctypes
import gc
import pickle
import weakref

import numpy as np
import pytest
from support import along_x, cloud, ordered, voxels_of

import broadleaf as bl


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class OnlyCudaInterface:
    def __init__(self, array):
        self.array, self.__cuda_array_interface__ = array, array.__cuda_array_interface__


LAYOUTS = {
    "fortran": np.asfortranarray,
    "reversed": lambda rows: rows[::-1, ::-1].copy()[::-1, ::-1],
    "columns": lambda rows: np.hstack([rows, rows])[:, 3:],
    "big-endian": lambda rows: rows.astype(rows.dtype.newbyteorder()),
    "unaligned": lambda rows: np.frombuffer(b"x" + rows.tobytes(), rows.dtype, offset=1).reshape(-1, 3),
    "list": np.ndarray.tolist,
    "dlpack": lambda rows: OnlyDlpack(np.asfortranarray(rows)),
}


@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", "i8", "u8", "f4", "f8", "f2"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_host_array_gives_the_same_volume(device, dtype, layout):
    coords = np.random.default_rng(0).integers(0, 100, (50, 3)).astype(dtype)
    if (layout, dtype) == ("dlpack", "f2"):
        with pytest.raises(bl.ArrayTypeError, match="f2"):
            bl.Volume.from_points(LAYOUTS[layout](coords), device=device)
        return
    volume = bl.Volume.from_points(LAYOUTS[layout](coords), mask=np.arange(100)[::2] < 80, device=device)
    assert volume.voxels().tolist() == ordered(coords[:40])


@pytest.mark.parametrize("wrapper", [OnlyDlpack, OnlyCudaInterface])
def test_the_bare_protocols_on_a_gpu(cuda, wrapper):
    volume = bl.Volume.from_points(wrapper(bl.array(cloud(0), device=cuda)))
    assert (volume.device, volume.voxels().tolist()) == (cuda, voxels_of(cloud(0)))


def test_a_gpu_array_is_refused_by_a_cpu_volume(cuda):
    with pytest.raises(bl.ArgumentError, match="an array is on cuda:0, but the work runs on cpu"):
        bl.Volume.from_points(along_x(0)).index_of(bl.array(along_x(0), device=cuda))
    with pytest.raises(bl.ArgumentError, match="an array is on cpu"):
        bl.Volume.from_points(along_x(0), device=cuda).index_of(along_x(0), out=np.zeros(1, "i4"))


@pytest.mark.parametrize("export", [np.asarray, np.from_dlpack])
def test_results_reach_numpy_without_a_copy_and_outlive_their_owner(export):
    gc.collect()
    before = bl.allocated_bytes("cpu")
    voxels = bl.Volume.from_points(along_x(1, 2)).voxels()
    exported = export(voxels)
    voxels.write(along_x(3, 4))
    voxels.__dlpack__()
    del voxels
    gc.collect()
    assert (exported.tolist(), bl.allocated_bytes("cpu") - before) == (along_x(3, 4), 24)
    del exported
    assert bl.allocated_bytes("cpu") == before


def test_an_input_is_let_go_after_the_call():
    points = cloud(0)
    alive = weakref.ref(points)
    volume = bl.Volume.from_points(points, rebuildable=True)
    volume.rebuild(points)
    del points
    assert alive() is None


def test_out_is_written_in_place_or_refused():
    volume, out = bl.Volume.from_points(along_x(1, 2)), np.full(4, 9, np.int32)
    assert volume.index_of(along_x(2, 5), out=out[:2]).base is out
    assert out.tolist() == [1, -1, 9, 9]
    read_only = np.frombuffer(bytes(8), np.int32)
    for bad in (out, out[::2], np.zeros(2), read_only, np.zeros(2, ">i4"), [np.int32(0)] * 2):
        with pytest.raises(bl.BroadleafError):
            volume.index_of(along_x(2, 5), out=bad)


class Unversioned:
    """A producer from before DLPack 1.0, whose capsules have no flags."""

    def __init__(self, array):
        self.array, self.__dlpack_device__ = array, array.__dlpack_device__

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)


def test_an_unversioned_capsule_is_written_only_if_its_library_says_that_it_may_be(device):
    volume, out = bl.Volume.from_points(along_x(1, 2), device=device), bl.array([9, 9], "i4", device=device)
    points, wrapped = Unversioned(bl.array(along_x(2, 5), device=device)), Unversioned(out)
    with pytest.raises(bl.ArgumentError, match="writable"):
        volume.index_of(points, out=wrapped)
    assert out.tolist() == [9, 9]
    if device == "cpu":
        wrapped.__array_interface__ = out.numpy().__array_interface__
    else:
        wrapped.__cuda_array_interface__ = out.__cuda_array_interface__
    volume.index_of(points, out=wrapped)
    bl.synchronize(device)
    assert out.tolist() == [1, -1]


def test_a_hidden_copy_is_neither_written_nor_captured():
    class Converted:
        def __init__(self, convert):
            self.convert = convert

        def __array__(self, dtype=None, copy=None):
            return self.convert()

    volume, out = bl.Volume.from_points(along_x(1, 2), rebuildable=True), np.full(2, 9, np.int32)
    with pytest.raises(bl.ArgumentError, match="would be lost"):
        volume.index_of(along_x(2, 5), out=Converted(lambda: out.copy()[:]))
    volume.index_of(along_x(2, 5), out=Converted(lambda: out[:]))
    assert out.tolist() == [1, -1]
    with bl.Graph("cpu"), pytest.raises(bl.CaptureError, match="had to be copied"):
        volume.rebuild(Converted(lambda: np.zeros((3, 2)).T))


def test_masked_arrays_are_refused(device):
    class Subclass(np.ma.MaskedArray):
        pass

    masked = np.ma.masked_greater(np.array(along_x(1, 9), float), 5)
    for points in (masked, masked.view(Subclass), list(masked)):
        for call in (
            bl.Volume.from_points,
            bl.array,
            lambda rows, device: bl.HashGrid(rows, 1, device=device),
        ):
            with pytest.raises(bl.ArrayTypeError, match="mask would be ignored"):
                call(points, device=device)


def dlpack_flags(capsule):
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    managed = pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
    return ctypes.c_uint64.from_address(managed + 24).value


def test_copies_follow_the_protocols(device):
    array, is_copied = bl.array([1, 2], "f4", device=device), 2
    for copy, flags in ((True, is_copied), (False, 0), (None, 0)):
        assert dlpack_flags(array.__dlpack__(max_version=(1, 0), copy=copy)) == flags
    to_host = array.__dlpack__(max_version=(1, 0), dl_device=(1, 0))
    assert dlpack_flags(to_host) == (0 if device == "cpu" else is_copied)
    with pytest.raises(ValueError, match="without a copy"):
        array.__array__("f8", copy=False)
    array.__array__(copy=True)[:] = 0
    assert np.asarray(array, "f8").tolist() == [1, 2]


def test_our_own_arrays(device):
    array = bl.array([[1, 2], [3, 4]], np.int16, device=device)
    assert (len(array), repr(array)) == (2, f"Array(shape=(2, 2), dtype=int16, device='{device}')")
    twin = bl.array(array)
    array.write(np.eye(2).T)
    with pytest.raises(bl.ArgumentError, match="exactly"):
        array.write([[1, 2], [3, 1 << 20]])
    assert (array.tolist(), twin.tolist()) == ([[1, 0], [0, 1]], [[1, 2], [3, 4]])
    restored = pickle.loads(pickle.dumps(twin))
    assert (restored.device, restored.tolist()) == (device, twin.tolist())
    assert bl.array(twin, float, device="cpu").dtype == np.float64
    for mistake in (bool, lambda array: array == 0):
        with pytest.raises(bl.ArrayTypeError):
            mistake(twin)
    assert bl.zeros(2, bool, device=device).tolist() == [False, False]


def test_the_grid_pins_the_volume(device):
    volume = bl.Volume.from_points(along_x(0), max_voxels=1, grow=True, device=device)
    grid = volume.grid()
    assert grid.numpy()[:7].tobytes() == b"NanoVDB"
    with pytest.raises(bl.CapacityError, match="does not grow by itself"):
        volume.rebuild(along_x(0, 1))
    del grid
    assert volume.rebuild(along_x(0, 1)).grew
