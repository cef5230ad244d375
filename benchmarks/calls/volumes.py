"""Building volumes, operations on them, and the queries of their topology."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from workloads import SCENES, rng, scaled

import broadleaf as bl

from .rows import Bench, Row

OPERATIONS: dict[str, Callable[..., Any]] = {
    "dilate": lambda volume, _, __, **out: volume.dilate(**out),
    "dilate, 6 neighbours": lambda volume, _, __, **out: volume.dilate(1, 6, **out),
    "erode": lambda volume, _, __, **out: volume.erode(**out),
    "erode, 6 neighbours": lambda volume, _, __, **out: volume.erode(1, 6, **out),
    "pad": lambda volume, _, __, **out: volume.pad(0, 2, **out),
    "pad, without the border": lambda volume, _, __, **out: volume.pad(0, 1, exclude_border=True, **out),
    "dual": lambda volume, _, __, **out: volume.dual(**out),
    "coarsen": lambda volume, _, __, **out: volume.coarsen(2, **out),
    "refine": lambda volume, _, __, **out: volume.refine(2, **out),
    "refine, masked": lambda volume, _, mask, **out: volume.refine(2, mask=mask, **out),
    "union": lambda volume, other, _, **out: volume.union(other, **out),
    "intersection": lambda volume, other, _, **out: volume.intersection(other, **out),
    "difference": lambda volume, other, _, **out: volume.difference(other, **out),
    "prune": lambda volume, _, mask, **out: volume.prune(mask, **out),
    "clip": lambda volume, _, __, **out: volume.clip((-99, -99, -99), (999, 999, 999), **out),
}


def rebuilds(bench: Bench, name: str, points: bl.Array) -> Iterator[Row]:
    count = len(points)
    doubles, offsets = bench.array(bench.surface, np.float64), bench.array(np.arange(65) * (count // 64))
    mask, indices = bench.array(rng.random(count) < 0.9), bench.zeros(count, np.int32)
    kinds: list[tuple[str, bl.Array, dict[str, Any]]] = [
        ("rebuild", points, {}),
        ("rebuild, float64", doubles, {}),
        ("rebuild, masked", points, {"mask": mask}),
        ("rebuild, nearest_eight", points, {"nearest_eight": True}),
        ("rebuild, nearest_eight, float64", doubles, {"nearest_eight": True}),
        ("rebuild, batch of 64", points, {"offsets": offsets}),
    ]
    for call, source, options in kinds:
        kind: Any = bl.VolumeBatch if "offsets" in options else bl.Volume
        grids = kind.from_points(source, rebuildable=True, **options)
        work, beside = partial(grids.rebuild, source, **options), None if call == "rebuild" else "rebuild"
        yield Row(call, name, work, [source, grids], 5, beside=beside)

    volume = bl.Volume.from_points(points, rebuildable=True)
    carried = bench.zeros(volume.capacity.voxels, np.int32)
    work = partial(volume.rebuild, points, point_indices=indices, carry_map=carried)
    yield Row(
        "rebuild, with indices and carry map", name, work, [points, indices, carried], 7, beside="rebuild"
    )
    grid = bl.Volume.from_points(points, background=0.0, rebuildable=True)
    yield Row(
        "rebuild, keep_values", name, partial(grid.rebuild, points, keep_values=True), [points, grid, grid], 6
    )

    for scene in SCENES:
        start, _, triangles = bench.scene(scene)
        vertices, faces = bench.array(scaled(start, bench.across)), bench.array(triangles)
        volume = bl.Volume.from_points(vertices, faces=faces, rebuildable=True)
        work = partial(volume.rebuild, vertices, faces=faces)
        yield Row("rebuild, faces", f"{scene}, {bench.across:g} across", work, [vertices, faces, volume], 5)


def builders(bench: Bench, name: str, points: bl.Array) -> Iterator[Row]:
    side, offsets = round(256 * bench.scale ** (1 / 3)), bench.array(np.arange(5) * (len(points) // 4))
    values, mask = bench.random(4, side, side, side), bench.array(rng.random((4, side, side, side)) < 0.5)
    one_values, one_mask = bench.array(values.numpy()[0]), bench.array(mask.numpy()[0])
    box = (0, 0, 0), (side - 1,) * 3
    batch = bl.VolumeBatch.from_points(points, offsets=offsets)
    builds: list[tuple[str, str, Callable[[], Any], list[Any]]] = [
        ("from_points", name, lambda: bl.Volume.from_points(points), [points]),
        ("from_box", f"{side}³", lambda: bl.Volume.from_box(*box, device=bench.device), []),
        ("from_mask", f"{side}³", lambda: bl.Volume.from_mask(one_mask), [one_mask]),
        ("from_dense", f"{side}³", lambda: bl.Volume.from_dense(one_values), [one_values]),
        (
            "from_points, batch of 4",
            name,
            lambda: bl.VolumeBatch.from_points(points, offsets=offsets),
            [points],
        ),
        (
            "from_box, batch of 4",
            f"{side}³",
            lambda: bl.VolumeBatch.from_box(4, *box, device=bench.device),
            [],
        ),
        ("from_mask, batch of 4", f"{side}³", lambda: bl.VolumeBatch.from_mask(mask), [mask]),
        ("from_dense, batch of 4", f"{side}³", lambda: bl.VolumeBatch.from_dense(values), [values]),
        ("concatenate", name, lambda: bl.VolumeBatch.concatenate([batch, batch]), [batch.grid()] * 2),
        ("compact", name, lambda: batch[::-1].compact(), [batch.grid()]),
    ]
    for call, workload, build, inputs in builds:
        yield Row(call, workload, build, [*inputs, build().grid()], 5, is_direct=True)


def operations(bench: Bench, name: str, volume: bl.Volume) -> Iterator[Row]:
    other = bl.Volume.from_points(bench.array(bench.surface + 1), nearest_eight=True)
    mask = bench.array(rng.random(volume.counts().voxels) < 0.5)
    for call, operation in OPERATIONS.items():
        result = operation(volume, other, mask)
        result.reserve()
        work, beside = (
            partial(operation, volume, other, mask, out=result),
            None if call == "dilate" else "dilate",
        )
        yield Row(call, name, work, [volume, result], 5, beside=beside)


def queries(bench: Bench, name: str, points: bl.Array, volume: bl.Volume) -> Iterator[Row]:
    voxels, leaves, indices = volume.voxels(), volume.leaves(), volume.index_of(points)
    moved = bench.zeros(points.shape)
    work = partial(volume.voxels, out=voxels)
    yield Row("voxels", name, work, [volume, voxels], peer=lambda peers: peers.voxels(volume, voxels))
    yield Row("leaves", name, partial(volume.leaves, out=leaves), [leaves, leaves])
    work = partial(volume.index_of, points, out=indices)
    yield Row(
        "index_of",
        name,
        work,
        [points, volume, indices],
        peer=lambda peers: peers.index_of(volume, points, indices),
    )
    work = partial(volume.world_to_index, points, out=moved)
    yield Row(
        "world_to_index",
        name,
        work,
        [points, moved],
        peer=lambda peers: peers.world_to_index(volume, points, moved),
    )
    yield Row("index_to_world", name, partial(volume.index_to_world, points, out=moved), [points, moved])

    table = volume.neighbors(-1, 1)
    yield Row("neighbors", name, partial(volume.neighbors, -1, 1, out=table), [volume, table])
    table = volume.neighbors(-1, 1, points=points)
    yield Row(
        "neighbors, of points",
        name,
        partial(volume.neighbors, -1, 1, points=points, out=table),
        [points, volume, table],
    )


def rows(bench: Bench) -> Iterator[Row]:
    name, points = bench.named("surface", 4_000_000), bench.array(bench.surface)
    volume = bl.Volume.from_points(points, nearest_eight=True)
    yield from rebuilds(bench, name, points)
    yield from builders(bench, name, points)
    yield from operations(bench, name, volume)
    yield from queries(bench, name, points, volume)
