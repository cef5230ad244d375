"""The same work in Warp, or for nearest neighbours in a k-d tree. Each function checks our answer against the peer's."""
# mypy: ignore-errors
# Warp reads its kernels' annotations as its own types.

import itertools

import numpy as np
import warp as wp
from harness import captured
from timing import check
from warp_neighbors import Neighbors

wp.set_module_options({"enable_backward": False})

Floats, Vectors, Integers = wp.array(dtype=float), wp.array(dtype=wp.vec3), wp.array(dtype=int)


def shared(array):
    return wp.from_dlpack(
        array, dtype=wp.vec3 if array.shape[1:] == (3,) and array.dtype == np.float32 else None
    )


def launched(kernel, volume, points, *inputs, expected=None, clears=False):
    """A kernel over the points. Its last argument is its result, which is to be `expected`."""
    alias, arrays = volume.to_warp(), [shared(array) for array in (points, *inputs)]
    if expected is not None:
        arrays.append(wp.zeros_like(shared(expected)))

    def work():
        if clears:
            arrays[-1].zero_()
        wp.launch(kernel, len(points), [alias.id, *arrays])

    work()
    if expected is not None:
        # A point between two voxels is rounded the other way.
        check(
            np.isclose(arrays[-1].numpy(), expected.numpy(), rtol=1e-3, atol=1e-3).mean() > 0.999, kernel.key
        )
    replay = captured(work)
    return [lambda: (replay(), work)]


@wp.func
def voxel_of(volume: wp.uint64, point: wp.vec3):
    index = wp.volume_world_to_index(volume, point) + wp.vec3(0.5)
    return wp.vec3i(int(wp.floor(index[0])), int(wp.floor(index[1])), int(wp.floor(index[2])))


@wp.kernel
def sample_grid(volume: wp.uint64, points: Vectors, found: Floats):
    index = wp.volume_world_to_index(volume, points[wp.tid()])
    found[wp.tid()] = wp.volume_sample_f(volume, index, wp.Volume.LINEAR)


@wp.kernel
def sample_vector_grid(volume: wp.uint64, points: Vectors, found: Vectors):
    index = wp.volume_world_to_index(volume, points[wp.tid()])
    found[wp.tid()] = wp.volume_sample_v(volume, index, wp.Volume.LINEAR)


@wp.kernel
def sample_gradient(volume: wp.uint64, points: Vectors, samples: Floats, found: Vectors):
    index, gradient = wp.volume_world_to_index(volume, points[wp.tid()]), wp.vec3()
    samples[wp.tid()] = wp.volume_sample_grad_f(volume, index, wp.Volume.LINEAR, gradient)
    found[wp.tid()] = gradient


@wp.kernel
def sample_index(volume: wp.uint64, points: Vectors, channel: Floats, found: Floats):
    index = wp.volume_world_to_index(volume, points[wp.tid()])
    found[wp.tid()] = wp.volume_sample_index(volume, index, wp.Volume.LINEAR, channel, 0.0)


@wp.kernel
def splat_index(volume: wp.uint64, points: Vectors, values: Floats, sums: Floats):
    index, value = wp.volume_world_to_index(volume, points[wp.tid()]), values[wp.tid()]
    low = wp.vec3(wp.floor(index[0]), wp.floor(index[1]), wp.floor(index[2]))
    for corner in range(8):
        at = low + wp.vec3(float(corner >> 2), float((corner >> 1) & 1), float(corner & 1))
        voxel = wp.volume_lookup_index(volume, int(at[0]), int(at[1]), int(at[2]))
        sides = wp.vec3(1.0) - wp.abs(index - at)
        if voxel >= 0:
            wp.atomic_add(sums, voxel, sides[0] * sides[1] * sides[2] * value)


@wp.kernel
def look_up(volume: wp.uint64, points: Vectors, found: Floats):
    voxel = voxel_of(volume, points[wp.tid()])
    found[wp.tid()] = wp.volume_lookup_f(volume, voxel[0], voxel[1], voxel[2])


@wp.kernel
def look_up_index(volume: wp.uint64, points: Vectors, found: Integers):
    voxel = voxel_of(volume, points[wp.tid()])
    found[wp.tid()] = wp.volume_lookup_index(volume, voxel[0], voxel[1], voxel[2])


@wp.kernel
def store_value(volume: wp.uint64, points: Vectors, values: Floats):
    voxel = voxel_of(volume, points[wp.tid()])
    wp.volume_store_f(volume, voxel[0], voxel[1], voxel[2], values[wp.tid()])


@wp.kernel
def to_index(volume: wp.uint64, points: Vectors, found: Vectors):
    found[wp.tid()] = wp.volume_world_to_index(volume, points[wp.tid()])


def sample(grid, points, ours):
    return launched(sample_grid, grid, points, expected=ours)


def sample_vectors(grid, points, ours):
    return launched(sample_vector_grid, grid, points, expected=ours)


def sample_with_gradients(grid, points, ours):
    return launched(sample_gradient, grid, points, grid.sample(points), expected=ours)


def sample_channel(volume, points, channel, ours):
    return launched(sample_index, volume, points, channel, expected=ours)


def splat(volume, points, values, ours):
    return launched(splat_index, volume, points, values, expected=ours, clears=True)


def lookup(grid, points, ours):
    return launched(look_up, grid, points, expected=ours)


def index_of(volume, points, ours):
    return launched(look_up_index, volume, points, expected=ours)


def store(grid, points, values):
    return launched(store_value, grid, points, values)


def world_to_index(volume, points, ours):
    return launched(to_index, volume, points, expected=ours)


def voxels(volume, ours):
    alias, found = volume.to_warp(), wp.empty_like(shared(ours))
    check(np.array_equal(alias.get_voxels(found).numpy(), ours.numpy()), "voxels")
    return [lambda: alias.get_voxels(found)]


@wp.kernel
def count_round(grid: wp.uint64, order: wp.uint64, points: Vectors, queries: Vectors, counts: Integers):
    query = wp.hash_grid_point_id(order, wp.tid())
    centre, count = queries[query], int(0)  # noqa: RUF046, UP018
    for other in wp.hash_grid_query(grid, centre, 1.0):
        if wp.length_sq(points[other] - centre) <= 1.0:
            count += 1
    counts[query] = count


def counts(points, at, ours):
    """Other points are put in cell order too, by a grid of their own."""
    own, queries, found = shared(points), shared(points if at is None else at), wp.empty(len(ours), dtype=int)

    def way(side):
        grid, order = wp.HashGrid(side, side, side), wp.HashGrid(side, side, side)
        grid.build(own, 1.0)
        order.build(queries, 1.0)

        def work():
            if at is not None:
                order.build(queries, 1.0)
            wp.launch(count_round, len(queries), [grid.id, order.id, own, queries, found])

        replay = captured(work)
        replay()
        check((found.numpy() - (at is None) == ours.numpy()).mean() > 0.999, "counts")
        return lambda: (replay(), work)

    return [way(side) for side in Neighbors.sides(points.numpy())]


def lists(points, total):
    def way(side):
        peer = Neighbors(shared(points), side, total + 1000)
        peer.build()
        replay = captured(peer.search)
        replay()
        check(abs(peer.counts.numpy().sum() - total) <= 4 + 1e-6 * total, "lists")
        return lambda: (replay(), peer)

    return [way(side) for side in Neighbors.sides(points.numpy())]


def nearest(points, at, ours, period):
    """SciPy's tree on the CPU, and CuPy's on a GPU, with the query alone timed."""
    if points.device == "cpu":
        from scipy.spatial import KDTree

        array, options = np.asarray, {"workers": -1}
    else:
        from cupy import asarray as array
        from cupyx.scipy.spatial import KDTree

        options = {}
    host, queries = (np.asarray(given.numpy(), float) for given in (points, points if at is None else at))
    if period:
        host, queries = host % period, queries % period
    tree, queries, k = KDTree(array(host), boxsize=period), array(queries), 9 if at is None else 8

    def work():
        return tree.query(queries, k, distance_upper_bound=1.0, **options)[1]

    found = np.array(work()[:9999, -8:].tolist())
    check((np.where(found == len(host), -1, found) == ours.numpy()[:9999]).mean() > 0.99, "nearest")
    return [work]


@wp.kernel
def count_boxes(tree: wp.uint64, lower: Vectors, upper: Vectors, counts: Integers):
    search, other, count = wp.bvh_query_aabb(tree, lower[wp.tid()], upper[wp.tid()]), int(0), int(0)  # noqa: RUF046, UP018
    while wp.bvh_query_next(search, other):
        count += 1
    counts[wp.tid()] = count


@wp.kernel
def count_rays(tree: wp.uint64, origins: Vectors, directions: Vectors, counts: Integers):
    search, other, count = wp.bvh_query_ray(tree, origins[wp.tid()], directions[wp.tid()]), int(0), int(0)  # noqa: RUF046, UP018
    while wp.bvh_query_next(search, other):
        count += 1
    counts[wp.tid()] = count


def tree_queries(kind, corners, queries, ours):
    corners, queries = [shared(array) for array in corners], [shared(array) for array in queries]
    kernel, found = count_boxes if kind == "boxes" else count_rays, wp.empty(len(queries[0]), dtype=int)

    def way(constructor, leaf_size):
        tree = wp.Bvh(*corners, constructor=constructor, leaf_size=leaf_size)
        replay = captured(lambda: wp.launch(kernel, len(found), [tree.id, *queries, found]))
        replay()
        check(abs(found.numpy().sum() - ours) <= 4 + 1e-4 * ours, kind)
        return lambda: (replay(), tree)

    constructors = ("sah", "lbvh") if found.device.is_cuda else ("sah",)
    return list(itertools.starmap(way, itertools.product(constructors, (1, 4))))
