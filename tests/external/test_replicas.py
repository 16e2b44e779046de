"""A primary and its replicas on a real S3 server. With `-s` it prints commit times and the lag."""

import http.client
import http.server
import itertools
import os
import secrets
import signal
import statistics
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import psycopg
import pyarrow.fs
import pytest

from orthant_bench.server import free_port
from sources import S3, run_s3

PASSWORD = secrets.token_hex()
SALES = """
    CREATE TABLE sales (day date, shop int, qty int);
    INSERT INTO sales SELECT DATE '2026-01-01' + n % 60, n % 3, 1 FROM generate_series(1, 60000) n;
    CREATE CUBE c FROM sales DIMENSIONS (day, shop) MEASURES (sum(qty), count(DISTINCT day))
    SEGMENT BY day WITH (auto_refresh = 'off', auto_merge = false)"""
BY_SHOP = "SELECT shop, sum(qty) FROM sales GROUP BY 1 ORDER BY 1"
SHOPS = [(0, 20000), (1, 20000), (2, 20000)]
COMMIT = "SELECT last_commit FROM orthant.servers WHERE is_self"


class Gateway(http.server.ThreadingHTTPServer):
    """Passes requests on to S3. `answer` gets each with S3's status, and gives the one to send."""

    def __init__(self, target: int) -> None:
        super().__init__(("127.0.0.1", 0), Forward)
        self.target, self.port, self.is_down = target, self.server_address[1], False
        self.answer: Callable[[str, str, int], int | None] = lambda _method, _path, status: status
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *_) -> None:
        """A server that is killed hangs up."""


class Forward(http.server.BaseHTTPRequestHandler):
    def forward(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.server.is_down:
            self.send_error(503)
            return
        with closing(http.client.HTTPConnection("127.0.0.1", self.server.target)) as s3:
            s3.request(self.command, self.path, body, dict(self.headers))
            reply = s3.getresponse()
            content = reply.read()
        if status := self.server.answer(self.command, self.path, reply.status):
            self.send_response_only(status)
            for name, value in reply.getheaders():
                if name.lower() != "transfer-encoding":
                    self.send_header(name, value)
            if not reply.getheader("ETag"):
                self.send_header("ETag", '"none"')
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_) -> None:
        """Refusals are expected."""

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward  # noqa: N815


class Node:
    def __init__(self, process: subprocess.Popen, port: int, log: Path) -> None:
        self.process, self.port, self.log = process, port, log
        wait_for(lambda: "HTTP on" in log.read_text() or process.poll() is not None)
        self.session = self.connect() if process.poll() is None else None

    def connect(self) -> psycopg.Connection:
        url = f"postgresql://admin:{PASSWORD}@127.0.0.1:{self.port}/orthant"
        return psycopg.connect(url, autocommit=True)

    def rows(self, sql: str) -> list[tuple]:
        assert self.session, self.log.read_text()
        cursor = self.session.execute(sql.encode())
        return cursor.fetchall() if cursor.description else []

    def state(self, sql: str) -> str | None:
        """The SQLSTATE, if the statement fails."""
        try:
            self.rows(sql)
        except psycopg.Error as error:
            return error.sqlstate or "lost"
        return None

    def both_ways(self, sql: str) -> list[tuple]:
        self.rows("SET orthant.routing = off")
        raw = self.rows(sql)
        self.rows("SET orthant.routing = auto")
        assert self.rows(sql) == raw
        return raw

    def reach(self, primary: "Node") -> None:
        commit = primary.rows(COMMIT)
        wait_for(lambda: self.state(COMMIT) is None and self.rows(COMMIT) >= commit)


class Site:
    """One folder of the bucket, and the servers on it."""

    def __init__(self, binary: Path, folder: Path, s3: S3) -> None:
        self.binary, self.folder, self.s3 = binary, folder, s3
        self.prefix = f"lake/{secrets.token_hex(4)}/db"
        self.processes: list[subprocess.Popen] = []

    def environment(self, port: int | None = None) -> dict[str, str]:
        own = {"PATH": os.environ["PATH"], "ORTHANT_PASSWORD": PASSWORD}
        return own | self.s3.environment(port)

    def start(self, name: str, flags: str = "", through: Gateway | None = None) -> Node:
        port, log = free_port(), self.folder / f"{name}.log"
        command = [self.binary, "serve", "--data", name, "--storage", f"s3://{self.prefix}"]
        command += ["--listen", f"127.0.0.1:{port}", "--http", "127.0.0.1:0", *flags.split()]
        environment = self.environment(through and through.port)
        with log.open("wb") as out:
            self.processes.append(
                subprocess.Popen(command, cwd=self.folder, env=environment, stdout=out, stderr=out)
            )
        return Node(self.processes[-1], port, log)

    def run(self, arguments: str) -> None:
        command = [self.binary, *arguments.split()]
        subprocess.run(command, cwd=self.folder, env=self.environment(), check=True)

    def objects(self, folder: str) -> dict[str, int]:
        under = pyarrow.fs.FileSelector(f"{self.prefix}/{folder}", allow_not_found=True)
        return {info.path: info.size for info in self.s3.files().get_file_info(under)}


def wait_for(holds: Callable[[], object], pause: float = 0.05) -> None:
    deadline = time.monotonic() + 90
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(pause)


@pytest.fixture(scope="module")
def s3() -> Iterator[S3]:
    with run_s3() as server:
        yield server


@pytest.fixture
def site(binary: Path, tmp_path: Path, s3: S3) -> Iterator[Site]:
    site = Site(binary, tmp_path, s3)
    yield site
    for process in site.processes:
        process.kill()
        process.wait()


@pytest.fixture
def gateway(s3: S3) -> Iterator[Gateway]:
    with Gateway(s3.port) as server:
        yield server
        server.shutdown()


def insert_until_refused(node: Node, first: int, acknowledged: list[int]) -> None:
    with suppress(psycopg.Error), node.connect() as session:
        for n in itertools.count(first):
            session.execute(f"INSERT INTO t VALUES ({n})".encode())
            acknowledged.append(n)


def test_two_replicas_answer_rightly_through_builds_merges_and_sweeps(site: Site) -> None:
    primary = site.start("a")
    primary.rows(SALES)
    primary.rows("BUILD CUBE c")
    first, done = site.objects("files"), threading.Event()
    replicas = [site.start(name, "--role replica") for name in "bc"]

    def read(replica: Node) -> None:
        while not done.wait(0.05):
            replica.rows("BEGIN ISOLATION LEVEL REPEATABLE READ")
            assert sum(total for _, total in replica.both_ways(BY_SHOP)) == 60000
            replica.rows("COMMIT")

    with ThreadPoolExecutor() as pool:
        readers = [pool.submit(read, replica) for replica in replicas]
        try:
            for n in range(1, 6):
                day = f"DATE '2026-01-01' + {n * 15}"
                primary.rows(f"INSERT INTO sales VALUES ({day}, 0, -{n}), ({day}, 1, {n})")
                primary.rows("BUILD CUBE c")
                primary.rows("ALTER CUBE c MERGE SEGMENTS")
                primary.rows(f"UPDATE sales SET shop = 2 WHERE day = {day}")
                primary.rows("VACUUM sales")
                primary.rows("BUILD CUBE c FORCE")
            # The list of distinct values stays.
            wait_for(lambda: len(first.keys() & site.objects("files").keys()) == 1)
        finally:
            done.set()
        for reader in readers:
            reader.result()
    for replica in replicas:
        replica.reach(primary)
        assert replica.both_ways(BY_SHOP) == primary.rows(BY_SHOP)
        assert replica.rows(f"EXPLAIN CUBE {BY_SHOP}")[0][0] == "cube"
        assert replica.state("DELETE FROM sales") == "25006"
    assert not list(site.folder.glob("*/**/*.parquet"))


def test_no_acknowledged_commit_is_lost_and_libpq_finds_the_new_primary(site: Site) -> None:
    primary = site.start("a")
    primary.rows("CREATE TABLE t (n int)")
    nodes = [primary, site.start("b", "--role replica")]
    nodes.append(site.start("c", "--role replica --promote-after 4"))
    hosts = ",".join(f"127.0.0.1:{node.port}" for node in nodes)

    def port_for(wanted: str) -> int:
        url = f"postgresql://admin:{PASSWORD}@{hosts}/orthant?target_session_attrs={wanted}"
        with psycopg.connect(url) as session:
            return session.info.port

    for wanted, node in [("read-write", 0), ("primary", 0), ("read-only", 1), ("standby", 1)]:
        assert port_for(wanted) == nodes[node].port
    acknowledged: list[int] = []
    with ThreadPoolExecutor() as pool:
        for first in (0, 1_000_000):
            pool.submit(insert_until_refused, primary, first, acknowledged)
        try:
            wait_for(lambda: len(acknowledged) > 50)
        finally:
            primary.process.kill()
    wait_for(lambda: nodes[2].rows("SELECT pg_is_in_recovery()") == [(False,)])
    assert port_for("read-write") == nodes[2].port
    nodes[2].rows("INSERT INTO t VALUES (-1)")
    nodes[1].reach(nodes[2])
    for node in [*nodes[1:], site.start("fresh", "--role replica")]:
        found = {n for (n,) in node.rows("SELECT n FROM t")}
        assert {-1, *acknowledged} <= found and len(found) <= len(acknowledged) + 3


def test_of_two_racing_primaries_only_one_commits(site: Site) -> None:
    old = site.start("a")
    old.rows("CREATE TABLE t (n int)")
    new, acknowledged = site.start("b", "--role replica"), []
    for turn in range(4):
        with ThreadPoolExecutor() as pool:
            enough = len(acknowledged) + 10
            for writer in range(3):
                pool.submit(insert_until_refused, old, (3 * turn + writer) << 20, acknowledged)
            try:
                wait_for(lambda enough=enough: len(acknowledged) > enough)
                new.rows("SELECT pg_promote()")
            except BaseException:
                old.process.kill()
                raise
        assert old.state("INSERT INTO t VALUES (-1)") == "25006"
        assert [n for (n,) in new.rows("SELECT n FROM t ORDER BY n")] == sorted(acknowledged)
        old, new = new, old


def test_a_primary_that_sleeps_past_a_trim_is_fenced(site: Site) -> None:
    old = site.start("a", "--max-lag 600")
    old.rows(SALES)
    old.rows("BEGIN; DELETE FROM sales")
    old.process.send_signal(signal.SIGSTOP)
    new = site.start("b")
    for n in range(400):
        new.rows(f"COMMENT ON TABLE sales IS '{n}'")
    wait_for(lambda: len(site.objects("log")) < 300)
    threading.Timer(0.1, old.process.send_signal, [signal.SIGCONT]).start()
    assert old.state("COMMIT") == "25006"
    old.reach(new)
    for node in (old, site.start("c", "--role replica")):
        assert node.rows(BY_SHOP) == SHOPS


def test_a_lost_reply_or_an_outage_makes_each_commit_once(site: Site, gateway: Gateway) -> None:
    primary = site.start("a", "--max-lag 4", through=gateway)
    primary.rows("CREATE TABLE t (n int)")

    def lose_one_reply(status: int | None, then_down: bool = False) -> None:
        def answer(method: str, path: str, real: int) -> int | None:
            if (method, real) == ("PUT", 200) and "/log/" in path:
                gateway.answer, gateway.is_down = lambda *all: all[2], then_down
                return status
            return real

        gateway.answer = answer

    for n, status in enumerate([None, 500, 403]):
        lose_one_reply(status)
        primary.rows(f"INSERT INTO t VALUES ({n})")
    lose_one_reply(None, then_down=True)
    assert primary.state("INSERT INTO t VALUES (3)") == "08007"
    wait_for(lambda: primary.state("SELECT 1") == "57P03")
    gateway.is_down = False
    wait_for(lambda: primary.state("INSERT INTO t VALUES (4)") is None)
    for node in (primary, site.start("b", "--role replica")):
        assert node.rows("SELECT n FROM t ORDER BY n") == [(n,) for n in range(5)]


def test_stuck_requests_stop_neither_commits_nor_queries(site: Site, gateway: Gateway) -> None:
    primary = site.start("a", "--max-lag 5", through=gateway)
    stuck, released = set(), threading.Event()

    def answer(method: str, path: str, status: int) -> int:
        if "log" in path and method not in stuck:
            stuck.add(method)
            released.wait()
        return status

    gateway.answer = answer
    try:
        primary.rows("CREATE TABLE t AS SELECT 1 AS n")
        time.sleep(6)
        assert primary.rows("SELECT n FROM t") == [(1,)] and stuck == {"GET", "PUT"}
    finally:
        released.set()


def test_a_store_that_ignores_the_condition_is_refused(site: Site, gateway: Gateway) -> None:
    gateway.answer = lambda _method, _path, status: 200 if status == 412 else status
    node = site.start("a", through=gateway)
    assert node.process.wait() == 1
    assert "does not honour a conditional put" in node.log.read_text()


def test_a_large_file_goes_in_parts_and_is_checked(site: Site, gateway: Gateway) -> None:
    parts = []
    gateway.answer = lambda _, path, status: parts.append("partNumber" in path) or status
    primary = site.start("a", "--max-lag 60", through=gateway)
    primary.rows("CREATE TABLE t AS SELECT n, md5(n::text) AS s FROM generate_series(1, 2200000) n")
    ((path, size),) = site.objects("files").items()
    assert size > 32 << 20 and sum(parts) == -(-size // (16 << 20))
    whole = "SELECT count(*) FROM t WHERE s = md5(n::text)"
    assert site.start("b", "--role replica").rows(whole) == [(2200000,)]

    content = bytearray(site.s3.files().open_input_stream(path).read())
    content[size // 2] ^= 1
    with site.s3.files().open_output_stream(path) as out:
        out.write(content)
    assert site.start("c", "--role replica").state(whole) == "XX001"
    site.s3.files().delete_file(path)
    assert site.start("d", "--role replica").state(whole) == "XX001"


def test_a_backup_moves_up_to_new_storage(site: Site) -> None:
    primary = site.start("a")
    primary.rows(SALES)
    primary.rows("BUILD CUBE c")
    site.run("backup --data a --out saved")
    site.run("restore --from saved --data restored")
    assert "hold a database" in site.start("restored").log.read_text()
    site.prefix += "-new"
    site.start("restored").rows("SELECT 1")
    replica = site.start("b", "--role replica")
    assert replica.both_ways(BY_SHOP) == SHOPS
    assert replica.rows(f"EXPLAIN CUBE {BY_SHOP}")[0][0] == "cube"


def test_a_replica_sees_each_commit_in_turn(site: Site) -> None:
    primary = site.start("a")
    primary.rows("CREATE TABLE t (n int)")
    replica = site.start("b", "--role replica")
    times: dict[str, list[float]] = {"commit without a file": [], "INSERT": [], "lag": []}
    for n in range(1, 41):
        time.sleep(secrets.randbelow(250) / 1000)
        moments = [time.monotonic()]
        for sql in (f"COMMENT ON TABLE t IS '{n}'", f"INSERT INTO t VALUES ({n})"):
            primary.rows(sql)
            moments.append(time.monotonic())
        commit = primary.rows(COMMIT)
        wait_for(lambda commit=commit: replica.rows(COMMIT) >= commit, pause=0.002)
        moments.append(time.monotonic())
        assert replica.rows("SELECT count(*), max(n) FROM t") == [(n, n)]
        for taken, (start, end) in zip(times.values(), itertools.pairwise(moments), strict=True):
            taken.append(1000 * (end - start))
    for name, taken in times.items():
        print(f"{name}: median {statistics.median(taken):.1f} ms, at most {max(taken):.1f} ms")
