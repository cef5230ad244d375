"""Adaptive grids, against Warp's `fem.AdaptiveNanogrid`. It is a part of the suite `cells`."""

from typing import Any

import numpy as np
import warp as wp
from harness import Table, median_ms
from timing import check
from warp import fem
from workloads import sphere_field

import broadleaf as bl

LEVELS = 5
CORNERS = np.array(list(np.ndindex(2, 2, 2)), np.int32)


def with_our_faces(grid: bl.AdaptiveGrid) -> tuple[bl.AdaptiveGrid, Any]:
    """Warp's build leaves arrays of these."""
    return grid, (grid.cell_coords(), grid.cell_levels(), grid.face_cells(), grid.boundary_faces())


def with_their_faces(grid: Any) -> Any:
    grid.side_count()
    return grid


def sorted_cells(coords: Any, levels: Any) -> Any:
    return np.sort((coords.astype(np.int64) @ [1 << 40, 1 << 22, 1 << 4]) + levels)


def compare_hierarchies(table: Table, ungraded: bl.AdaptiveGrid) -> None:
    coords, levels = ungraded.cell_coords().numpy(), ungraded.cell_levels().numpy()
    voxels = [wp.array(coords[levels == level] >> level, dtype=wp.vec3i) for level in range(LEVELS)]
    our_volumes = [bl.Volume.from_points(level) for level in voxels]
    their_volumes = [wp.Volume.allocate_by_voxels(level, 1.0) for level in voxels]

    def compare(row: str, grading: Any) -> None:
        def ours() -> Any:
            return with_our_faces(bl.AdaptiveGrid.from_hierarchy(our_volumes, grading=grading))

        def theirs() -> Any:
            return with_their_faces(fem.adaptive_nanogrid_from_hierarchy(their_volumes, grading))

        table.compare(row, ours, theirs)
        (grid, tables), peer = ours(), theirs()
        check(grid.counts() == (peer.cell_count(), peer.side_count(), peer.boundary_side_count()), "counts")
        their_cells = sorted_cells(peer.cell_grid.get_voxels().numpy(), peer._cell_level.numpy())
        check(np.array_equal(sorted_cells(tables[0].numpy(), tables[1].numpy()), their_cells), "cells")

    compare("From a hierarchy", None)
    compare("The same, graded by vertex", "vertex")
    corners = wp.array((coords[:, None] + (CORNERS << levels[:, None, None])).reshape(-1, 3), dtype=wp.vec3i)
    table.add(
        "Warp's vertices, which we do not number",
        median_ms(lambda: wp.Volume.allocate_by_voxels(corners, 1.0)),
    )


def compare_fields(table: Table, roots: int) -> bl.AdaptiveGrid:
    """Both read the field 64 times a cell at most."""
    values, low = sphere_field(roots), -(roots // 2)
    voxels = wp.array(np.indices((roots,) * 3).reshape(3, -1).T + low, dtype=wp.vec3i)
    our_coarse, their_coarse = bl.Volume.from_points(voxels), wp.Volume.allocate_by_voxels(voxels, 1.0)
    our_field = bl.Volume.from_dense(values, 0.5, origin=(low - 0.25,) * 3, device=our_coarse.device)
    box = fem.Grid3D(wp.vec3i(2 * roots), wp.vec3(low - 0.5), wp.vec3(low + roots - 0.5))
    their_field = fem.make_polynomial_space(box, degree=0).make_field()
    their_field.dof_values.assign(values.ravel())

    def ours() -> Any:
        return with_our_faces(bl.AdaptiveGrid.from_field(our_coarse, LEVELS, our_field))

    def theirs() -> Any:
        return with_their_faces(fem.adaptive_nanogrid_from_field(their_coarse, LEVELS, their_field))

    grid: bl.AdaptiveGrid = ours()[0]
    table.add("Cells", grid.counts().cells)
    table.add("Faces", grid.counts().faces)
    table.compare("From a field", ours, theirs)
    # Warp's samples are random, and now and then miss a value.
    peer = theirs()
    check(np.allclose(grid.counts()[:2], (peer.cell_count(), peer.side_count()), rtol=0.01), "counts")
    return grid


def run(device: str) -> None:
    # Smaller spheres leave a level empty, which Warp refuses.
    sizes = (6, 8) if device == "cpu" else (8, 20)
    table = Table(
        f"Adaptive grids of {LEVELS} levels with faces, ms: ours / Warp", [f"sphere-{n}" for n in sizes]
    )
    for roots in sizes:
        compare_hierarchies(table, compare_fields(table, roots))
    table.print()
