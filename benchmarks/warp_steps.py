"""Whole steps in Warp."""
# mypy: ignore-errors
# Warp reads its kernels' annotations as its own types.

import numpy as np
import warp as wp
from calls.peers import Floats, Vectors, sample_index, splat_index
from harness import warp_room

wp.set_module_options({"enable_backward": False})

Voxels = wp.array(dtype=wp.vec3i)


@wp.func
def lowest_corner(point: wp.vec3):
    return wp.vec3i(int(wp.floor(point[0])), int(wp.floor(point[1])), int(wp.floor(point[2])))


@wp.kernel
def find_cells(points: Vectors, cells: Voxels):
    cells[wp.tid()] = lowest_corner(points[wp.tid()])


@wp.kernel
def find_corners(cells: Voxels, corners: Voxels):
    corner = wp.tid() & 7
    corners[wp.tid()] = cells[wp.tid() >> 3] + wp.vec3i(corner >> 2, (corner >> 1) & 1, corner & 1)


class Transfer:
    """Rebuilds the eight voxels round each point, splats a channel and samples it.

    Warp builds only the voxels that it is given. With `merges`, the points' cells are first merged by a build of their own.
    """

    def __init__(self, points, values, counts, merges):
        self.points, self.values, self.samples = points, values, wp.empty_like(values)
        self.cells = self.distinct = wp.empty(len(points), dtype=wp.vec3i)
        wp.launch(find_cells, len(points), [points, self.cells])
        self.merged = None
        if merges:
            self.merged = wp.Volume.allocate_by_voxels(self.cells, 1.0, rebuildable=True, **warp_room(counts))
            # In Warp's favour, the list is just as long as the cells are many, which a simulation would not know.
            self.listed = self.merged.get_voxels()
            self.distinct = self.listed[: self.merged.get_active_stats().voxel_count].view(wp.vec3i)
        self.corners = wp.empty(8 * len(self.distinct), dtype=wp.vec3i)
        wp.launch(find_corners, len(self.corners), [self.distinct, self.corners])
        self.volume = wp.Volume.allocate_by_voxels(self.corners, 1.0, rebuildable=True, **warp_room(counts))
        self.channel = wp.empty(2 * counts.voxels, dtype=float)

    def step(self):
        wp.launch(find_cells, len(self.points), [self.points, self.cells])
        if self.merged:
            self.merged.rebuild(self.cells)
            self.merged.get_voxels(self.listed)
        wp.launch(find_corners, len(self.corners), [self.distinct, self.corners])
        self.volume.rebuild(self.corners)
        self.channel.zero_()
        wp.launch(splat_index, len(self.points), [self.volume.id, self.points, self.values, self.channel])
        wp.launch(sample_index, len(self.points), [self.volume.id, self.points, self.channel, self.samples])


@wp.kernel
def sum_densities(grid: wp.uint64, points: Vectors, densities: Floats):
    own = wp.hash_grid_point_id(grid, wp.tid())
    centre, density = points[own], float(0)
    for other in wp.hash_grid_query(grid, centre, 1.0):
        falloff = wp.max(1.0 - wp.length_sq(points[other] - centre), 0.0)
        density += falloff * falloff * falloff
    densities[own] = density


@wp.kernel
def sum_forces(grid: wp.uint64, points: Vectors, velocities: Vectors, densities: Floats, forces: Vectors):
    own = wp.hash_grid_point_id(grid, wp.tid())
    centre, velocity, density, force = points[own], velocities[own], densities[own], wp.vec3()
    for other in wp.hash_grid_query(grid, centre, 1.0):
        offset = points[other] - centre
        squared = wp.length_sq(offset)
        if squared > 0.0 and squared <= 1.0:
            distance = wp.sqrt(squared)
            push = (density + densities[other]) * (1.0 - distance) / distance
            force += (1.0 - distance) / densities[other] * (velocities[other] - velocity - push * offset)
    forces[own] = force


class Sph:
    """The step of `crates/user-kernels/src/sph.rs`, queried in cell order."""

    def __init__(self, points, velocities, side):
        self.points, self.velocities, self.grid = points, velocities, wp.HashGrid(side, side, side)
        self.densities, self.forces = wp.empty(len(points), dtype=float), wp.empty_like(points)

    def step(self):
        self.grid.build(self.points, 1.0)
        count, grid = len(self.points), self.grid.id
        wp.launch(sum_densities, count, [grid, self.points, self.densities])
        wp.launch(sum_forces, count, [grid, self.points, self.velocities, self.densities, self.forces])


@wp.kernel
def turn(centres: wp.array(dtype=wp.vec3), axes: wp.array(dtype=wp.vec3), points: wp.array(dtype=wp.vec3)):
    point = wp.tid()
    rotation = wp.quat_from_axis_angle(wp.normalize(axes[point]), 0.2)
    points[point] = centres[point] + wp.quat_rotate(rotation, points[point] - centres[point])


class Orbits:
    """Points that each go round a small circle of their own, about a tenth of a cell a step."""

    def __init__(self, host):
        offsets, axes = np.random.default_rng().uniform(-0.6, 0.6, (2, *host.shape)).astype(np.float32)
        self.points, self.centres, self.axes = (
            wp.array(rows, dtype=wp.vec3) for rows in (host, host + offsets, axes)
        )

    def move(self):
        wp.launch(turn, len(self.points), [self.centres, self.axes, self.points])
