"""Cubes that are recommended from a log of raw queries, beside hand-written ones."""

import time

from . import flights, orthant, report, ssb_literals, tpch
from .measure import measure
from .setup import Data, Setup, progress
from .workload import Template, templates

HEADER = [
    "Workload",
    "Advice, s",
    "Cubes",
    "Shapes on cubes",
    "Raw, ms",
    "Advised, ms",
    "Hand-written, ms",
    "Estimated, MiB",
    "Built, MiB",
    "Of the source",
]


def run(setup: Setup, scale: float) -> None:
    report.heading("The advisor")
    ssb, trips = (
        templates("ssb-queries", ssb_literals.draw),
        templates("flights-queries", flights.draw),
    )
    logged, other = tpch.queries(), tpch.queries(tpch.OTHER_VALUES)
    rows = [
        ["SSB", *follow(setup, setup.data("ssb", scale), ssb, ssb, "ssb-cube")],
        ["TPC-H", *follow(setup, tpch.generate(setup, scale / 10), logged, other, "tpch-cube")],
        ["Flights", *follow(setup, flights.data(setup), trips, trips, None)],
    ]
    report.table(HEADER, rows)


def follow(
    setup: Setup, data: Data, logged: list[Template], later: list[Template], hand: str | None
) -> list[str]:
    """Logs each query once, follows the advice, and times the `later` ones that read a cube."""
    with orthant.serve_tables(setup, data) as server:
        client = server.connect()
        for template in logged:
            client.simple(next(template.queries("log")))
        start = time.perf_counter()
        advice = client.run("RECOMMEND CUBES")
        seconds = time.perf_counter() - start
        for ddl, *_ in advice:
            progress(str(ddl))
            client.run(str(ddl))
        built = sum(build.file_bytes for build in orthant.build_all(server))
        covered = [template for template in later if "cube" in orthant.routes(client, template)]
        advised = measure("Advised", client.simple, covered, setup.rounds)
        routed = measure("Advised, once", client.simple, covered, 1)
        client.run("SET orthant.routing = off")
        raw = measure("Routing off", client.simple, covered, 1)
        routed.check(raw)
    written = ""
    if hand:
        with orthant.serve(setup, data, hand) as server:
            orthant.build_all(server)
            series = measure("Hand-written", server.connect().simple, covered, setup.rounds)
            written = f"{series.mean() * 1000:.3f}"
    estimated = sum(int(size or 0) for *_, size in advice)
    source = sum(file.stat().st_size for file in data.tables.values())
    return [
        f"{seconds:.1f}",
        str(len(advice)),
        f"{len(covered)} of {len(later)}",
        f"{raw.mean() * 1000:.1f}",
        f"{advised.mean() * 1000:.3f}",
        written,
        *(f"{size / report.MIB:,.2f}" for size in (estimated, built)),
        f"{built / source:.0%}",
    ]
