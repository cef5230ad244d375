"""Reading and writing values."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from workloads import cube, in_cell_order

import broadleaf as bl

from .rows import Bench, Row


def filled(bench: Bench, points: bl.Array, background: Any, dtype: Any = np.float32) -> bl.Volume:
    grid = bl.Volume.from_points(points, background=background, dtype=dtype, nearest_eight=True)
    voxels = grid.voxels()
    grid.store(voxels, bench.random(len(voxels), *np.shape(background), dtype=dtype))
    return grid


def trilinear(bench: Bench, name: str, points: bl.Array) -> Iterator[Row]:
    grid, volume = filled(bench, points, 0.0), bl.Volume.from_points(points, nearest_eight=True)
    voxels, samples = volume.counts().voxels, bench.zeros(len(points))
    channel, values = bench.random(voxels), bench.random(len(points))

    work = partial(grid.sample, points, out=samples)
    yield Row(
        "sample, float grid",
        name,
        work,
        [points, grid, samples],
        peer=lambda peers: peers.sample(grid, points, samples),
    )
    work = partial(volume.sample, points, channel, out=samples)
    moved = [points, volume, channel, samples]
    yield Row(
        "sample, 1 channel",
        name,
        work,
        moved,
        peer=lambda peers: peers.sample_channel(volume, points, channel, samples),
    )
    work = partial(volume.splat, points, values, out=channel, clear=True)
    yield Row(
        "splat, 1 channel",
        name,
        work,
        moved,
        2,
        peer=lambda peers: peers.splat(volume, points, values, channel),
    )

    channels, rows, copy = (
        bench.random(voxels, 32),
        bench.random(len(points), 32),
        bench.zeros((len(points), 32)),
    )
    yield Row("a copy of 32 channels", name, partial(copy.write, rows), [rows, copy])
    moved, beside = [points, volume, channels, rows], "a copy of 32 channels"
    yield Row(
        "sample, 32 channels", name, partial(volume.sample, points, channels, out=copy), moved, beside=beside
    )
    work = partial(volume.splat, points, rows, out=channels, clear=True)
    yield Row("splat, 32 channels", name, work, moved, 2, beside=beside)


def kinds_of_grid(bench: Bench, name: str, points: bl.Array) -> Iterator[Row]:
    grid, samples, gradients = filled(bench, points, 0.0), bench.zeros(len(points)), bench.zeros(points.shape)
    moved, beside = [points, grid, samples], "sample, float grid"
    work = partial(grid.sample_with_gradients, points, out=(samples, gradients))
    yield Row(
        "sample_with_gradients",
        name,
        work,
        [*moved, gradients],
        beside=beside,
        peer=lambda peers: peers.sample_with_gradients(grid, points, gradients),
    )
    work = partial(grid.sample, points, mode="nearest", out=samples)
    yield Row("sample, nearest", name, work, moved, peer=lambda peers: peers.lookup(grid, points, samples))
    yield Row(
        "lookup",
        name,
        partial(grid.lookup, points, out=samples),
        moved,
        peer=lambda peers: peers.lookup(grid, points, samples),
    )
    yield Row(
        "store",
        name,
        partial(grid.store, points, samples),
        moved,
        peer=lambda peers: peers.store(grid, points, samples),
    )
    yield Row(
        "splat, float grid", name, partial(grid.splat, points, samples), moved, beside="splat, 1 channel"
    )

    vectors = filled(bench, points, [0.0] * 3)
    work = partial(vectors.sample, points, out=gradients)
    yield Row(
        "sample, vector grid",
        name,
        work,
        [points, vectors, gradients],
        peer=lambda peers: peers.sample_vectors(vectors, points, gradients),
    )
    doubles = bench.array(bench.surface, np.float64)
    precise, found = filled(bench, doubles, 0.0, np.float64), bench.zeros(len(points), np.float64)
    yield Row(
        "sample, float64 grid",
        name,
        partial(precise.sample, doubles, out=found),
        [doubles, precise, found],
        beside=beside,
    )

    low, high = grid.bounding_box() or ((0,) * 3,) * 2
    shape = [last - first + 1 for first, last in zip(low, high, strict=True)]
    dense = grid.read_dense(low, shape)
    yield Row("read_dense", name, partial(grid.read_dense, low, shape, out=dense), [grid, dense])
    yield Row("write_dense", name, partial(grid.write_dense, dense, low), [grid, grid])


def kinds_of_channel(bench: Bench, name: str, points: bl.Array) -> Iterator[Row]:
    count, volume = len(points), bl.Volume.from_points(points, nearest_eight=True)
    voxels, values, vectors = volume.counts().voxels, bench.random(count), bench.random(count, 3)
    channel, channels = bench.random(voxels), bench.random(voxels, 3)
    moved = [points, volume, channels, vectors]
    yield Row(
        "sample, 3 channels",
        name,
        partial(volume.sample, points, channels, out=vectors),
        moved,
        beside="sample, 1 channel",
    )
    yield Row(
        "splat, 3 channels",
        name,
        partial(volume.splat, points, vectors, out=channels),
        moved,
        beside="splat, 1 channel",
    )
    moved, work = [points, volume, channel, values], partial(volume.splat, points, values, out=channel)
    yield Row(
        "splat, checked before it adds", name, work, moved, 2, is_direct=True, beside="splat, 1 channel"
    )
    work = partial(volume.sample_with_gradients, points, channel, out=(values, vectors))
    yield Row("sample_with_gradients, 1 channel", name, work, [*moved, vectors], beside="sample, 1 channel")

    offsets = bench.array(np.arange(65) * (count // 64))
    batch = bl.VolumeBatch.from_points(points, offsets=offsets, nearest_eight=True)
    pooled = bench.random(batch.counts().voxels)
    moved, work = (
        [points, batch, pooled, values],
        partial(batch.sample, points, pooled, offsets=offsets, out=values),
    )
    yield Row("sample, batch of 64", name, work, moved, beside="sample, 1 channel")
    work = partial(batch.splat, points, values, offsets=offsets, out=pooled)
    yield Row("splat, batch of 64", name, work, moved, beside="splat, 1 channel")

    wider = volume.dilate()
    for width, label in (1, "1 channel"), (32, "32 channels"):
        source, target = bench.random(voxels, width), bench.zeros((wider.counts().voxels, width))
        work = partial(wider.inject_from, volume, source, out=target)
        yield Row(f"inject_from, {label}", name, work, [volume, wider, source, source])
    rows = bench.zeros((count, 32))
    work = partial(volume.sample, points, source, mode="nearest", out=rows)
    yield Row("sample, nearest, 32 channels", name, work, [points, volume, source, rows])


def rows(bench: Bench) -> Iterator[Row]:
    shuffled, name = cube(bench.count(4_000_000)), bench.named("surface", 4_000_000)
    yield from trilinear(bench, bench.named("cube", 4_000_000), bench.array(shuffled))
    yield from trilinear(bench, bench.named("sorted", 4_000_000), bench.array(in_cell_order(shuffled)))
    for part in trilinear, kinds_of_grid, kinds_of_channel:
        yield from part(bench, name, bench.array(bench.surface))
