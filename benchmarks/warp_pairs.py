"""Edge pairs with Warp's BVH, in each of the ways that might be its best."""
# mypy: ignore-errors
# Warp reads its kernels' annotations as its own types.

import itertools
from typing import Any

import numpy as np
import warp as wp

wp.set_module_options({"enable_backward": False})

APPEND, COUNT, FILL = 0, 1, 2


def make_query(mode: int) -> Any:
    @wp.kernel
    def query(
        bvh: wp.uint64,
        lower: wp.array(dtype=wp.vec3),
        upper: wp.array(dtype=wp.vec3),
        edges: wp.array(dtype=wp.vec2i),
        order: wp.array(dtype=int),
        counts: wp.array(dtype=int),
        pairs: wp.array(dtype=wp.vec2i),
    ):
        thread = wp.tid()
        edge = order[thread]
        own, other, place = edges[edge], int(0), int(0)  # noqa: RUF046, UP018
        if wp.static(mode == FILL):
            place = counts[thread]
        search = wp.bvh_query_aabb(bvh, lower[edge], upper[edge])
        while wp.bvh_query_next(search, other):
            if other > edge:
                ends = edges[other]
                if own[0] != ends[0] and own[0] != ends[1] and own[1] != ends[0] and own[1] != ends[1]:
                    if wp.static(mode == APPEND):
                        place = wp.atomic_add(counts, 0, 1)
                    if wp.static(mode != COUNT):
                        pairs[place] = wp.vec2i(edge, other)
                    place += 1
        if wp.static(mode == COUNT):
            counts[thread] = place

    return query


QUERIES = [make_query(mode) for mode in (APPEND, COUNT, FILL)]


def morton_order(centres: Any) -> Any:
    cells = ((centres - centres.min(0)) / np.ptp(centres, axis=0).max() * 1023).astype(np.int64)
    return np.argsort(
        sum((cells[:, axis] >> bit & 1) << (3 * bit + axis) for bit in range(10) for axis in range(3))
    )


class EdgePairs:
    """The boxes and the Morton order of the queries are made beforehand, and not timed."""

    WAYS = tuple(itertools.product((False, True), (False, True), (1, 4)))

    def __init__(
        self,
        lower: Any,
        upper: Any,
        edges: Any,
        capacity: int,
        in_morton_order: bool,
        counts_first: bool,
        leaf_size: int,
    ) -> None:
        order = morton_order(lower + upper) if in_morton_order else np.arange(len(edges))
        self.lower, self.upper = wp.array(lower, dtype=wp.vec3), wp.array(upper, dtype=wp.vec3)
        self.edges, self.order = wp.array(edges, dtype=wp.vec2i), wp.array(order, dtype=int)
        self.counts, self.starts = wp.zeros(len(edges), dtype=int), wp.zeros(len(edges), dtype=int)
        self.pairs, self.counts_first = wp.zeros(capacity, dtype=wp.vec2i), counts_first
        self.bvh = wp.Bvh(self.lower, self.upper, constructor="lbvh", leaf_size=leaf_size)

    def build(self) -> None:
        self.bvh.rebuild()

    def query(self, mode: int, counts: Any) -> None:
        inputs = [self.bvh.id, self.lower, self.upper, self.edges, self.order, counts, self.pairs]
        wp.launch(QUERIES[mode], len(self.edges), inputs)

    def run(self) -> None:
        self.build()
        if self.counts_first:
            self.query(COUNT, self.counts)
            wp.utils.array_scan(self.counts, self.starts, inclusive=False)
            self.query(FILL, self.starts)
        else:
            self.counts[:1].zero_()
            self.query(APPEND, self.counts)

    def sorted_keys(self) -> Any:
        return np.sort(self.pairs.numpy().view(np.int64).ravel())
