"""What pickles call. Stored pickles name this module and its functions, so none can be renamed."""

from ._adaptive import load_adaptive
from ._array import load_array
from ._cells import load_environments
from ._fluid import load_fluid
from ._pairs import load_pair_list
from ._pickle_format import load_by_arguments
from ._volume.batch import load_batch
from ._volume.volume import load_volume

__all__ = [
    "load_adaptive",
    "load_array",
    "load_batch",
    "load_by_arguments",
    "load_environments",
    "load_fluid",
    "load_pair_list",
    "load_volume",
]
