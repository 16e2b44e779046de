"""Prints results as Markdown."""

import os
import re
from importlib.metadata import version
from pathlib import Path

from .measure import Series
from .orthant import Build
from .server import MEMORY_LIMIT
from .setup import Setup

MIB = 1 << 20


def paragraph(text: str) -> None:
    print(text, end="\n\n", flush=True)


def heading(text: str) -> None:
    paragraph(f"## {text}")


def table(header: list[str], rows: list[list[str]]) -> None:
    rule = ["---"] + ["--:"] * (len(header) - 1)
    paragraph("\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows]))


def machine(setup: Setup) -> None:
    models = re.findall(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    processor = models[0] if models else os.uname().machine
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / (1 << 30)
    paragraph(
        f"{len(os.sched_getaffinity(0))} cores of {processor}, {memory:.0f} GiB. "
        f"DuckDB {version('duckdb')} and ClickHouse (chdb-core {version('chdb-core')}) are "
        f"embedded, with no memory limit set. Orthant is over loopback, limited to {MEMORY_LIMIT}. "
        f"PostgreSQL is over loopback too. "
        f"A query's time is the median of {setup.rounds} warm executions with fresh literals."
    )


def builds(results: list[Build]) -> None:
    rows = [
        [
            build.name,
            f"{build.seconds:.1f}",
            str(len(build.cuboid_rows)),
            f"{sum(build.cuboid_rows):,}",
            f"{build.file_bytes / MIB:,.0f}",
            "" if build.peak_memory is None else f"{build.peak_memory / MIB:,.0f}",
        ]
        for build in results
    ]
    table(["Build", "Seconds", "Cuboids", "Rows", "Files, MiB", "Peak RSS, MiB"], rows)


def times(columns: list[Series]) -> None:
    """Each query's median in each series, and their geometric means."""
    medians = [series.medians() for series in columns]
    rows = {name: [column[name] for column in medians] for name in medians[0]}
    rows["**Geometric mean**"] = [series.mean() for series in columns]
    table(
        ["Query", *(f"{series.name}, ms" for series in columns)],
        [[name, *(f"{time * 1000:.3f}" for time in seconds)] for name, seconds in rows.items()],
    )


def queries(ours: list[Series], peers: list[Series], *, mean: bool) -> None:
    """Each row's ratios are to the peer that is fastest in that row."""
    medians = [series.medians() for series in [*peers, *ours]]
    times = {name: [column[name] for column in medians] for name in medians[0]}
    if mean:
        times["**Geometric mean**"] = [series.mean() for series in [*peers, *ours]]
    rows = []
    for name, seconds in times.items():
        best_peer = min(seconds[: len(peers)])
        ratios = [f"{best_peer / time:,.1f}x" for time in seconds[len(peers) :]]
        rows.append([name, *(f"{time * 1000:.3f}" for time in seconds), *ratios])
    header = ["Query", *(f"{series.name}, ms" for series in [*peers, *ours])]
    table(header + [f"{series.name}: speed-up" for series in ours], rows)
