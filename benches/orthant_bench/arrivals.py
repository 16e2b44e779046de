"""Data that keeps arriving: three years built a day at a time, and one-row inserts."""

import random
import statistics
import time
from datetime import date, timedelta

from . import orthant, report
from .client import Client
from .measure import Answer, Series, measure
from .setup import BenchmarkError, Setup, progress
from .workload import Literals, templates

DAYS, DAY_ROWS, INSERTS = 1096, 20_000, 10_000
STORES, PRODUCTS, BUYERS = 200, 50, 1_000_000
FIRST_DAY = date(2024, 1, 1)
TIMED_DAYS = 31
MERGE_SECONDS = 300

STORES_TABLE = f"""CREATE TABLE stores AS
SELECT n AS id, 'region ' || n % 12 AS region FROM generate_series(0, {STORES - 1}) n"""
COLUMNS = "(day date, store_id int, product int, buyer int, amount numeric(10,2))"


def draw(generator: random.Random) -> Literals:
    return {"store": generator.randrange(STORES), "product": generator.randrange(PRODUCTS)}


def cube(name: str, table: str) -> str:
    return f"""CREATE CUBE {name} FROM {table} JOIN stores ON store_id = id
    DIMENSIONS (store_id, product, day, region) MEASURES (sum(amount), count(DISTINCT buyer))
    AGGREGATION GROUP (INCLUDES (store_id, product, day, region) MAX DIMENSIONS 2)
    SEGMENT BY day WITH (base_cuboid = false)"""


def sales(day: date, first: int, count: int) -> str:
    """A query for `count` sales of one day, scattered by their numbers from `first` on."""
    return f"""SELECT DATE '{day}', h % {STORES}, h / 997 % {PRODUCTS}, h / 31 % {BUYERS},
    h % 9973 / 100.0 FROM (SELECT n::int8 * n % 2147483647 * 48271 % 2147483647 AS h
    FROM generate_series({first + 100_000}, {first + 100_000 + count - 1}) n) hashed"""


def run(setup: Setup, scale: float) -> None:
    rows = max(1, int(DAY_ROWS * scale))
    report.heading(f"Arriving data, {rows:,} rows a day")
    with orthant.serve_empty(setup, setup.cache) as server:
        client = server.connect()
        client.run(f"{STORES_TABLE}; CREATE TABLE sales {COLUMNS}; {cube('daily', 'sales')}")
        add_days(client, rows)
        compare_with_one_build(client, setup.rounds)
    one_row_inserts(setup, rows, max(1, int(INSERTS * min(scale, 1))))


def add_days(client: Client, rows: int) -> None:
    """Each of the last days is also built by itself, in a table and a cube of its own."""
    progress(f"Loading and building {DAYS} days")
    added, alone = [], []
    for number in range(DAYS):
        day = FIRST_DAY + timedelta(number)
        query = sales(day, number * rows, rows)
        segment = f"SEGMENT FROM '{day}' TO '{day + timedelta(1)}'"
        client.run(f"INSERT INTO sales {query}")
        added.append(client.seconds(f"BUILD CUBE daily {segment}"))
        if number >= DAYS - TIMED_DAYS:
            client.run(f"CREATE TABLE one {COLUMNS}; INSERT INTO one {query}; {cube('one', 'one')}")
            alone.append(client.seconds(f"BUILD CUBE one {segment}"))
            client.run("DROP TABLE one CASCADE")
    last, single = statistics.median(added[-TIMED_DAYS:]), statistics.median(alone)
    report.table(
        ["Build", "Alone, ms", "Added to three years, ms", "Ratio"],
        [["One day", f"{single * 1000:.1f}", f"{last * 1000:.1f}", f"{last / single:.2f}"]],
    )


def compare_with_one_build(client: Client, rounds: int) -> None:
    deadline = time.monotonic() + MERGE_SECONDS
    while client.run("SELECT count(*) FROM orthant.segments") != [("36",)]:
        if time.monotonic() > deadline:
            raise BenchmarkError("the days were not merged into months")
        time.sleep(0.2)
    workload = templates("arrivals-queries", draw)
    client.run("SET orthant.routing = required")
    daily = measure("Built day by day", client.simple, workload, rounds)
    client.run(f"DROP CUBE daily; {cube('whole', 'sales')}")
    client.run("BUILD CUBE whole")
    time.sleep(3)
    compare(measure("Built at once", client.simple, workload, rounds), daily)


def one_row_inserts(setup: Setup, rows: int, inserts: int) -> None:
    """The queries start as the last insert returns, and nothing is done by hand between."""
    workload, found = templates("arrivals-queries", draw), []
    for batch in [inserts, 1]:
        with orthant.serve_empty(setup, setup.cache) as server:
            client = server.connect()
            client.run(f"{STORES_TABLE}; CREATE TABLE sales {COLUMNS}; {cube('sales', 'sales')}")
            client.run(f"INSERT INTO sales {sales(FIRST_DAY, 0, 50 * rows)}")
            client.run("BUILD CUBE sales")
            values = [
                "('{}', {}, {}, {}, {})".format(*row)
                for row in client.run(sales(FIRST_DAY + timedelta(1), 50 * rows, inserts))
            ]
            name = f"{inserts:,} inserts" if batch == 1 else "One insert"
            progress(name)
            seconds = sum(
                client.seconds(f"INSERT INTO sales VALUES {', '.join(values[at : at + batch])}")
                for at in range(0, inserts, batch)
            )
            answers: dict[str, list[Answer]] = {}
            for route, first in [
                ("hybrid", "SET orthant.routing = auto"),
                ("raw", "SET orthant.routing = off"),
                ("cube", "SET orthant.routing = auto; BUILD CUBE sales"),
            ]:
                client.run(first)
                timed = measure(f"{name}, {route}", client.simple, workload, setup.rounds)
                answers |= {f"{query}, {route}": got for query, got in timed.answers.items()}
            found.append(Series(name, answers))
    report.paragraph(f"A one-row insert took {seconds / inserts * 1000:.2f} ms.")
    compare(*found)


def compare(reference: Series, other: Series) -> None:
    other.check(reference)
    pairs = zip(reference.medians().items(), other.medians().values(), strict=True)
    rows = [[name, f"{a * 1000:.3f}", f"{b * 1000:.3f}", f"{b / a:.2f}"] for (name, a), b in pairs]
    report.table(["Query", f"{reference.name}, ms", f"{other.name}, ms", "Ratio"], rows)
