"""Queries with no cube, beside DuckDB on the same Parquet files."""

from collections.abc import Iterator
from contextlib import contextmanager

from . import orthant, report, ssb_literals
from . import tpch as tpch_workload
from .client import Client
from .duck import on_parquet, timed
from .measure import Engine, measure
from .setup import BenchmarkError, Data, Setup
from .workload import Query, templates

MOST_ROUNDS = 5
FLAGS = ["--memory-limit", "8GiB", "--cache-size", "4GiB"]


@contextmanager
def engines(setup: Setup, data: Data, first: Query) -> Iterator[tuple[Client, Engine]]:
    """Both with nothing cached. An earlier process has run `first`, since a virtual machine takes
    seconds to get memory that it has never used."""
    with orthant.serve_tables(setup, data) as server, on_parquet(data) as peer:
        server.restart(*FLAGS).simple(first)
        client = server.restart(*FLAGS)
        yield client, timed(peer)
        ((held,),) = client.run("SELECT sum(bytes) FROM orthant.cache")
        report.paragraph(f"The cache holds {int(held or 0) / report.MIB:,.0f} MiB.")


def ssb(setup: Setup, scale: float) -> None:
    workload, rounds = templates("ssb-queries", ssb_literals.draw), min(setup.rounds, MOST_ROUNDS)
    report.heading(f"Star Schema Benchmark with no cube, scale {scale:g}")
    first = next(workload[-1].queries("cold"))
    with engines(setup, setup.data("ssb", scale), first) as (client, peer):
        cold = [client.simple(first), peer(first)]
        ours = measure("Orthant", client.simple, workload, rounds)
        theirs = measure("DuckDB", peer, workload, rounds)
    ours.check(theirs)
    report.queries([ours], [theirs], mean=True)
    times = " and ".join(f"{answer.seconds * 1000:,.0f} ms" for answer in cold)
    report.paragraph(f"With an empty cache, {workload[-1].name} takes Orthant and DuckDB {times}.")


def tpch(setup: Setup, scale: float) -> None:
    data, workload = tpch_workload.generate(setup, scale), tpch_workload.queries()
    report.heading(f"TPC-H with no cube, scale {scale:g}")
    with engines(setup, data, next(workload[0].queries("cold"))) as (client, peer):
        ours = measure("Orthant", client.simple, workload, min(setup.rounds, MOST_ROUNDS))
        theirs = measure("DuckDB", peer, workload, min(setup.rounds, MOST_ROUNDS))
    with on_parquet(data) as connection:
        for template in workload:
            expected = connection.execute(template.sql).fetchall()
            if not tpch_workload.agrees(ours.answers[template.name][0].rows, expected):
                raise BenchmarkError(f"Orthant differs from DuckDB in {template.name}")
    report.queries([ours], [theirs], mean=True)
