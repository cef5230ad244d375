"""Neighbour counts and lists with Warp's hash grid, queried in cell order."""
# mypy: ignore-errors
# Warp reads its kernels' annotations as its own types.

from typing import Any

import numpy as np
import warp as wp

wp.set_module_options({"enable_backward": False})


def make_query(fills: bool) -> Any:
    @wp.kernel
    def query(
        grid: wp.uint64,
        points: wp.array(dtype=wp.vec3),
        counts: wp.array(dtype=int),
        indices: wp.array(dtype=int),
    ):
        own = wp.hash_grid_point_id(grid, wp.tid())
        centre, place = points[own], int(0)  # noqa: RUF046, UP018
        if wp.static(fills):
            place = counts[own]
        for other in wp.hash_grid_query(grid, centre, 1.0):
            if other != own and wp.length_sq(points[other] - centre) <= 1.0:
                if wp.static(fills):
                    indices[place] = other
                place += 1
        if wp.static(not fills):
            counts[own] = place

    return query


COUNT, FILL = make_query(False), make_query(True)


class Neighbors:
    @staticmethod
    def sides(points: Any) -> set[int]:
        """The table that just covers the points, and the size that Warp's examples use."""
        return {min(int(np.ptp(points, axis=0).max()) + 3, 256), 128}

    def __init__(self, points: Any, side: int, capacity: int) -> None:
        self.points, self.grid = points, wp.HashGrid(side, side, side)
        self.counts, self.starts = wp.zeros(len(points), dtype=int), wp.zeros(len(points), dtype=int)
        self.indices = wp.empty(capacity, dtype=int)

    def build(self) -> None:
        self.grid.build(self.points, 1.0)

    def count_built(self) -> None:
        wp.launch(COUNT, len(self.points), [self.grid.id, self.points, self.counts, self.indices])

    def count(self) -> None:
        self.build()
        self.count_built()

    def search(self) -> None:
        self.count_built()
        wp.utils.array_scan(self.counts, self.starts, inclusive=False)
        wp.launch(FILL, len(self.points), [self.grid.id, self.points, self.starts, self.indices])

    def lists(self) -> None:
        self.build()
        self.search()
