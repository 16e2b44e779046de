"""TPC-H's 22 queries on both routes, with the values that the specification validates them by."""

import json
import math
import re
import subprocess
import sys
from pathlib import Path

from . import orthant, report, routes
from .duck import on_parquet
from .measure import Rows
from .setup import BenchmarkError, Data, Setup, cached
from .workload import Template

VALUES = [
    "90",
    "15|BRASS|EUROPE",
    "BUILDING|1995-03-15",
    "1993-07-01",
    "ASIA|1994-01-01",
    "1994-01-01|0.06|24",
    "FRANCE|GERMANY",
    "BRAZIL|AMERICA|ECONOMY ANODIZED STEEL",
    "green",
    "1993-10-01",
    "GERMANY|0.0001",
    "MAIL|SHIP|1994-01-01",
    "special|requests",
    "1995-09-01",
    "1996-01-01",
    "Brand#45|MEDIUM POLISHED|49|14|23|45|19|3|36|9",
    "Brand#23|MED BOX",
    "300",
    "Brand#12|Brand#23|Brand#34|1|10|20",
    "forest|1994-01-01|CANADA",
    "SAUDI ARABIA",
    "13|31|23|29|30|18|17",
]
OTHER_VALUES = [
    "71",
    "33|STEEL|ASIA",
    "MACHINERY|1995-03-22",
    "1996-02-01",
    "EUROPE|1996-01-01",
    "1995-01-01|0.03|25",
    "PERU|JAPAN",
    "KENYA|AFRICA|SMALL PLATED TIN",
    "azure",
    "1994-05-01",
    "INDIA|0.0001",
    "RAIL|AIR|1996-01-01",
    "special|requests",
    "1994-02-01",
    "1993-07-01",
    "Brand#21|SMALL BRUSHED|4|11|25|41|17|2|30|8",
    "Brand#14|LG CAN",
    "300",
    "Brand#41|Brand#15|Brand#52|4|13|27",
    "ivory|1996-01-01|CHINA",
    "EGYPT",
    "13|31|23|29|30|18|17",
]
"""Other values for what the queries' `WHERE` clauses compare with."""

ROW_LIMITS = {2: 100, 3: 10, 10: 20, 18: 100, 21: 100}
LEAST_ROUTED = 14


def query(number: int, template: str, given: str) -> Template:
    """One statement that PostgreSQL takes: a view becomes `WITH`, and a day has no precision."""
    values = given.split("|")
    sql = re.sub(r":(\d+)", lambda found: values[int(found[1]) - 1], template.replace(":s", "0"))
    sql = re.sub(r"create view (.*?) as(.*?);", r"with \1 as (\2)", sql, flags=re.DOTALL)
    sql = sql.partition(";")[0].replace("day (3)", "day")
    limit = f" limit {ROW_LIMITS[number]}" if number in ROW_LIMITS else ""
    return Template(f"Q{number}", sql + limit, lambda _: {})


def queries(values: list[str] = VALUES) -> list[Template]:
    command = ["cargo", "run", "--quiet", "--features", "full", "--example", "tpch_queries"]
    templates = json.loads(subprocess.check_output(command, cwd=Path(__file__).parent))
    return [
        query(number, template, values[number - 1]) for number, template in enumerate(templates, 1)
    ]


def generate(setup: Setup, scale: float) -> Data:
    command = [str(Path(sys.executable).with_name("tpchgen-cli")), "parquet", "-s", f"{scale:g}"]
    return Data(
        cached(
            setup.cache / f"tpch-{scale:g}",
            lambda out: subprocess.check_call([*command, f"--output-dir={out}"]),
        )
    )


def agrees(ours: Rows, theirs: list[tuple[object, ...]]) -> bool:
    """DuckDB divides in floats, and everything else must be equal."""

    def same(a: str | None, b: object) -> bool:
        if isinstance(b, float) and a is not None:
            return math.isclose(float(a), b, rel_tol=1e-12)
        return a == (None if b is None else str(b))

    return len(ours) == len(theirs) and all(
        all(map(same, a, b)) for a, b in zip(ours, theirs, strict=True)
    )


def run(setup: Setup, scale: float) -> None:
    data, workload = generate(setup, scale), queries()
    report.heading(f"TPC-H, scale {scale:g}")
    with orthant.serve(setup, data, "tpch-cube") as server:
        report.builds(orthant.build_all(server))
        taken, answers = routes.compare(server, workload, min(setup.rounds, 3))
    with on_parquet(data) as peer:
        for template in workload:
            expected = peer.execute(template.sql).fetchall()
            for series in answers:
                if not agrees(series.answers[template.name][0].rows, expected):
                    raise BenchmarkError(f"{series.name} differs from DuckDB in {template.name}")
    routed = sum("cube" in route for route in taken)
    if routed < LEAST_ROUTED:
        raise BenchmarkError(f"only {routed} queries read a cuboid")
    report.paragraph(f"{routed} queries read a cuboid, and all {len(workload)} equal DuckDB's.")
