"""Between index space and world space."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._call import ArrayLike
from ..errors import ArgumentError


def _numbers(values: ArrayLike, name: str, shape: tuple[int, ...]) -> Any:
    try:
        numbers = np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise ArgumentError(f"{name} must be numbers, not {values!r}") from error
    if numbers.shape == () and len(shape) == 1:
        return [float(numbers)] * shape[0]
    if numbers.shape != shape:
        raise ArgumentError(f"{name} must have shape {shape}, not {numbers.shape}")
    return numbers.tolist()


class Transform:
    """An invertible map, `world = matrix @ index + origin`. Voxel centres sit on integer indices."""

    __slots__ = ("_core",)

    def __init__(
        self, voxel_size: float | Sequence[float] = 1.0, origin: Sequence[float] = (0, 0, 0)
    ) -> None:
        """Axis-aligned voxels of one size or three, with voxel (0, 0, 0) centred on `origin`."""
        self._core = _core.Transform(
            _numbers(voxel_size, "voxel_size", (3,)), _numbers(origin, "origin", (3,))
        )

    @classmethod
    def affine(cls, matrix: ArrayLike, origin: Sequence[float] = (0, 0, 0)) -> Transform:
        """Any invertible 3 x 3 matrix."""
        return cls._wrap(
            _core.Transform.affine(_numbers(matrix, "matrix", (3, 3)), _numbers(origin, "origin", (3,)))
        )

    @classmethod
    def _wrap(cls, core: _core.Transform) -> Transform:
        transform = cls.__new__(cls)
        transform._core = core
        return transform

    @property
    def matrix(self) -> NDArray[np.float64]:
        """The linear part."""
        return np.array(self._core.matrix())

    @property
    def origin(self) -> tuple[float, float, float]:
        """The centre of voxel (0, 0, 0)."""
        return self._core.origin()

    @property
    def voxel_size(self) -> tuple[float, float, float]:
        """The lengths of a voxel's edges."""
        return self._core.voxel_size()

    def _key(self) -> tuple[Any, ...]:
        return tuple(map(tuple, self._core.matrix())), self.origin

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Transform) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __reduce__(self) -> tuple[Any, ...]:
        return Transform.affine, self._key()

    def __repr__(self) -> str:
        if np.array_equal(self.matrix, np.diag(self.voxel_size)):
            return f"Transform(voxel_size={self.voxel_size}, origin={self.origin})"
        return f"Transform.affine({self._core.matrix()}, origin={self.origin})"
