"""Input that is far from uniform, beside the plain case. A ratio near 1 means that there is no cliff."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from calls.rows import Bench
from numpy.typing import NDArray
from timing import check, figure
from workloads import cube, rng, scene, sheets

import broadleaf as bl

Doubles = NDArray[np.float64]


def row(*cells: object) -> None:
    print(
        f"| {' | '.join(figure(cell) if isinstance(cell, float) else str(cell) for cell in cells)} |",
        flush=True,
    )


def header(*titles: str) -> None:
    print()
    row(*titles)
    print("|---" * len(titles) + "|")


def replay_ms(bench: Bench, *steps: Callable[[], object]) -> float:
    return bench.time_ms(bench.captured(lambda: [step() for step in steps]))


def on_a_grid(count: int) -> Doubles:
    """Places a unit apart, in a cube."""
    return np.asarray(np.indices((int(np.ceil(count ** (1 / 3))),) * 3).reshape(3, -1).T[:count], float)


def box_pairs_ms(bench: Bench, lower: Doubles, side: float, dtype: str) -> float:
    corners = bench.array(lower, dtype), bench.array(lower + side, dtype)
    tree, pairs = bl.Bvh(*corners), bl.PairList(device=bench.device)
    return replay_ms(bench, partial(tree.rebuild, *corners), partial(tree.self_pairs, out=pairs))


def mesh_ms(bench: Bench, start: Doubles, end: Doubles, **options: Any) -> tuple[float, float]:
    """A build with edge pairs, and one with the step."""
    motion = bench.array(start), bench.array(end)
    mesh, pairs = bl.CollisionMesh(*motion, **options), bl.PairList(device=bench.device)
    build = partial(mesh.rebuild, *motion)
    return replay_ms(bench, build, partial(mesh.candidates, "ee", out=pairs)), replay_ms(
        bench, build, mesh.max_step
    )


def copies(frames: Any, places: Doubles) -> tuple[Doubles, Doubles, NDArray[np.int32]]:
    """A scene at each place, in units of its size."""
    start, end, faces = frames
    shifts = places[:, None] * np.ptp(np.r_[start, end], axis=0).max()
    firsts = len(start) * np.arange(len(places))[:, None, None]
    return (start + shifts).reshape(-1, 3), (end + shifts).reshape(-1, 3), (faces + firsts).reshape(-1, 3)


def distant_clusters(bench: Bench) -> None:
    header("Build and self pairs", "Compact, ms", "10 sizes apart", "1,000", "1,000,000")
    for count, clusters, dtype in (
        (200_000, 2, "f4"),
        (200_000, 2, "f8"),
        (10**6, 64, "f8"),
        (10**6, 4096, "f8"),
    ):
        local, places = rng.random((count, 3)), on_a_grid(clusters) if clusters > 2 else np.array([[0], [1]])
        own, side = places[rng.integers(clusters, size=count)], (clusters / count) ** (1 / 3)
        # Further out, float32 could not hold the boxes.
        compact, *far = (
            box_pairs_ms(bench, local + own * apart, side, dtype)
            for apart in (1, 10, 1e3, 1e6)[: 3 + (dtype == "f8")]
        )
        row(
            f"{count:,} {np.dtype(dtype)} boxes in {clusters:,} clusters",
            compact,
            *(f"{time / compact:.2f}" for time in far),
        )
    lower = rng.random((200_000, 3))
    compact = box_pairs_ms(bench, lower, 0.02, "f4")
    lower[0] = 1e9
    row(
        "200,000 boxes, and then one at 10⁹",
        compact,
        "",
        "",
        f"{box_pairs_ms(bench, lower, 0.02, 'f4') / compact:.2f}",
    )
    count = 8 if bench.device == "cpu" else 64
    for label, exact, spacings in (("", False, (1, 10, 1e3)), (", exact", True, (1, 10, 1e3, 1e6))):
        frames = (copies(scene("cloth-funnel"), on_a_grid(count) * apart) for apart in spacings)
        compact, *far = (
            mesh_ms(bench, start, end, faces=faces, exact=exact)[0] for start, end, faces in frames
        )
        row(
            f"Edge pairs of {count} cloth-funnels{label}", compact, *(f"{time / compact:.2f}" for time in far)
        )


def many_worlds(bench: Bench) -> None:
    header("1,024 copies of 200 faces, with the build", "Edge pairs, ms", "Step, ms")
    frames, places = sheets(6), 1.5 * on_a_grid(1024)
    groups = np.repeat(np.arange(len(places)), len(frames[0]))
    for label, spread, own in (
        ("Side by side", 1, None),
        ("The same in groups", 1, groups),
        ("Overlapping groups", 0, groups),
    ):
        start, end, faces = copies(frames, places * spread)
        row(label, *mesh_ms(bench, start, end, faces=faces, groups=own))


def shapes(count: int) -> Iterator[tuple[str, Doubles, float]]:
    """Clouds, and for each a radius within which a point has a few others."""
    unit, spacing = rng.random((count, 3)), count ** (-1 / 3)
    yield "Uniform", unit, spacing
    yield "Flat", unit * [1, 1, 0], count**-0.5
    yield "A line", unit[:, :1] * [1, 2, 3], 4 / count
    yield "Long and thin", unit * [1e4, 0.01, 0.01], 1e4 / count
    yield (
        "100 distant clusters",
        unit + 1e5 * rng.random((100, 3))[rng.integers(100, size=count)],
        4 * spacing,
    )
    yield "Each point four times", unit[rng.permutation(count) // 4], spacing
    yield "Of all scales", rng.normal(size=(count, 3)) * np.exp(rng.uniform(0, 20, (count, 1))), spacing
    # Its radius searches have an output that grows with the square.
    yield "Half at one point", np.where(np.arange(count)[:, None] % 2, unit, 0.5), 0


def searches_ms(bench: Bench, host: Doubles, radius: float) -> list[float]:
    points, times = bench.array(host), []
    grid = bl.HashGrid(points, radius or 0.01)
    build, distant = partial(grid.rebuild, points), bench.array(1e6 * rng.normal(size=(len(host) // 10, 3)))
    for at in (None, distant):
        times.append(
            replay_ms(
                bench, build, partial(grid.nearest, 8, np.inf, at=at, out=grid.nearest(8, np.inf, at=at))
            )
        )
    if radius:
        pairs, upper = bl.PairList(device=bench.device), bench.array(host + radius)
        times.append(replay_ms(bench, build, partial(grid.pairs, out=pairs)))
        tree, directions = bl.Bvh(points, upper), bench.array(rng.normal(size=host.shape))
        build = partial(tree.rebuild, points, upper)
        for search in (
            tree.self_pairs,
            partial(tree.query_boxes, points, upper),
            partial(tree.query_rays, points, directions, radius),
        ):
            times.append(replay_ms(bench, build, partial(search, out=pairs)))
        corners = (host[: len(host) // 3, None] + radius * rng.random((len(host) // 3, 3, 3))).reshape(-1, 3)
        faces = np.arange(len(corners)).reshape(-1, 3)
        times.append(mesh_ms(bench, corners, corners * 1.000000001, faces=faces, exact=True)[1])
    return times


def growth(bench: Bench) -> None:
    count = 20_000 if bench.device == "cpu" else 200_000
    searches = (
        "Nearest 8",
        "The same from afar",
        "Neighbour pairs",
        "Box pairs",
        "Box queries",
        "Short rays",
        "Step",
    )
    header(f"{10 * count:,} points with the build: ms, and times a tenth as many", *searches)
    for (name, few, wide), (_, many, narrow) in zip(shapes(count), shapes(10 * count), strict=True):
        times = zip(searches_ms(bench, few, wide), searches_ms(bench, many, narrow), strict=True)
        row(name, *(f"{figure(large)}, {large / small:.0f}x" for small, large in times))


def nearest(bench: Bench) -> None:
    from scipy.spatial import cKDTree

    header("Build and nearest 8 at any distance", "ms", "SciPy on two threads")
    count = 200_000 if bench.device == "cpu" else 1_000_000
    clouds: list[tuple[str, Any, float]] = [("cube", cube(count), 0), *list(shapes(count))[:5]]
    for name, host, _ in clouds:
        points, peer = bench.array(host), ""
        grid = bl.HashGrid(points, 1.0)
        found = grid.nearest(8, np.inf)
        ours = replay_ms(bench, partial(grid.rebuild, points), partial(grid.nearest, 8, np.inf, out=found))
        if bench.device == "cpu":
            work = partial(lambda host: cKDTree(host).query(host, 9, workers=2), host)
            check(np.allclose(work()[0][:, 1:], found[1].numpy()), "the nearest")
            theirs = bench.time_ms(work)
            peer = f"{figure(theirs)} = {theirs / ours:.1f}x"
        row(f"{name}, {count:,} {host.dtype}", ours, peer)


def periodic_cells(bench: Bench) -> None:
    header("Build and image pairs within 5 Å, at 0.08 atoms an Å³", "Pairs", "ms", "vesin")
    tilted = np.array([[0.0, 1, 1], [1, 0, 1], [1, 1, 0]]) / 2 ** (1 / 3)
    for count in (64, 4096, 100_000):
        for name, shape in (("cubic", np.eye(3)), ("tilted by 60°", tilted)):
            cell = shape * (count / 0.08) ** (1 / 3)
            host, peer = rng.random((count, 3)) @ cell, ""
            work = partial(
                lambda points, cell: bl.HashGrid(points, 5.0, periodic=cell).image_pairs(),
                bench.array(host),
                cell,
            )
            ours, found = bench.time_ms(work), len(work().pairs)
            if bench.device == "cpu":
                from vesin import NeighborList

                theirs = partial(NeighborList(cutoff=5.0, full_list=False).compute, host, cell, True, "PS")
                check(len(theirs()[0]) == found, "image pairs")
                peer = f"{figure(bench.time_ms(theirs))} = {bench.time_ms(theirs) / ours:.1f}x"
            row(f"{count:,} atoms, {name}", f"{found:,}", ours, peer)


def run(device: str) -> None:
    for part in (distant_clusters, many_worlds, nearest, periodic_cells, growth):
        part(Bench(device, 1))
