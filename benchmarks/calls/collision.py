"""Trees over boxes, and collision meshes."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from workloads import rng

import broadleaf as bl

from .rows import Bench, Row

SCENE = "cloth-ball"


def search(
    bench: Bench, call: str, find: Callable[..., Any], read: list[Any], launches: int, **rest: Any
) -> Row:
    """A search that stores its pairs."""
    found = find(out=bl.PairList(count_only=True, device=bench.device)).status().found
    return Row(
        call,
        SCENE,
        partial(find, out=bl.PairList(found, device=bench.device)),
        [*read, 8 * found],
        launches,
        **rest,
    )


def boxes(bench: Bench, vertices: Any, faces: Any) -> Iterator[Row]:
    low, high = vertices[faces].min(1), vertices[faces].max(1)
    count, half = bench.count(1_000_000), (high - low).mean(0) / 2
    centres = vertices[rng.integers(len(vertices), size=count)] + rng.normal(0, half.max(), (count, 3))
    rays = rng.uniform(low.min(0), high.max(0), (count, 3)), rng.normal(size=(count, 3))
    counter, groups = (
        bl.PairList(count_only=True, device=bench.device),
        bench.array(rng.integers(2, size=len(faces))),
    )
    for label, dtype, grouped in (
        ("", np.float32, None),
        (", float64", np.float64, None),
        (", 2 groups", np.float32, groups),
    ):
        corners = [bench.array(corner, dtype) for corner in (low, high)]
        tree, own = (
            bl.Bvh(corners[0], corners[1], groups=grouped),
            None if grouped is None else bench.array(np.arange(count) % 2),
        )
        for call, kind, inputs, launches in (
            ("query_boxes", "boxes", (centres - half, centres + half), 9),
            ("query_rays", "rays", rays, 1),
        ):
            queries = [bench.array(array, dtype) for array in inputs]
            work = partial(getattr(tree, call), *queries, groups=own, out=counter)
            peer = None if label else partial(tree_peer, kind, corners, queries, counter)
            yield Row(
                call + label,
                SCENE,
                work,
                [*corners, *queries],
                launches,
                peer=peer,
                beside=call if label else None,
            )
        yield Row(
            f"Bvh.rebuild{label}", SCENE, partial(tree.rebuild, *corners, groups=grouped), corners * 2, 7
        )
        yield search(
            bench, f"self_pairs{label}", tree.self_pairs, corners, 2, beside="self_pairs" if label else None
        )

    corners = [bench.array(corner, np.float32) for corner in (low, high)]
    queries = [bench.array(corner[: count // 16], np.float32) for corner in (centres - half, centres + half)]
    tree, other = bl.Bvh(corners[0], corners[1]), bl.Bvh(queries[0], queries[1])
    yield Row("Bvh", SCENE, partial(bl.Bvh, *corners), corners * 2, 7, is_direct=True)
    yield Row("Bvh.refit", SCENE, partial(tree.refit, *corners), corners * 2)
    yield search(
        bench, "self_pairs, sorted", partial(tree.self_pairs, sort=True), corners, 9, beside="self_pairs"
    )
    yield search(bench, "pairs_with", partial(other.pairs_with, tree), corners + queries, 2)
    work = partial(tree.query_boxes, *queries, out=counter)
    yield Row(
        "query_boxes, a sixteenth as many",
        SCENE,
        work,
        corners + queries,
        peer=partial(tree_peer, "boxes", corners, queries, counter),
    )


def tree_peer(
    kind: str, corners: list[bl.Array], queries: list[bl.Array], counter: bl.PairList, peers: Any
) -> Any:
    return peers.tree_queries(kind, corners, queries, counter.status().found)


def meshes(bench: Bench, start: bl.Array, end: bl.Array, faces: Any) -> Iterator[Row]:
    make, moved = partial(bl.CollisionMesh, start, end, faces=faces), [start, end, faces]
    mesh, edge_pairs = make(), "candidates, ee"
    yield Row("CollisionMesh", SCENE, make, moved * 2, 8, is_direct=True)
    yield Row("CollisionMesh.rebuild", SCENE, partial(mesh.rebuild, start, end), moved * 2, 8)
    yield Row("CollisionMesh.refit", SCENE, partial(mesh.refit, start, end), moved * 2, 2)
    yield search(bench, edge_pairs, partial(mesh.candidates, "ee"), moved, 2)
    yield search(bench, "candidates, fv", partial(mesh.candidates, "fv"), moved, 2)
    yield search(
        bench, f"{edge_pairs}, exact", partial(make(exact=True).candidates, "ee"), moved, 2, beside=edge_pairs
    )
    filtered = make(filter=bl.Filter.not_both_static(rng.random(len(start)) < 0.5))
    yield search(
        bench, f"{edge_pairs}, filtered", partial(filtered.candidates, "ee"), moved, 2, beside=edge_pairs
    )
    yield search(bench, "intersections", mesh.intersections, moved, 2, beside=edge_pairs)
    yield Row(
        "count_candidates",
        SCENE,
        partial(mesh.count_candidates, "ee"),
        moved,
        2,
        is_direct=True,
        beside=edge_pairs,
    )
    yield Row("max_step", SCENE, mesh.max_step, moved, 5, beside=edge_pairs)
    grouped = make(groups=np.zeros(len(start), np.int32))
    yield Row("CollisionMesh.rebuild, groups", SCENE, partial(grouped.rebuild, start, end), moved * 2, 12)
    yield search(
        bench, f"{edge_pairs}, groups", partial(grouped.candidates, "ee"), moved, 2, beside=edge_pairs
    )
    yield Row("max_step, groups", SCENE, grouped.max_step, moved, 5, beside="max_step")
    yield Row(
        "bl.max_step", SCENE, partial(bl.max_step, start, end, faces=faces), moved * 2, 13, is_direct=True
    )
    pairs = mesh.candidates("ee")
    found = bench.zeros(len(pairs), np.float64)
    yield Row("distances", SCENE, partial(mesh.distances, "ee", pairs, out=found), [*moved, pairs, found])
    yield Row(
        "times_of_impact",
        SCENE,
        partial(mesh.times_of_impact, "ee", pairs, out=found),
        [*moved, pairs, found],
    )


def rows(bench: Bench) -> Iterator[Row]:
    start, end, faces = bench.scene(SCENE)
    yield from boxes(bench, start, faces)
    yield from meshes(bench, bench.array(start), bench.array(end), faces)
