"""A real PostgreSQL on loopback, with a temporary folder."""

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

from .server import free_port

TUNING: dict[str, str | int] = {
    "shared_buffers": "4GB",
    "max_connections": 250,
    "max_wal_size": "16GB",
    "random_page_cost": 1,
    "max_parallel_workers_per_gather": 0,
}
"""For timing: all stays in memory, no checkpoint interrupts a load, and no query starts workers."""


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
def run_postgres(**tuning: str | int) -> Iterator[Database]:
    """An empty PostgreSQL with collation C, in UTC. Its programs must be on the path."""
    database = Database(free_port(), "postgres", "admin", secrets.token_hex())
    owner = "nobody" if os.getuid() == 0 else None
    settings = {
        "port": database.port,
        "listen_addresses": database.host,
        "unix_socket_directories": "''",
        "timezone": "UTC",
        "jit": "off",
        "work_mem": "64MB",
        **tuning,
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
