"""The exceptions and warnings. Each is also the built-in class that a caller would expect."""

import errno
import os


class BroadleafError(Exception):
    """The base of every exception that this package raises."""


class ArgumentError(BroadleafError, ValueError):
    """An argument has the wrong value, shape or device."""


class ArrayTypeError(BroadleafError, TypeError):
    """An argument is not an array, or holds the wrong type of number."""


class DeviceError(BroadleafError, RuntimeError):
    """There is no such GPU, or its driver reported an error."""


class CaptureError(BroadleafError, RuntimeError):
    """The call cannot be recorded in a graph. The capture is untouched and still valid."""


class StaleGraphError(CaptureError):
    """A structure that the graph uses has moved to new memory. Capture the graph again."""


class CapacityError(BroadleafError, RuntimeError):
    """The input does not fit, and the structure may not grow. It is as it was before."""


class OutOfMemoryError(BroadleafError, MemoryError):
    """An allocation failed. The device stays usable."""


class FormatError(BroadleafError, ValueError):
    """A file or a pickle is damaged, or uses a feature that cannot be read."""


class FileError(BroadleafError, OSError):
    """A file could not be read or written."""


class MissingFileError(FileError, FileNotFoundError):
    """A file or its folder does not exist."""


class InternalError(BroadleafError, RuntimeError):
    """A bug in this package."""


class BroadleafWarning(UserWarning):
    """Something was left out or moved, and the call went on."""


def _file_error(number: int | None, cause: str, path: str) -> FileError:
    kind = MissingFileError if number == errno.ENOENT else FileError
    return kind(number, os.strerror(number), path) if number else kind(f"{path}: {cause}")
