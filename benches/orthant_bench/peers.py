"""The peers, each on sorted tables in its own format. DuckDB and ClickHouse are embedded."""

import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
from chdb.session import Session

from .client import Client
from .duck import timed
from .measure import Answer, Engine
from .postgres import TUNING, Database, run_postgres
from .setup import Data, cached, quoted
from .workload import Query

SortKeys = dict[str, str]
"""The columns that each table is sorted by."""


@contextmanager
def open_duckdb(data: Data, keys: SortKeys) -> Iterator[Engine]:
    def load(folder: Path) -> None:
        with duckdb.connect(folder / "tables.duckdb") as loader:
            for name, file in data.tables.items():
                loader.execute(f"CREATE TABLE {name} AS FROM {quoted(file)} ORDER BY {keys[name]}")

    folder = cached(data.folder / f"duckdb-{duckdb.__version__}", load)
    with duckdb.connect(folder / "tables.duckdb", read_only=True) as connection:
        yield timed(connection)


@contextmanager
def open_clickhouse(data: Data, keys: SortKeys) -> Iterator[Engine]:
    def load(folder: Path) -> None:
        with closing(Session(str(folder))) as loader:
            loader.query("CREATE DATABASE raw")
            for name, file in data.tables.items():
                load_clickhouse_table(loader, f"raw.{name}", file, keys[name])

    with clickhouse(cached(data.folder / "clickhouse", load)) as engine:
        yield engine


@contextmanager
def open_bitmaps(shop: Data) -> Iterator[Engine]:
    """ClickHouse with `events` as one stored bitmap of `users` for each day and device."""

    def load(folder: Path) -> None:
        with closing(Session(str(folder))) as loader:
            loader.query("CREATE DATABASE raw")
            loader.query(f"""CREATE TABLE raw.events ENGINE AggregatingMergeTree
                ORDER BY (day, device) SETTINGS index_granularity = 3 AS
                SELECT assumeNotNull(day) AS day, assumeNotNull(device) AS device,
                groupBitmapState(toUInt32(assumeNotNull(user_id))) AS users
                FROM file({quoted(shop.tables["events"])}, Parquet) GROUP BY day, device""")
            loader.query("OPTIMIZE TABLE raw.events FINAL")

    with clickhouse(cached(shop.folder / "clickhouse-bitmaps", load)) as engine:
        yield engine


@contextmanager
def open_postgres(data: Data, keys: SortKeys) -> Iterator[tuple[Database, Client]]:
    """Each table has an index that covers all of its columns."""
    with run_postgres(**TUNING) as database, tempfile.TemporaryDirectory() as folder:
        client, csv = Client(database.url), Path(folder, "rows.csv")
        for name, file in data.tables.items():
            rows = duckdb.sql(f"FROM {quoted(file)} ORDER BY {keys[name]}")
            assert rows is not None
            rows.write_csv(str(csv), header=False)
            columns = ", ".join(f"{c} {t}" for c, t in zip(rows.columns, rows.types, strict=True))
            others = ", ".join(c for c in rows.columns if c not in keys[name].split(", "))
            client.run(f"CREATE TABLE {name} ({columns})")
            copy = f"\\copy {name} FROM {quoted(csv)} CSV"
            subprocess.run(["psql", database.url, "--quiet", "-c", copy], check=True)
            client.run(f"CREATE INDEX ON {name} ({keys[name]}) INCLUDE ({others})")
            client.run(f"VACUUM (FREEZE, ANALYZE) {name}")
        client.run("CHECKPOINT")
        yield database, client


@contextmanager
def clickhouse(folder: Path) -> Iterator[Engine]:
    with closing(Session(str(folder))) as session:
        session.query("USE raw")

        def execute(query: Query) -> Answer:
            start = time.perf_counter()
            result = session.query(query.text, "TabSeparated")
            seconds = time.perf_counter() - start
            return Answer(query, seconds, [tuple(row) for row in split(result.bytes())])

        yield execute


def load_clickhouse_table(session: Session, table: str, file: Path, key: str) -> None:
    """Without NULLs, with dictionaries for repeated strings, and merged into one part."""
    source = f"file({quoted(file)}, Parquet)"
    described = f"DESCRIBE {source} SETTINGS schema_inference_make_columns_nullable = 0"
    columns = []
    for name, kind, *_ in split(session.query(described, "TabSeparated").bytes()):
        few_values = f"SELECT uniq({name}) < 10000 FROM (SELECT {name} FROM {source} LIMIT 1000000)"
        repeats = kind == "String" and session.query(few_values, "CSV").bytes() == b"1\n"
        columns.append(f"{name} {'LowCardinality(String)' if repeats else kind}")
    session.query(f"CREATE TABLE {table} ({', '.join(columns)}) ENGINE MergeTree ORDER BY ({key})")
    session.query(f"INSERT INTO {table} SELECT * FROM {source}")
    session.query(f"OPTIMIZE TABLE {table} FINAL")


def split(tab_separated: bytes) -> list[list[str]]:
    return [line.split("\t") for line in tab_separated.decode().splitlines()]
