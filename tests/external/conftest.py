"""The fixtures and options that the suites share. Each suite gets empty databases of its own."""

import dataclasses
import os
import secrets
from collections.abc import Iterator
from pathlib import Path

import pytest

from orthant_bench.postgres import Database, run_postgres
from orthant_bench.server import build
from servers import run_orthant
from shop import Pair


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--queries", type=int, default=600, help="queries that `charts` draws")
    parser.addoption("--cases", type=int, default=5000, help="cases that `expressions` draws")
    parser.addoption("--seed", type=int, default=1, help="the seed that they are drawn from")


@pytest.fixture(scope="session")
def cache() -> Path:
    """The folder that `run` installs into, which outlives the tests."""
    return Path(os.environ["ORTHANT_TEST_CACHE"])


@pytest.fixture(scope="session")
def binary() -> Path:
    named = os.environ.get("ORTHANT_BINARY")
    return Path(named).resolve() if named else build("dev")


@pytest.fixture(scope="module")
def files(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The folder that `orthant` may read."""
    return tmp_path_factory.mktemp("files")


@pytest.fixture(scope="module")
def orthant(binary: Path, files: Path) -> Iterator[Database]:
    with run_orthant(binary, files) as database:
        yield database


@pytest.fixture(scope="session")
def postgres_server() -> Iterator[Database]:
    with run_postgres(fsync="off", max_parallel_workers_per_gather=0) as database:
        yield database


@pytest.fixture(scope="module")
def postgres(postgres_server: Database) -> Database:
    name = f"suite_{secrets.token_hex(4)}"
    with postgres_server.connect() as connection:
        connection.execute(f"CREATE DATABASE {name}".encode())
    return dataclasses.replace(postgres_server, name=name)


@pytest.fixture(scope="module")
def pair(orthant: Database, postgres: Database) -> Pair:
    """Both databases, with the shop's tables."""
    both = Pair(orthant, postgres)
    both.load()
    return both
