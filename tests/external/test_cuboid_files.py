"""Other tools read a cuboid's file, and find in it what Orthant answers."""

from pathlib import Path

import duckdb
import pyarrow.parquet

from orthant_bench import orthant
from orthant_bench.setup import Setup

ROWS = """SELECT nullif(n / 40000, 2)::int2 AS a, 'é' || nullif(n % 300, 7) AS b,
  DATE '1960-01-01' + n % 101 AS c, -n::int8 * 1000003 % 5000000000 AS d, n % 2 = 0 AS e, n
FROM generate_series(1, 150000) AS g(n)"""


def test_duckdb_and_pyarrow(binary: Path, tmp_path: Path) -> None:
    with orthant.serve_empty(Setup(binary, tmp_path, rounds=1), tmp_path) as server:
        client = server.connect()
        client.run(f"CREATE TABLE t AS {ROWS}")
        client.run(
            "CREATE CUBE k FROM t DIMENSIONS (a, b, c, d, e) MEASURES (sum(n) AS total)"
            " AGGREGATION GROUP (INCLUDES (a, b, c, d, e) JOINT (a, b, c, d, e))"
        )
        client.run("BUILD CUBE k")
        files = (server.data / "files").iterdir()
        (file,) = [str(f) for f in files if "total.sum" in pyarrow.parquet.read_schema(f).names]
        cuboid = pyarrow.parquet.read_table(file)
        assert (
            duckdb.sql("FROM read_parquet($1)", params=[file]).to_arrow_table().to_pylist()
            == cuboid.to_pylist()
        )
        where = (
            "WHERE b IS NULL OR (a = 1 AND b < 'é2') OR (a IS NULL AND c = '1960-01-05') ORDER BY 5"
        )
        theirs = duckdb.execute(
            f'SELECT a, b, c, d, "total.sum" FROM read_parquet($1) {where}', [file]
        ).fetchall()
        expected = client.run(f"SELECT a, b, c, d, n FROM t {where}")
        assert [
            tuple(cell if cell is None else str(cell) for cell in row) for row in theirs
        ] == expected
