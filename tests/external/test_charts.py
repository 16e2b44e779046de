"""Random chart queries give PostgreSQL's names, types and values, and nearly all reach a cube."""

import itertools
import math
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal

import psycopg
import pytest
from psycopg.rows import TupleRow

import flights
from charts import Chart, charts
from orthant_bench.postgres import Database

LEAST_ROUTED = 0.98
SHOWN = 20


@dataclass(frozen=True)
class Answer:
    columns: list[tuple[str, int]]
    rows: list[TupleRow]


def ask(connection: psycopg.Connection, chart: Chart) -> Answer:
    with psycopg.RawCursor(connection) as cursor:
        cursor.execute(chart.sql.encode(), chart.parameters, binary=chart.binary, prepare=False)
        columns = [(column.name, column.type_code) for column in cursor.description or []]
        rows = cursor.fetchall()
    if not chart.is_ordered:
        rows.sort(key=lambda row: [(cell is None, rounded(cell)) for cell in row])
    return Answer(columns, rows)


def rounded(cell: object) -> object:
    return float(f"{cell:.6g}") if isinstance(cell, float) else cell


def is_same(ours: object, theirs: object) -> bool:
    """Sums of floats may differ by rounding, and quotients past 16 digits."""
    if isinstance(ours, float) and isinstance(theirs, float):
        return math.isclose(ours, theirs, rel_tol=1e-9, abs_tol=1e-9)
    if isinstance(ours, Decimal) and isinstance(theirs, Decimal):
        return abs(ours - theirs) <= abs(theirs).scaleb(-15) * (theirs.as_tuple().digits[15:] != ())
    return ours == theirs


def difference(ours: Answer, theirs: Answer) -> str | None:
    if ours.columns != theirs.columns:
        return f"columns {ours.columns}, not {theirs.columns}"
    if len(ours.rows) != len(theirs.rows):
        return f"{len(ours.rows)} rows, not {len(theirs.rows)}"
    pairs = zip(ours.rows, theirs.rows, strict=True)
    return next((f"{a}, not {b}" for a, b in pairs if not all(map(is_same, a, b))), None)


def ask_routed(orthant: psycopg.Connection, chart: Chart) -> tuple[Answer, str | None]:
    """The answer, and the reason if it took a wholly raw read of the flights."""
    try:
        return ask(orthant, chart), None
    except psycopg.errors.ObjectNotInPrerequisiteState as refusal:
        with orthant.transaction():
            orthant.execute("SET LOCAL orthant.routing = auto")
            return ask(orthant, chart), refusal.diag.message_primary


def test_charts(orthant: Database, postgres: Database, pytestconfig: pytest.Config) -> None:
    each = math.ceil(pytestconfig.getoption("queries") / len(flights.STATES))
    wrong, missed, counts = [], [], Counter[str]()
    for state in flights.STATES:
        with orthant.connect() as ours, postgres.connect() as theirs:
            flights.prepare(state, ours, theirs)
            ours.execute("SET orthant.routing = required")
            for chart in itertools.islice(charts(state, pytestconfig.getoption("seed")), each):
                shown = f"{state.name}, {chart.shape}: {chart.sql} {chart.parameters}"
                expected = ask(theirs, chart)
                try:
                    answer, refusal = ask_routed(ours, chart)
                except psycopg.Error as error:
                    wrong.append(f"{shown}\n  {error}")
                    continue
                if found := difference(answer, expected):
                    wrong.append(f"{shown}\n  {found}")
                if chart.coverable and refusal:
                    missed.append(f"{shown}\n  {refusal}")
                counts.update(
                    queries=1,
                    with_rows=bool(expected.rows),
                    coverable=chart.coverable,
                    routed=chart.coverable and not refusal,
                )
    share = counts["routed"] / counts["coverable"]
    print(*(f"Missed in {miss}" for miss in missed[:SHOWN]), sep="\n")
    print(f"{dict(counts)}: {len(wrong)} different, {share:.2%} of the coverable routed")
    assert not wrong, "\n".join(wrong[:SHOWN])
    assert share >= LEAST_ROUTED
    assert counts["coverable"] > 0.75 * counts["queries"] < counts["with_rows"]
