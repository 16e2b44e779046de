"""JSON messages from Kafka into a table with a cube: how many a second, and how soon they are seen.

The broker is librdkafka's mock, in this process. It is sent batches that were encoded beforehand,
since a producer in Python would take one of the cores that are being measured.
"""

import bisect
import ctypes
import functools
import json
import socket
import statistics
import struct
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import files

from . import orthant, report
from .client import Client
from .server import Server
from .setup import BenchmarkError, Setup, progress

TOPIC = b"sales"
BATCH_MESSAGES, DISTINCT_BATCHES = 2_000, 50
# The mock keeps 5 MiB of each partition, which is 16 batches.
PARTITIONS, BACKLOG = 128, 4_000_000
RATE, SECONDS = 300_000, 30
LOOK_SECONDS, PATIENCE_SECONDS = 0.05, 300

TABLE = """
    CREATE TABLE sales (id int8 NOT NULL, sold_at timestamptz, store int, item int,
        channel text, quantity int2, amount numeric(12,2));
    CREATE CUBE by_store FROM sales DIMENSIONS (store, channel)
        MEASURES (sum(quantity), sum(amount)) SEGMENT BY sold_at"""
SEEN = "SELECT count(*), sum(quantity) FROM sales"


@dataclass(frozen=True)
class Batch:
    encoded: bytes
    quantity: int


class Broker:
    """Takes batches, and knows what the table must then hold."""

    def __init__(self, address: str) -> None:
        host, port = address.split(":")
        self.address = address
        self.socket = socket.create_connection((host, int(port)))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.answers = self.socket.makefile("rb")
        self.sent_at: list[float] = []
        self.quantity = 0

    def send(self) -> None:
        """One Produce request of version 3."""
        number = len(self.sent_at)
        batch = batches()[number % DISTINCT_BATCHES]
        head = struct.pack(">hhihhhiih", 0, 3, number, -1, -1, 1, 10_000, 1, len(TOPIC)) + TOPIC
        head += struct.pack(">iii", 1, number % PARTITIONS, len(batch.encoded))
        self.sent_at.append(time.perf_counter())
        self.socket.sendall(
            struct.pack(">i", len(head) + len(batch.encoded)) + head + batch.encoded
        )
        answer = self.answers.read(int.from_bytes(self.answers.read(4)))
        if error := struct.unpack_from(">h", answer, 18 + len(TOPIC))[0]:
            raise BenchmarkError(f"the broker refuses a batch with error {error}")
        self.quantity += batch.quantity

    def send_steadily(self, count: int, rate: float) -> None:
        start = time.perf_counter()
        for number in range(count):
            time.sleep(max(0, start + number * BATCH_MESSAGES / rate - time.perf_counter()))
            self.send()


def run(setup: Setup, scale: float) -> None:
    size = len(batches()[0].encoded) / BATCH_MESSAGES
    report.heading(f"Streaming JSON messages of {size:.0f} bytes from {PARTITIONS} partitions")
    count = max(1, int(BACKLOG * min(scale, 1)) // BATCH_MESSAGES)
    with fresh(setup) as (server, client, broker):
        progress("Reading a backlog")
        for _ in range(count):
            broker.send()
        start = time.perf_counter()
        create_stream(client, broker)
        looks = watch(client, count)
        check(client, broker)
        rows = [row("A backlog", count, looks[-1][0] - start, [], server)]

    rate = RATE * scale
    count = max(1, int(rate * SECONDS) // BATCH_MESSAGES)
    with fresh(setup) as (server, client, broker), ThreadPoolExecutor() as threads:
        progress(f"Reading {rate:,.0f} messages a second")
        create_stream(client, broker)
        while client.run("SELECT state FROM orthant.streams") == [("starting",)]:
            time.sleep(LOOK_SECONDS)
        sending = threads.submit(broker.send_steadily, count, rate)
        looks = watch(client, count)
        sending.result()
        check(client, broker)
        if client.run(f"EXPLAIN CUBE {SEEN}")[0][0] == "raw":
            raise BenchmarkError("no rows have been folded into segments")
        seconds = broker.sent_at[-1] - broker.sent_at[0] + BATCH_MESSAGES / rate
        rows.append(row("A steady flow", count, seconds, delays(broker.sent_at, looks), server))
    waits = [f"Seen after, {name}, ms" for name in ["median", "99th percentile", "longest"]]
    report.table(["Load", "Messages", "Each second", *waits, "Peak RSS, MiB"], rows)


def row(name: str, count: int, seconds: float, waits: list[float], server: Server) -> list[str]:
    messages, cells = count * BATCH_MESSAGES, [""] * 3
    if waits:
        marks = [statistics.median(waits), sorted(waits)[len(waits) * 99 // 100], max(waits)]
        cells = [f"{mark * 1000:,.0f}" for mark in marks]
    memory = f"{server.peak_memory() / report.MIB:,.0f}"
    return [name, f"{messages:,}", f"{messages / seconds:,.0f}", *cells, memory]


def create_stream(client: Client, broker: Broker) -> None:
    options = f"brokers = '{broker.address}', topic = '{TOPIC.decode()}', format = 'json'"
    client.run(f"CREATE STREAM feed INTO sales FROM KAFKA ({options})")


def watch(client: Client, count: int) -> list[tuple[float, int]]:
    """When each answer of the cube's query arrived, and how many rows it counted."""
    looks: list[tuple[float, int]] = []
    deadline = time.perf_counter() + PATIENCE_SECONDS
    while not looks or looks[-1][1] < count * BATCH_MESSAGES:
        time.sleep(LOOK_SECONDS)
        # A look that would see nothing new would only take time from the stream.
        [(landed, error)] = client.run("SELECT row_count, error FROM orthant.streams")
        if error or time.perf_counter() > deadline:
            raise BenchmarkError(f"the stream has stopped at {landed} rows: {error}")
        if int(landed or 0) > (looks[-1][1] if looks else 0):
            seen = int(client.run(SEEN)[0][0] or 0)
            looks.append((time.perf_counter(), seen))
    return looks


def delays(sent_at: list[float], looks: list[tuple[float, int]]) -> list[float]:
    """For each batch, the time until a query counted as many rows as had been sent with it."""
    counts = [seen for _, seen in looks]
    return [
        looks[bisect.bisect_left(counts, number * BATCH_MESSAGES)][0] - at
        for number, at in enumerate(sent_at, 1)
    ]


def check(client: Client, broker: Broker) -> None:
    expected = [(str(len(broker.sent_at) * BATCH_MESSAGES), str(broker.quantity))]
    if (found := client.run(SEEN)) != expected:
        raise BenchmarkError(f"the table has {found}, not {expected}")


@contextmanager
def fresh(setup: Setup) -> Iterator[tuple[Server, Client, Broker]]:
    with mock_cluster() as address, orthant.serve_empty(setup, setup.cache) as server:
        client = server.connect()
        client.run(TABLE)
        client.run("BUILD CUBE by_store")
        yield server, client, Broker(address)


@contextmanager
def mock_cluster() -> Iterator[str]:
    """Its address. confluent-kafka has the library, but no call that gives a topic partitions."""
    path = next(file for file in files("confluent-kafka") or [] if "librdkafka" in file.name)
    library, pointer = ctypes.CDLL(str(path.locate())), ctypes.c_void_p
    for name in ["conf_new", "new", "mock_cluster_new"]:
        getattr(library, f"rd_kafka_{name}").restype = pointer
    library.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p
    error, config = ctypes.create_string_buffer(512), pointer(library.rd_kafka_conf_new())
    room = ctypes.c_size_t(len(error))
    library.rd_kafka_conf_set(config, b"log_level", b"3", error, room)
    owner = pointer(library.rd_kafka_new(0, config, error, room))
    cluster = pointer(library.rd_kafka_mock_cluster_new(owner, 1))
    try:
        library.rd_kafka_mock_topic_create(cluster, TOPIC, PARTITIONS, 1)
        yield library.rd_kafka_mock_cluster_bootstraps(cluster).decode()
    finally:
        library.rd_kafka_mock_cluster_destroy(cluster)
        library.rd_kafka_destroy(owner)


@functools.cache
def batches() -> list[Batch]:
    progress("Encoding messages")
    starts = range(0, DISTINCT_BATCHES * BATCH_MESSAGES, BATCH_MESSAGES)
    return [batch(range(start, start + BATCH_MESSAGES)) for start in starts]


def batch(ids: range) -> Batch:
    """Kafka's record batch of version 2, uncompressed."""
    records = bytearray()
    for place, n in enumerate(ids):
        message = {
            "id": n,
            "sold_at": f"2026-03-{1 + n % 28:02}T{n % 24:02}:{n % 60:02}:{n // 60 % 60:02}Z",
            "store": n * 7919 % 500,
            "item": n * 104_729 % 900_000,
            "channel": ["web", "shop", "phone"][n % 3],
            "quantity": n % 50,
            "amount": n * 31 % 100_000 / 100,
        }
        value = json.dumps(message, separators=(",", ":")).encode()
        record = b"\0\0" + varint(place) + varint(-1) + varint(len(value)) + value + b"\0"
        records += varint(len(record)) + record
    body = struct.pack(">hiqqqhii", 0, len(ids) - 1, 0, 0, -1, -1, -1, len(ids)) + records
    head = struct.pack(">qiibI", 0, len(body) + 9, 0, 2, crc32c(body))
    return Batch(head + body, sum(n % 50 for n in ids))


def varint(number: int) -> bytes:
    rest, out = (number << 1) ^ (number >> 63), bytearray()
    while rest >= 0x80:
        out.append(rest & 0x7F | 0x80)
        rest >>= 7
    return bytes([*out, rest])


def crc32c(data: bytes) -> int:
    table = list(range(256))
    for _ in range(8):
        table = [entry >> 1 ^ (0x82F63B78 if entry & 1 else 0) for entry in table]
    crc = 0xFFFFFFFF
    for byte in data:
        crc = table[crc & 0xFF ^ byte] ^ crc >> 8
    return crc ^ 0xFFFFFFFF
