"""Apache Superset connects, makes a data set and draws a time series from a cube."""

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


@pytest.fixture
def api(cache: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Call]:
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
