"""Apache Superset connects, makes data sets and draws charts from cubes, also from advised ones."""

import json
import secrets
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from drivers import install, output
from orthant_bench.postgres import Database
from orthant_bench.server import free_port
from shop import Pair

Call = Callable[[str, str, dict[str, Any]], Any]

TOTAL = {
    "expressionType": "SIMPLE",
    "aggregate": "SUM",
    "column": {"column_name": "amount"},
    "label": "total",
}
WEEK = {
    "columnType": "BASE_AXIS",
    "sqlExpression": "sold_at",
    "timeGrain": "P1W",
    "label": "week",
    "expressionType": "SQL",
}
QUERY = {
    "columns": [WEEK, "channel"],
    "metrics": [TOTAL],
    "filters": [{"col": "sold_at", "op": "TEMPORAL_RANGE", "val": "2026-01-05 : 2026-03-01"}],
    "series_columns": ["channel"],
    "series_limit": 2,
    "series_limit_metric": TOTAL,
    "orderby": [[TOTAL, False]],
}

ORDERS = """
CREATE TABLE items (id int PRIMARY KEY, category text);
INSERT INTO items SELECT n, 'category ' || n % 4 FROM generate_series(0, 19) n;
CREATE TABLE orders AS SELECT TIMESTAMP '2026-01-01' + n * interval '1 minute' AS sold_at,
  (ARRAY['web', 'shop', 'phone'])[n % 3 + 1] AS channel, n % 20 AS item_id, n % 997 AS buyer,
  (n % 89 * 1.25)::numeric(12,2) AS amount
FROM generate_series(1, 120000) n
"""
VIRTUAL = "SELECT o.*, category FROM orders o JOIN items i ON item_id = i.id"
BUYERS = TOTAL | {"aggregate": "COUNT_DISTINCT", "column": {"column_name": "buyer"}, "label": "n"}
MEAN = TOTAL | {"aggregate": "AVG", "label": "mean"}


def dashboard(days: str, channel: str) -> list[dict[str, Any]]:
    """A time series, a ranking, a big number and a pivot table, under the dashboard's filters."""
    period = {"col": "sold_at", "op": "TEMPORAL_RANGE", "val": days}
    chosen = [period, {"col": "channel", "op": "IN", "val": [channel]}]
    return [
        QUERY | {"filters": [period]},
        {"columns": ["category"], "metrics": [TOTAL, MEAN], "filters": chosen, "row_limit": 10},
        {"metrics": [BUYERS], "filters": chosen},
        {"columns": [WEEK | {"timeGrain": "P1M"}, "category"], "metrics": ["count"]},
    ]


@pytest.fixture(scope="module")
def api(cache: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Call]:
    with pytest.MonkeyPatch.context() as monkeypatch:
        yield from run_superset(cache, tmp_path_factory.mktemp("superset"), monkeypatch)


def run_superset(cache: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Call]:
    """Calls the API of a fresh Superset, as its administrator."""
    # Superset leaves out two packages that it imports, and fails with a later Flask-Caching.
    superset = (
        install(
            cache / "superset",
            "apache-superset==6.1.*",
            "psycopg2-binary",
            "rich",
            "cachetools",
            "flask-caching==2.3.1",
        )
        / "superset"
    )
    config, password, port = tmp_path / "config.py", secrets.token_hex(), free_port()
    config.write_text(f"SECRET_KEY = '{secrets.token_hex()}'\nWTF_CSRF_ENABLED = False\n")
    monkeypatch.setenv("SUPERSET_HOME", str(tmp_path))
    monkeypatch.setenv("SUPERSET_CONFIG_PATH", str(config))
    output(superset, "db", "upgrade")
    names = [f"--{field}=admin" for field in ["username", "firstname", "lastname"]]
    output(
        superset,
        "fab",
        "create-admin",
        *names,
        "--email=admin@example.com",
        f"--password={password}",
    )
    output(superset, "init")
    headers = {"Content-Type": "application/json"}

    def send(method: str, path: str, body: dict[str, Any]) -> Any:
        request = Request(
            f"http://127.0.0.1:{port}/api/v1/{path}",
            json.dumps(body).encode(),
            headers,
            method=method,
        )
        try:
            return json.load(build_opener(ProxyHandler({})).open(request))
        except HTTPError as error:
            pytest.fail(f"{path}: {error.read().decode()}")

    with subprocess.Popen([superset, "run", "--port", str(port)]) as server:
        try:
            while server.poll() is None and socket.socket().connect_ex(("127.0.0.1", port)):
                time.sleep(0.5)
            login = send(
                "POST",
                "security/login",
                {"username": "admin", "password": password, "provider": "db"},
            )
            headers["Authorization"] = f"Bearer {login['access_token']}"
            yield send
        finally:
            server.kill()


def test_time_series(pair: Pair, api: Call) -> None:
    def use(database: Database) -> Any:
        connected = api(
            "POST", "database/", {"database_name": database.name, "sqlalchemy_uri": database.url}
        )
        data_set = api(
            "POST",
            "dataset/",
            {"database": connected["id"], "schema": "public", "table_name": "sales"},
        )
        chart = api(
            "POST",
            "chart/data",
            {"datasource": {"id": data_set["id"], "type": "table"}, "queries": [QUERY]},
        )
        api("DELETE", f"dataset/{data_set['id']}", {})
        return chart["result"][0]["data"]

    points = pair.same(use, cube_reads=2)
    assert len({point["channel"] for point in points}) == 2
    assert len({point["week"] for point in points}) == 8


def test_raw_charts_come_from_advised_cubes(
    orthant: Database, postgres: Database, api: Call
) -> None:
    def add_data_set(database: Database) -> int:
        with database.connect() as connection:
            connection.execute(ORDERS.encode())
        name = f"orders in {database.name}"
        connected = api(
            "POST", "database/", {"database_name": name, "sqlalchemy_uri": database.url}
        )
        fields = {"database": connected["id"], "schema": "public", "table_name": name}
        return int(api("POST", "dataset/", fields | {"sql": VIRTUAL})["id"])

    def draw(data_set: int, charts: list[dict[str, Any]]) -> list[Any]:
        body = {"datasource": {"id": data_set, "type": "table"}, "queries": charts, "force": True}
        results = api("POST", "chart/data", body)["result"]
        return [sorted(result["data"], key=str) for result in results]

    ours, theirs = add_data_set(orthant), add_data_set(postgres)
    with orthant.connect() as admin:

        def routes(charts: list[dict[str, Any]]) -> list[Any]:
            [(began,)] = admin.execute("SELECT now()").fetchall()
            drawn = draw(ours, charts)
            assert all(drawn)
            assert drawn == draw(theirs, charts)
            logged = "SELECT route, reason, shape FROM orthant.query_log WHERE started_at >= %s"
            return admin.execute(logged, [began]).fetchall()

        first = dashboard("2026-01-05 : 2026-03-01", "web")
        assert [route for route, _, _ in routes(first)] == ["raw"] * 4
        for ddl, *_ in admin.execute("RECOMMEND CUBES").fetchall():
            admin.execute(ddl.encode())
        advised = "SELECT cube_name FROM orthant.cubes WHERE fact_table = 'orders'"
        for (name,) in admin.execute(advised).fetchall():
            admin.execute(f"BUILD CUBE {name}".encode())
        for charts in [first, dashboard("2026-02-03 : 2026-02-20", "shop")]:
            logged = routes(charts)
            assert [route for route, _, _ in logged] == ["cube"] * 4, logged
        assert admin.execute("RECOMMEND CUBES").fetchall() == []
