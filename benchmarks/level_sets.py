"""Meshes to level sets and back, against OpenVDB on the CPU and Warp's marching cubes on a GPU."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import openvdb_peer
import warp as wp
import warp.geometry
from calls.rows import Bench
from harness import Table
from timing import check
from workloads import scaled, scene

import broadleaf as bl

OPENVDB = """
def best_ms(work):
    times = []
    for _ in range(5):
        start, kept = time.perf_counter(), work()
        times.append(time.perf_counter() - start)
    return 1000 * float(np.median(times)), kept

building, grid = best_ms(lambda: vdb.FloatGrid.createLevelSetFromPolygons(vertices, faces, transform=vdb.createLinearTransform(1.0)))
values = grid.getConstAccessor()
result = building, best_ms(grid.convertToQuads)[0], np.array([values.getValue(voxel) for voxel in voxels])
"""


def sphere() -> tuple[Any, Any]:
    """An octahedron whose faces are quartered four times: 2,048 of them."""
    corners = np.array(
        [np.diag(signs)[:: int(np.prod(signs))] for signs in np.indices((2, 2, 2)).reshape(3, -1).T * 2.0 - 1]
    )
    for _ in range(4):
        a, b, c = corners.swapaxes(0, 1)
        ab, bc, ca = (
            middle / np.linalg.norm(middle, axis=1, keepdims=True) for middle in (a + b, b + c, c + a)
        )
        corners = np.concatenate(
            [np.stack(face, 1) for face in ((a, ab, ca), (ab, b, bc), (ca, bc, c), (ab, bc, ca))]
        )
    vertices, places = np.unique(corners.reshape(-1, 3), axis=0, return_inverse=True)
    return vertices, places.reshape(-1, 3)


def meshes(across: int) -> Iterator[tuple[Any, Any]]:
    for vertices, faces in sphere(), scene("armadillo-rollers")[::2], scene("cloth-ball")[::2]:
        yield scaled(vertices, across), faces


def against_openvdb(bench: Bench, table: Table, vertices: Any, faces: Any) -> None:
    """Each side starts from arrays on the host, and ends with them."""
    solid = bl.LevelSet.from_mesh(vertices, faces, 1)
    voxels = solid.volume.voxels().numpy()[solid.volume.active().numpy()][::17]
    building, meshing, values = openvdb_peer.run(
        OPENVDB, vertices=vertices, faces=faces.astype("u4"), voxels=voxels.tolist()
    )
    agreeing = np.mean(np.abs(np.abs(solid.volume.lookup(voxels).numpy()) - np.abs(values)) < 0.01)
    check(agreeing > 0.5, "the distances")
    table.add(
        "Mesh to level set", bench.time_ms(partial(bl.LevelSet.from_mesh, vertices, faces, 1)), building
    )
    table.add("Level set to mesh", bench.time_ms(solid.to_mesh), meshing)
    table.add("Distances within 0.01 voxels, %", 100 * agreeing)


def against_warp(bench: Bench, table: Table, host: Any, faces: Any) -> None:
    """Warp gets a dense array, or just the cells that the surface crosses, ready made. Both sides allocate their meshes."""
    vertices = bench.array(host)
    solid = bl.LevelSet.from_mesh(vertices, faces, 1, rebuildable=True)
    table.add("Mesh to level set, replay", bench.time_ms(bench.captured(partial(solid.rebuild, vertices))))
    table.add("The same from nothing", bench.time_ms(partial(bl.LevelSet.from_mesh, vertices, faces, 1)))
    table.add("Active voxels, millions", solid.volume.active_voxel_count() / 1e6)
    low, high = np.array(solid.volume.bounding_box())
    dense = wp.from_dlpack(solid.volume.read_dense(low.tolist(), (high - low + 1).tolist()))
    cells = solid.volume.voxels().numpy()[solid.volume.active().numpy()]
    offsets = np.indices((2, 2, 2), np.int32).reshape(3, -1).T[:, ::-1]
    corners = np.stack(
        [solid.volume.lookup(cells + offset).numpy() for offset in offsets[[0, 1, 3, 2, 4, 5, 7, 6]]], 1
    )
    is_crossed = (corners.min(1) < 0) & (corners.max(1) >= 0)
    ways: list[Any] = [
        partial(warp.geometry.IsoSurfaceMarchingCubes.extract, dense),
        partial(
            warp.geometry.sparse_marching_cubes_from_cells,
            wp.array(cells[is_crossed], dtype=wp.vec3i),
            wp.array(corners[is_crossed]),
        ),
    ]
    mesh = bl.Isosurface(solid)
    check(all(abs(len(way()[0]) / len(mesh.arrays().vertices) - 1) < 0.01 for way in ways), "the vertices")
    table.add(
        "Level set to mesh", bench.time_ms(partial(bl.Isosurface, solid)), min(map(bench.time_ms, ways))
    )
    table.add("The same as a replay", bench.time_ms(bench.captured(mesh.rebuild)))
    table.add("Triangles, millions", len(mesh.arrays().faces) / 1e6)


def run(device: str) -> None:
    peer, compare, across = (
        ("OpenVDB", against_openvdb, 256) if device == "cpu" else ("Warp", against_warp, 512)
    )
    table = Table(f"{across} across, ms: ours / {peer}", ["sphere", "armadillo-rollers", "cloth-ball"])
    for vertices, faces in meshes(across):
        compare(Bench(device, 1), table, vertices, faces)
    table.print()
