"""Orthant's side of a benchmark: cubes over external tables, built and then queried."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .client import Client
from .measure import Series, measure, warm_up
from .server import Server
from .setup import BenchmarkError, Data, Setup, progress, quoted
from .workload import Template, script


@dataclass(frozen=True)
class Build:
    name: str
    seconds: float
    cuboid_rows: list[int]
    """The rows of each cuboid, in ascending order."""
    file_bytes: int
    peak_memory: int | None = None


@contextmanager
def serve_empty(setup: Setup, allowed: Path) -> Iterator[Server]:
    """A fresh server that may read the files in `allowed`."""
    with tempfile.TemporaryDirectory(dir=setup.cache) as folder:
        server = Server(setup.binary, Path(folder), allowed)
        try:
            yield server
        finally:
            server.kill()


@contextmanager
def serve_tables(setup: Setup, data: Data) -> Iterator[Server]:
    """A fresh server with the data's tables."""
    with serve_empty(setup, data.folder) as server:
        client = server.connect()
        for name, file in data.tables.items():
            client.run(f"CREATE EXTERNAL TABLE {name} STORED AS PARQUET LOCATION {quoted(file)}")
        data.warm()
        yield server


@contextmanager
def serve(setup: Setup, data: Data, cubes: str) -> Iterator[Server]:
    """The same with the cubes of a script, yet to be built."""
    with serve_tables(setup, data) as server:
        server.connect().run(script(cubes))
        yield server


@contextmanager
def copy_of(setup: Setup, original: Server, data: Data) -> Iterator[Server]:
    """Another server, on a copy of one's folder. The original starts again too."""
    with serve_empty(setup, data.folder) as server:
        for each in [original, server]:
            each.kill()
        shutil.rmtree(server.data, ignore_errors=True)
        shutil.copytree(original.data, server.data, ignore=shutil.ignore_patterns("*.sock"))
        for each in [original, server]:
            each.start()
        yield server


def build(server: Server, cube: str) -> Build:
    progress(f"Building the cube {cube}")
    client = server.connect()
    start = time.perf_counter()
    client.run(f"BUILD CUBE {cube}")
    seconds = time.perf_counter() - start
    found = client.run(f"SELECT row_count, bytes FROM orthant.cuboids WHERE cube_name = '{cube}'")
    sizes = sorted([int(cell or 0) for cell in row] for row in found)
    rows, file_bytes = zip(*sizes, strict=True)
    return Build(
        f"Orthant, cube {cube}", seconds, list(rows), sum(file_bytes), server.peak_memory()
    )


def build_all(server: Server) -> list[Build]:
    cubes = server.connect().run("SELECT cube_name FROM orthant.cubes")
    return [build(server, str(cube)) for (cube,) in cubes]


def query(server: Server, templates: list[Template], rounds: int) -> tuple[list[Series], Series]:
    """The answers over the simple and extended protocols, and those after `kill -9`."""
    client = server.connect()
    require_cube_route(server, templates)
    timed = [
        measure("Orthant", client.simple, templates, rounds),
        measure("Orthant, prepared", client.prepared, templates, rounds),
    ]
    client = server.restart()
    require_cube_route(server, templates)
    return timed, measure("Orthant after kill -9", client.simple, templates, rounds)


def routes(client: Client, template: Template) -> list[str]:
    """One for each read of a fact table."""
    reads = client.run(f"EXPLAIN CUBE {next(template.queries('route')).text}")
    return [str(route) for route, *_ in reads]


def require_cube_route(server: Server, templates: list[Template]) -> None:
    client = server.connect()
    for template in templates:
        if (found := routes(client, template)) != ["cube"]:
            raise BenchmarkError(f"{template.name} is not answered from a cube: {found}")


def fill_cache(server: Server, workload: list[Template]) -> None:
    """A query decodes only the blocks that it needs, and the rest follow in the background."""
    for template in workload:
        warm_up(server.connect().simple, template, seconds=2)
