"""Each shape of chart and each kind of measure, on both routes."""

from . import orthant, report, routes
from .setup import BenchmarkError, Setup
from .shop_literals import draw
from .workload import templates


def run(setup: Setup, scale: float) -> None:
    data = setup.data("shop", scale)
    report.heading(f"Shapes and measures, on the shop at scale {scale:g}")
    with orthant.serve(setup, data, "shapes-cube") as server:
        report.builds(orthant.build_all(server))
        workload = templates("shapes-queries", draw)
        taken, (raw, routed) = routes.compare(server, workload, min(setup.rounds, 5))
    routed.check(raw)
    if any("raw" in route for route in taken):
        raise BenchmarkError("a query was not answered from a cube")
