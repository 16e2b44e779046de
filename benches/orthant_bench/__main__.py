"""The command line of `benches/run`."""

import argparse
import subprocess
import sys
from pathlib import Path

from . import arrivals, loading, report, shapes, shop, ssb, tpch
from .server import build
from .setup import BenchmarkError, Setup

PARTS = ["ssb-build", "ssb-queries", "shop", "tpch", "shapes", "arrivals", "loading"]


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="benches/run",
        description="Runs Orthant beside its peers and prints ratios as Markdown.",
        epilog="Data and peers are kept in $ORTHANT_BENCH_CACHE (~/.cache/orthant/bench).",
    )
    add = parser.add_argument
    add("--scale", type=float, default=10, help="SSB's scale (10); the others are a tenth of it")
    add("--only", choices=PARTS, action="append", help="run this part alone; may be repeated")
    add("--rounds", type=int, default=21, help="timed executions of each query (21)")
    add("--binary", type=Path, help="the server to time, in place of a fresh release build")
    add("--cache", type=Path, required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")

    binary = arguments.binary or build("release")
    setup = Setup(binary.resolve(), arguments.cache.resolve(), arguments.rounds)
    parts = arguments.only or PARTS
    report.machine(setup)
    if "ssb-build" in parts or "ssb-queries" in parts:
        ssb.run(setup, arguments.scale, build="ssb-build" in parts, queries="ssb-queries" in parts)
    if "shop" in parts:
        shop.run(setup, arguments.scale / 10)
    if "tpch" in parts:
        tpch.run(setup, arguments.scale / 10)
    if "shapes" in parts:
        shapes.run(setup, arguments.scale / 10)
    if "arrivals" in parts:
        arrivals.run(setup, arguments.scale / 10)
    if "loading" in parts:
        loading.run(setup, arguments.scale / 10)


if __name__ == "__main__":
    try:
        main()
    except (BenchmarkError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
