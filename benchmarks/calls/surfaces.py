"""Queries of triangle meshes."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from workloads import mesh_queries, scaled

import broadleaf as bl

from .rows import Bench, Row

SCENE = "cloth-ball"


def rows(bench: Bench) -> Iterator[Row]:
    start, _, faces = bench.scene(SCENE)
    host = scaled(start, 512)
    asked = mesh_queries(host, faces, bench.count(1_000_000))
    for label, dtype in (("", np.float32), (", float64", np.float64)):
        vertices = bench.array(host, dtype)
        surface, points = bl.Surface(vertices, faces), [bench.array(asked.near, dtype)]
        rays = [bench.array(array, dtype) for array in asked.random]
        for call, launches in (("rebuild", 9), ("refit", 3)):
            yield Row(
                f"Surface.{call}{label}",
                SCENE,
                partial(getattr(surface, call), vertices),
                [vertices, faces],
                launches,
            )
        for call, given, launches in (
            ("closest", points, 8),
            ("signed_distance", points, 9),
            ("contains", points, 8),
            ("winding_number", points, 8),
            ("cast_rays", rays, 1),
            ("occluded", rays, 1),
        ):
            query = partial(getattr(surface, call), *given)
            out = query()
            yield Row(
                call + label,
                SCENE,
                partial(query, out=out),
                [*given, *(out if isinstance(out, tuple) else [out])],
                launches,
            )
    yield Row("Surface", SCENE, partial(bl.Surface, vertices, faces), [vertices, faces], 9, is_direct=True)
