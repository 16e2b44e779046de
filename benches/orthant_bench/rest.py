"""Covered queries over HTTP and over the PostgreSQL protocol, from clients of equal weight.

Each client is a bare socket that has logged in. It sends bytes that were made beforehand, and
reads until the reply's last bytes have come. Nothing is parsed while the clock runs.
"""

import base64
import http.client
import io
import json
import os
import socket
import statistics
import struct
import time
from dataclasses import replace

from . import orthant, report
from .client import Client
from .server import PASSWORD, Server
from .setup import BenchmarkError, Setup, progress
from .shop_literals import LONG_RESULT, draw
from .workload import Query, Template, templates

TARGET = 2
SHORT_ROUNDS = 50
"""Executions of a short query for each of a long one."""

READY = (b"Z\0\0\0\x05I",)
ENDS = (b'"notices":[]}', b"\r\n0\r\n\r\n", b'"}}', b"null}}")


class Line:
    """A connection whose replies end with one of `ends`."""

    def __init__(self, connection: socket.socket, ends: tuple[bytes, ...]) -> None:
        connection.setblocking(True)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.connection, self.ends = connection, ends
        self.buffer = bytearray(64 << 20)
        self.view, self.length = memoryview(self.buffer), 0

    def seconds(self, request: bytes) -> float:
        start, length = time.perf_counter(), 0
        self.connection.sendall(request)
        while not self.buffer.endswith(self.ends, 0, length):
            received = self.connection.recv_into(self.view[length:])
            if not received:
                raise BenchmarkError("the server closed the connection")
            length += received
        self.length = length
        return time.perf_counter() - start

    def makefile(self, _mode: str) -> io.BytesIO:
        """The last reply, for `http.client` to parse."""
        return io.BytesIO(self.view[: self.length])


def simple_query(query: Query) -> bytes:
    text = query.text.encode() + b"\0"
    return b"Q" + struct.pack(">i", len(text) + 4) + text


def post(**fields: object) -> bytes:
    body = json.dumps(fields)
    login = base64.b64encode(f"admin:{PASSWORD}".encode()).decode()
    return (
        f"POST /api/query HTTP/1.1\r\nHost: localhost\r\nAuthorization: Basic {login}\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}"
    ).encode()


def check(web: Line, client: Client, query: Query) -> int:
    """Fails unless the last reply came from a cube and has the wire's rows. Returns their count."""
    response = http.client.HTTPResponse(web)  # type: ignore[arg-type]
    response.begin()
    result = json.loads(response.read(), parse_int=str, parse_float=str)
    rows = [tuple(row) for row in result.get("rows", [])]
    if result.get("route") != "cube" or rows != client.run(query.text):
        raise BenchmarkError(f"HTTP gave {str(result)[:1000]} for\n{query.text}")
    return len(rows)


def compare(server: Server, template: Template, rounds: int) -> list[str]:
    """The three ways take turns, and each is first as often as the others."""
    progress(f"Timing {template.name} on both ports")
    client, lender = server.connect(), server.connect()
    wire = Line(socket.socket(fileno=os.dup(lender.connection.socket)), READY)
    web = Line(socket.create_connection(("127.0.0.1", server.http_port)), ENDS)
    times: list[list[float]] = [[], [], []]
    counts = []
    for number, query in enumerate(template.timed_queries(rounds + 2)):
        ways = [
            (wire, simple_query(query)),
            (web, post(sql=query.text)),
            (web, post(sql=query.statement, parameters=query.parameters)),
        ]
        for turn in range(number, number + len(ways)):
            line, request = ways[turn % len(ways)]
            times[turn % len(ways)].append(line.seconds(request))
        counts.append(check(web, client, query))
    on_wire, text, bound = (statistics.median(column[2:]) for column in times)
    return [
        template.name,
        f"{statistics.median_low(counts):,}",
        *(f"{seconds * 1000:.3f}" for seconds in [on_wire, text, bound]),
        *(f"{seconds / on_wire:.2f}x" for seconds in [text, bound]),
    ]


def run(setup: Setup, scale: float) -> None:
    short = templates("shop-queries", draw)[:2]
    long = replace(short[0], name="long result", sql=LONG_RESULT)
    with orthant.serve(setup, setup.data("shop", scale), "shop-cube") as server:
        orthant.build(server, "shop")
        server.connect().run("ALTER ROLE admin SET orthant.result_cache = off")
        orthant.fill_cache(server, short)
        rows = [compare(server, template, setup.rounds * SHORT_ROUNDS) for template in short]
        rows.append(compare(server, long, setup.rounds))
    report.heading(f"HTTP beside the PostgreSQL protocol, shop at scale {scale:g}")
    times = ["Wire, ms", "HTTP, ms", "HTTP with parameters, ms"]
    report.table(["Query", "Rows", *times, "HTTP to wire", "With parameters"], rows)
    report.paragraph(f"Times are medians. The target for each ratio is at most {TARGET}x.")
