"""The Star Schema Benchmark: building its cube, and its 13 queries."""

import statistics

from . import orthant, report, ssb_literals, summaries
from .client import Client
from .measure import Series, measure
from .peers import open_clickhouse, open_duckdb, open_postgres
from .server import Server
from .setup import BenchmarkError, Data, Setup
from .ssb_cuboids import build_with_duckdb
from .targets import Ratio
from .workload import templates

SORT_KEYS = {
    "lineorder": "lo_orderdate, lo_orderkey",
    "customer": "c_custkey",
    "supplier": "s_suppkey",
    "part": "p_partkey",
    "dates": "d_datekey",
}


def run(setup: Setup, scale: float, *, build: bool, queries: bool) -> list[Ratio]:
    data, ratios = setup.data("ssb", scale), []
    with orthant.serve(setup, data, "ssb-cube") as server:
        ours = orthant.build(server, "ssb")
        report.heading(f"Star Schema Benchmark, scale {scale:g}")
        if build:
            ratios.append(compare_builds(ours, build_with_duckdb(data, setup.cache)))
        else:
            report.builds([ours])
        if queries:
            ratios += compare_queries(server, data, setup.rounds)
    return ratios


def compare_builds(ours: orthant.Build, theirs: orthant.Build) -> Ratio:
    if ours.cuboid_rows != theirs.cuboid_rows:
        raise BenchmarkError(
            f"Orthant's cuboids have {ours.cuboid_rows} rows, and DuckDB's {theirs.cuboid_rows}"
        )
    report.builds([ours, theirs])
    return Ratio("SSB cube build", "DuckDB", theirs.seconds / ours.seconds, 4)


def compare_queries(server: Server, data: Data, rounds: int) -> list[Ratio]:
    workload = templates("ssb-queries", ssb_literals.draw)
    timed, restarted = orthant.query(server, workload, rounds)
    with open_duckdb(data, SORT_KEYS) as engine:
        duckdb = measure("DuckDB", engine, workload, rounds)
    for series in [*timed, restarted]:
        series.check(duckdb)
    with open_clickhouse(data, SORT_KEYS) as engine:
        clickhouse = measure("ClickHouse", engine, workload, rounds)
    clickhouse.check(duckdb)
    report.paragraph("With the peers on the raw tables:")
    report.queries(timed, [duckdb, clickhouse], mean=True)

    summed, peers = summaries.of_ssb(data, workload), []
    with open_postgres(summed.data, summed.keys) as (_, client):
        peers.append(measure("PostgreSQL", client.simple, summed.templates, rounds))
        peers.append(measure("PostgreSQL, prepared", client.prepared, summed.templates, rounds))
        floors = {"PostgreSQL": round_trip(client), "Orthant": round_trip(server.connect())}
    for name, opened in [("DuckDB", open_duckdb), ("ClickHouse", open_clickhouse)]:
        with opened(summed.data, summed.keys) as engine:
            peers.append(measure(name, engine, summed.templates, rounds))
    for series in peers:
        series.check(duckdb)
    report.paragraph("With the peers on a summary table for each query:")
    report.queries(timed, peers, mean=True)
    trips = " and ".join(f"{time * 1000:.3f} ms to {name}" for name, time in floors.items())
    report.paragraph(f"A round trip with an empty statement takes {trips}.")
    plain = min([peers[0], *peers[2:]], key=Series.mean)
    fastest = min(peers, key=Series.mean)
    return [
        Ratio(f"SSB queries, {mode}", f"{peer.name} on summaries", peer.mean() / own.mean(), 2)
        for mode, peer, own in [("simple", plain, timed[0]), ("prepared", fastest, timed[1])]
    ]


def round_trip(client: Client) -> float:
    """What no server can save, however fast its answer."""
    return statistics.median(client.seconds(";") for _ in range(2000))
