"""Queries that find nothing ready: a new shape, a restart, a small cache and a crowded catalog."""

import itertools
import random
import re
import time
from dataclasses import replace

from datafusion import SessionContext

from . import orthant, report, shop_literals, ssb_literals
from .client import Client
from .measure import Answer, Engine, Series, measure
from .server import Server
from .setup import Data, Setup, progress
from .workload import Literals, Query, Template, templates

SMALL_CACHE = "16MiB"
WIDE_COLUMNS, WIDE_ROWS, CUBES = 300, 100_000, 500

SHAPES = itertools.count()


def run(setup: Setup, scale: float) -> None:
    report.heading("Cold paths")
    ssb, shop = setup.data("ssb", scale), setup.data("shop", scale / 10)
    first_queries(setup, ssb, "ssb-cube", templates("ssb-queries", ssb_literals.draw))
    first_queries(setup, shop, "shop-cube", templates("shop-queries", shop_literals.draw))
    crowded_catalog(setup, max(2, int(CUBES * min(scale / 10, 1))))


def first_queries(setup: Setup, data: Data, cubes: str, workload: list[Template]) -> None:
    with orthant.serve(setup, data, cubes) as server:
        orthant.build_all(server)
        orthant.fill_cache(server, workload)
        client, rounds = server.connect(), setup.rounds
        client.run("SET orthant.routing = required")
        warm = measure("Warm", client.simple, workload, rounds)
        new = measure("New shape", new_shapes(client), workload, rounds)
        restarted = after_restarts(server, workload)
        client = server.restart("--cache-size", SMALL_CACHE)
        small = measure(f"Cache of {SMALL_CACHE}", in_turn(client, workload), workload, rounds)
        client.run("SET orthant.routing = off")
        raw = measure("Routing off", client.simple, workload, 1)
    new.check(warm)
    small.check(warm)
    restarted.check(raw)
    planning = measure("DataFusion's planning", plan_with_datafusion(data), workload, rounds)
    report.times([warm, new, planning, restarted, small, raw])


def new_shapes(client: Client) -> Engine:
    """Each query gives its first column a name that none had before."""

    def execute(query: Query) -> Answer:
        text = re.sub(r"( as \w+)?(,|\nfrom)", rf" as n{next(SHAPES)}\2", query.text, count=1)
        return client.simple(replace(query, text=text))

    return execute


def in_turn(client: Client, workload: list[Template]) -> Engine:
    """Another query of the workload runs before each timed one, and competes for the cache."""
    others = (next(each) for each in itertools.cycle([t.queries("other") for t in workload]))

    def execute(query: Query) -> Answer:
        client.simple(next(others))
        return client.simple(query)

    return execute


def after_restarts(server: Server, workload: list[Template]) -> Series:
    """Each query is the first of its own process. The files stay in the system's cache."""
    progress("Timing first queries")
    answers = {t.name: [server.restart().simple(t.timed_queries(1)[0])] for t in workload}
    return Series("After a restart", answers)


def plan_with_datafusion(data: Data) -> Engine:
    """Stock DataFusion, from text to a physical plan on the raw tables, which it does not run."""
    context = SessionContext()
    for name, file in data.tables.items():
        context.register_parquet(name, file)

    def execute(query: Query) -> Answer:
        start = time.perf_counter()
        context.sql(query.text).execution_plan()
        return Answer(query, time.perf_counter() - start, [])

    return execute


def crowded_catalog(setup: Setup, cubes: int) -> None:
    """All the cubes are on one table, so the router must consider each."""

    def draw(generator: random.Random) -> Literals:
        return {"value": generator.randrange(10)}

    sql = "select c1, sum(c2) from facts where c0 = {value} group by c1 order by c1"
    workload, rows = [Template("one", sql, draw)], []
    for columns, count in [(3, 1), (WIDE_COLUMNS, 1), (WIDE_COLUMNS, cubes)]:
        progress(f"Defining {count} cubes on {columns} columns")
        with orthant.serve_empty(setup, setup.cache) as server:
            client = server.connect()
            cells = ", ".join(f"n % {10 + at} AS c{at}" for at in range(columns))
            client.run(
                f"CREATE TABLE facts AS SELECT {cells} FROM generate_series(1, {WIDE_ROWS}) n"
            )
            seconds = 0.0
            for at in range(count):
                pair = f"c{at % columns}, c{(at + 1 + at // columns) % columns}"
                cube = f"CREATE CUBE k{at} FROM facts DIMENSIONS ({pair}) MEASURES (sum(c2))"
                seconds += client.seconds(cube) + client.seconds(f"BUILD CUBE k{at}")
            client.run("SET orthant.routing = required")
            warm = measure("Warm", client.simple, workload, setup.rounds)
            new = measure("New shape", new_shapes(client), workload, setup.rounds)
            times = [
                seconds / count,
                warm.mean(),
                new.mean(),
                after_restarts(server, workload).mean(),
            ]
            rows.append([f"{columns}", f"{count}", *(f"{time * 1000:.3f}" for time in times)])
    times_header = ["Create and build one", "Warm", "New shape", "After a restart"]
    report.table(["Columns", "Cubes", *(f"{name}, ms" for name in times_header)], rows)
