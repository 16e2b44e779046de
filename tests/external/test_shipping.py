"""A cube exported from one server answers on a fresh one, through psql and JDBC, by disk and S3."""

import dataclasses
import secrets

import psycopg
import pyarrow.fs
import pyarrow.parquet
import pytest

from drivers import jdbc, psql
from servers import run_orthant
from sources import run_s3

SHOP = """
CREATE TABLE stores (id int PRIMARY KEY, city text, manager text);
CREATE TABLE sales (day date, store_id int, buyer text, amount numeric(9,2));
INSERT INTO stores VALUES (1, 'Oslo', 'ann'), (2, 'Rome', 'bob');
INSERT INTO sales SELECT date '2026-01-01' + n % 80, 1 + n % 2, 'b' || n % 37, n / 4.0
FROM generate_series(1, 1000) n;
CREATE CUBE shop FROM sales JOIN stores ON store_id = id DIMENSIONS (day, store_id, city)
DERIVED (manager) MEASURES (sum(amount), count(DISTINCT buyer)) SEGMENT BY day;
BUILD CUBE shop;
"""
CHART = """SELECT manager, sum(amount), count(DISTINCT buyer)
FROM sales JOIN stores ON store_id = id WHERE city = 'Oslo' GROUP BY 1 ORDER BY 1"""


@pytest.fixture(scope="module")
def exporter(orthant):
    psql(orthant, SHOP)
    return orthant


@pytest.fixture
def importer(binary, files):
    with run_orthant(binary, files) as database:
        yield database


@pytest.fixture(scope="module")
def s3():
    with run_s3() as server:
        yield server


def run(database, sql):
    with database.connect() as connection:
        cursor = connection.execute(sql.encode())
        return cursor.fetchall() if cursor.description else None


def raw(database, sql):
    with database.connect() as connection:
        connection.execute("SET orthant.routing = off")
        return connection.execute(sql.encode()).fetchall()


def test_psql(exporter, importer, files):
    assert "(1 row)" in psql(exporter, f"EXPORT CUBE shop TO '{files}/psql'")
    psql(importer, f"IMPORT CUBE FROM '{files}/psql'")
    assert psql(importer, CHART) == psql(exporter, f"SET orthant.routing = off; {CHART}")[1:]
    for command in [r"\dt", r"\d sales"]:
        assert psql(importer, command) == psql(exporter, command)
    with pytest.raises(AssertionError, match="buyer is not a dimension of cube shop"):
        psql(importer, "SELECT buyer, sum(amount) FROM sales GROUP BY 1")


def test_jdbc(exporter, importer, files):
    jdbc(exporter, "script", f"EXPORT CUBE shop WHERE city = 'Oslo' TO '{files}/jdbc'")
    done, *rows = jdbc(importer, "script", f"IMPORT CUBE FROM '{files}/jdbc';\n{CHART}")
    assert done.startswith("[cube_name=shop, segments=3, files=")
    assert rows == jdbc(exporter, "script", f"SET orthant.routing = off;\n{CHART}")
    seen = "\n".join(jdbc(importer, "browse"))
    for name in ["TABLE_NAME=sales", "COLUMN_NAME=amount", "PK_NAME=stores_pkey"]:
        assert name.lower() in seen.lower()
    with pytest.raises(AssertionError, match="holds only the rows where city = 'Oslo'"):
        jdbc(importer, "script", "SELECT sum(amount) FROM sales")


def test_other_tools_read_the_files(exporter, files):
    run(exporter, f"EXPORT CUBE shop WHERE city = 'Oslo' TO '{files}/arrow'")
    tables = [pyarrow.parquet.read_table(path) for path in files.glob("arrow/*.parquet")]
    named = [table["city"].to_pylist() for table in tables if "city" in table.column_names]
    assert {city for cities in named for city in cities} == {"Oslo"}


def test_s3(exporter, importer, s3):
    place = f"'s3://lake/bundles/shop' WITH ({s3.options()})"
    export, load = f"EXPORT CUBE shop TO {place}", f"IMPORT CUBE FROM {place}"
    objects, folder = s3.files(), pyarrow.fs.FileSelector("lake/bundles/shop")

    def contents():
        paths = [found.path for found in objects.get_file_info(folder)]
        return {path: objects.open_input_file(path).read() for path in paths}

    def write(path, data):
        with objects.open_output_stream(path) as out:
            out.write(data)

    ((_, _, count, size, missing),) = run(exporter, export)
    first = contents()
    assert (len(first), missing) == (count + 1, None)
    assert size == sum(len(data) for path, data in first.items() if path.endswith(".parquet"))
    assert not any(s3.secret.encode() in data for data in first.values())

    path, data = min(first.items())
    write(path, data[:20] + bytes([data[20] ^ 1]) + data[21:])
    with pytest.raises(psycopg.errors.DataCorrupted):
        run(importer, load)
    assert run(importer, "SELECT count(*) FROM orthant.cubes") == [(0,)]
    write(path, data)
    run(importer, load)
    assert run(importer, CHART) == raw(exporter, CHART)

    run(exporter, "UPDATE sales SET amount = 0 WHERE day = '2026-03-02'")
    run(exporter, "BUILD CUBE shop")
    assert 0 < run(exporter, export)[0][2] == run(importer, load)[0][2] < count
    assert len(contents()) == len(first)
    assert run(importer, CHART) == raw(exporter, CHART)

    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match="something else"):
        run(exporter, export.replace("bundles/shop", ""))
    wrong = dataclasses.replace(s3, secret=secrets.token_hex())
    with pytest.raises(psycopg.errors.IoError) as refused:
        run(exporter, export.replace(s3.options(), wrong.options()))
    assert wrong.secret not in str(refused.value)


def test_a_file_of_several_requests(exporter, importer, s3):
    run(exporter, "CREATE TABLE wide AS SELECT md5(n::text) k FROM generate_series(1, 500000) n")
    run(exporter, "CREATE CUBE wide FROM wide DIMENSIONS (k) MEASURES (count(*))")
    run(exporter, "BUILD CUBE wide")
    place = f"'s3://lake/bundles/wide/' WITH ({s3.options()})"
    ((_, _, count, size, _),) = run(exporter, f"EXPORT CUBE wide TO {place}")
    assert (count, size > 12 << 20) == (1, True)
    run(importer, f"IMPORT CUBE FROM {place}")
    query = "SELECT count(*), min(k), max(k) FROM wide"
    assert run(importer, query) == raw(exporter, query)
