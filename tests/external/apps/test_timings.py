"""Prints the times of an export and of a schema sync beside PostgreSQL's. Run it with -s."""

import re
import statistics
import subprocess
import time
from pathlib import Path

from drivers import jdbc
from orthant_bench.postgres import Database

ROWS, TABLES, ROUNDS = 10_000_000, 1000, 3

EXPORTED = f"""CREATE TABLE exported AS
SELECT n AS id, DATE '2026-01-01' + n % 365 AS day, 'store ' || n % 20000 AS store,
  (n % 100000 / 100.0)::numeric(12,2) AS amount, n / 7::float8 AS rate
FROM generate_series(1, {ROWS}) n"""


def resident_mib(database: Database) -> int:
    assert database.process
    status = Path(f"/proc/{database.process}/status").read_text()
    return int(re.findall(r"RssAnon:\s*(\d+) kB", status)[0]) >> 10


def export(database: Database, sql: str) -> tuple[float, int]:
    """The seconds that psql takes, and the most memory that Orthant has meanwhile."""
    start, memory = time.perf_counter(), 0
    with subprocess.Popen(
        ["psql", database.url, "-o", "/dev/null", "-c", sql], stdout=subprocess.DEVNULL
    ) as psql:
        while psql.poll() is None:
            memory = max(memory, resident_mib(database) if database.process else 0)
            time.sleep(0.02)
    assert psql.returncode == 0
    return time.perf_counter() - start, memory


def test_export(orthant: Database, postgres: Database) -> None:
    for database in (orthant, postgres):
        with database.connect() as connection:
            connection.execute(EXPORTED.encode())
    for form in ["csv", "binary"]:
        for name, database in [("PostgreSQL", postgres), ("Orthant", orthant)]:
            runs = [
                export(database, f"COPY exported TO STDOUT (FORMAT {form})") for _ in range(ROUNDS)
            ]
            seconds, memory = statistics.median(runs)
            print(f"{name}, {form}: {seconds:.2f} s" + (f", {memory} MiB" if memory else ""))


def test_sync(orthant: Database, postgres: Database) -> None:
    found = []
    for name, database, trusted in [
        ("PostgreSQL", postgres, ""),
        ("Orthant", orthant, "NOT ENFORCED"),
    ]:
        columns = f"id int PRIMARY KEY {trusted}, " + ", ".join(f"c{at} text" for at in range(9))
        with database.connect() as connection:
            for table in range(TABLES):
                connection.execute(f"CREATE TABLE t{table} ({columns})".encode())
        count, listing, keys = jdbc(database, "sync")[0].split()
        print(f"{name}: tables and columns {float(listing):.2f} s, keys {float(keys):.2f} s")
        found.append(count)
    assert found[0] == found[1]
