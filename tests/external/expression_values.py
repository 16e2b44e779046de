"""Seeded values of every type, as the text that PostgreSQL reads."""

import datetime
import random
from collections.abc import Callable
from dataclasses import dataclass

Draw = Callable[[random.Random], str]


@dataclass(frozen=True)
class Kind:
    """Values of one type: a third from its edges, and the others drawn."""

    sql_type: str
    edges: str
    """Separated by `|`."""
    draw: Draw

    def value(self, rng: random.Random) -> str | None:
        roll = rng.random()
        if roll < 0.06:
            return None
        return rng.choice(self.edges.split("|")) if roll < 0.35 else self.draw(rng)


def integer(bits: int) -> Draw:
    return lambda rng: str(rng.choice([-1, 1, 1]) * rng.getrandbits(rng.randint(1, bits)))


def decimal(whole: int, places: int) -> Draw:
    def draw(rng: random.Random) -> str:
        digits = rng.randrange(10 ** rng.randint(0, whole))
        return f"{rng.choice(['-', '', ''])}{digits}.{rng.randrange(10**places):0{places}}"

    return draw


def floating(most: int) -> Draw:
    def draw(rng: random.Random) -> str:
        power = rng.randint(-most, most) if rng.random() < 0.15 else rng.randint(-2, 5)
        return f"{rng.uniform(-5, 10):.{rng.choice([1, 3, 16])}f}e{power}"

    return draw


def text(rng: random.Random) -> str:
    alphabet = rng.choice(["ab", "abcAB ", "aB1 -_%.", "aéÉß日\U0001f600 \\'\n"])
    return "".join(rng.choices(alphabet, k=rng.randint(1, 9)))


def date(rng: random.Random) -> str:
    return str(datetime.date(1965, 1, 1) + datetime.timedelta(rng.randrange(26_000)))


def time(rng: random.Random) -> str:
    fraction = rng.choice(["", "", ".5", f".{rng.randrange(10**6):06}"])
    return f"{rng.randrange(24):02}:{rng.randrange(60):02}:{rng.randrange(60):02}{fraction}"


def interval(rng: random.Random) -> str:
    units = ["years", "mons", "days", "hours", "mins", "secs"]
    return " ".join(
        f"{rng.randint(-9, 40)} {unit}" for unit in rng.sample(units, rng.randint(1, 3))
    )


MOMENTS = (
    "1970-01-01 00:00|2024-02-29 23:59:59.999999|2024-03-10 02:30|2024-03-10 07:00|"
    "2024-11-03 01:30|2024-11-03 05:30|2021-01-03 12:00|2000-01-01 00:00|1900-01-01 00:00"
)
FLOATS = "0|-0|1|-1|0.5|1.5|2.5|-2.5|0.1|NaN|Infinity|-Infinity|16777216|2147483648|1e-30|1e38"

KINDS = {
    "small": Kind("int4", "0|1|2|-1", lambda rng: str(rng.randint(-3, 13))),
    "int2": Kind("int2", "0|1|-1|32767|-32768", integer(15)),
    "int4": Kind("int4", "0|1|-1|2147483647|-2147483648|16777217", integer(31)),
    "int8": Kind(
        "int8", "0|-1|9223372036854775807|-9223372036854775808|9007199254740993", integer(63)
    ),
    "cents": Kind("numeric(12,2)", "0|1|0.5|-0.5|2.5|0.01|9999999999.99", decimal(6, 2)),
    "fine": Kind("numeric(20,7)", "0|1|-1|0.0000001|0.9999999|1.05|10", decimal(4, 7)),
    "loose": Kind("numeric", "0|1|-1|0.5|1e20|1e-10|12345678901234567890.123", decimal(5, 3)),
    "float4": Kind("float4", FLOATS, floating(30)),
    "float8": Kind("float8", f"{FLOATS}|1e23|1e300|5e-324|9007199254740992", floating(200)),
    "text": Kind("text", "| |a|abc|ABC|a b  c|12|-1.50|true|2024-01-31|%|1e3| 7 |select", text),
    "varchar": Kind("varchar(9)", "|a|abc |ÉÉ", text),
    "bytea": Kind("bytea", r"\x|\x00|\x61", lambda rng: r"\x" + rng.randbytes(3).hex()),
    "bool": Kind("bool", "t|f", lambda rng: rng.choice("tf")),
    "date": Kind(
        "date", "1970-01-01|2024-02-29|2023-01-31|2020-12-31|2000-01-01|0001-01-01|9999-12-31", date
    ),
    "time": Kind("time", "00:00|12:00|23:59:59.999999", time),
    "timestamp": Kind("timestamp", MOMENTS, lambda rng: f"{date(rng)} {time(rng)}"),
    "timestamptz": Kind("timestamptz", MOMENTS, lambda rng: f"{date(rng)} {time(rng)}+00"),
    "interval": Kind("interval", "0|1 day|24 hours|1 mon|30 days|-1 mon 1 day|1.5 secs", interval),
}

COLUMNS = {
    kind: [f"{kind}_a", f"{kind}_b"]
    # No table can hold an interval.
    for kind in KINDS
    if kind != "interval"
}


def literal(value: str | None) -> str:
    return "NULL" if value is None else "'" + value.replace("'", "''") + "'"


def table(rng: random.Random, rows: int) -> str:
    """Creates and fills the table `v`, whose rows are numbered by `id`."""
    columns = [(name, KINDS[kind]) for kind, names in COLUMNS.items() for name in names]
    declared = ", ".join(f"{name} {kind.sql_type}" for name, kind in columns)
    values = ", ".join(
        f"({row}, {', '.join(literal(kind.value(rng)) for _, kind in columns)})"
        for row in range(rows)
    )
    return f"CREATE TABLE v (id int, {declared}); INSERT INTO v VALUES {values}"
