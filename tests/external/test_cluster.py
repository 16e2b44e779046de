"""A server, a scheduler and two workers, over a real S3 server."""

import time
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import date

import psycopg
import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet
import pytest

from orthant_bench.cluster import member
from orthant_bench.server import Server, free_port
from sources import run_s3

TABLES = """
CREATE TABLE stores AS SELECT n AS store_id, 'city ' || n % 50 AS city
FROM generate_series(1, 900) n;
CREATE TABLE sales (day date, store_id int, buyer text, price numeric(8,2))"""
ROWS = """INSERT INTO sales SELECT date '2026-01-01' + n * 7 % 120, nullif(n % 997, 0),
'buyer ' || n * 31 % 50021, n % 500 / 4.0
FROM generate_series({0} * 100000, {0} * 100000 + 99999) n"""
CUBE = """CREATE CUBE c FROM sales f JOIN stores s ON f.store_id = s.store_id
DIMENSIONS (day, f.store_id, city) MEASURES (sum(price), stddev(price), count(DISTINCT buyer))
AGGREGATION GROUP (INCLUDES (day, f.store_id, city)) SEGMENT BY day WITH (auto_refresh = 'off')"""
STAR = "FROM sales f LEFT JOIN stores s ON f.store_id = s.store_id"
REPORTS = [
    f"SELECT city, count(*), sum(price), count(DISTINCT buyer) {STAR} GROUP BY 1 ORDER BY 1",
    f"SELECT day, f.store_id, stddev(price) {STAR} WHERE city ~ ' 7' GROUP BY 1, 2 ORDER BY 1, 2",
    "SELECT count(*), count(DISTINCT buyer) FROM sales",
    "SELECT dimensions, row_count FROM orthant.cuboids WHERE cube_name = 'c' ORDER BY 1",
]


@pytest.fixture(scope="module")
def s3():
    with run_s3() as server, pytest.MonkeyPatch.context() as environment:
        for name, value in server.environment().items():
            environment.setenv(name, value)
        yield server


def connect(server):
    server.connect()
    return psycopg.connect(server.url, autocommit=True, options="-c orthant.result_cache=off")


def answers(db):
    db.execute("SET orthant.routing = required")
    return [db.execute(sql).fetchall() for sql in REPORTS]


@dataclass
class Fleet:
    db: psycopg.Connection
    expected: list
    roles: list
    members: list
    start: object

    def restart(self, at):
        self.members[at] = self.start(*self.roles[at])

    def job(self):
        last = """SELECT state, message, attempts FROM orthant.jobs
        WHERE kind = 'build' ORDER BY job_id DESC LIMIT 1"""
        return self.db.execute(last).fetchone()

    def wait_for(self, is_reached):
        deadline = time.monotonic() + 180
        while not is_reached(*(job := self.job())[:2]):
            assert job[0] in ("queued", "running") and time.monotonic() < deadline, job
            time.sleep(0.02)


@pytest.fixture(scope="module")
def fleet(binary, files, s3, tmp_path_factory):
    address = f"127.0.0.1:{free_port()}"
    storage = ["--storage", "s3://lake/orthant"]
    joining = [*storage, "--scheduler", f"http://{address}"]
    with ExitStack() as stack:
        server = Server(binary, tmp_path_factory.mktemp("server"), files, *storage)
        stack.callback(server.kill)
        db = connect(server)
        db.execute(TABLES)
        for file in range(4):
            db.execute(ROWS.format(file))
        db.execute(CUBE)
        db.execute("BUILD CUBE c")
        expected = answers(db)

        def start(*role):
            return stack.enter_context(member(binary, *role))

        roles = [["scheduler", "--listen", address], *[["worker", *joining, "--cores", "1"]] * 2]
        members = [start(*role) for role in roles]
        server.restart(*joining, "--task-rows", "1000")
        yield Fleet(connect(server), expected, roles, members, start)


def begin_aggregating(fleet, s3):
    """Starts a build, and returns once its workers have written some cuboids but not all."""

    def files():
        found = s3.files().get_file_info(pyarrow.fs.FileSelector("lake/orthant/files"))
        return {file.path for file in found}

    fleet.db.execute("BUILD CUBE c FORCE IN BACKGROUND")
    fleet.wait_for(lambda _, message: "aggregating the facts in" in (message or ""))
    before = files()
    fleet.wait_for(lambda *_: files() - before)
    assert fleet.job()[0] == "running"


def finish(fleet):
    fleet.wait_for(lambda state, _: state not in ("queued", "running"))
    state, message, attempts = fleet.job()
    assert (state, attempts) == ("succeeded", 1), message
    assert "on workers" in message
    assert answers(fleet.db) == fleet.expected


def test_the_cube_equals_the_local_one(fleet):
    fleet.db.execute("BUILD CUBE c FORCE")
    finish(fleet)


def test_a_worker_is_killed(fleet, s3):
    begin_aggregating(fleet, s3)
    fleet.members[1].kill()
    finish(fleet)
    fleet.restart(1)


def test_the_scheduler_starts_again(fleet, s3):
    begin_aggregating(fleet, s3)
    fleet.members[0].kill()
    fleet.members[0].wait()
    fleet.wait_for(lambda _, message: "since the cluster failed" in message)
    fleet.restart(0)
    finish(fleet)


def test_raw_queries(fleet):
    fleet.db.execute("SET orthant.routing = off")
    for sql, expected in zip(REPORTS[:3], fleet.expected, strict=False):
        assert fleet.db.execute(sql).fetchall() == expected
        assert "ran_in_server=0" in str(fleet.db.execute(f"EXPLAIN ANALYZE {sql}").fetchall())


def test_a_lake_table_that_gains_files(fleet, s3):
    def add(month):
        rows = pa.table({"day": [date(2026, month, 1)] * 2000, "n": range(2000)})
        pyarrow.parquet.write_table(rows, f"lake/events/{month}.parquet", filesystem=s3.files())

    db, total = fleet.db, "SELECT count(*), sum(n) FROM events"
    add(1)
    db.execute(
        "CREATE EXTERNAL TABLE events STORED AS PARQUET LOCATION 's3://lake/events/'"
        f" WITH ({s3.options()});"
        "CREATE CUBE e FROM events DIMENSIONS (day) MEASURES (sum(n)) SEGMENT BY day"
    )
    for month in [2, 3]:
        add(month)
        db.execute("SET orthant.routing = off")
        assert "ran_in_server=0" in str(db.execute(f"EXPLAIN ANALYZE {total}").fetchall())
        db.execute("SET orthant.routing = auto")
        db.execute("BUILD CUBE e")
        assert "on workers" in fleet.job()[1]
        assert db.execute(f"EXPLAIN CUBE {total}").fetchone()[0] == "cube"
        assert db.execute(total).fetchone() == (month * 2000, month * sum(range(2000)))
