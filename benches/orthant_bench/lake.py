"""What it costs to follow a lake table of many files."""

import shutil
import statistics
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

import duckdb

from . import orthant, report
from .client import Client
from .setup import BenchmarkError, Setup, quoted

FILES, FILES_A_DAY, ROWS_A_FILE = 10_000, 10, 1000

CUBE = """CREATE CUBE sales FROM sales DIMENSIONS (store, day) MEASURES (sum(amount))
SEGMENT BY day WITH (auto_refresh = 'off')"""

COVERED = "SELECT sum(amount) FROM sales WHERE store = 7"
ONE_DAY = "SELECT max(amount) FROM sales WHERE day = '2020-01-02'"


def add_file(lake: Path, model: Path, number: int) -> None:
    folder = lake / f"day={date(2020, 1, 1) + timedelta(days=number // FILES_A_DAY)}"
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(model, folder / f"part-{number}.parquet")


def median(client: Client, sql: str, rounds: int) -> float:
    return statistics.median(client.seconds(sql) for _ in range(rounds))


def times(setup: Setup, files: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory(dir=setup.cache) as folder:
        lake, model = Path(folder, "sales"), Path(folder, "model.parquet")
        rows = f"SELECT range % 50 AS store, range AS amount FROM range({ROWS_A_FILE})"
        duckdb.execute(f"COPY ({rows}) TO {quoted(model)}")
        for number in range(files):
            add_file(lake, model, number)
        with orthant.serve_empty(setup, Path(folder)) as server:
            client = server.connect()
            create = f"CREATE EXTERNAL TABLE sales STORED AS PARQUET LOCATION {quoted(lake)}"
            found = {"`CREATE EXTERNAL TABLE`": client.seconds(create)}
            client.run(CUBE)
            found["`BUILD CUBE`"] = client.seconds("BUILD CUBE sales")
            time.sleep(2)
            found["A covered query"] = median(client, COVERED, setup.rounds)
            found["A raw query on one day"] = median(client, ONE_DAY, setup.rounds)
            add_file(lake, model, files)
            found["The covered query just after a file is added"] = client.seconds(COVERED)
            if client.run("SELECT count(*) FROM sales") != [(str((files + 1) * ROWS_A_FILE),)]:
                raise BenchmarkError("the new file was not seen")
    return found


def run(setup: Setup, scale: float) -> None:
    report.heading("A lake table")
    counts = [2 * FILES_A_DAY, max(100, int(FILES * scale))]
    columns = [times(setup, files) for files in counts]
    report.table(
        ["Milliseconds", *(f"{files:,} files" for files in counts)],
        [[name, *(f"{column[name] * 1000:,.2f}" for column in columns)] for name in columns[0]],
    )
