"""The spatial structures that a simulation rebuilds on every step, on CPU threads or a CUDA GPU.

>>> import broadleaf as bl
>>> volume = bl.Volume.from_points([[0.0, 0.0, 0.0], [0.31, 0.0, 0.0]], voxel_size=0.1)
>>> volume.voxels().tolist()
[[0, 0, 0], [3, 0, 0]]

Work runs where its arrays live, on `stream=` if that is given, and else on the current stream of the
arrays' library.
"""

from . import _core
from ._adaptive import AdaptiveCounts, AdaptiveGrid
from ._array import Array, array, zeros
from ._cells import Bins, CellCounts, CellGrid
from ._contact.bvh import BuildStatus, Bvh
from ._contact.filter import Filter
from ._contact.forces import Contact, Friction
from ._contact.hessian import BlockRows, Hessian
from ._contact.mesh import CollisionMesh, PendingStep, Step, edges_of, max_step
from ._contact.potential import Collisions, ContactStatus
from ._devices import DeviceInfo, Stream, devices
from ._files import Mesh, read_mesh, read_points, write_mesh, write_points
from ._fluid import Collider, Fluid, FluidFields, FluidStatus, Solve
from ._graph import Graph, repeat_while
from ._learning import KernelMap, Sampler
from ._level_set import LevelSet, RayHits
from ._memory import allocated_bytes, release_cached_memory, synchronize
from ._neighbors.grid import GridStatus, HashGrid, HashGridSet
from ._neighbors.results import ImagePairs, Images, NeighborLists, Neighbors
from ._pairs import PairList, PairStatus
from ._surface import Closest, Hits, Surface, SurfaceStatus
from ._volume.batch import VolumeBatch
from ._volume.grids import Grids
from ._volume.isosurface import Isosurface, IsosurfaceStatus, MeshArrays
from ._volume.rays import RayItems, RayLists
from ._volume.status import Counts, Flags, Rebuilt, Status
from ._volume.transform import Transform
from ._volume.volume import Volume, load, load_all, save_all
from .errors import (
    ArgumentError,
    ArrayTypeError,
    BroadleafError,
    BroadleafWarning,
    CapacityError,
    CaptureError,
    DeviceError,
    FileError,
    FormatError,
    InternalError,
    MissingFileError,
    OutOfMemoryError,
    StaleGraphError,
)

__version__ = _core.VERSION

__all__ = [
    "AdaptiveCounts",
    "AdaptiveGrid",
    "ArgumentError",
    "Array",
    "ArrayTypeError",
    "Bins",
    "BlockRows",
    "BroadleafError",
    "BroadleafWarning",
    "BuildStatus",
    "Bvh",
    "CapacityError",
    "CaptureError",
    "CellCounts",
    "CellGrid",
    "Closest",
    "Collider",
    "CollisionMesh",
    "Collisions",
    "Contact",
    "ContactStatus",
    "Counts",
    "DeviceError",
    "DeviceInfo",
    "FileError",
    "Filter",
    "Flags",
    "Fluid",
    "FluidFields",
    "FluidStatus",
    "FormatError",
    "Friction",
    "Graph",
    "GridStatus",
    "Grids",
    "HashGrid",
    "HashGridSet",
    "Hessian",
    "Hits",
    "ImagePairs",
    "Images",
    "InternalError",
    "Isosurface",
    "IsosurfaceStatus",
    "KernelMap",
    "LevelSet",
    "Mesh",
    "MeshArrays",
    "MissingFileError",
    "NeighborLists",
    "Neighbors",
    "OutOfMemoryError",
    "PairList",
    "PairStatus",
    "PendingStep",
    "RayHits",
    "RayItems",
    "RayLists",
    "Rebuilt",
    "Sampler",
    "Solve",
    "StaleGraphError",
    "Status",
    "Step",
    "Stream",
    "Surface",
    "SurfaceStatus",
    "Transform",
    "Volume",
    "VolumeBatch",
    "allocated_bytes",
    "array",
    "devices",
    "edges_of",
    "load",
    "load_all",
    "max_step",
    "read_mesh",
    "read_points",
    "release_cached_memory",
    "repeat_while",
    "save_all",
    "synchronize",
    "write_mesh",
    "write_points",
    "zeros",
]

# Pickles and tracebacks then name the public place, and the private modules are free to change.
for _name in __all__:
    if isinstance(globals()[_name], type):
        globals()[_name].__module__ = __name__
