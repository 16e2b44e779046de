"""An Orthant on loopback, with a temporary folder."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from orthant_bench.postgres import Database
from orthant_bench.server import PASSWORD, Server


@contextmanager
def run_server(binary: Path, allowed: Path) -> Iterator[Server]:
    """An empty Orthant that may read the files in `allowed`."""
    with tempfile.TemporaryDirectory() as folder:
        server = Server(binary, Path(folder), allowed)
        try:
            server.connect()
            yield server
        finally:
            server.kill()


@contextmanager
def run_orthant(binary: Path, allowed: Path) -> Iterator[Database]:
    """The same, as its PostgreSQL clients see it."""
    with run_server(binary, allowed) as server:
        yield Database(server.port, "orthant", "admin", PASSWORD, process=server.process.pid)
