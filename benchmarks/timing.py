"""Timing. Both sides of a comparison go through the same code here."""

import statistics
import time
from collections.abc import Callable

Work = Callable[[], object]


def timed_ms(work: Work, wait: Work, seconds: float = 0.15) -> float:
    """The median of at least five runs after a warm-up, each timed on the host until `wait` returns."""
    times: list[float] = []
    while len(times) < 7 or (sum(times[2:]) < seconds and len(times) < 1000):
        wait()
        start = time.perf_counter()
        kept = work()
        wait()
        times.append(time.perf_counter() - start)
        del kept
    return 1000 * statistics.median(times[2:])


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def check(agrees: object, what: str) -> None:
    if not agrees:
        raise SystemExit(f"the answers differ: {what}")
