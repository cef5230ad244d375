"""Closest points, signed distances and rays, against Warp on a GPU and libigl on the CPU."""
# mypy: disable-error-code="no-untyped-def,valid-type,untyped-decorator"
# Warp reads its kernels' annotations as its own types.

import statistics
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import warp as wp
from calls.peers import Floats, Vectors
from calls.rows import Bench
from timing import Work, check, figure
from workloads import MeshQueries, mesh_queries, scaled, scene

import broadleaf as bl

SCENES = "armadillo-rollers", "cloth-ball"
Cases = Iterator[tuple[str, Work, list[Work]]]


@wp.kernel
def closest(mesh: wp.uint64, points: Vectors, distances: Floats):
    point = points[wp.tid()]
    found = wp.mesh_query_point_no_sign(mesh, point, 1.0e9)
    distances[wp.tid()] = wp.length(wp.mesh_eval_position(mesh, found.face, found.u, found.v) - point)


@wp.kernel
def signed(mesh: wp.uint64, points: Vectors, distances: Floats):
    point = points[wp.tid()]
    found = wp.mesh_query_point_sign_winding_number(mesh, point, 1.0e9)
    distances[wp.tid()] = found.sign * wp.length(
        wp.mesh_eval_position(mesh, found.face, found.u, found.v) - point
    )


@wp.kernel
def cast(mesh: wp.uint64, origins: Vectors, directions: Vectors, distances: Floats):
    found = wp.mesh_query_ray(mesh, origins[wp.tid()], directions[wp.tid()], 1.0e9)
    distances[wp.tid()] = wp.where(found.result, found.t, wp.inf)


def agree(ours: Any, theirs: Any, what: str, share: float) -> None:
    check(np.isclose(ours, theirs, rtol=1e-4, atol=2e-3).mean() >= share, what)


def against_warp(bench: Bench, host: Any, faces: Any, asked: MeshQueries) -> Cases:
    """Both sides write only distances. Warp's sign is from an approximate winding number, so a few differ."""
    vertices, indices = wp.array(host, dtype=wp.vec3), wp.array(faces.ravel())
    surface, mesh = bl.Surface(vertices, faces), partial(wp.Mesh, vertices, indices)
    trees = [mesh(bvh_constructor="sah", bvh_leaf_size=size) for size in (1, 2, 4)]
    yield "Build", bench.captured(partial(surface.rebuild, vertices)), [partial(mesh, bvh_constructor="lbvh")]
    winding = [mesh(bvh_constructor="sah", bvh_leaf_size=2, support_winding_number=True)]
    for label, kernel, meshes, arrays, share in (
        ("Closest, near", closest, trees, [asked.near], 0.9999),
        ("Closest, box", closest, trees, [asked.box], 0.9999),
        ("Signed distance, near", signed, winding, [asked.near], 0.9),
        ("Rays, camera", cast, trees, asked.camera, 0.999),
        ("Rays, random", cast, trees, asked.random, 0.999),
    ):
        given, out = [wp.array(array, dtype=wp.vec3) for array in arrays], bench.zeros(len(arrays[0]))
        query = {
            closest: partial(surface.closest, out=bl.Closest(distances=out)),
            signed: partial(surface.signed_distance, out=out),
            cast: partial(surface.cast_rays, out=bl.Hits(distances=out)),
        }[kernel]
        ours, theirs, peers = bench.captured(partial(query, *given)), wp.empty(len(out)), []
        for tree in meshes:
            wp.launch(kernel, len(out), [tree.id, *given, theirs])
            with wp.ScopedCapture() as capture:
                wp.launch(kernel, len(out), [tree.id, *given, theirs])
            peers.append(partial(wp.capture_launch, capture.graph))
        agree(out.numpy(), theirs.numpy(), label, share)
        yield label, ours, list(peers)


def against_libigl(bench: Bench, host: Any, faces: Any, asked: MeshQueries) -> Cases:
    """Both sides build their trees, in `float64`. libigl's sign is from an approximate winding number."""
    import igl

    mesh = host.astype(float), faces.astype(np.int64)
    for label, points in (("near", asked.near.astype(float)), ("box", asked.box.astype(float))):
        ours: Any = partial(lambda points: bl.Surface(*mesh).closest(points), points)
        theirs = partial(igl.point_mesh_squared_distance, points, *mesh)
        agree(ours().distances.numpy(), np.sqrt(theirs()[0]), label, 1)
        yield f"Closest, {label}", ours, [theirs]
        ours = partial(lambda points: bl.Surface(*mesh).signed_distance(points), points)
        theirs = partial(igl.signed_distance, points, *mesh, igl.SIGNED_DISTANCE_TYPE_FAST_WINDING_NUMBER)
        agree(np.sign(ours().numpy()), np.sign(theirs()[0]), label, 0.9)
        yield f"Signed distance, {label}", ours, [theirs]


def run(device: str) -> None:
    peer, cases, count = (
        ("libigl", against_libigl, 100_000) if device == "cpu" else ("Warp", against_warp, 1_000_000)
    )
    bench = Bench(device, 1)
    times: dict[str, list[tuple[float, float]]] = {}
    for start, _, faces in map(scene, SCENES):
        host = scaled(start, 512)
        for label, ours, peers in cases(bench, host, faces, mesh_queries(host, faces, count)):
            times.setdefault(label, []).append((bench.time_ms(ours), min(map(bench.time_ms, peers))))
    print(
        f"\n| {count:,} queries, ms: ours / {peer} | {' | '.join(SCENES)} | Geometric mean |\n|---|---|---|---|"
    )
    for label, pairs in times.items():
        cells = " | ".join(
            f"{figure(ours)} / {figure(theirs)} = {theirs / ours:.1f}x" for ours, theirs in pairs
        )
        print(
            f"| {label} | {cells} | **{statistics.geometric_mean(b / a for a, b in pairs):.1f}x** |",
            flush=True,
        )
