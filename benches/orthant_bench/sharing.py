"""One server for many: reports under a row policy, and beside scans and a build."""

import itertools
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from . import orthant, report
from .server import PASSWORD, Server
from .setup import Setup, progress
from .shop_literals import draw
from .throughput import UNCACHED, Load, rates
from .workload import Template, templates

CLIENTS, RATE, MINUTES = 200, 2000, 20

POLICY = f"""CREATE USER pool PASSWORD '{PASSWORD}'; GRANT SELECT ON events TO pool;
ALTER TABLE events ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON events USING (store_id = current_setting('app.store')::int)"""

REBUILT = """CREATE CUBE rebuilt FROM events DIMENSIONS (item_id, device, day)
MEASURES (sum(revenue), count(DISTINCT user_id)) SEGMENT BY day"""

HEAVY = {
    "scans of users": "SELECT user_id, sum(revenue) FROM events GROUP BY 1 ORDER BY 2 DESC LIMIT 9",
    "scans of sums": "SELECT device, sum(clicks * orders), max(revenue) FROM events GROUP BY 1",
    "builds": "BUILD CUBE rebuilt FORCE",
}


def policies(setup: Setup, scale: float) -> None:
    """Each request sets its store. One side filters by it, and a policy does for the other."""
    report.heading("Row policies")
    reports, table = templates("shop-queries", draw)[:2], []
    with orthant.serve(setup, setup.data("shop", scale), "shop-cube") as server:
        orthant.build(server, "shop")
        server.connect().run(POLICY)
        orthant.fill_cache(server, reports)
        options = f"{UNCACHED} -c orthant.routing=required"
        for template in reports:
            sql = "SET app.store = {store} \\; " + template.sql
            unfiltered = replace(template, sql=sql.replace("store_id = {store} and", ""))
            own = Load(server.url, replace(template, sql=sql), "simple", 8, options=options)
            pool = replace(own, url=server.url.replace("admin", "pool", 1), template=unfiltered)
            filtered, under = rates([own, pool])
            table.append(
                [template.name, f"{filtered:,.0f}", f"{under:,.0f}", f"{under / filtered:.2f}x"]
            )
    report.table(["Requests a second", "With a filter", "Under a policy", "Ratio"], table)


def soak(setup: Setup, scale: float) -> None:
    report.heading("Under load")
    reports, seconds = (
        templates("shop-queries", draw)[:2],
        max(10, int(MINUTES * 60 * min(scale, 1))),
    )
    with orthant.serve(setup, setup.data("shop", scale), "shop-cube") as server:
        orthant.build(server, "shop")
        server.connect().run(REBUILT)
        orthant.fill_cache(server, reports)
        idle = latencies(server, reports, min(seconds, 30))
        end, resident = time.monotonic() + seconds, []
        with ThreadPoolExecutor() as threads:
            rounds = {name: threads.submit(repeat, server, sql, end) for name, sql in HEAVY.items()}
            loaded = threads.submit(latencies, server, reports, seconds)
            while not loaded.done():
                resident.append(server.resident_memory() / report.MIB)
                time.sleep(1)
    table = [["Idle", *percentiles(idle)], ["Loaded", *percentiles(loaded.result())]]
    report.table(["Server", "Reports", "Median, ms", "p99, ms", "p99.9, ms"], table)
    step = len(resident) // 4
    peaks = ", ".join(f"{max(resident[at * step :][:step]):,.0f}" for at in range(4))
    done = ", ".join(f"{count.result()} {name}" for name, count in rounds.items())
    report.paragraph(
        f"In {seconds} s nothing failed, with {done}. Peak RSS by quarter: {peaks} MiB."
    )


def repeat(server: Server, sql: str, end: float) -> int:
    client = server.connect()
    client.run("SET orthant.routing = off")
    turns = itertools.takewhile(lambda _: time.monotonic() < end, itertools.count())
    return len([client.seconds(sql) for _ in turns])


def latencies(server: Server, reports: list[Template], seconds: int) -> list[int]:
    """Microseconds from when each report was due, at a fixed rate. A failed one fails the run."""
    progress(f"Sending {RATE} reports a second for {seconds} s")
    with tempfile.TemporaryDirectory() as folder:
        command = ["pgbench", "--no-vacuum", f"--client={CLIENTS}", f"--rate={RATE}", "--log"]
        for at, template in enumerate(reports):
            Path(folder, f"{at}.sql").write_text(Load(server.url, template, "simple", 1).script())
            command.append(f"--file={at}.sql")
        address = f"{server.url}?options={UNCACHED.replace(' ', '%20').replace('=', '%3D')}"
        subprocess.check_output([*command, f"--time={seconds}", address], cwd=folder)
        (log,) = Path(folder).glob("pgbench_log*")
        lines = [line.split() for line in log.read_text().splitlines()]
    # Reports fall due while the clients are still logging in.
    settled = int(lines[0][4]) + 3
    return [int(line[2]) for line in lines if int(line[4]) >= settled]


def percentiles(times: list[int]) -> list[str]:
    cuts = statistics.quantiles(times, n=1000)
    return [f"{len(times):,}", *(f"{cuts[at] / 1000:.2f}" for at in [499, 989, 998])]
