"""The keys, filters, measures and joins that chart queries on `flights` are made of."""

import random
import re
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from typing import TypeVar

from flights import JOINS, NEW_YORK, State

T = TypeVar("T")
Value = str | int | date | datetime

TEXTS: dict[str, list[Value]] = {
    "f.carrier": ["UA", "AA", "DL", "B6", "EV", "US", "HA", "ZZ"],
    "f.origin": ["EWR", "JFK", "LGA"],
    "f.dest": ["ATL", "ORD", "LAX", "BOS", "SJU", "BQN", "MIA"],
    "l.name": ["Delta Air Lines Inc.", "Envoy Air", "JetBlue Airways"],
    "o.name": ["La Guardia", "Newark Liberty Intl"],
    "d.tzone": ["America/Chicago", "America/New_York", "America/Denver"],
    "p.manufacturer": ["BOEING", "AIRBUS", "EMBRAER", "CESSNA"],
    "s.season": ["winter", "summer", "spring"],
    "a.alliance": ["star", "one", "sky"],
}
NUMBERS: dict[str, list[Value]] = {
    "f.hour": [5, 6, 9, 12, 17, 22],
    "p.seats": [20, 55, 149, 200, 379],
    "d.alt": [0, 19, 668, 1026, 5431],
    "a.fee": [2, 3, 5],
}
DIMENSIONS = TEXTS | NUMBERS
TIMES = ["f.day", "f.scheduled", "f.departed"]

TEXT_KEYS = [
    *["{0}"] * 6,
    "CAST({0} AS TEXT)",
    "lower({0})",
    "substring({0} FROM 1 FOR 1)",
    "coalesce({0}, 'none')",
    "CASE WHEN {0} < 'E' THEN 'early' WHEN {0} IS NULL THEN NULL ELSE 'late' END",
    "{0} || '-' || f.origin",
]
NUMBER_KEYS = [
    *["{0}"] * 3,
    "CAST({0} AS TEXT)",
    "FLOOR((({0} - 5.0) / 7.5)) * 7.5 + 5.0",
    "FLOOR({0} / 50.0) * 50.0",
    "{0} % 4",
    "{0} > 12",
]
DAY_KEYS = [
    "CAST({0} AS date)",
    "DATE_TRUNC('{grain}', {0})",
    "DATE_TRUNC('{grain}', CAST({0} AS TIMESTAMP))",
    "CAST(DATE_TRUNC('{grain}', {0}) AS date)",
    "DATE_TRUNC('{grain}', CAST({0} AS date))",
    "CAST(TRUNC(EXTRACT({field} FROM {0})) AS INTEGER)",
    "date_part('{field}', {0})",
    "(DATE_TRUNC('DAY', CAST({0} AS TIMESTAMP)) + (-EXTRACT(DOW FROM {0}) * INTERVAL '1 DAY'))",
    "(CAST(DATE_TRUNC('week', {0} + INTERVAL '1 day') AS date) + INTERVAL '-1 day')",
    "(EXTRACT(YEAR FROM {0}) * 100 + EXTRACT(MONTH FROM {0}))",
    "to_char({0}, '{pattern}')",
]
HOUR_KEYS = [
    "DATE_TRUNC('hour', f.departed)",
    "CAST(extract(hour FROM f.departed) AS integer)",
    "CAST(f.departed AT TIME ZONE 'Asia/Tokyo' AS date)",
    "floor(extract(epoch from f.departed) / 21600) * 21600",
]
UNCOVERED_KEYS = [
    "f.flight / 1000",
    "p.year",
    "extract(minute FROM f.scheduled)",
    "f.dep_delay > 0",
]

RANKS = ["sum(f.distance)", "count(*)", "SUM(1)", "sum(f.hours)", "count(DISTINCT f.tailnum)"]
"""Exact, so that both databases order by them alike."""
SUMMED = ["f.distance", "f.dep_delay", "f.arr_delay", "f.minutes", "f.hours"]
MEASURES = [
    *RANKS,
    "COUNT(1)",
    "sum({m})",
    "avg({m})",
    "count({m})",
    "sum(CAST({m} AS numeric))",
    "AVG(CAST({m} AS DOUBLE PRECISION))",
    "sum(coalesce({m}, 0))",
    "sum(2 * {m})",
    "sum(f.distance - f.flight + 1)",
    "sum(f.distance * f.hour)",
    "sum({m}) / NULLIF(sum(f.distance), 0)",
    "CAST(sum({m}) AS float) / NULLIF(CAST(count(*) AS float), 0.0)",
    "SUM(CASE WHEN {c} THEN {m} ELSE 0.0 END)",
    "SUM(CASE WHEN {c} THEN 1 ELSE 0 END)",
    "count(*) FILTER (WHERE {c})",
    "avg({m}) FILTER (WHERE {c})",
    "max(CASE WHEN {c} THEN f.dep_delay END)",
    "count(DISTINCT CASE WHEN {c} THEN f.tailnum END)",
    "sum(f.distance) FILTER (WHERE f.dep_delay > 15)",
    "min(f.dep_delay)",
    "max(f.hours)",
    "max(f.tailnum)",
    "count(f.tailnum)",
    "count(DISTINCT (f.carrier, f.flight))",
    "avg(f.speed)",
    "min(f.speed)",
    "{spread}(f.speed)",
    "{spread}(f.dep_delay)",
    "bool_or(f.arr_delay > 60)",
    "bool_and(f.arr_delay > 60)",
    "MIN({d})",
    "MAX({d})",
    "max(f.day)",
    "count({d})",
    "count(distinct({d})) + max(case when {d} is null then 1 else 0 end)",
    "sum({n})",
    "avg({n})",
]
UNCOVERED_MEASURES = [
    "min(f.distance)",
    "sum(f.distance * f.flight)",
    "sum(f.dep_delay + f.arr_delay)",
    "count(DISTINCT f.dep_delay)",
    "percentile_cont(0.5) WITHIN GROUP (ORDER BY f.distance)",
]
NEW_YEAR = "DATE_TRUNC('year', NOW()) - (EXTRACT(YEAR FROM NOW()) - 2013) * INTERVAL '1 year'"
CLOCK_CHANGES = [datetime(2013, 3, 10), datetime(2013, 3, 31), datetime(2013, 11, 3)]


class Parts:
    """Draws the parts of one query: its text from `shape`, and its literals from `values`."""

    def __init__(self, state: State, shape: random.Random, values: random.Random) -> None:
        self.state, self.shape, self.values = state, shape, values
        self.binds = shape.random() < 0.2
        self.parameters: list[Value] = []
        self.coverable = True

    def pick(self, choices: Sequence[T]) -> T:
        return self.shape.choice(choices)

    def chance(self, probability: float) -> bool:
        return self.shape.random() < probability

    def literal(self, value: Value, *, may_bind: bool = True) -> str:
        if self.binds and may_bind:
            self.parameters.append(value)
            return f"${len(self.parameters)}"
        return str(value) if isinstance(value, int) else f"'{value}'"

    def uncovered(self, choices: Sequence[str]) -> str:
        self.coverable = False
        return self.pick(choices)

    def time(self) -> str:
        """A time to cut into days, which the cube cannot do for another zone's."""
        time = self.pick(TIMES)
        if time == "f.departed" and not self.state.has_hours and self.state.zone != NEW_YORK:
            self.coverable = False
        return time

    def time_key(self) -> str:
        if self.chance(0.12):
            self.coverable &= self.state.has_hours
            return self.pick(HOUR_KEYS)
        return self.pick(DAY_KEYS).format(
            self.time(),
            grain=self.pick(["day", "week", "MONTH", "month", "quarter", "year"]),
            field=self.pick(["YEAR", "QUARTER", "MONTH", "WEEK", "DAY", "DOW", "ISODOW", "DOY"]),
            pattern=self.pick(["YYYY-MM", "Dy", "YYYY-MM-DD", 'YYYY "Q"Q', "IYYY-IW", "FMMonth"]),
        )

    def key(self) -> str:
        kind = self.shape.random()
        if kind < 0.02:
            return self.uncovered(UNCOVERED_KEYS)
        if kind < 0.35:
            return self.time_key()
        if kind < 0.8:
            return self.pick(TEXT_KEYS).format(self.pick([*TEXTS]))
        if kind < 0.96:
            return self.pick(NUMBER_KEYS).format(self.pick([*NUMBERS]))
        return "f.cancelled"

    def keys(self, least: int, most: int) -> list[str]:
        wanted, keys = self.shape.randint(least, most), list[str]()
        while len(keys) < wanted:
            key = self.key()
            keys += [key] if key not in keys else []
        return keys

    def measure(self) -> str:
        if self.chance(0.015):
            return self.uncovered(UNCOVERED_MEASURES)
        text = self.pick(MEASURES)
        return text.format(
            m=self.pick(SUMMED),
            c=self.condition(may_bind=False) if "{c}" in text else "",
            d=self.pick([*DIMENSIONS]),
            n=self.pick([*NUMBERS]),
            spread=self.pick(["stddev", "stddev_pop", "variance", "var_pop"]),
        )

    def measures(self) -> list[str]:
        return [self.measure() for _ in range(self.shape.randint(1, 3))]

    def condition(self, *, may_bind: bool = True) -> str:
        name = self.pick([*DIMENSIONS])
        forms = [
            "{0} = ?",
            "{0} IN (?, ?, ?)",
            "{0} NOT IN (?, ?)",
            "({0} <> ? OR {0} IS NULL)",
            "{0} >= ?",
            "{0} < ?",
            "{0} IS DISTINCT FROM ?",
            "{0} IS NOT NULL",
            "({0} IS NULL OR f.cancelled)",
            "NOT ({0} = ?)",
            "(CASE WHEN {0} IN (?, ?) OR {0} IS NULL THEN false ELSE true END)",
            "(({0} = ? AND f.hour < 12) OR ({0} > ? AND f.origin = 'JFK'))",
        ]
        forms += ["LOWER({0}) LIKE '%a%'"] if name in TEXTS else ["{0} BETWEEN ? AND ? + 100"]

        def value(_: re.Match[str]) -> str:
            return self.literal(self.values.choice(DIMENSIONS[name]), may_bind=may_bind)

        return re.sub(r"\?", value, self.pick(forms).format(name))

    def bounds(self) -> str:
        """A range of times, whose ends may fall on days on which the clocks change."""
        start = datetime(2013, 1, 1) + timedelta(days=self.values.randrange(-10, 300))
        end = start + timedelta(days=self.values.randrange(20, 200))
        if self.values.random() < 0.2:
            change = self.values.choice(CLOCK_CHANGES)
            start, end = self.values.choice([(change, end + timedelta(340)), (start, change)])
            start = min(start, end - timedelta(20))
        if self.chance(0.4):
            start += timedelta(seconds=self.values.randrange(86400))
            end += timedelta(minutes=30 * self.values.randrange(48))
        time, form = self.pick(TIMES), self.shape.randrange(8)
        if form == 0:
            months = self.values.randrange(10)
            return f"{time} >= {NEW_YEAR} + INTERVAL '{months} month'"
        if form == 1:
            a, b = (f"TO_TIMESTAMP('{t}.000000', 'YYYY-MM-DD HH24:MI:SS.US')" for t in (start, end))
        elif form == 2:
            a, b = (f"TO_DATE('{t.date()}', 'YYYY-MM-DD')" for t in (start, end))
        elif form == 3:
            a, b = (f"TIMESTAMP '{t}'" for t in (start, end))
        elif form == 4:
            time = self.pick(["CAST({} AS date)", "DATE_TRUNC('week', {})"]).format(self.time())
            a, b = self.literal(start.date()), self.literal(end.date())
        elif form == 5:
            time, a, b = f"CAST({time} AS TIMESTAMP)", self.literal(start), self.literal(end)
        else:
            a, b = self.literal(start), self.literal(end)
        both = ["{0} >= {1} AND {0} < {2}", "{0} BETWEEN {1} AND {2}", "{0} > {1} AND {2} >= {0}"]
        return self.pick(both).format(time, a, b)

    def conditions(self) -> list[str]:
        conditions = [self.condition() for _ in range(self.pick([0, 0, 1, 1, 2]))]
        conditions += [self.bounds()] if self.chance(0.4) else []
        if self.chance(0.015):
            conditions.append(self.uncovered(["f.distance > 1000", "f.tailnum LIKE 'N5%'"]))
        return conditions

    def source(self, used: Sequence[str], conditions: Sequence[str], joined: str = "") -> str:
        """`FROM` and `WHERE`, with the lookups that the expressions need, in some spelling."""
        needed = set(re.findall(r"\b(\w)\.[a-z]", " ".join([*used, *conditions, joined])))
        aliases = [alias for alias in JOINS if alias in needed or self.chance(0.04)]
        self.shape.shuffle(aliases)
        where, commas = list(conditions), not joined and self.chance(0.15)
        source = self.pick(["flights f", '"public"."flights" AS "f"', "trips f"])
        for alias in aliases:
            table, ours, theirs = JOINS[alias]
            on = f"{theirs} = {ours}" if alias != "s" and self.chance(0.3) else f"{ours} = {theirs}"
            if commas:
                source = self.pick([f"{source}, {table}", f"{table}, {source}"])
                where.append(on)
            elif alias == aliases[0] and self.chance(0.15):
                source = f"{table} {self.pick(['JOIN', 'RIGHT JOIN'])} {source} ON {on}"
            elif alias == "d" and self.chance(0.15):
                source += f" LEFT JOIN {table} ON {on} AND d.alt > 100"
            else:
                source += f" {self.pick(['INNER', 'LEFT'])} JOIN {table} ON ({on})"
        return f"FROM {source} {joined}" + (f" WHERE {' AND '.join(where)}" if where else "")
