"""Schemathesis sends what the OpenAPI document allows and forbids, and checks the replies."""

import subprocess
from pathlib import Path

from orthant_bench.server import PASSWORD
from servers import run_server

CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
    "negative_data_rejection",
    "unsupported_method",
]


def test_no_request_gets_a_server_error(binary: Path, tmp_path: Path) -> None:
    with run_server(binary, tmp_path) as server:
        client = server.connect()
        client.run(
            "CREATE TABLE sales AS SELECT DATE '2026-01-05' + n::int AS day, n AS amount"
            " FROM generate_series(1, 90) AS n;"
            "CREATE CUBE sales FROM sales DIMENSIONS (day) MEASURES (sum(amount)) SEGMENT BY day"
        )
        client.run("BUILD CUBE sales")
        command = ["schemathesis", "run", f"http://127.0.0.1:{server.http_port}/api/openapi.json"]
        command += ["--auth", f"admin:{PASSWORD}", "--checks", ",".join(CHECKS)]
        command += ["--max-examples", "50", "--seed", "1", "--no-color"]
        # The example cube is to last until the other operations have used it.
        for selection in ["--exclude-method", "--include-method"]:
            arguments = [*command, selection, "DELETE"]
            done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
            print(done.stdout)
            assert done.returncode == 0, done.stdout + done.stderr
        assert "panic" not in server.log.read_text()
