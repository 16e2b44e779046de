"""The shop: building its cubes, and three reports with one client."""

from . import orthant, report
from .measure import measure
from .peers import open_duckdb
from .setup import Setup
from .shop_literals import draw
from .workload import templates

SORT_KEYS = {"events": "store_id, day"}


def run(setup: Setup, scale: float) -> None:
    data = setup.data("shop", scale)
    workload = templates("shop-queries", draw)
    with orthant.serve(setup, data, "shop-cube") as server:
        builds = orthant.build_all(server)
        report.heading(f"Shop, scale {scale:g}")
        report.builds(builds)
        timed, restarted = orthant.query(server, workload, setup.rounds)
    with open_duckdb(data, SORT_KEYS) as engine:
        duckdb = measure("DuckDB", engine, workload, setup.rounds)
    for series in [*timed, restarted]:
        series.check(duckdb)
    report.queries(timed, [duckdb], mean=False)
