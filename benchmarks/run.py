"""Times Broadleaf and its peers side by side, checks that their answers agree, and prints the tables."""

import argparse
import importlib
import multiprocessing

import warp as wp
from harness import bytes_a_ms

import broadleaf as bl

SUITES = [
    "calls",
    "steps",
    "moving",
    "cliffs",
    "volumes",
    "batches",
    "collision",
    "forces",
    "surfaces",
    "level_sets",
    "learning",
    "neighbors",
    "cells",
    "fluid",
    "files",
    "scaling",
    "overheads",
    "first_calls",
]


def run_suite(suite: str, device: str) -> None:
    wp.config.log_level = wp.LOG_WARNING
    with wp.ScopedDevice(device):
        importlib.import_module(suite).run(device)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)}; default all")
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"unknown suites: {', '.join(unknown)}")
    wp.config.log_level = wp.LOG_WARNING
    device = bl.Stream(arguments.device).device
    info = next(info for info in bl.devices() if info.id == device)
    print(f"{info.name} ({info.processors} processors), Broadleaf {bl.__version__}, Warp {wp.__version__}")
    with wp.ScopedDevice(device):
        print(f"A large copy reads and writes {bytes_a_ms() / 1e6:,.0f} GB/s", flush=True)
    # A process each: the slack that one suite leaves in a memory pool would hide the next one's use of it.
    for suite in arguments.suites or SUITES:
        process = multiprocessing.get_context("spawn").Process(target=run_suite, args=(suite, device))
        process.start()
        process.join()
        if process.exitcode:
            raise SystemExit(f"the suite {suite} failed")


if __name__ == "__main__":
    main()
