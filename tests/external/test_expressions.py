"""Random expressions over every type give PostgreSQL's names, types and values, or an error.

A case is one expression on one row of values.
"""

import random
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import psycopg
import pytest

from expression_values import COLUMNS, KINDS, literal, table
from orthant_bench.postgres import Database

TABLE_ROWS = 400
QUERY_ROWS = 5
NUMERIC = 1700
ZONES = ["UTC", "America/New_York", "Asia/Kolkata"]
RESULTS = ["int", "scaled", "loose", "rounded", "float", "bytea", "date", "timestamp", "time"]
RESULTS += ["timestamptz", "interval", "aggregate", "window", *["text", "bool"] * 4]

GRAMMAR = Path(__file__).with_name("expression_forms.txt").read_text()
FORMS = {
    kind: forms.splitlines()
    for kind, forms in re.findall(r"^\[(\w+)\]\n((?:.+\n)+)", GRAMMAR, re.M)
}


def expand(form: str, rng: random.Random, depth: int, parts: list[str]) -> str:
    """`form`, with expressions of at most `depth` levels in its places, added to `parts`."""
    form = re.sub(r"\{([a-z_]+)\}", lambda found: rng.choice(FORMS[found[1]]), form)
    while "«" in form:
        form = re.sub("«([^«»]*)»", lambda found: rng.choice(found[1].split("|")), form)

    def fill(found: re.Match[str]) -> str:
        parts.append(expression(rng.choice(found[1].split("|")), rng, depth, parts))
        return parts[-1]

    return re.sub(r"<([a-z\d|]+)>", fill, form.replace("¦", "|"))


def expression(kind: str, rng: random.Random, depth: int, parts: list[str]) -> str:
    if kind in FORMS and depth > 0 and rng.random() < 0.7:
        return expand(rng.choice(FORMS[kind]), rng, depth - 1, parts)
    if kind not in KINDS:
        plain = [form for form in FORMS[kind] if re.fullmatch(r"<[\w|]+>", form)]
        return expand(rng.choice(plain), rng, depth, parts)
    if kind in COLUMNS and rng.random() < 0.75:
        return rng.choice(COLUMNS[kind])
    return f"CAST({literal(KINDS[kind].value(rng))} AS {KINDS[kind].sql_type})"


@dataclass(frozen=True)
class Answer:
    error: str | None = None
    message: str = ""
    column: tuple[str, int] = ("", 0)
    values: tuple[bytes | None, ...] = ()


def ask(connection: psycopg.Connection, sql: str) -> Answer:
    try:
        cursor = connection.execute(sql.encode())
    except psycopg.Error as error:
        return Answer(error.sqlstate or "lost", str(error).partition("\n")[0])
    assert cursor.description and cursor.pgresult
    values = tuple(cursor.pgresult.get_value(row, 0) for row in range(cursor.rowcount))
    column = cursor.description[0]
    return Answer(column=(column.name, column.type_code), values=values)


def same(ours: Answer, theirs: Answer, kind: str) -> bool:
    def agree(a: bytes | None, b: bytes | None) -> bool:
        if a is None or b is None or theirs.column[1] != NUMERIC:
            return a == b
        x, y = Decimal(a.decode()), Decimal(b.decode())
        if kind in ("rounded", "aggregate", "window") and y.is_finite():
            return abs(x - y) <= abs(y) * Decimal("1e-15")
        return x == y

    return (ours.column, len(ours.values)) == (theirs.column, len(theirs.values)) and all(
        map(agree, ours.values, theirs.values)
    )


def verdict(ours: Answer, theirs: Answer, kind: str) -> str:
    if ours.error is None:
        return "equal" if theirs.error is None and same(ours, theirs, kind) else "DIFFERENT"
    if ours.error in ("XX000", "lost"):
        return "BROKEN"
    if theirs.error is None:
        return "refused"
    return "same error" if ours.error == theirs.error else "other error"


def cases(
    ours: psycopg.Connection, theirs: psycopg.Connection, rng: random.Random
) -> Iterator[tuple[str, int, str]]:
    """The verdicts on one expression, each with its number of cases and an account of it."""
    kind, first = rng.choice(RESULTS), rng.randrange(TABLE_ROWS - QUERY_ROWS)
    parts: list[str] = []
    sql = expand(rng.choice(FORMS[kind]), rng, rng.choice([0, 0, 1, 1, 2]), parts)
    order = "" if kind == "aggregate" else " ORDER BY id"
    waiting = [(first, QUERY_ROWS)]
    while waiting:
        first, rows = waiting.pop()
        source = f"FROM v WHERE id >= {first} AND id < {first + rows}"
        query = f"SELECT {sql} {source}{order}"
        a, b = ask(ours, query), ask(theirs, query)
        # An error may be one row's, and hide the values of the others.
        if rows > 1 and (a.error or b.error or "").startswith("22"):
            waiting += [(row, 1) for row in range(first, first + rows)]
        elif (
            b.error
            and not a.error
            and any(ask(ours, f"SELECT {part} {source}").error == b.error for part in parts)
        ):
            # SQL leaves it open whether a part that cannot change the answer is worked out.
            yield "unneeded part", rows, query
        else:
            yield verdict(a, b, kind), rows, f"{query}\n  Orthant:    {a}\n  PostgreSQL: {b}"


def test_no_silent_difference(
    orthant: Database, postgres: Database, pytestconfig: pytest.Config
) -> None:
    rng, wanted = random.Random(pytestconfig.getoption("seed")), pytestconfig.getoption("cases")
    counts: Counter[str] = Counter()
    with orthant.connect() as ours, postgres.connect() as theirs:
        script = table(rng, TABLE_ROWS)
        for connection in (ours, theirs):
            connection.prepare_threshold = None
            connection.execute(script.encode())
        for part, zone in enumerate(ZONES, 1):
            for connection in (ours, theirs):
                connection.execute(f"SET timezone = '{zone}'".encode())
            while counts.total() < wanted * part / len(ZONES):
                for outcome, rows, account in cases(ours, theirs, rng):
                    counts[outcome] += rows
                    if outcome not in ("equal", "same error"):
                        print(f"{outcome} in {zone}: {account}")
    print(dict(counts))
    assert counts["DIFFERENT"] == counts["BROKEN"] == 0
    assert counts["unneeded part"] <= 0.001 * wanted
    assert counts["equal"] >= 0.8 * wanted
    assert counts["refused"] + counts["other error"] <= 0.03 * wanted
