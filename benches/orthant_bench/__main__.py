"""The command line of `benches/run`."""

import argparse
import subprocess
import sys
from pathlib import Path

from . import (
    advisor,
    arrivals,
    chart,
    cluster,
    cold,
    lake,
    limits,
    loading,
    planner,
    raw,
    report,
    rest,
    scale,
    shapes,
    sharing,
    shop,
    ssb,
    statements,
    streams,
    targets,
    tpcds,
    tpch,
)
from .server import build
from .setup import BenchmarkError, Setup

PARTS = [
    "ssb-build",
    "ssb-queries",
    "shop",
    "cold",
    "scale",
    "cluster",
    "advisor",
    "planner",
    "tpch",
    "raw-ssb",
    "raw-tpch",
    "tpcds",
    "lake",
    "shapes",
    "arrivals",
    "loading",
    "statements",
    "streams",
    "http",
    "policies",
    "limits",
    "soak",
]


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
    add("--chart", type=Path, help="draw the ratios that have targets in this SVG file")
    add("--cache", type=Path, required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")

    parts = arguments.only or PARTS
    if arguments.chart and not set(parts) & set(PARTS[:3]):
        parser.error(f"--chart needs one of the parts {', '.join(PARTS[:3])}")

    binary = arguments.binary or build("release")
    setup = Setup(binary.resolve(), arguments.cache.resolve(), arguments.rounds)
    report.machine(setup)
    ratios = []
    if "ssb-build" in parts or "ssb-queries" in parts:
        chosen = {"build": "ssb-build" in parts, "queries": "ssb-queries" in parts}
        ratios += ssb.run(setup, arguments.scale, **chosen)
    if "shop" in parts:
        ratios += shop.run(setup, arguments.scale / 10)
    others = {"cold": cold.run, "scale": scale.run, "advisor": advisor.run, "planner": planner.run}
    others |= {"cluster": cluster.run, "raw-ssb": raw.ssb}
    at_a_tenth = {
        "tpch": tpch.run,
        "raw-tpch": raw.tpch,
        "tpcds": tpcds.run,
        "lake": lake.run,
        "shapes": shapes.run,
        "arrivals": arrivals.run,
        "loading": loading.run,
        "statements": statements.run,
        "streams": streams.run,
        "http": rest.run,
        "policies": sharing.policies,
        "limits": limits.run,
        "soak": sharing.soak,
    }
    for name, run in (others | at_a_tenth).items():
        if name in parts:
            run(setup, arguments.scale / (10 if name in at_a_tenth else 1))
    if ratios:
        targets.summarize(ratios)
    if arguments.chart:
        chart.draw(ratios, arguments.chart)


if __name__ == "__main__":
    try:
        main()
    except (BenchmarkError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
