"""The cuboids of `ssb-cube.sql`, listed without Orthant's help and built by DuckDB."""

import itertools
import tempfile
import time
from pathlib import Path

import duckdb

from .orthant import Build
from .setup import Data, progress, quoted

Cuboid = tuple[str, ...]

CUSTOMER = ("c_region", "c_nation", "c_city")
SUPPLIER = ("s_region", "s_nation", "s_city")
PART = ("p_mfgr", "p_category", "p_brand1")

LOOKUPS = {
    "d_": ("dates", "lo_orderdate", "d_datekey"),
    "c_": ("customer", "lo_custkey", "c_custkey"),
    "s_": ("supplier", "lo_suppkey", "s_suppkey"),
    "p_": ("part", "lo_partkey", "p_partkey"),
}
"""For each prefix of a column's name: its table, the fact table's key and its own."""

MEASURES = {
    "row_count": "count(*)",
    "revenue": "sum(lo_revenue)",
    "supplycost": "sum(lo_supplycost)",
    "discounted": "sum(lo_extendedprice * lo_discount)",
}


def cuboids() -> list[Cuboid]:
    """The widest come first. Each has its dimensions in the cube's order."""

    def levels(*hierarchy: str) -> list[Cuboid]:
        return [hierarchy[:depth] for depth in range(len(hierarchy) + 1)]

    groups: list[list[list[Cuboid]]] = [
        [[(), ("d_yearmonthnum",), ("d_weeknuminyear",)], [("lo_discount", "lo_quantity")]],
        [levels("d_yearmonth"), levels(*CUSTOMER), levels(*SUPPLIER)],
        [levels("c_region"), levels(*SUPPLIER), levels(*PART)],
        [[("c_region", "c_nation", "s_region", "p_mfgr")]],
    ]
    choices = (choice for group in groups for choice in itertools.product(*group))
    found = {("d_year", *itertools.chain(*choice)) for choice in choices}
    return sorted(found, key=lambda cuboid: (-len(cuboid), cuboid))


def build_with_duckdb(data: Data, scratch: Path) -> Build:
    """Each cuboid from its smallest parent, held in memory and written as sorted Parquet."""
    progress("Building the same cuboids with DuckDB")
    data.warm()
    with tempfile.TemporaryDirectory(dir=scratch) as out, duckdb.connect() as database:
        database.execute(f"SET temp_directory = {quoted(Path(out) / 'spill')}")
        start = time.perf_counter()
        load_lookups(database, data)
        load_facts(database, data)
        rows: dict[Cuboid, int] = {}
        for cuboid in cuboids():
            parents = [built for built in rows if set(cuboid) < set(built)]
            parent = min(parents, key=rows.__getitem__, default=None)
            select = from_facts(cuboid) if parent is None else from_parent(cuboid, parent)
            name = table(cuboid)
            rows[cuboid] = database.execute(f"CREATE TABLE {name} AS {select}").fetchall()[0][0]
            file = quoted(Path(out) / f"{name}.parquet")
            database.execute(f"COPY (FROM {name} ORDER BY {', '.join(cuboid)}) TO {file}")
        seconds = time.perf_counter() - start
        file_bytes = sum(file.stat().st_size for file in Path(out).glob("*.parquet"))
    return Build("DuckDB", seconds, sorted(rows.values()), file_bytes)


def load_lookups(database: duckdb.DuckDBPyConnection, data: Data) -> None:
    """Text becomes enums in value order, which DuckDB groups and sorts as small integers."""
    for prefix, (name, _, key) in LOOKUPS.items():
        file = quoted(data.tables[name])
        columns = [key]
        for column in (column for column in dimensions() if column.startswith(prefix)):
            if column in (*CUSTOMER, *SUPPLIER, *PART, "d_yearmonth"):
                values = f"SELECT DISTINCT {column} FROM {file} ORDER BY 1"
                database.execute(f"CREATE TYPE {column}_enum AS ENUM ({values})")
                columns.append(f"{column}::{column}_enum AS {column}")
            else:
                columns.append(column)
        database.execute(f"CREATE TABLE {name} AS SELECT {', '.join(columns)} FROM {file}")


def load_facts(database: duckdb.DuckDBPyConnection, data: Data) -> None:
    """Joining once was faster than joining for each root cuboid, and than `GROUPING SETS`."""
    columns = [*dimensions(), "lo_revenue", "lo_supplycost", "lo_extendedprice"]
    joins = (f"JOIN {name} ON {foreign_key} = {key}" for name, foreign_key, key in LOOKUPS.values())
    source = " ".join([quoted(data.tables["lineorder"]), *joins])
    database.execute(f"CREATE TABLE facts AS SELECT {', '.join(columns)} FROM {source}")


def dimensions() -> list[str]:
    return sorted(set(itertools.chain(*cuboids())))


def table(cuboid: Cuboid) -> str:
    return "_".join(cuboid)


def from_facts(cuboid: Cuboid) -> str:
    return aggregate(cuboid, MEASURES, "facts")


def from_parent(cuboid: Cuboid, parent: Cuboid) -> str:
    return aggregate(cuboid, {name: f"sum({name})" for name in MEASURES}, table(parent))


def aggregate(cuboid: Cuboid, measures: dict[str, str], source: str) -> str:
    columns = [*cuboid, *(f"{sql}::bigint AS {name}" for name, sql in measures.items())]
    return f"SELECT {', '.join(columns)} FROM {source} GROUP BY {', '.join(cuboid)}"
