"""Every call that launches work, beside its floor and any peer. The rows come out worst first."""

from collections.abc import Iterator
from typing import Any

from timing import figure

from . import cells, collision, fields, forces, learning, level_sets, neighbors, surfaces, volumes
from .rows import Bench, Row

PARTS = [volumes, fields, cells, neighbors, collision, forces, surfaces, level_sets, learning]


def all_rows(bench: Bench) -> Iterator[Row]:
    for part in PARTS:
        yield from part.rows(bench)


def measure(bench: Bench, peers: Any) -> list[tuple[float, str]]:
    """Each row's line of the table, after the number of floors that it takes."""
    times: dict[tuple[str, str], float] = {}
    lines = []
    for row in all_rows(bench):
        ours = times[row.call, row.workload] = bench.time_ms(bench.prepared(row))
        floor, beside, peer = bench.floor_ms(row), "", ""
        if row.beside:
            beside = f"{ours / times[row.beside, row.workload]:.1f} times {row.beside}"
        if ways := row.peer and peers and row.peer(peers):
            best = min(map(bench.time_ms, ways))
            peer = f"{figure(best)} = {best / ours:.1f}x"
        columns = [row.call, row.workload, figure(ours), f"{ours / floor:.1f}", peer, beside]
        lines.append((ours / floor, f"| {' | '.join(columns)} |"))
    return lines


def run(device: str) -> None:
    from . import peers

    lines = measure(Bench(device, scale=1 / 16 if device == "cpu" else 1), peers)
    print("\n| Call | Workload | ms | Floors | Peer, ms | Beside |\n" + "|---" * 6 + "|")
    print(*(line for _, line in sorted(lines, reverse=True)), sep="\n", flush=True)
