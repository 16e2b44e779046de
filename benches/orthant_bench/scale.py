"""Ten times the rows, and cubes whose values and lookups do not fit in memory."""

from pathlib import Path

import duckdb

from . import orthant, report, ssb_literals
from .client import Client
from .duck import texts
from .measure import Series, measure
from .setup import BenchmarkError, Data, Setup, cached, quoted
from .workload import Template, templates

VALUES, LOOKUP_ROWS = 100_000_000, 20_000_000

STEADY = 1.1
"""A cuboid has stopped growing if ten times the facts give it at most this many times the rows."""

CUBES = {
    "dimension": (
        "FROM visits DIMENSIONS (visitor) MEASURES (sum(amount))",
        "SELECT sum(amount), count(*) FROM visits WHERE visitor BETWEEN 0 AND 100000000000000",
    ),
    "exact_distinct": (
        "FROM visits DIMENSIONS (channel) MEASURES (count(DISTINCT visitor))",
        "SELECT count(DISTINCT visitor) FROM visits WHERE channel < 9",
    ),
    "lookup": (
        "FROM visits JOIN accounts ON account = id DIMENSIONS (channel, city, plan)"
        " MEASURES (sum(amount))",
        "SELECT city, plan, sum(amount) FROM visits JOIN accounts ON account = id"
        " GROUP BY 1, 2 ORDER BY 1, 2",
    ),
}
"""Each with a query that it must answer as DuckDB does."""


def run(setup: Setup, scale: float) -> None:
    report.heading("Scale")
    ten_times(setup, scale)
    beyond_memory(setup, int(VALUES * scale / 10), int(LOOKUP_ROWS * scale / 10))


def ten_times(setup: Setup, scale: float) -> None:
    workload, builds, series, rows = templates("ssb-queries", ssb_literals.draw), [], [], []
    for size in [scale / 10, scale]:
        with orthant.serve(setup, setup.data("ssb", size), "ssb-cube") as server:
            builds.append(orthant.build(server, "ssb").seconds)
            client = server.connect()
            rows.append({template.name: cuboid_rows(client, template) for template in workload})
            series.append(measure(f"Scale {size:g}", client.simple, workload, setup.rounds))
    steady = [name for name, count in rows[1].items() if count <= STEADY * rows[0][name]]
    report.paragraph(
        f"The SSB cube builds in {builds[0]:.1f} s at scale {scale / 10:g} and {builds[1]:.1f} s"
        f" at scale {scale:g}. These queries' cuboids have stopped growing:"
    )
    report.times([Series(s.name, {name: s.answers[name] for name in steady}) for s in series])


def cuboid_rows(client: Client, template: Template) -> int:
    ((_, _, cuboid, *_),) = client.run(f"EXPLAIN CUBE {next(template.queries('route')).text}")
    where = f"dimensions = {quoted(str(cuboid))}"
    return int(client.run(f"SELECT row_count FROM orthant.cuboids WHERE {where}")[0][0] or 0)


def beyond_memory(setup: Setup, values: int, lookup_rows: int) -> None:
    def fill(folder: Path) -> None:
        """An odd multiplier scatters the visitors over 60 bits, and no two are alike."""
        visits = f"""SELECT (n::int128 * 712544676207699905 % (1::int128 << 60))::int8 AS visitor,
            (hash(n) % {lookup_rows})::int AS account, (n % 10)::int AS channel,
            (n % 997)::int AS amount FROM range({values}) t(n)"""
        accounts = f"""SELECT n::int AS id, 'city ' || hash(n) % 1000 AS city,
            'plan ' || n % 7 AS plan FROM range({lookup_rows}) t(n)"""
        for name, select in [("visits", visits), ("accounts", accounts)]:
            duckdb.execute(f"COPY ({select}) TO {quoted(folder / f'{name}.parquet')}")

    data, rows = Data(cached(setup.cache / f"visits-{values}", fill)), []
    with duckdb.connect() as peer:
        for name, file in data.tables.items():
            peer.execute(f"CREATE VIEW {name} AS FROM {quoted(file)}")
        for name, (definition, query) in CUBES.items():
            with orthant.serve_tables(setup, data) as server:
                client = server.connect()
                client.run(f"CREATE CUBE {name} {definition} WITH (auto_merge = false)")
                build = orthant.build(server, name)
                client.run("SET orthant.routing = required")
                first, second = client.seconds(query), client.seconds(query)
                expected = [texts(row) for row in peer.execute(query).fetchall()]
                if client.run(query) != expected:
                    raise BenchmarkError(f"the answer is not DuckDB's in\n{query}")
                ((parts,),) = client.run("SELECT sum(parts) FROM orthant.segments")
                peak = f"{(build.peak_memory or 0) / report.MIB:,.0f}"
                times = [f"{seconds * 1000:,.1f}" for seconds in (first, second)]
                rows.append(
                    [name.replace("_", " "), f"{build.seconds:.1f}", str(parts), peak, *times]
                )
    report.paragraph(f"With {values:,} values, and a lookup of {lookup_rows:,} rows:")
    header = ["Cube", "Build, s", "Parts", "Peak RSS, MiB", "First query, ms", "Second, ms"]
    report.table(header, rows)
