"""Draws the front of a dam break beside Martin and Moyce's measurements, for the manual."""

import pathlib

import matplotlib.pyplot as plt
import numpy as np

import broadleaf as bl

# Martin and Moyce 1952, figure 3, as PySPH reads it.
TIMES = np.array([0.832, 1.219, 1.997, 2.547, 3.345, 4.034, 4.418, 5.091])
FRONTS = np.array([1.217, 1.474, 2.292, 2.995, 4.134, 4.944, 5.881, 6.980])
WIDTH, GRAVITY, STEPS = 0.5, 10, 50


def fronts(cells: int) -> list[float]:
    """In widths of the column, which has so many cells across."""
    nodes = np.indices((2 * cells, 4 * cells, 8)).reshape(3, -1).T
    size = WIDTH / cells
    start = (nodes + np.random.default_rng(0).random(nodes.shape)) * size / 2
    fluid = bl.Fluid(start, size, collider=bl.Collider.tank((0, 0, 0), (10 * WIDTH, np.inf, 4 * size)))
    found = [1.0]
    for _ in range(STEPS):
        fluid.advance()
        found.append(float(fluid.positions.numpy()[:, 0].max()) / WIDTH)
    return found


def main() -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "broadleaf"})
    figure, axes = plt.subplots(figsize=(6, 3.6), layout="constrained")
    axes.fill_between(TIMES, 0.95 * FRONTS, 1.25 * FRONTS, color="0.9", label="5% behind to 25% ahead")
    axes.plot(TIMES, FRONTS, "ko", label="Martin and Moyce 1952")
    times = np.arange(STEPS + 1) / 60 * np.sqrt(2 * GRAVITY / WIDTH)
    for cells in (10, 20):
        found = fronts(cells)
        axes.plot(times, found, label=f"Broadleaf, {cells} cells across")
        print(cells, "cells, over the measurements:", (np.interp(TIMES, times, found) / FRONTS).round(2))
    axes.set(xlabel="t √(2g / a)", ylabel="Front / a")
    axes.legend(frameon=False)
    figure.savefig(
        pathlib.Path(__file__).parents[1] / "docs/images/dam-break.svg",
        metadata={"Date": None, "Creator": None},
    )


if __name__ == "__main__":
    main()
