"""Hash grids."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from workloads import cube, rng

import broadleaf as bl

from .rows import Bench, Row


def searches(
    bench: Bench, name: str, label: str, points: bl.Array, at: bl.Array | None = None, **options: Any
) -> Iterator[Row]:
    def row(call: str, work: Any, moved: list[Any], launches: int, peer: Any = None) -> Row:
        return Row(
            call + label, name, work, [points, *moved], launches, beside=call if label else None, peer=peer
        )

    grid, is_open = bl.HashGrid(points, 1.0, **options), not options and points.dtype == np.float32
    counts = grid.counts(at=at)
    total, sorting = int(counts.numpy().sum()), 0 if at is None else 4
    peer = (lambda peers: peers.counts(points, at, counts)) if is_open else None
    yield row("counts", partial(grid.counts, at=at, out=counts), [counts], 1 + sorting, peer)
    lists = bl.NeighborLists(len(points), total, device=bench.device)
    peer = (lambda peers: peers.lists(points, total)) if is_open and at is None else None
    yield row("lists", partial(grid.lists, at=at, out=lists), [counts, 4 * total], 4 + sorting, peer)
    nearest = grid.nearest(8, at=at)
    # CuPy's tree takes too long in a periodic box.
    has_peer = not options or (label == ", periodic" and bench.device == "cpu")
    peer = (
        (lambda peers: peers.nearest(points, at, nearest[0], options.get("periodic"))) if has_peer else None
    )
    yield row("nearest, 8", partial(grid.nearest, 8, at=at, out=nearest), [*nearest], 11 + 2 * sorting, peer)
    if at is None:
        pairs = bl.PairList(total // 2, device=bench.device)
        yield row("pairs", partial(grid.pairs, out=pairs), [4 * total], 1)
        work = partial(grid.rebuild, points, groups=options.get("groups"))
        yield row("HashGrid.rebuild", work, [points], 4)


def rows(bench: Bench) -> Iterator[Row]:
    name, host = bench.named("cube", 1_000_000), cube(bench.count(1_000_000))
    points, side = bench.array(host), (len(host) / 8) ** (1 / 3)
    yield from searches(bench, name, "", points)
    yield from searches(bench, name, ", periodic", points, periodic=side)
    tilted = np.array([[0.0, 1, 1], [1, 0, 1], [1, 1, 0]]) / 2 ** (1 / 3)
    yield from searches(
        bench, name, ", tilted", bench.array(host @ tilted, np.float32), periodic=side * tilted
    )
    for label, shape in (("", np.eye(3)), (", tilted", tilted)):
        cell = bl.HashGrid(bench.array(host @ shape, np.float32), 1.0, periodic=side * shape)
        found = len(cell.image_pairs().pairs)
        images = bl.ImagePairs(found, device=bench.device)
        for call, sort in ((f"image_pairs{label}", False), (f"image_pairs{label}, sorted", True)):
            beside = "pairs, periodic" if call == "image_pairs" else "image_pairs"
            yield Row(
                call,
                name,
                partial(cell.image_pairs, out=images, sort=sort),
                [points, 20 * found],
                4,
                beside=beside,
            )
    yield from searches(bench, name, ", float64", bench.array(host + np.array([5e5, 5e6, 0])))
    yield from searches(bench, name, ", at=", points, at=bench.array(cube(len(host))))
    yield from searches(
        bench, name, ", 2 groups", points, groups=bench.array(rng.integers(2, size=len(host)))
    )

    grid = bl.HashGrid(points, 1.0)
    total = int(grid.counts().numpy().sum())
    for label, distances, sort in [
        ("with distances", np.float32, False),
        ("sorted", None, True),
        ("sorted, with distances", np.float32, True),
    ]:
        lists = bl.NeighborLists(len(points), total, distances=distances, sort=sort, device=bench.device)
        moved = [points, (8 if distances else 4) * total]
        yield Row(f"lists, {label}", name, partial(grid.lists, out=lists), moved, 4 + sort, beside="lists")
    pairs, order = bl.PairList(total // 2, device=bench.device), grid.order()
    yield Row(
        "pairs, sorted",
        name,
        partial(grid.pairs, out=pairs, sort=True),
        [points, 4 * total],
        5,
        beside="pairs",
    )
    yield Row("order", name, partial(grid.order, out=order), [points, order])
    yield Row(
        "counts, 2 cells out", name, partial(grid.counts, 2.0, out=order), [points, order], beside="counts"
    )
    yield Row("HashGrid", name, partial(bl.HashGrid, points, 1.0), [points, points], 4, is_direct=True)
