"""The statements of Metabase and Tableau, through the drivers that they use."""

from contextlib import closing

import pytest

from drivers import CLIENTS, jdbc, odbc
from orthant_bench.postgres import Database
from shop import Pair

SEQUENCES = pytest.mark.parametrize(("tool", "cube_reads"), [("metabase", 2), ("tableau", 4)])


@SEQUENCES
def test_jdbc(pair: Pair, tool: str, cube_reads: int) -> None:
    script = (CLIENTS / f"{tool}.sql").read_text()
    assert pair.same(lambda database: jdbc(database, "script", script), cube_reads=cube_reads)


@SEQUENCES
def test_odbc(pair: Pair, tool: str, cube_reads: int) -> None:
    def use(database: Database) -> list[object]:
        statements = (CLIENTS / f"{tool}.sql").read_text().partition("\n")[2].split(";\n")
        with closing(odbc(database)) as connection:
            connection.autocommit = True
            cursors = map(connection.execute, statements)
            return [[tuple(row) for row in cursor] for cursor in cursors if cursor.description]

    assert pair.same(use, cube_reads=cube_reads)
