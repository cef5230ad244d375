"""Draws the chart of the performance page from the page's own tables."""

import pathlib
import re
import statistics

DOCS = pathlib.Path(__file__).parents[1] / "docs"
# Each bar's name, its row in the page, and its goal.
BARS = [
    ("Volume rebuild", "Voxels, graph replay", 10),
    ("Cell grid rebuild", "Rebuild", None),
    ("BVH build and edge pairs", "Build and edge pairs", 15),
    ("Neighbour build and count", "Build and count", 6),
    ("Fluid step", "Step by default, ms", 10),
    ("Sample of a grid", "Trilinear sample of a float grid", 3),
    ("Sample of a channel", "Trilinear sample of a channel", 3),
    ("Splat", "Splat of a channel", 3),
    ("Box queries", "Box queries", 4),
    ("Ray queries", "Ray queries", 3),
    ("Closest point on a mesh", "Closest, near", 4),
    ("Signed distance", "Signed distance, near", 30),
    ("Rays on a mesh", "Rays, random", 2.5),
    ("Lookup", "`lookup`", None),
]
LEFT, TOP, ROW, UNIT, MOST = 200, 44, 34, 20, 35


def ratios(page: str, row: str) -> list[float]:
    line = next(line for line in page.splitlines() if line.startswith(f"| {row} |"))
    pairs = re.findall(r"([\d.]+) / ([\d.]+) =", line.replace(",", ""))
    return [float(peer) / float(ours) for ours, peer in pairs]


def x_of(ratio: float) -> int:
    return round(LEFT + UNIT * ratio)


def text(x: int, y: int, words: str, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{words}</text>'


def bar(y: int, name: str, workloads: list[float], goal: float | None) -> list[str]:
    mean = statistics.geometric_mean(workloads)
    return [
        text(LEFT - 10, y + 5, name, "end"),
        f'<rect x="{LEFT}" y="{y - 11}" width="{x_of(mean) - LEFT}" height="22" fill="#9bd0a8"/>',
        *(f'<circle cx="{x_of(ratio)}" cy="{y}" r="3.5" fill="#1d5c33"/>' for ratio in workloads),
        *([f'<path d="M{x_of(goal)} {y - 14}v28" stroke="#c0392b" stroke-width="2"/>'] if goal else []),
        text(x_of(max(*workloads, goal or 0)) + 10, y + 5, f"{mean:.1f}x"),
    ]


def main() -> None:
    page, bottom = (DOCS / "performance.md").read_text(encoding="utf-8"), TOP + ROW * len(BARS)
    parts = [
        (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{x_of(MOST) + 30}" height="{bottom + 30}" '
            'font-family="sans-serif" font-size="13">'
        ),
        '<rect width="100%" height="100%" fill="white"/>',
        text(
            20,
            26,
            "Times as fast as Warp. A bar is the geometric mean, a dot a workload, a red line the goal.",
        ),
    ]
    for tick in range(0, MOST + 1, 5):
        parts.append(f'<path d="M{x_of(tick)} {TOP}V{bottom}" stroke="#ddd"/>')
        parts.append(text(x_of(tick), bottom + 18, str(tick), "middle"))
    for index, (name, row, goal) in enumerate(BARS):
        parts += bar(TOP + ROW * index + ROW // 2, name, ratios(page, row), goal)
    (DOCS / "images" / "speed.svg").write_text("\n".join([*parts, "</svg>\n"]), encoding="utf-8")


if __name__ == "__main__":
    main()
