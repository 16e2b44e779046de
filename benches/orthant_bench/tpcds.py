"""TPC-DS's 99 queries with no cube, beside DuckDB on the same Parquet files.

The texts are those of DuckDB's extension. Both engines get the same ones, with ties broken.
"""

import json
import math
import re
import subprocess
import sys
from decimal import Decimal
from itertools import zip_longest
from pathlib import Path

import duckdb

from . import orthant, report
from .client import Client
from .duck import on_parquet, timed
from .measure import Answer, Rows, Series
from .setup import BenchmarkError, Data, Setup, cached, progress
from .workload import Query

EXTENSION = "duckdb-extension-tpcds==2.0.0"
"""It needs another DuckDB than the peer, so it has a folder and a process of its own."""

PRINT_QUERIES = """
import duckdb, glob, json
duckdb.load_extension(*glob.glob("duckdb_extension_tpcds/extensions/*/tpcds.duckdb_extension"))
print(json.dumps(duckdb.sql("FROM tpcds_queries() ORDER BY query_nr").fetchall()))
"""

AS_POSTGRES = """
SET default_null_order = 'postgres';
SET integer_division = true;
CREATE MACRO round(x) AS system.main.round(x::DECIMAL(38, 12)),
    (x, places) AS system.main.round(x::DECIMAL(38, 12), places);
"""
"""DuckDB's quotient of decimals is a float, which would round 23.0 / 40 down to 0.57."""

MOST_ROUNDS = 3
TIMEOUT_SECONDS = 60


def generate(setup: Setup, scale: float) -> Data:
    command = [str(Path(sys.executable).with_name("tpcgen-cli")), "tpcds", "parquet"]
    return Data(
        cached(
            setup.cache / f"tpcds-{scale:g}",
            lambda out: subprocess.check_call([*command, f"-s{scale:g}", f"--output-dir={out}"]),
        )
    )


def published_queries(setup: Setup) -> dict[str, str]:
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    folder = cached(
        setup.cache / EXTENSION.replace("==", "-"),
        lambda out: subprocess.check_call([*install, f"--target={out}", EXTENSION]),
    )
    printed = subprocess.check_output([sys.executable, "-c", PRINT_QUERIES], cwd=folder)
    return {f"Q{number}": sql for number, sql in json.loads(printed)}


def break_ties(sql: str, width: int) -> str:
    """The query sorted last by all of its columns, so that it has only one right answer."""
    sql = sql.rstrip().removesuffix(";")
    body, *limit = re.split(r"(?i)(?=\blimit \d+\s*$)", sql)
    _, *orders = re.split(r"(?i)\border\s+by\b", body)
    is_sorted = orders and orders[-1].count("(") == orders[-1].count(")")
    positions = ", ".join(str(position + 1) for position in range(width))
    return "\n".join([body, f"{',' if is_sorted else 'ORDER BY'} {positions}", *limit])


def first_difference(ours: Rows, theirs: Rows, types: list[str]) -> str | None:
    """DuckDB divides and averages in floats, and everything else must be equal."""

    def same(a: str | None, b: str | None, kind: str) -> bool:
        if a is None or b is None:
            return a == b
        if kind == "DOUBLE":
            return math.isclose(float(a), float(b), rel_tol=1e-12)
        return Decimal(a) == Decimal(b) if kind.startswith("DECIMAL") else a == b

    for a, b in zip_longest(ours, theirs, fillvalue=()):
        if len(a) != len(b) or not all(map(same, a, b, types)):
            return f"Orthant has the row {a} where DuckDB has {b}"
    return None


def compare(
    client: Client, peer: duckdb.DuckDBPyConnection, sql: str, rounds: int
) -> tuple[list[Answer], list[Answer]]:
    """Each engine's checked answers, after one that warms it up."""
    types = [str(kind) for _, kind, *_ in peer.execute(f"DESCRIBE {sql}").fetchall()]
    text = break_ties(sql, len(types))
    query = Query(text, text, [])
    ours, theirs = [], []
    for _ in range(1 + rounds):
        ours.append(client.simple(query))
        theirs.append(timed(peer)(query))
        if difference := first_difference(ours[-1].rows, theirs[-1].rows, types):
            raise BenchmarkError(difference)
    return ours[1:], theirs[1:]


def run(setup: Setup, scale: float) -> None:
    data, queries = generate(setup, scale), published_queries(setup)
    rounds = min(setup.rounds, MOST_ROUNDS)
    report.heading(f"TPC-DS, scale {scale:g}, with no cube")
    ours, theirs, faults = Series("Orthant", {}), Series("DuckDB", {}), []
    with orthant.serve_tables(setup, data) as server, on_parquet(data) as peer:
        peer.execute(AS_POSTGRES)
        client = server.connect()
        client.run(f"SET statement_timeout = '{TIMEOUT_SECONDS}s'")
        progress("Timing Orthant and DuckDB")
        for name, sql in queries.items():
            try:
                ours.answers[name], theirs.answers[name] = compare(client, peer, sql, rounds)
            except BenchmarkError as error:
                faults.append(f"{name}: {str(error).splitlines()[0]}")
    if ours.answers:
        report.queries([ours], [theirs], mean=True)
    if faults:
        raise BenchmarkError("\n".join([f"{len(faults)} of {len(queries)} queries fail", *faults]))
    report.paragraph(
        f"All {len(queries)} answers equal DuckDB's. "
        f"A time is the median of {rounds} warm executions of the same text."
    )
