"""The barrier and friction."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from workloads import sheets

import broadleaf as bl

from .rows import Bench, Row


def rows(bench: Bench) -> Iterator[Row]:
    side = round(128 * bench.scale**0.5) + 1
    start, end, faces = sheets(side)
    row, positions, before = partial(Row, workload=f"sheets-{side}"), bench.array(end), bench.array(start)
    mesh = bl.CollisionMesh(positions, faces=faces)
    yield row("Contact", work=partial(bl.Contact, mesh, 0.66, 1), moved=[positions, faces], is_direct=True)
    for label, style in (", convergent", {"area_weighted": True, "convergent": True}), ("", {}):
        contact = bl.Contact(mesh, 0.66, 1, 0, **style, stream=None)
        terms = 48 * contact.status().collisions
        yield row(
            f"Contact.update{label}",
            work=partial(contact.update, positions),
            moved=[positions, 3 * terms],
            launches=35,
        )
    searcher = bl.Contact(mesh, 0.66, 1)
    yield row(
        "sweep",
        work=partial(searcher.sweep, before, positions),
        moved=[before, positions, terms],
        launches=12,
    )
    yield row(
        "Contact.max_step",
        work=partial(searcher.max_step, before, positions),
        moved=[before, positions, terms],
        launches=17,
    )
    yield row(
        "Contact.update, swept",
        work=partial(searcher.update, positions, swept=True),
        moved=[positions, 3 * terms],
        launches=23,
    )

    friction, number = bl.Friction(contact, 0.3, 1e-3), bench.zeros(1, np.float64)
    yield row("Friction", work=partial(bl.Friction, contact, 0.3, 1e-3), moved=[4 * terms], is_direct=True)
    yield row("lag", work=friction.lag, moved=[4 * terms], launches=8)
    yield row("Friction.update", work=partial(friction.update, positions), moved=[4 * terms], launches=4)
    vector = contact.gradient()
    for potential in contact, friction:
        hessian, blocks = potential.hessian(), potential.hessian_diagonal()
        calls: list[tuple[str, Any, list[Any]]] = [
            ("energy", partial(potential.energy, out=number), [terms // 6]),
            ("gradient", partial(potential.gradient, out=vector), [2 * terms]),
            ("hessian", partial(potential.hessian, out=hessian), [9 * terms, *hessian.arrays()]),
            ("hessian_product", partial(potential.hessian_product, positions, out=vector), [9 * terms]),
            ("hessian_diagonal", partial(potential.hessian_diagonal, out=blocks), [9 * terms]),
        ]
        for call, work, moved in calls:
            yield row(f"{type(potential).__name__}.{call}", work=work, moved=moved, launches=3)
    yield row("min_distance", work=partial(contact.min_distance, out=number), moved=[number])
    yield row(
        "balance_stiffness",
        work=partial(contact.balance_stiffness, positions, 1),
        moved=[2 * terms],
        launches=5,
    )
    yield row("adapt_stiffness", work=contact.adapt_stiffness, moved=[number])
    yield row("set_stiffness", work=partial(contact.set_stiffness, 1), moved=[number], launches=2)
    grouped = bl.Contact(
        bl.CollisionMesh(positions, faces=faces, groups=np.arange(len(end)) // (2 * side**2)), 0.66, 1
    )
    yield row(
        "group_energies",
        work=partial(grouped.group_energies, out=grouped.group_energies()),
        moved=[terms // 3],
        launches=6,
    )
