"""Each kind of statement through each interface, on a small table and a large one."""

import http.client
import json
import socket
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from psycopg import pq

from . import orthant, report
from .client import Client, rows
from .postgres import run_postgres
from .rest import post
from .server import Server
from .setup import BenchmarkError, Setup, progress

SMALL_ROWS, LARGE_ROWS = 1000, 2_000_000
ROUNDS = 5
FILL = """CREATE TABLE t AS SELECT n AS id, n * 7 % 1000 AS store,
date '2026-01-01' + (n::int8 * 365 / {rows})::int AS day, 'buyer ' || n * 13 % 50021 AS buyer,
(n % 9973 / 100.0)::numeric(8,2) AS price FROM generate_series(1, {rows}) n"""
CUBE = """CREATE CUBE {} FROM t DIMENSIONS (day, store) MEASURES (sum(price))
AGGREGATION GROUP (INCLUDES (day, store)) SEGMENT BY day WITH (auto_refresh = 'off')"""
KEYED = "CREATE TABLE u (id int PRIMARY KEY, price numeric(8,2))"
FILLED = f"{KEYED}; INSERT INTO u SELECT id, price FROM t"
COPIED = "CREATE TABLE u AS SELECT * FROM t"
UPSERT = "ON CONFLICT (id) DO UPDATE SET price = excluded.price"


@dataclass(frozen=True)
class Kind:
    name: str
    sql: str
    before: str = ""
    """Run once, after the table `u` has been dropped."""
    undo: str = ""
    """Run after each execution."""
    is_postgres: bool = True


KINDS = [
    Kind("`SET`", "SET timezone = 'UTC'"),
    Kind("One row by its id", "SELECT * FROM t WHERE id = 777"),
    Kind("Covered aggregate", "SELECT day, sum(price) FROM t WHERE store = 7 GROUP BY 1"),
    Kind("Raw aggregate", "SELECT store, count(DISTINCT buyer) FROM t GROUP BY 1"),
    Kind("Top 10", "SELECT * FROM t ORDER BY price DESC, id LIMIT 10"),
    Kind("Self-join", "SELECT count(*) FROM t a JOIN t b ON a.id = b.id + 1 AND a.price > b.price"),
    Kind(
        "Window",
        "SELECT max(s) FROM (SELECT sum(price) OVER (PARTITION BY store ORDER BY id) s FROM t) w",
    ),
    Kind("A tenth of the rows", "SELECT * FROM t WHERE store < 100"),
    Kind("Catalog", "SELECT * FROM information_schema.columns WHERE table_name = 't'"),
    Kind("`EXPLAIN`", "EXPLAIN SELECT buyer, sum(price) FROM t GROUP BY 1"),
    Kind("`CREATE TABLE AS`", COPIED, undo="DROP TABLE u"),
    Kind("`INSERT` of a row", "INSERT INTO u (id) VALUES (0)", COPIED),
    Kind("`INSERT` with a key", "INSERT INTO u SELECT id, price FROM t", KEYED, "TRUNCATE u"),
    Kind("Upsert of a row", f"INSERT INTO u VALUES (777, 1) {UPSERT}", FILLED),
    Kind("Upsert of all", f"INSERT INTO u SELECT id, price FROM t {UPSERT}", FILLED),
    Kind("`UPDATE` of a row", "UPDATE u SET price = price + 1 WHERE id = 777", COPIED),
    Kind("`UPDATE` of all", "UPDATE u SET price = price + 1", COPIED),
    Kind("`DELETE` of a day", "DELETE FROM u WHERE day = (SELECT min(day) FROM u)", COPIED),
    Kind("`ADD COLUMN`", "ALTER TABLE u ADD n int", COPIED, "ALTER TABLE u DROP n"),
    Kind("`CREATE VIEW`", "CREATE VIEW v AS SELECT * FROM t", undo="DROP VIEW v"),
    Kind("`GRANT`", "GRANT SELECT ON u TO PUBLIC", COPIED, "REVOKE SELECT ON u FROM PUBLIC"),
    Kind("`ANALYZE`", "ANALYZE u", COPIED),
    Kind("`CREATE CUBE`", CUBE.format("d"), undo="DROP CUBE d", is_postgres=False),
    Kind("`BUILD CUBE`", "BUILD CUBE c FORCE", is_postgres=False),
    Kind("`RECOMMEND CUBES`", "RECOMMEND CUBES", is_postgres=False),
    Kind("`EXPORT CUBE`", "EXPORT CUBE c TO '{folder}/bundle{number}'", is_postgres=False),
]

Interface = Callable[[str], float]


def through_libpq(client: Client, *, prepared: bool) -> Interface:
    def seconds(sql: str) -> float:
        connection, text = client.connection, sql.encode()
        if prepared:
            rows(connection.prepare(b"", text), sql)
        start = time.perf_counter()
        result = connection.exec_prepared(b"", []) if prepared else connection.exec_(text)
        taken = time.perf_counter() - start
        if result.error_message:
            rows(result, sql)
        return taken

    return seconds


def through_copy(client: Client) -> Interface:
    """A query's rows as CSV."""

    def seconds(sql: str) -> float:
        connection, start = client.connection, time.perf_counter()
        result = connection.exec_(f"COPY ({sql}) TO STDOUT (FORMAT csv)".encode())
        if result.status == pq.ExecStatus.COPY_OUT:
            while connection.get_copy_data(0)[0] > 0:
                pass
            result, *_ = iter(connection.get_result, None)
        taken = time.perf_counter() - start
        rows(result, sql)
        return taken

    return seconds


def through_http(server: Server) -> Interface:
    def seconds(sql: str) -> float:
        with socket.create_connection(("127.0.0.1", server.http_port)) as connection:
            request, response = post(sql=sql), http.client.HTTPResponse(connection)
            start = time.perf_counter()
            connection.sendall(request)
            response.begin()
            body = response.read()
            taken = time.perf_counter() - start
        if response.status != http.HTTPStatus.OK:
            raise BenchmarkError(f"{json.loads(body)}\nin\n{sql}")
        return taken

    return seconds


def medians(client: Client, interfaces: list[Interface], kind: Kind, folder: Path) -> list[float]:
    client.run(f"DROP TABLE IF EXISTS u; {kind.before}")
    times: list[list[float]] = [[] for _ in interfaces]
    for _ in range(ROUNDS):
        for interface, taken in zip(interfaces, times, strict=True):
            taken.append(interface(kind.sql.format(folder=folder, number=time.monotonic_ns())))
            client.run(kind.undo)
    return [statistics.median(taken) for taken in times]


def at_size(setup: Setup, size: int) -> list[list[str]]:
    """For each kind: Orthant's four interfaces, and PostgreSQL's simple one."""
    progress(f"Timing statements on {size:,} rows")
    with orthant.serve_empty(setup, setup.cache) as server, run_postgres() as postgres:
        ours, theirs = server.connect(), Client(postgres.url)
        ours.run("ALTER ROLE admin SET orthant.result_cache = off")
        for statement in [FILL.format(rows=size), CUBE.format("c"), "BUILD CUBE c"]:
            ours.run(statement)
        theirs.run(f"SET client_min_messages = error; {FILL.format(rows=size)}; ANALYZE t")
        ours.run("SET client_min_messages = error")
        interfaces = [through_libpq(ours, prepared=prepared) for prepared in [False, True]]
        interfaces.append(through_http(server))
        copy, peer, table = [through_copy(ours)], [through_libpq(theirs, prepared=False)], []
        for kind in KINDS:
            folder, is_query = server.log.parent, kind.sql.startswith("SELECT")
            times: list[float | None] = [*medians(ours, interfaces, kind, folder)]
            times += medians(ours, copy, kind, folder) if is_query else [None]
            times += medians(theirs, peer, kind, folder) if kind.is_postgres else [None]
            table.append([f"{seconds * 1000:,.2f}" if seconds else "" for seconds in times])
        return table


def run(setup: Setup, scale: float) -> None:
    sizes = [SMALL_ROWS, max(SMALL_ROWS, int(LARGE_ROWS * scale))]
    small, large = (at_size(setup, size) for size in sizes)
    report.heading(f"Statements, in milliseconds, on {sizes[0]:,} and on {sizes[1]:,} rows")
    ways = ["Simple", "Prepared", "HTTP", "`COPY`", "PostgreSQL"]
    lines = [[kind.name, *a, *b] for kind, a, b in zip(KINDS, small, large, strict=True)]
    report.table(["Statement", *ways, *(f"{way}, large" for way in ways)], lines)
