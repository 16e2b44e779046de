"""DuckDB, embedded."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from .measure import Answer, Engine
from .setup import Data, quoted
from .workload import Query


@contextmanager
def on_parquet(data: Data) -> Iterator[duckdb.DuckDBPyConnection]:
    """DuckDB with a view of each Parquet file, whose footer it keeps."""
    with duckdb.connect() as connection:
        connection.execute("SET parquet_metadata_cache = true")
        for name, file in data.tables.items():
            connection.execute(f"CREATE VIEW {name} AS FROM {quoted(file)}")
        yield connection


def timed(connection: duckdb.DuckDBPyConnection) -> Engine:
    def execute(query: Query) -> Answer:
        start = time.perf_counter()
        rows = connection.execute(query.text).fetchall()
        seconds = time.perf_counter() - start
        return Answer(query, seconds, [texts(row) for row in rows])

    return execute


def texts(row: tuple[object, ...]) -> tuple[str | None, ...]:
    return tuple(None if cell is None else str(cell) for cell in row)
