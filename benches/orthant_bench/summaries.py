"""What an expert would do without cubes: one sorted, indexed summary table for each query."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb

from .peers import SortKeys
from .setup import Data, cached, quoted
from .workload import Template

JOIN = re.compile(r"lo_\w+ = \w+key and ")
COLUMN = r"\b(?:lo|d|c|s|p)_\w+"


@dataclass(frozen=True)
class Summaries:
    data: Data
    keys: SortKeys
    templates: list[Template]
    """The same queries, on the summary tables."""


def of_ssb(data: Data, templates: list[Template]) -> Summaries:
    """Each table has only its query's columns: first those that it compares for equality."""
    selects, keys, rewritten = {}, {}, []
    for template in templates:
        name = template.name.lower().replace(".", "_")
        select, tables, rest = template.sql.split("\n", 2)
        (measure,) = re.findall(r"sum\(.+\)", select)
        joins, rest = "".join(JOIN.findall(rest)), JOIN.sub("", rest)
        single = re.findall(rf"(?<!\()(?<!or )({COLUMN}) = ", rest)
        either = re.findall(rf"\(({COLUMN}) = ", rest)
        keys[name] = ", ".join(dict.fromkeys(single + either + re.findall(COLUMN, rest)))
        columns = f"{keys[name]}, {measure}::bigint AS amount"
        selects[name] = f"SELECT {columns} {tables} WHERE {joins} true GROUP BY ALL"
        sql = f"{select.replace(measure, 'sum(amount)')}\nfrom {name}\n{rest}"
        rewritten.append(replace(template, sql=sql))
    return Summaries(materialize(data, selects), keys, rewritten)


def of_shop(data: Data, templates: list[Template]) -> Summaries:
    """For the two reports that sums can answer."""
    keys = {"trend": "store_id, day", "top_items": "store_id, day, item_id"}
    sums = ", ".join(f"sum({name})::int AS {name}" for name in ["impressions", "clicks", "orders"])
    selects = {
        name: f"SELECT {key}, {sums}, sum(revenue)::decimal(18,2) AS revenue"
        " FROM events GROUP BY ALL"
        for name, key in keys.items()
    }
    rewritten = [
        replace(template, sql=template.sql.replace("from events", f"from {name}"))
        for template in templates
        if (name := template.name.replace(" ", "_")) in keys
    ]
    return Summaries(materialize(data, selects), keys, rewritten)


def materialize(data: Data, selects: dict[str, str]) -> Data:
    def fill(folder: Path) -> None:
        with duckdb.connect() as database:
            for name, file in data.tables.items():
                database.execute(f"CREATE VIEW {name} AS FROM {quoted(file)}")
            for name, select in selects.items():
                database.execute(f"COPY ({select}) TO {quoted(folder / f'{name}.parquet')}")

    return Data(cached(data.folder / "summaries", fill))
