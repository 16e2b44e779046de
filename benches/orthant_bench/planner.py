"""The cube planner: what it saves, what it chooses unaided, and how well it foresees sizes."""

import random
import re
import statistics
import time
from pathlib import Path

import duckdb

from . import orthant, report, ssb_literals, tpch
from .client import Client
from .measure import Series, measure
from .setup import Data, Setup, cached, progress, quoted
from .workload import Template, script, templates

NINE = "d_year, c_region, c_nation, c_city, s_region, s_nation, s_city, p_mfgr, p_category"
DIMENSIONS, WIDE_ROWS, WIDE_QUERIES = 30, 10_000_000, 100
TURNS = 9


def run(setup: Setup, scale: float) -> None:
    report.heading("The planner")
    optimize(setup, setup.data("ssb", scale / 10))
    wide(setup, int(WIDE_ROWS * scale / 10))
    workloads = [
        (setup.data("ssb", scale), "ssb-cube"),
        (setup.data("shop", scale / 10), "shop-cube"),
        (tpch.generate(setup, scale / 10), "tpch-cube"),
    ]
    rows = []
    for data, cubes in workloads:
        with orthant.serve_tables(setup, data) as server:
            found = re.findall(r"^CREATE CUBE[^;]+", script(cubes), re.MULTILINE)
            rows += [foresee(server.connect(), statement) for statement in found]
    report.paragraph("Estimates as a multiple of what was then built:")
    report.table(
        [
            "Cube",
            "Cuboids",
            "EXPLAIN, s",
            "Build, s",
            "Rows",
            "Bytes",
            "Each cuboid's rows",
            "Each cuboid's bytes",
        ],
        rows,
    )


def optimize(setup: Setup, data: Data) -> None:
    """Two servers take turns, one with all the cuboids, since times drift more than they differ."""
    joins = script("ssb-cube").partition("FROM")[2].partition("DIMENSIONS")[0]
    with orthant.serve_tables(setup, data) as whole:
        client = whole.connect()
        client.run(
            f"CREATE CUBE nine FROM {joins} DIMENSIONS ({NINE})"
            f" MEASURES (sum(lo_revenue), sum(lo_supplycost)) AGGREGATION GROUP (INCLUDES ({NINE}))"
        )
        before = orthant.build(whole, "nine")
        workload = templates("ssb-queries", ssb_literals.draw)
        workload = [
            template for template in workload if orthant.routes(client, template) == ["cube"]
        ]
        with orthant.copy_of(setup, whole, data) as server:
            clients = [whole.connect(), server.connect()]
            measure("the workload", clients[1].simple, workload, setup.rounds)
            seconds = clients[1].seconds("OPTIMIZE CUBE nine")
            ((count, size),) = clients[1].run("SELECT cuboids, bytes FROM orthant.cubes")
            turns = [
                [measure("a turn", c.simple, workload, setup.rounds) for c in clients]
                for _ in range(TURNS)
            ]
    turns[0][1].check(turns[0][0])
    slow, fast = (statistics.median(map(Series.mean, side)) for side in zip(*turns, strict=True))
    kept = int(size or 0)
    report.paragraph(
        f"OPTIMIZE CUBE took {seconds:.1f} s to go from {len(before.cuboid_rows)} cuboids of"
        f" {before.file_bytes / report.MIB:,.0f} MiB, built in {before.seconds:.0f} s, to {count}"
        f" of {kept / report.MIB:,.0f} MiB, saving {1 - kept / before.file_bytes:.1%}."
        f" The {len(workload)} logged queries went from {slow * 1000:.3f} to {fast * 1000:.3f} ms."
    )


def wide(setup: Setup, rows: int) -> None:
    def fill(folder: Path) -> None:
        counts = [2 + at * 28 // (DIMENSIONS - 1) for at in range(DIMENSIONS)]
        random.Random(1).shuffle(counts)
        draws = [
            f"(md5_number_lower(n || ' {at}') % {count})::int"
            for at, count in enumerate([*counts, 1000])
        ]
        cells = ", ".join(
            f"{draw} AS {name}" for draw, name in zip(draws, [*names, "amount"], strict=True)
        )
        duckdb.execute(
            f"COPY (SELECT {cells} FROM range({rows}) t(n)) TO {quoted(folder / 'wide.parquet')}"
        )

    names, generator = [f"d{at}" for at in range(DIMENSIONS)], random.Random(2)
    data = Data(cached(setup.cache / f"wide-{rows}", fill))
    with orthant.serve_tables(setup, data) as server:
        client, speed_ups = server.connect(), []
        client.run(
            f"CREATE CUBE wide FROM wide DIMENSIONS ({', '.join(names)}) MEASURES (sum(amount))"
        )
        build = orthant.build(server, "wide")
        for _ in range(WIDE_QUERIES):
            keys = ", ".join(generator.sample(names, 3))
            sql = f"SELECT {keys}, sum(amount), count(*) FROM wide GROUP BY {keys} ORDER BY {keys}"
            speed_ups.append(speed_up(client, Template(keys, sql, lambda _: {})))
    low, median, high = statistics.quantiles(speed_ups, n=4)
    report.builds([build])
    report.paragraph(
        f"Of {WIDE_QUERIES} queries by three random dimensions, the median is {median:.1f}x"
        f" as fast as raw, and the quartiles are {low:.1f}x and {high:.1f}x."
    )


def speed_up(client: Client, template: Template) -> float:
    """Each side is its second execution."""
    query, sides = template.timed_queries(1)[0], []
    for routing in ["off", "required"]:
        client.run(f"SET orthant.routing = {routing}")
        client.simple(query)
        sides.append(Series(routing, {template.name: [client.simple(query)]}))
    sides[1].check(sides[0])
    return sides[0].mean() / sides[1].mean()


def foresee(client: Client, statement: str) -> list[str]:
    name = statement.split()[2]
    progress(f"Estimating and building the cube {name}")
    start = time.perf_counter()
    estimates = {dimensions: sizes[:2] for dimensions, *sizes in client.run(f"EXPLAIN {statement}")}
    seconds = [
        time.perf_counter() - start,
        client.seconds(statement) + client.seconds(f"BUILD CUBE {name}"),
    ]
    built = client.run(
        f"SELECT dimensions, row_count, bytes FROM orthant.cuboids WHERE cube_name = '{name}'"
    )
    totals, ranges = [], []
    for column in [0, 1]:
        pairs = [
            (int(estimates[key][column] or 0), int(sizes[column] or 0)) for key, *sizes in built
        ]
        ratios = [guess / truth for guess, truth in pairs]
        totals.append(f"{sum(guess for guess, _ in pairs) / sum(truth for _, truth in pairs):.2f}")
        ranges.append(f"{min(ratios):.2f} to {max(ratios):.2f}")
    return [name, str(len(built)), *(f"{taken:.1f}" for taken in seconds), *totals, *ranges]
