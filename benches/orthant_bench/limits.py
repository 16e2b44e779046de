"""Each limit, just below and far above, on a server with little memory."""

import socket
import struct
import time
from collections.abc import Callable
from dataclasses import dataclass

from psycopg.pq.abc import PGresult

from . import orthant, report
from .client import SUCCESS, Client
from .server import Server
from .setup import BenchmarkError, Setup, progress

MEMORY_LIMIT, MOST_RESIDENT = "1GiB", 1536 * report.MIB

Attempt = Callable[[Server, int], object]


@dataclass(frozen=True)
class Limit:
    name: str
    attempt: Attempt
    below: int
    above: int
    named: str
    """What the refusal must say."""


def statement(text: Callable[[int], str]) -> Attempt:
    return lambda server, size: server.connect().run(text(size))


def repeated(text: str) -> Attempt:
    """Statements in one transaction, a thousand to a message."""

    def attempt(server: Server, count: int) -> None:
        client = server.connect()
        client.run("BEGIN")
        for first in range(0, count, 1000):
            client.run(";".join(map(text.format, range(first, min(first + 1000, count)))))

    return attempt


def numbers(count: int) -> str:
    return ", ".join(map(str, range(count)))


def insert(mebibytes: int) -> str:
    row = "(1234, '2026-01-05', 1.50),"
    return f"INSERT INTO t VALUES {row * (mebibytes * report.MIB // len(row))} (1, NULL, 1)"


def startup(server: Server, size: int) -> None:
    body = struct.pack("!i", 3 << 16) + b"user\0admin\0application_name\0"
    with socket.create_connection(("127.0.0.1", server.port)) as stream:
        stream.sendall(struct.pack("!i", size) + body.ljust(min(size, 10_000) - 6, b"x") + b"\0\0")
        check_reply(stream.recv(1000))


def check_reply(reply: bytes) -> None:
    if reply.startswith(b"E"):
        raise BenchmarkError(reply.decode(errors="replace"))


def check_result(client: Client, result: PGresult) -> None:
    """When the server hangs up, only the connection has its last message."""
    if result.status not in SUCCESS:
        raise BenchmarkError(client.connection.get_error_message())


def parameters(count: int) -> Attempt:
    """So many share the mebibytes, less a little for the rest of the message."""

    def attempt(server: Server, mebibytes: int) -> None:
        sql = "SELECT " + " + ".join(f"length(${at + 1})" for at in range(count))
        values = [b"x" * (mebibytes * report.MIB // count - 100)] * count
        client = server.connect()
        check_result(client, client.connection.exec_params(sql.encode(), values))

    return attempt


def sessions(server: Server, count: int) -> list[Client]:
    try:
        return [Client(server.url) for _ in range(count)]
    except ConnectionError as error:
        raise BenchmarkError(str(error)) from error


def idle(server: Server, milliseconds: int) -> None:
    client = server.connect()
    client.run("SET idle_in_transaction_session_timeout = '1s'; BEGIN")
    time.sleep(milliseconds / 1000)
    check_result(client, client.connection.exec_(b"SELECT 1"))


def recursion(steps: int) -> str:
    step = f"SELECT n + 1 FROM r WHERE n < {steps}"
    return f"WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL {step}) SELECT count(*) FROM r"


def cube(count: int) -> str:
    return (
        f"SELECT count(*) FROM few GROUP BY CUBE ({', '.join(f'n + {at}' for at in range(count))})"
    )


def over_series(select: str) -> Attempt:
    series = "FROM generate_series(1, {}) n"
    return statement(
        lambda count: f"SELECT max(x) FROM (SELECT {select} AS x {series.format(count)}) s"
    )


LIMITS = [
    Limit("Bytes of a message before login", startup, 10_000, 1 << 30, "10000"),
    Limit("MiB of a message", parameters(4), 256, 900, "268435456"),
    Limit("MiB of a parameter", parameters(1), 64, 250, "67108864"),
    Limit("MiB of an INSERT", statement(insert), 63, 250, "67108864"),
    Limit(
        "MiB of a literal",
        statement(lambda n: f"SELECT length('{'x' * (n << 20)}')"),
        63,
        250,
        "67108864",
    ),
    Limit(
        "MiB of a computed value",
        statement(lambda n: f"SELECT length(repeat('x', {n << 20}))"),
        64,
        2000,
        "67108864",
    ),
    Limit(
        "Values of an IN list",
        statement(lambda n: f"SELECT count(*) FROM few WHERE n IN ({numbers(n)})"),
        166_000,
        5_000_000,
        "500000",
    ),
    Limit(
        "Nested brackets", statement(lambda n: f"SELECT {'(' * n}1{')' * n}"), 90, 100_000, "1000"
    ),
    Limit(
        "Links of an OR chain",
        statement(
            lambda n: "SELECT n FROM few WHERE false" + "".join(f" OR n = {at}" for at in range(n))
        ),
        990,
        50_000,
        "1000",
    ),
    Limit(
        "Links of a UNION chain",
        statement(lambda n: "SELECT 0" + " UNION ALL SELECT 1" * n),
        990,
        50_000,
        "1000",
    ),
    Limit("Columns of GROUP BY CUBE", statement(cube), 12, 40, "4096"),
    Limit("Steps of a recursive query", statement(recursion), 99_990, 1 << 30, "100000"),
    Limit(
        "Rows under one window",
        over_series("count(*) OVER ()"),
        8_000_000,
        2_000_000_000,
        "memory limit",
    ),
    Limit("Sessions", sessions, 495, 5000, "500"),
    Limit("Prepared statements", repeated("PREPARE p{} AS SELECT 1"), 10_000, 1_000_000, "10000"),
    Limit("Cursors", repeated("DECLARE c{} CURSOR FOR SELECT * FROM few"), 1000, 1_000_000, "1000"),
    Limit("Savepoints", repeated("SAVEPOINT s{}"), 100_000, 10_000_000, "100000"),
    Limit("Milliseconds idle in a transaction, of 1,000", idle, 800, 2000, "idle-in-transaction"),
]


def run(setup: Setup, _scale: float) -> None:
    report.heading("Limits")
    with orthant.serve_empty(setup, setup.cache) as server:
        client = server.restart("--memory-limit", MEMORY_LIMIT)
        client.run("CREATE TABLE t (n int, day date, amount numeric(8, 2))")
        client.run("CREATE TABLE few AS SELECT generate_series(1, 100) AS n")
        faults: list[str] = []
        table = [try_limit(server, limit, faults) for limit in LIMITS]
        peak = server.peak_memory()
    report.table(
        ["Limit", "Below", "Seconds", "Above", "Seconds to refuse", "Peak RSS so far, MiB"], table
    )
    if peak > MOST_RESIDENT:
        faults.append(f"the server held {peak / report.MIB:,.0f} MiB")
    if faults:
        raise BenchmarkError("\n".join(faults))


def try_limit(server: Server, limit: Limit, faults: list[str]) -> list[str]:
    progress(f"Trying the limit of: {limit.name}")
    cells = [limit.name]
    for size in [limit.below, limit.above]:
        start, refusal = time.perf_counter(), ""
        try:
            limit.attempt(server, size)
        except BenchmarkError as error:
            refusal = str(error)[:400]
        cells += [f"{size:,}", f"{time.perf_counter() - start:.2f}"]
        if refusal if size == limit.below else limit.named not in refusal:
            faults.append(f"{limit.name}, at {size}: {refusal or 'not refused'}")
    return [*cells, f"{server.peak_memory() / report.MIB:,.0f}"]
