"""Draws whole queries in the shapes that Tableau, Metabase, Superset, Power BI and Grafana send."""

import random
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from chart_parts import DIMENSIONS, RANKS, SUMMED, TEXTS, Parts, Value
from flights import State


@dataclass(frozen=True)
class Chart:
    shape: str
    sql: str
    parameters: list[Value]
    coverable: bool
    """Whether the cubes store all that it needs, whatever the router makes of it."""
    binary: bool

    @property
    def is_ordered(self) -> bool:
        return re.search(r"ORDER BY [^()]*$", self.sql) is not None


def positions(count: int, first: int = 1) -> str:
    return ", ".join(str(at) for at in range(first, first + count))


def named(prefix: str, exprs: Sequence[str]) -> list[str]:
    return [f'{expr} AS "{prefix}{at}"' for at, expr in enumerate(exprs)]


def grouped(p: Parts, keys: Sequence[str], measures: Sequence[str], joined: str = "") -> str:
    """A query with the columns k0, k1, ... and m0, m1, ..."""
    columns = ", ".join(named("k", keys) + named("m", measures))
    groups = f" GROUP BY {p.pick([positions(len(keys)), ', '.join(keys)])}" if keys else ""
    return f"SELECT {columns} {p.source([*keys, *measures], p.conditions(), joined)}{groups}"


def aliased(p: Parts) -> str:
    keys, measures = p.keys(0, 2), p.measures()
    columns = [f'{measure} AS "sum:m{at}:ok"' for at, measure in enumerate(measures)]
    sql = f"SELECT {', '.join(columns + keys)} {p.source(keys + measures, p.conditions())}"
    if keys:
        sql += f" GROUP BY {positions(len(keys), len(measures) + 1)}"
    return sql + p.pick(["", " HAVING (COUNT(1) > 0)", f" HAVING {p.pick(RANKS)} > 20"])


def ordered(p: Parts) -> str:
    keys, measures = p.keys(1, 3), p.measures()
    source, listed = p.source(keys + measures, p.conditions()), ", ".join(keys)
    order = p.pick([positions(len(keys)), f"{p.pick(RANKS)} DESC, {positions(len(keys))}"])
    limit = p.pick(["", " LIMIT 10", " LIMIT 5 OFFSET 3", " FETCH FIRST 1000 ROWS ONLY"])
    select = f"-- Metabase:: userID: 1\nSELECT {listed}, {', '.join(measures)}"
    return f"{select} {source} GROUP BY {listed} ORDER BY {order}{limit}"


def filter_list(p: Parts) -> str:
    keys = p.keys(1, 2)
    listed, source = ", ".join(keys), p.source(keys, p.conditions())
    order = f"ORDER BY {positions(len(keys))} DESC NULLS LAST"
    return p.pick(
        [
            f"SELECT {listed} {source} GROUP BY {positions(len(keys))} {order}",
            f"SELECT DISTINCT {listed} {source} {order} LIMIT 20",
            f"SELECT count(*) FROM (SELECT DISTINCT {', '.join(named('k', keys))} {source}) t",
        ]
    )


def top_n(p: Parts) -> str:
    series = p.pick([*TEXTS])
    top = f"{grouped(p, [series], [p.pick(RANKS)])} ORDER BY 2 DESC NULLS LAST, 1 LIMIT 3"
    keys, measures = [series, p.time_key()], p.measures()
    if p.chance(0.25):
        source = p.source(keys + measures, [f"{series} IN (SELECT k0 FROM ({top}) AS top)"])
        return f"SELECT {', '.join(keys + measures)} {source} GROUP BY 1, 2"
    equals = p.pick(["=", "IS NOT DISTINCT FROM"])
    return grouped(p, keys, measures, f"INNER JOIN ({top}) t0 ON ({series} {equals} t0.k0)")


def level_of_detail(p: Parts) -> str:
    level = p.shape.sample([*DIMENSIONS], p.pick([1, 1, 2]))
    detail = grouped(p, level, [p.pick(RANKS)])
    equals = p.pick(["=", "IS NOT DISTINCT FROM"])
    on = " AND ".join(f"({name} {equals} t0.k{at})" for at, name in enumerate(level))
    joined = f"{p.pick(['INNER', 'LEFT'])} JOIN ({detail}) t0 ON {on}"
    again = p.pick(["MIN(t0.m0)", "SUM(t0.m0)", "AVG(t0.m0)", "COUNT(DISTINCT t0.m0)"])
    return grouped(p, p.keys(0, 1), [again, *p.measures()], joined)


def nested(p: Parts) -> str:
    inner = grouped(p, p.keys(2, 2), [p.pick(RANKS), p.measure()])
    outer = p.pick(
        [
            "SELECT k0, avg(m0), max(m0), count(m1) FROM {} GROUP BY k0",
            "SELECT * FROM {} WHERE k1 IS NOT NULL AND m0 > 3",
            "SELECT k1, m0, m1 FROM {} ORDER BY m0 DESC, k0, k1 LIMIT 7",
        ]
    )
    if p.chance(0.5):
        return f'WITH "source" AS ({inner}) {outer.format("source")}'
    return outer.format(f'({inner}) AS "source"')


def three_selects(p: Parts) -> str:
    key, counted, summed = p.key(), p.pick([*DIMENSIONS, "f.tailnum"]), p.pick(SUMMED)
    rows = f"select {key} as k, {counted} as x, {summed} as m"
    rows += " " + p.source([key, counted], p.conditions())
    nulls = "" if counted == "f.tailnum" else ' + max(case when "rows".x is null then 1 else 0 end)'
    middle = f'select "rows".k as k, count(distinct("rows".x)){nulls} as a0, sum("rows".m) as a1'
    middle += f' from ({rows}) "rows" group by k'
    return (
        f'select "_".k, "_".a0, "_".a1 from ({middle}) "_" where not "_".a1 is null limit 1000001'
    )


def windowed(p: Parts) -> str:
    (first, second), rank = p.keys(2, 2), p.pick(RANKS)
    window = p.pick(
        [
            f"SUM({rank}) OVER (PARTITION BY {first} ORDER BY {second} ROWS UNBOUNDED PRECEDING)",
            f"{rank} / NULLIF(SUM({rank}) OVER (), 0)",
            f"rank() OVER (PARTITION BY {first} ORDER BY {rank} DESC)",
            f"{rank} - lag({rank}) OVER (ORDER BY {first}, {second})",
        ]
    )
    return grouped(p, [first, second], [window, p.measure()])


def pivot(p: Parts) -> str:
    (a, b), measures = p.keys(2, 2), p.measures()
    sets = [f"GROUPING SETS (({a}, {b}), ({a}), ())", f"ROLLUP ({a}, {b})", f"CUBE ({a}, {b})"]
    source = p.source([a, b, *measures], p.conditions())
    select = f"SELECT {a}, {b}, GROUPING({a}, {b}), {', '.join(measures)}"
    return f"{select} {source} GROUP BY {p.pick(sets)}"


def compared(p: Parts) -> str:
    keys, rank = p.keys(1, 1), p.pick(RANKS)
    one = grouped(p, keys, [rank])
    if p.chance(0.3):
        return f"SELECT k0, 100.0 * m0 / NULLIF(({grouped(p, [], [rank])}), 0) FROM ({one}) t"
    other = grouped(p, keys, [rank])
    if p.chance(0.5):
        return f"{one} {p.pick(['UNION ALL', 'UNION', 'EXCEPT'])} {other}"
    return f"SELECT k0, t1.m0 - t2.m0 FROM ({one}) t1 FULL JOIN ({other}) t2 USING (k0)"


def time_series(p: Parts) -> str:
    time, seconds = p.pick(["f.departed", "f.scheduled"]), p.pick([300, 3600, 7200, 86400, 604800])
    stored = 86400 if time == "f.scheduled" else 3600 if p.state.has_hours else None
    p.coverable &= stored is not None and seconds % stored == 0
    start = datetime(2013, 1, 1) + timedelta(seconds=p.values.randrange(300 * 86400))
    end = start + timedelta(seconds=p.values.randrange(14 * 86400, 90 * 86400))
    between = f"{time} BETWEEN '{start.isoformat()}.123Z' AND '{end.isoformat()}.123Z'"
    keys = [f'floor(extract(epoch from {time})/{seconds})*{seconds} AS "time"', *p.keys(0, 1)]
    measures, groups = p.measures(), positions(len(keys))
    source = p.source(keys + measures, [between])
    return f"SELECT {', '.join(keys + measures)} {source} GROUP BY {groups} ORDER BY {groups}"


def every_member(p: Parts) -> str:
    """Each airline, with or without flights."""
    summed, origin = p.pick(SUMMED), p.literal(p.values.choice(["EWR", "JFK", "LGA"]))
    measure = p.pick(
        [f"sum({summed})", f"count({summed})", "count(*)", "count(DISTINCT f.tailnum)"]
    )
    on = f"f.carrier = l.carrier AND f.origin = {origin}"
    on += f" AND {p.bounds()}" if p.chance(0.5) else ""
    if p.chance(0.4):
        return f"SELECT l.name, (SELECT {measure} FROM flights f WHERE {on}) FROM airlines l"
    key = p.pick(["f.dest", "f.cancelled", "date_trunc('month', f.scheduled)", "l.carrier"])
    source = f"FROM airlines l LEFT JOIN flights f ON {on}"
    return f"SELECT l.name, {key}, {measure}, count(f.hour) {source} GROUP BY 1, 2"


def short_haul(p: Parts) -> str:
    """On a cube with a `WHERE` and months, which alone has these measures."""
    origins = p.pick([["JFK", "LGA"], ["LGA", "JFK"], ["JFK"], ["LGA"], ["LGA"], ["JFK", "EWR"]])
    limit = p.pick([*[1500] * 9, 1400, 1600])
    p.coverable = "EWR" not in origins and limit == 1500
    listed = ", ".join(p.literal(origin) for origin in origins)
    where = [f"f.origin {'IN' if origins[1:] else '='} ({listed})"]
    where.append(f"f.distance < {p.literal(limit)}")
    if p.chance(0.5):
        day = datetime(2013, 1, 1).date() + timedelta(p.values.randrange(300))
        where.append(f"f.day >= {p.literal(day)}")
    times = ["date_trunc('month', f.day)", "extract(quarter FROM f.day)", "to_char(f.day, 'Mon')"]
    key = p.pick([*times, "f.carrier", "f.origin"])
    source = f"FROM flights f WHERE {' AND '.join(where)}"
    sql = f"SELECT {key} AS k, max(f.arr_delay), count(DISTINCT f.flight) {source} GROUP BY 1"
    if p.chance(0.3):
        total = grouped(p, [key], ["sum(f.hours)"])
        return f"SELECT * FROM ({sql}) t1 JOIN ({total}) t2 ON k = k0"
    return sql


SHAPES: dict[Callable[[Parts], str], int] = {
    aliased: 5,
    ordered: 5,
    filter_list: 1,
    top_n: 2,
    level_of_detail: 2,
    nested: 2,
    three_selects: 1,
    windowed: 1,
    pivot: 2,
    compared: 2,
    time_series: 2,
    every_member: 1,
    short_haul: 1,
}
"""Each with how often it is drawn."""


def charts(state: State, seed: int) -> Iterator[Chart]:
    """Endless queries. One in five is the one before it with other literals, as in a dashboard."""
    values, shape_seed = random.Random(f"{seed} {state.name}"), 0.0
    while True:
        shape_seed = values.random() if not shape_seed or values.random() < 0.8 else shape_seed
        parts = Parts(state, random.Random(shape_seed), values)
        [draw] = parts.shape.choices([*SHAPES], [*SHAPES.values()])
        sql = draw(parts)
        binary = draw is three_selects or parts.chance(0.1)
        yield Chart(draw.__name__, sql, parts.parameters, parts.coverable, binary)
