"""Real clients list tables and columns and draw a chart from a cube, as they do with PostgreSQL."""

import asyncio
import signal
import subprocess
import time
from contextlib import closing
from datetime import date

import adbc_driver_postgresql.dbapi as adbc
import asyncpg
import pytest
import sqlalchemy

from drivers import jdbc, odbc, output, psql
from orthant_bench.postgres import Database
from shop import CHART, Pair

VALUES = (2, date(2026, 1, 15), "fax")
NUMBERED = CHART.format("$1", "$2", "$3")
ROWS = "SELECT * FROM sales JOIN stores ON store_id = id ORDER BY big LIMIT 4"
COLUMNS = """SELECT table_name, column_name, data_type, is_nullable FROM information_schema.columns
WHERE table_schema = 'public' ORDER BY table_name, ordinal_position"""


@pytest.mark.parametrize(
    "command",
    [
        *[r"\d", r"\dt", r"\dv", r"\di", r"\dm", r"\ds", r"\dT", r"\du", r"\dp", r"\df", r"\dx x"],
        *[r"\d sales", r"\d+ sales", r"\d stores", r"\d+ stores", r"\d daily", r"\d stores_pkey"],
        *[r"\dt public.s*", r"\dv+", rf"\copy ({ROWS}) TO STDOUT CSV HEADER"],
    ],
)
def test_psql_describes(pair: Pair, command: str) -> None:
    assert pair.same(lambda database: psql(database, command), cube_reads=0)


def test_psql_lists_schemas_and_databases(pair: Pair) -> None:
    lines = psql(pair.orthant, "\\a\n\\t\n\\dn\n\\l")
    assert {"public|admin", "orthant|admin|UTF8|libc|C|C|||"} <= set(lines)


def test_psql_charts(pair: Pair) -> None:
    script = rf"{NUMBERED} \bind 2 2026-01-15 fax \g"
    assert "(3 rows)" in pair.same(lambda database: psql(database, script), cube_reads=1)


def test_psql_cancels(pair: Pair) -> None:
    command = [
        "psql",
        pair.orthant.url,
        "-c",
        "SELECT max(n % 7) FROM generate_series(1, 1e12::bigint) n",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        time.sleep(2)
        process.send_signal(signal.SIGINT)
        assert "canceling statement due to user request" in process.communicate(timeout=30)[1]


def test_jdbc(pair: Pair) -> None:
    assert len(pair.same(lambda database: jdbc(database, "browse"), cube_reads=0)) > 20
    assert pair.same(lambda database: jdbc(database, "chart", CHART.format(*"???")), cube_reads=7)


@pytest.mark.parametrize("options", ["", "UseDeclareFetch=1;Fetch=2"])
def test_odbc(pair: Pair, options: str) -> None:
    def use(database: Database) -> list[object]:
        with closing(odbc(database, options)) as connection:
            cursor = connection.cursor()
            return [
                [row[1:] for row in cursor.tables(schema="public")],
                [row[1:18] for row in cursor.columns("sales", schema="public")],
                [row[1:] for row in cursor.primaryKeys("stores", schema="public")],
                [(row.pktable_name, row.fkcolumn_name) for row in cursor.foreignKeys("stores")],
                [tuple(row) for row in cursor.execute(CHART.format(*"???"), *VALUES)],
                [tuple(row) for row in cursor.execute(ROWS)],
            ]

    assert all(pair.same(use, cube_reads=1))


@pytest.mark.parametrize("binary_values", [False, True])
def test_psycopg(pair: Pair, binary_values: bool) -> None:
    def use(database: Database) -> list[object]:
        with database.connect() as connection, connection.pipeline():
            queries = [(COLUMNS, ()), (CHART.format(*["%s"] * 3), VALUES), (ROWS, ())]
            cursors = [
                connection.execute(sql.encode(), values, binary=binary_values)
                for sql, values in queries
            ]
            return [cursor.fetchall() for cursor in cursors]

    assert all(pair.same(use, cube_reads=1))


def test_asyncpg(pair: Pair) -> None:
    async def use(database: Database) -> list[object]:
        async with asyncpg.create_pool(database.url, min_size=1, max_size=1) as pool:
            return [
                await pool.fetch(COLUMNS),
                await pool.fetch(NUMBERED, *VALUES),
                await pool.fetch(ROWS),
                await pool.fetch("SELECT name FROM stores WHERE id = ANY($1::int[])", [2, 9]),
            ]

    assert all(pair.same(lambda database: asyncio.run(use(database)), cube_reads=1))


def test_sqlalchemy(pair: Pair) -> None:
    def use(database: Database) -> list[object]:
        engine = sqlalchemy.create_engine(database.url.replace("postgresql", "postgresql+psycopg"))
        inspector = sqlalchemy.inspect(engine)
        sales = sqlalchemy.Table("sales", sqlalchemy.MetaData(), autoload_with=engine)
        chart = sqlalchemy.select(sales.c.day, sqlalchemy.func.sum(sales.c.amount))
        chart = chart.where(sales.c.store_id.in_([1, 2])).group_by("day").order_by("day").limit(9)
        with engine.connect() as connection:
            return [
                sorted(inspector.get_table_names()),
                inspector.get_view_names(),
                repr(inspector.get_columns("sales")),
                inspector.get_pk_constraint("stores"),
                inspector.get_foreign_keys("sales"),
                inspector.get_table_comment("sales"),
                connection.execute(chart).all(),
            ]

    assert all(pair.same(use, cube_reads=1))


def test_adbc(pair: Pair) -> None:
    def use(database: Database) -> list[object]:
        with adbc.connect(database.url) as connection, connection.cursor() as cursor:
            found = connection.adbc_get_objects(
                catalog_filter=database.name, db_schema_filter="public"
            )
            [schema] = found.read_all().to_pylist()[0]["catalog_db_schemas"]
            tables = {
                table["table_name"]: sorted(table["table_columns"], key=repr)
                for table in schema["db_schema_tables"]
            }
            cursor.execute(NUMBERED, VALUES)
            chart = cursor.fetchall()
            cursor.execute(ROWS)
            return [tables, chart, cursor.fetchall(), connection.adbc_get_table_schema("sales")]

    assert all(pair.same(use, cube_reads=1))


def test_node(pair: Pair) -> None:
    program = """
        const [url, columns, chart, rows] = process.argv.slice(1);
        const client = new (require("pg").Client)(url);
        await client.connect();
        for (const [text, values] of [[columns], [chart, [2, "2026-01-15", "fax"]], [rows]])
          console.log(JSON.stringify((await client.query(text, values)).rows));
        await client.end();
    """

    def use(database: Database) -> list[str]:
        script = f"(async () => {{ {program} }})()"
        return output("node", "-e", script, database.url, COLUMNS, NUMBERED, ROWS)

    assert "[]" not in pair.same(use, cube_reads=1)
