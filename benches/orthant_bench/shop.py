"""The shop: building its cubes, three reports with one client, and two with many."""

from dataclasses import replace

from . import orthant, report, summaries, throughput
from .measure import Series, measure
from .peers import open_bitmaps, open_duckdb, open_postgres
from .server import Server
from .setup import Data, Setup
from .shop_literals import STORES, draw
from .workload import Template, templates

SORT_KEYS = {"events": "store_id, day"}


def run(setup: Setup, scale: float) -> None:
    data = setup.data("shop", scale)
    workload = templates("shop-queries", draw)
    with open_duckdb(data, SORT_KEYS) as engine:
        duckdb = measure("DuckDB", engine, workload, setup.rounds)
    with orthant.serve(setup, data, "shop-cube") as server:
        builds = orthant.build_all(server)
        report.heading(f"Shop, scale {scale:g}")
        report.builds(builds)
        timed, restarted = orthant.query(server, workload, setup.rounds)
        for series in [*timed, restarted]:
            series.check(duckdb)
        report.queries(timed, [duckdb], mean=False)
        compare_visitors(data, workload[-1], timed, setup.rounds)
        compare_throughput(server, data, workload, duckdb)


def compare_visitors(data: Data, visitors: Template, ours: list[Series], rounds: int) -> None:
    sql = visitors.sql.replace("count(distinct user_id)", "groupBitmapMerge(users)")
    with open_bitmaps(data) as engine:
        theirs = measure("ClickHouse on bitmaps", engine, [replace(visitors, sql=sql)], rounds)
    theirs.check(ours[0])
    report.queries(ours, [theirs], mean=False)


def compare_throughput(server: Server, data: Data, workload: list[Template], raw: Series) -> None:
    summed, rows = summaries.of_shop(data, workload), []
    uncached = "-c orthant.result_cache=off"
    with open_postgres(summed.data, summed.keys) as (postgres, client):
        rounds = len(raw.answers[workload[0].name])
        measure("PostgreSQL", client.simple, summed.templates, rounds).check(raw)
        for ours, theirs in zip(workload, summed.templates, strict=False):
            for mode in ["simple", "prepared"]:
                load = throughput.Load(server.url, ours, mode, options=uncached)
                peer, own = throughput.rates([throughput.Load(postgres.url, theirs, mode), load])
                rows.append(
                    [f"{ours.name}, {mode}", f"{peer:,.0f}", f"{own:,.0f}", f"{own / peer:.2f}x"]
                )
    report.table(["Queries a second", "PostgreSQL on summaries", "Orthant", "Speed-up"], rows)
    trend = throughput.Load(server.url, workload[0], "simple", options=uncached)
    biggest, small = throughput.rates([replace(trend, store=f"{n}") for n in [1, STORES // 2]])
    report.paragraph(
        f"The biggest store's trend takes {small / biggest:.2f}x the time of a small one's."
    )
