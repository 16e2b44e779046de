"""The shop: building its cubes, three reports with one client, and two with many."""

from dataclasses import replace

from . import orthant, report, summaries
from .client import Client
from .measure import Series, measure
from .peers import open_bitmaps, open_duckdb, open_postgres
from .postgres import Database
from .server import Server
from .setup import Data, Setup
from .shop_literals import LONG_RESULT, STORES, draw
from .targets import Ratio
from .throughput import UNCACHED, Load, rates
from .workload import Template, templates

SORT_KEYS = {"events": "store_id, day"}
CLIENTS, MANY_CLIENTS = 8, 200
TARGETS = {
    "trend, simple": 1,
    "trend, prepared": 0.8,
    "top items, simple": 8,
    "top items, prepared": 8,
}


def run(setup: Setup, scale: float) -> list[Ratio]:
    data = setup.data("shop", scale)
    workload = templates("shop-queries", draw)
    with open_duckdb(data, SORT_KEYS) as engine:
        duckdb = measure("DuckDB", engine, workload, setup.rounds)
    with orthant.serve(setup, data, "shop-cube") as server:
        builds = orthant.build_all(server)
        report.heading(f"Shop, scale {scale:g}")
        report.builds(builds)
        orthant.fill_cache(server, workload)
        timed, restarted = orthant.query(server, workload, setup.rounds)
        orthant.fill_cache(server, workload)
        for series in [*timed, restarted]:
            series.check(duckdb)
        report.queries(timed, [duckdb], mean=False)
        visitors = compare_visitors(data, workload[-1], timed, setup.rounds)
        summed = summaries.of_shop(data, workload)
        with open_postgres(summed.data, summed.keys) as (postgres, client):
            measure("PostgreSQL", client.simple, summed.templates, setup.rounds).check(duckdb)
            pairs = list(zip(workload, summed.templates, strict=False))
            ratios = compare_throughput(server, postgres, pairs)
            compare_long_results(server.connect(), client, min(setup.rounds, 5))
        compare_stores(server, workload[0])
    return [*ratios, visitors]


def compare_visitors(data: Data, visitors: Template, ours: list[Series], rounds: int) -> Ratio:
    sql = visitors.sql.replace("count(distinct user_id)", "groupBitmapMerge(users)")
    with open_bitmaps(data) as engine:
        theirs = measure("ClickHouse on bitmaps", engine, [replace(visitors, sql=sql)], rounds)
    theirs.check(ours[0])
    report.queries(ours, [theirs], mean=False)
    ratio = theirs.mean() / ours[0].medians()[visitors.name]
    return Ratio("Exact visitors", theirs.name, ratio, 4)


def compare_throughput(
    server: Server, postgres: Database, pairs: list[tuple[Template, Template]]
) -> list[Ratio]:
    """Each pair is a report on the raw table and on its summary."""
    rows, ratios = [], []
    for ours, theirs in pairs:
        for mode, clients in [("simple", CLIENTS), ("prepared", CLIENTS), ("simple", MANY_CLIENTS)]:
            load = Load(server.url, ours, mode, clients, options=UNCACHED)
            peer, own = rates([Load(postgres.url, theirs, mode, clients), load])
            name = f"{ours.name}, {mode}"
            rows.append([name, str(clients), f"{peer:,.0f}", f"{own:,.0f}", f"{own / peer:.2f}x"])
            if clients == CLIENTS:
                ratios.append(
                    Ratio(f"Shop {name}", "PostgreSQL on summaries", own / peer, TARGETS[name])
                )
    report.table(["Queries a second", "Clients", "PostgreSQL", "Orthant", "Speed-up"], rows)
    return ratios


def compare_long_results(ours: Client, postgres: Client, rounds: int) -> None:
    def timed(name: str, client: Client, sql: str) -> Series:
        return measure(name, client.simple, [Template("100,000 rows", sql, draw)], rounds)

    own = timed("Orthant", ours, LONG_RESULT)
    peer = timed("PostgreSQL", postgres, LONG_RESULT.replace("from events", "from trend"))
    own.check(peer)
    report.queries([own], [peer], mean=False)


def compare_stores(server: Server, trend: Template) -> None:
    load = Load(server.url, trend, "simple", CLIENTS, options=UNCACHED)
    biggest, small = rates([replace(load, store=f"{n}") for n in [1, STORES // 2]])
    report.paragraph(
        f"The biggest store's trend takes {small / biggest:.2f}x the time of a small one's."
    )
