"""Tables of a real PostgreSQL and a real MariaDB, as facts and as lookups."""

import re
import shutil
import tempfile
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path
from time import sleep

import psycopg
import pytest
import trustme

from orthant_bench.postgres import run_postgres
from sources import Relay, run_mariadb

SALES = [
    "CREATE TABLE sales (id int, day date, store int, name varchar(20), price decimal(9, 2))",
    """INSERT INTO sales VALUES (1, '2026-01-05', 1, 'ann', 1.5), (2, '2026-01-31', 2, 'Ann', 2),
    (3, '2026-02-01', 1, 'ann ', NULL), (4, NULL, NULL, 'é''; --', 4.25),
    (5, '2026-03-01', 9, NULL, 0)""",
    "CREATE TABLE stores (store int, city text)",
    "INSERT INTO stores VALUES (1, 'Oslo'), (2, 'Rome')",
]


@pytest.fixture(scope="module")
def certificate(files):
    """A server's key and certificate for 127.0.0.1. Its authority is in `files`, beside another."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(files / "ca.pem")
    trustme.CA().cert_pem.write_to_path(files / "other.pem")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "server.pem")
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(path)
        path.chmod(0o600)
        Path(folder).chmod(0o755)
        if path.owner() == "root":
            shutil.chown(path, "nobody")
        yield path


class Source:
    def __init__(self, kind, user, password, port, database, run):
        self.kind, self.password, self.port, self.run = kind, password, port, run
        self.address = f"{kind}://{user}@127.0.0.1:{{}}/{database}"

    def attach(self, db, name, table=None, columns="", options="", port=None):
        db.execute(
            f"CREATE EXTERNAL TABLE {name} {columns} STORED AS {self.kind}"
            f" LOCATION '{self.address.format(port or self.port)}'"
            f" WITH (password = '{self.password}', table = '{table or name}' {options})"
        )


@pytest.fixture(scope="module")
def postgres(certificate):
    tls = {"ssl": "on", "ssl_cert_file": str(certificate), "ssl_key_file": str(certificate)}
    with run_postgres(fsync="off", **tls) as server, server.connect() as connection:

        def run(*statements):
            connection.execute(";".join(statements))

        run(*SALES)
        yield Source("postgres", server.user, server.password, server.port, server.name, run)


@pytest.fixture(scope="module")
def mariadb(certificate):
    with run_mariadb(certificate) as server:
        server.run(*SALES)
        yield Source("mysql", "reader", server.password, server.port, "shop", server.run)


@pytest.fixture(params=["postgres", "mariadb"])
def source(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def db(orthant):
    with orthant.connect() as connection:
        yield connection
        connection.execute("DROP TABLE IF EXISTS t, sales, stores, own CASCADE")


def rows(db, sql):
    return db.execute(sql).fetchall()


def rows_sent(db, sql, table="sales"):
    plan = str(rows(db, f"EXPLAIN ANALYZE {sql}"))
    return int(re.search(rf"table={table},.*?rows_read=(\d+)", plan)[1])


def test_types_of_postgres(db, postgres):
    values = {
        "true": True,
        "-2::int2": -2,
        "9007199254740993": 9007199254740993,
        "0.5::float4": 0.5,
        "1.25::numeric": Decimal("1.25"),
        "7::numeric(50, 2)": Decimal(7),
        "'a'::char(3)": "a  ",
        "'\\x00ff'::bytea": b"\0\xff",
        "TIME '10:30'": time(10, 30),
        "TIMESTAMP '1960-01-01 00:00:00.5'": datetime(1960, 1, 1, 0, 0, 0, 500_000),
        "TIMESTAMPTZ '2026-01-05 10:00+02'": datetime(2026, 1, 5, 8, tzinfo=UTC),
        "'[1]'::json": [1],
        "'{\"a\": 1}'::jsonb": '{"a": 1}',
        "ARRAY[1, 2]": "{1,2}",
        "INTERVAL '1 day'": "1 day",
        "'10.0.0.0/8'::cidr": "10.0.0.0/8",
    }
    columns = ", ".join(f'{sql} AS "c""{at}"' for at, sql in enumerate(values))
    postgres.run("CREATE SCHEMA other", f"CREATE VIEW other.kinds AS SELECT {columns}")
    postgres.attach(db, "t", "kinds", options=", schema = 'other'")
    assert rows(db, "SELECT * FROM t") == [tuple(values.values())]


def test_types_of_mariadb(db, mariadb):
    values = {
        "tinyint(1)": ("1", 1),
        "int unsigned": ("4294967295", 4294967295),
        "bigint unsigned": ("18446744073709551615", 18446744073709551615),
        "decimal(40, 2)": ("1.25", Decimal("1.25")),
        "float": ("1234567", 1234567.0),
        "double": ("0.1", 0.1),
        "bit(9)": ("257", 257),
        "year": ("2026", 2026),
        "enum('a', 'b')": ("'b'", "b"),
        "varchar(5) CHARACTER SET latin1": ("'é'", "é"),
        "varbinary(5)": ("x'00ff'", b"\0\xff"),
        "time": ("'10:30:00'", time(10, 30)),
        "datetime(6)": ("'1960-01-01 00:00:00.5'", datetime(1960, 1, 1, 0, 0, 0, 500_000)),
        "timestamp": ("'2026-01-05 10:00'", datetime(2026, 1, 5, 8, tzinfo=UTC)),
    }
    columns = ", ".join(f"c{at} {kind}" for at, kind in enumerate(values))
    row = ", ".join(sql for sql, _ in values.values())
    mariadb.run(
        f"CREATE TABLE kinds ({columns}, shape point, day date)",
        "SET time_zone = '+02:00', sql_mode = ''",
        f"INSERT INTO kinds VALUES ({row}, NULL, '0000-00-00')",
    )
    mariadb.attach(db, "t", "kinds")
    with pytest.raises(psycopg.DataError, match='column "day"'):
        rows(db, "SELECT * FROM t")
    db.execute("ALTER TABLE t DROP COLUMN day")
    where = "c7 > 69 AND c9 <> '中' AND c9 IN ('é', '中') AND c13 = '2026-01-05 09:00+01'"
    assert rows(db, f"SELECT * FROM t WHERE {where}") == [tuple(v for _, v in values.values())]


@pytest.mark.parametrize(
    ("where", "most_sent"),
    [
        ("id = 2", 1),
        ("3 < id AND price >= 0.5", 1),
        ("id NOT IN (1, 2, 3, 7)", 2),
        ("day >= '2026-01-31' AND day < '2026-03-01'", 2),
        ("day IS NULL OR store = 9", 2),
        ("name = 'ann'", 3),
        ("name = 'é''; --'", 1),
        ("name <> 'ann'", 5),
        ("name > 'B'", 5),
        ("name = 'a\\' OR id = 1", 5),
        ("id < 3 AND upper(name) = 'ANN'", 2),
        ("id = 1 OR length(name) = 4", 5),
        ("day > '0044-03-15 BC'", 5),
    ],
)
def test_filters_are_pushed_down_and_keep_their_meaning(db, source, where, most_sent):
    source.attach(db, "sales")
    db.execute("CREATE TABLE own AS SELECT * FROM sales")
    sql = f"SELECT id FROM sales WHERE {where} ORDER BY 1"
    assert rows(db, sql) == rows(db, sql.replace("sales", "own")) != []
    assert rows_sent(db, sql) <= most_sent


def test_only_the_wanted_columns_and_rows_are_asked_for(db, source):
    with Relay(source.port) as relay:
        source.attach(db, "sales", port=relay.port)
        requests = []
        relay.on_request = requests.append
        assert len(rows(db, "SELECT name FROM sales LIMIT 2")) == 2
        assert rows(db, "SELECT count(*) FROM sales") == [(5,)]
    sent = b"".join(requests).replace(b"`", b'"')
    assert b'SELECT "name" FROM "sales" LIMIT 2' in sent
    assert b"SELECT count(*)" in sent


def test_a_join_and_a_cube_across_sources(db, source, postgres, mariadb):
    other = mariadb if source is postgres else postgres
    source.attach(db, "sales")
    other.attach(db, "stores")
    sql = """SELECT city, sum(price), count(*) FROM sales JOIN stores USING (store)
    GROUP BY 1 ORDER BY 1"""
    expected = [("Oslo", Decimal("1.50"), 2), ("Rome", Decimal("2.00"), 1)]
    assert rows(db, sql) == expected
    assert rows_sent(db, sql) == 3
    cube = """CREATE CUBE c FROM sales JOIN stores ON sales.store = stores.store
    DIMENSIONS (day, city) MEASURES (sum(price)) SEGMENT BY day"""
    with pytest.raises(psycopg.Error, match="as_built"):
        db.execute(cube)
    db.execute(f"{cube} WITH (freshness = 'as_built')")
    db.execute("BUILD CUBE c")
    assert rows(db, f"EXPLAIN CUBE {sql}")[0][0] == "cube"
    assert rows(db, sql) == expected
    assert rows(db, "SELECT min(day) FROM sales") == [(date(2026, 1, 5),)]


def test_changes_are_seen_and_never_misread(db, source):
    source.run(
        "CREATE TABLE moving (n int, price decimal(5, 1))", "INSERT INTO moving VALUES (1, 1)"
    )
    source.attach(db, "t", "moving", columns="(n bigint, price numeric(9, 1))")
    assert rows(db, "SELECT sum(n) FROM t") == [(1,)]
    source.run("INSERT INTO moving VALUES (2, 2)")
    assert rows(db, "SELECT sum(n) FROM t") == [(3,)]
    source.run("ALTER TABLE moving DROP price", "ALTER TABLE moving ADD price decimal(5, 2)")
    with pytest.raises(psycopg.errors.DatatypeMismatch, match="price"):
        rows(db, "SELECT price FROM t")
    db.execute("ALTER TABLE t DROP COLUMN price")
    db.execute("ALTER TABLE t ADD COLUMN price numeric(5, 2)")
    assert rows(db, "SELECT count(price) FROM t") == [(0,)]


def test_an_outage_is_an_error_and_never_a_smaller_total(db, source):
    series = "generate_series(1, 50000) seq" if source.kind == "postgres" else "seq_1_to_50000"
    source.run(f"CREATE TABLE many AS SELECT seq AS n FROM {series}")
    with Relay(source.port) as relay:
        source.attach(db, "t", "many", port=relay.port)
        db.execute("""CREATE CUBE c FROM t DIMENSIONS (n % 2 AS odd) MEASURES (sum(n))
        WITH (freshness = 'as_built')""")
        for sql in ["SELECT sum(n) FROM t", "BUILD CUBE c"]:
            for bytes_left in [0, 200_000]:
                relay.bytes_left = bytes_left
                with pytest.raises(psycopg.errors.ConnectionFailure):
                    db.execute(sql)
        relay.bytes_left = float("inf")
        db.execute("BUILD CUBE c")
    assert rows(db, "SELECT sum(n) FROM t") == [(sum(range(50_001)),)]


def test_a_scan_that_is_dropped_hangs_up(db, mariadb):
    mariadb.run("CREATE VIEW endless AS SELECT seq FROM seq_1_to_1000000000000")
    with Relay(mariadb.port) as relay:
        mariadb.attach(db, "t", "endless", port=relay.port)
        relay.bytes_left = 1 << 40
        assert len(rows(db, "SELECT * FROM t WHERE seq % 2 = 0 LIMIT 3")) == 3
        for _ in range(50):
            before = relay.bytes_left
            sleep(0.3)
            if relay.bytes_left == before:
                return
    pytest.fail("rows are still being sent")


def test_tls_checks_the_certificate(db, source, files):
    for options in [", tls = true", f", tls_ca = '{files}/other.pem'"]:
        with pytest.raises(psycopg.errors.ConnectionFailure, match="certificate") as refusal:
            source.attach(db, "sales", options=options)
        assert source.password not in str(refusal.value)
    with Relay(source.port) as relay:
        requests = []
        relay.on_request = requests.append
        source.attach(db, "sales", options=f", tls_ca = '{files}/ca.pem'", port=relay.port)
        assert rows(db, "SELECT sum(id) FROM sales") == [(15,)]
    assert b"sales" not in b"".join(requests)
