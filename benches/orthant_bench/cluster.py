"""The same builds and raw queries in one process, and on a scheduler and workers on its cores."""

import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from . import orthant, report, shop_literals, ssb_literals
from .measure import Series, measure
from .server import Server, free_port
from .setup import BenchmarkError, Data, Setup, progress, quoted
from .workload import Template, script, templates

BUILDS = 3
MEMORY = "12GiB"
"""For each process. Every segment then ends as one part, so that the cubes come out equal."""
CUBES = {"ssb": ["ssb"], "shop": ["shop", "visitors"]}


@contextmanager
def member(binary: Path, *arguments: str) -> Iterator["subprocess.Popen[bytes]"]:
    """A scheduler or a worker, once it listens."""
    with subprocess.Popen([binary, *arguments], stdout=subprocess.PIPE) as process:
        try:
            if not (process.stdout and process.stdout.readline()):
                raise BenchmarkError(f"orthant {arguments[0]} did not start")
            yield process
        finally:
            process.terminate()


def processor_seconds(process: int) -> float:
    user, system = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


@dataclass(frozen=True)
class Timed:
    seconds: float
    processor_seconds: list[float]
    """Of the server, and then of the other members."""
    cuboid_rows: list[int]


def build(server: Server, others: list[int], cube: str) -> Timed:
    """The median of some builds."""
    client, processes, builds = server.connect(), [server.process.pid, *others], []
    for _ in range(BUILDS):
        progress(f"Building the cube {cube}")
        before, start = list(map(processor_seconds, processes)), time.perf_counter()
        client.run(f"BUILD CUBE {cube} FORCE")
        seconds = time.perf_counter() - start
        used = [processor_seconds(pid) - was for pid, was in zip(processes, before, strict=True)]
        found = client.run(f"SELECT row_count FROM orthant.cuboids WHERE cube_name = '{cube}'")
        builds.append(Timed(seconds, used, sorted(int(rows or 0) for (rows,) in found)))
    message = client.run("SELECT message FROM orthant.jobs ORDER BY job_id DESC LIMIT 1")
    if ("on workers" in str(message)) != bool(others):
        raise BenchmarkError(f"the build ran in the wrong place: {message}")
    return sorted(builds, key=lambda timed: timed.seconds)[BUILDS // 2]


def answers(server: Server, workload: list[Template], rounds: int) -> tuple[Series, Series]:
    """From the cubes, and from the raw tables."""
    orthant.require_cube_route(server, workload)
    client = server.connect()
    routed = measure("cube", client.simple, workload, rounds)
    client.run("SET orthant.routing = off")
    return routed, measure("raw", client.simple, workload, rounds)


def compare(setup: Setup, name: str, data: Data, workload: list[Template]) -> list[list[str]]:
    rounds, cores = min(setup.rounds, 3), len(os.sched_getaffinity(0))
    with orthant.serve_empty(setup, data.folder) as server, ExitStack() as members:
        server.kill()
        folder, address = server.data.parent, f"127.0.0.1:{free_port()}"
        storage = ["--storage", f"file://{folder}/storage", "--memory-limit", MEMORY]
        shutil.rmtree(server.data, ignore_errors=True)
        server.start(*storage)
        client = server.connect()
        for table, file in data.tables.items():
            client.run(f"CREATE EXTERNAL TABLE source STORED AS PARQUET LOCATION {quoted(file)}")
            client.run(f"CREATE TABLE {table} AS SELECT * FROM source; DROP TABLE source")
        client.run(script(f"{name}-cube"))
        facts = max(int(client.run(f"SELECT count(*) FROM {t}")[0][0] or 0) for t in data.tables)
        alone = [build(server, [], cube) for cube in CUBES[name]]
        expected, raw_alone = answers(server, workload, rounds)

        joining = [*storage, "--scheduler", f"http://{address}"]
        worker = ["worker", *joining, "--cores", "1"]
        roles = [["scheduler", "--listen", address], *[worker] * cores]
        others = [members.enter_context(member(setup.binary, *role)).pid for role in roles]
        server.process.terminate()
        server.process.wait()
        server.start(*joining, "--task-rows", str(max(1, facts // cores // 2)))
        spread = [build(server, others, cube) for cube in CUBES[name]]
        routed, raw_spread = answers(server, workload, rounds)
        for series in [routed, raw_alone, raw_spread]:
            series.check(expected)

    rows = []
    for cube, one, many in zip(CUBES[name], alone, spread, strict=True):
        if one.cuboid_rows != many.cuboid_rows:
            raise BenchmarkError(f"{cube} has {many.cuboid_rows} rows, and {one.cuboid_rows} alone")
        own, together = many.processor_seconds[0], sum(many.processor_seconds)
        costs = [f"{together:.1f}", f"{own:.2f}", f"{own / together:.1%}"]
        rows.append([f"Build {cube}", f"{facts:,}", *times(one.seconds, many.seconds), *costs])
    if name == "ssb":
        raw = times(raw_alone.mean(), raw_spread.mean())
        rows.append(["SSB with no cube", f"{facts:,}", *raw, "", "", ""])
    return rows


def times(alone: float, spread: float) -> list[str]:
    return [f"{alone:.2f}", f"{spread:.2f}", f"{spread / alone:.2f}x"]


def run(setup: Setup, scale: float) -> None:
    rows = []
    for name, whole, draw in [
        ("ssb", scale, ssb_literals.draw),
        ("shop", scale / 10, shop_literals.draw),
    ]:
        workload = templates(f"{name}-queries", draw)
        for size in [whole / 10, whole]:
            rows += compare(setup, name, setup.data(name, size), workload)
    report.heading("On a cluster")
    header = ["Work", "Fact rows", "One process, s", "Cluster, s", "Overhead"]
    header += ["Processor time, s", "The server's, s", "Its share"]
    report.table(header, sorted(rows, key=lambda row: row[0]))
