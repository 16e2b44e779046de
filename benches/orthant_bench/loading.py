"""`COPY` of CSV into a table without keys, beside PostgreSQL. Both sync before they return."""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import duckdb

from . import orthant, report
from .client import Client
from .postgres import TUNING, run_postgres
from .setup import BenchmarkError, Setup, progress, quoted

ROWS, ROUNDS = 5_000_000, 3

TABLES = {
    "numbers": "id int8, day date, store int, item int, quantity int2, amount numeric(12,2)",
    "text": "id int8, at timestamp, email text, comment text, rate float8, paid bool",
}
CELLS = {
    "numbers": """DATE '2026-01-01' + (n % 365)::int, hash(n) % 20000, hash(n + 1) % 900000,
        n % 50, (hash(n + 2) % 100000 / 100)::decimal(12,2)""",
    "text": """TIMESTAMP '2026-01-01' + to_seconds(n),
        'user' || hash(n) % 3000000 || '@example.com',
        'order "' || md5(n::text)[:12] || '", sent to aisle ' || n % 40, hash(n) % 100000 / 7,
        n % 3 = 0""",
}


def run(setup: Setup, scale: float) -> None:
    rows, table = int(ROWS * scale), []
    report.heading(f"Loading {rows:,} rows of CSV")
    with (
        tempfile.TemporaryDirectory() as folder,
        orthant.serve_empty(setup, Path(folder)) as server,
        run_postgres(**TUNING) as postgres,
    ):
        Path(folder).chmod(0o755)
        server.connect()
        for name, columns in TABLES.items():
            file = Path(folder, f"{name}.csv")
            query = f"SELECT n, {CELLS[name]} FROM range({rows}) t(n)"
            duckdb.sql(f"COPY ({query}) TO {quoted(file)} (HEADER false)")
            for source, copy in [("a file", "COPY"), ("psql", "\\copy")]:
                progress(f"Loading {name} from {source}")
                statement = f"{copy} loaded FROM {quoted(file)} WITH (FORMAT csv)"
                theirs, ours = (load(url, columns, statement) for url in [postgres.url, server.url])
                if ours[1] != theirs[1]:
                    raise BenchmarkError(f"Orthant loaded {ours[1]}, and PostgreSQL {theirs[1]}")
                size = f"{file.stat().st_size / report.MIB:,.0f}"
                times = [f"{theirs[0]:.2f}", f"{ours[0]:.2f}", f"{theirs[0] / ours[0]:.1f}x"]
                table.append([f"{name}, from {source}", size, *times])
    report.table(["Rows", "MiB", "PostgreSQL, s", "Orthant, s", "Speed-up"], table)


def load(url: str, columns: str, statement: str) -> tuple[float, object]:
    """The median of the seconds that psql takes, and a summary of what it loaded."""
    client, seconds = Client(url), []
    for _ in range(ROUNDS):
        client.run(f"DROP TABLE IF EXISTS loaded; CREATE TABLE loaded ({columns})")
        start = time.perf_counter()
        subprocess.run(["psql", url, "--quiet", "-c", statement], check=True)
        seconds.append(time.perf_counter() - start)
    last = client.run("SELECT * FROM loaded WHERE id % 99991 = 0 ORDER BY id")
    summary = (client.run("SELECT count(*), sum(id) FROM loaded"), last)
    client.run("DROP TABLE loaded")
    return statistics.median(seconds), summary
