"""A real PostgreSQL and an Orthant, each on loopback with a temporary folder."""

import os
import secrets
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psycopg

from orthant_bench.server import PASSWORD, Server, free_port


@dataclass(frozen=True)
class Database:
    """Where a client connects to."""

    port: int
    name: str
    user: str
    password: str
    host: str = "127.0.0.1"
    process: int | None = None
    """Orthant's one process."""

    @property
    def url(self) -> str:
        return f"postgresql://{self.user}:{self.password}@{self.host}:{self.port}/{self.name}"

    def connect(self) -> psycopg.Connection:
        """A connection in autocommit."""
        return psycopg.connect(self.url, autocommit=True)


@contextmanager
def run_orthant(binary: Path, allowed: Path) -> Iterator[Database]:
    """An empty Orthant that may read the files in `allowed`."""
    with tempfile.TemporaryDirectory() as folder:
        server = Server(binary, Path(folder), allowed)
        try:
            server.connect()
            yield Database(server.port, "orthant", "admin", PASSWORD, process=server.process.pid)
        finally:
            server.kill()


@contextmanager
def run_postgres() -> Iterator[Database]:
    """An empty PostgreSQL with collation C, in UTC."""
    database = Database(free_port(), "postgres", "admin", secrets.token_hex())
    owner = "nobody" if os.getuid() == 0 else None
    settings = {
        "port": database.port,
        "listen_addresses": database.host,
        "unix_socket_directories": "''",
        "timezone": "UTC",
        "fsync": "off",
        "jit": "off",
        "work_mem": "64MB",
        "max_parallel_workers_per_gather": 0,
    }
    with tempfile.TemporaryDirectory() as folder:
        if owner:
            shutil.chown(folder, owner)

        def run(*command: str) -> None:
            subprocess.run(command, cwd=folder, user=owner, check=True, stdout=subprocess.DEVNULL)

        password = Path(folder, "password")
        password.write_text(database.password)
        login = [f"--username={database.user}", f"--pwfile={password}", "--auth=scram-sha-256"]
        run("initdb", "--no-sync", "--locale=C", "--encoding=UTF8", *login, "data")
        options = " ".join(f"-c {name}={value}" for name, value in settings.items())
        run("pg_ctl", "start", "--pgdata=data", "--log=log", f"--options={options}")
        try:
            yield database
        finally:
            run("pg_ctl", "stop", "--pgdata=data", "--mode=immediate")
