"""Folders written by PyArrow and Delta tables written by `deltalake`, local and on S3."""

import dataclasses
import io
import json
import secrets
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from decimal import Decimal

import psycopg
import pyarrow as pa
import pyarrow.csv
import pyarrow.fs
import pyarrow.orc
import pyarrow.parquet
import pytest
from deltalake import DeltaTable, write_deltalake

from sources import Relay, run_s3

ROWS = pa.table(
    {
        "n": pa.array([1, 2, None], pa.int32()),
        "name": ["ann", None, "é, and more than twelve bytes"],
        "price": pa.array([Decimal("1.50"), Decimal("-2.25"), None], pa.decimal128(9, 2)),
        "seen": [datetime(2026, 1, 5, 10, 30, 0, 123456), datetime(9999, 12, 31), None],
        "born": [date(1960, 2, 29), None, date(2026, 1, 1)],
        "paid": [True, False, None],
    }
)
CUBE = """CREATE CUBE c FROM t DIMENSIONS (day) MEASURES (sum(n)) SEGMENT BY day
WITH (auto_refresh = 'off')"""
JANUARY, FEBRUARY = date(2026, 1, 5), date(2026, 2, 1)


def json_lines(table, out):
    def plain(value):
        return float(value) if isinstance(value, Decimal) else str(value)

    out.write("\n".join(json.dumps(row, default=plain) for row in table.to_pylist()).encode())


WRITERS = {
    "parquet": pyarrow.parquet.write_table,
    "orc": pyarrow.orc.write_table,
    "csv": pyarrow.csv.write_csv,
    "json": json_lines,
}


@dataclasses.dataclass
class Lake:
    files: pyarrow.fs.FileSystem
    root: str
    url: str
    options: str = "refresh = '0s'"
    for_deltalake: dict | None = None

    def put(self, name, table, writer=pyarrow.parquet.write_table, **options):
        data, path = io.BytesIO(), f"{self.root}/{name}"
        writer(table, data, **options)
        if self.for_deltalake is None:
            self.files.create_dir(path.rpartition("/")[0])
        with self.files.open_output_stream(path) as out:
            out.write(data.getvalue())

    def attach(self, db, kind, columns=""):
        create = f"CREATE EXTERNAL TABLE t {columns} STORED AS {kind} LOCATION '{self.url}'"
        db.execute(f"{create} WITH ({self.options})")


@pytest.fixture(scope="module")
def s3():
    with run_s3() as server:
        yield server


@pytest.fixture
def remote(s3):
    root = f"lake/{secrets.token_hex(4)}"
    return Lake(s3.files(), root, f"s3://{root}", s3.options(), s3.for_deltalake())


@pytest.fixture
def local(files):
    root = str(files / secrets.token_hex(4))
    return Lake(pyarrow.fs.LocalFileSystem(), root, root)


@pytest.fixture(params=["local", "remote"])
def lake(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def relay(s3, remote):
    with Relay(s3.port) as between:
        remote.options = dataclasses.replace(s3, port=between.port).options()
        yield between


@pytest.fixture
def db(orthant):
    with orthant.connect() as connection:
        yield connection
        connection.execute("DROP TABLE IF EXISTS t CASCADE")


def rows(db, sql):
    return db.execute(sql).fetchall()


def total(db):
    """The route of a sum, and its value, which is the same with routing off."""
    sql = "SELECT sum(n) FROM t"
    db.execute("SET orthant.routing = off")
    raw = rows(db, sql)
    db.execute("SET orthant.routing = auto")
    assert rows(db, sql) == raw
    return rows(db, f"EXPLAIN CUBE {sql}")[0][0], raw[0][0]


def numbers(*values, **others):
    return pa.table({"n": list(values), **{k: [v] * len(values) for k, v in others.items()}})


@pytest.mark.parametrize("kind", WRITERS)
def test_a_cube_follows_a_folder(db, lake, kind):
    def put(name, table):
        lake.put(f"{name}.{kind}", table, WRITERS[kind])

    put(f"day={JANUARY}/city=a%2Fb c/0", ROWS)
    put(f"day={FEBRUARY}/city=__HIVE_DEFAULT_PARTITION__/0", numbers(10))
    put(f"day={FEBRUARY}/_temporary/0", numbers(1000))
    lake.put("_SUCCESS", None, lambda *_: None)
    lake.attach(db, kind)
    expected = [(*row.values(), JANUARY, "a/b c") for row in ROWS.to_pylist()]
    assert rows(db, "SELECT * FROM t WHERE day < '2026-02-01' ORDER BY n") == expected
    assert rows(db, "SELECT n, name FROM t WHERE city IS NULL") == [(10, None)]
    db.execute(CUBE)
    db.execute("BUILD CUBE c")
    assert total(db) == ("cube", 13)

    put(f"day={FEBRUARY}/city=x/1", numbers(100, note="new"))
    assert total(db) == ("hybrid", 113)
    put(f"day={FEBRUARY}/city=__HIVE_DEFAULT_PARTITION__/0", numbers(20))
    assert total(db) == ("hybrid", 123)
    db.execute("BUILD CUBE c")
    assert total(db) == ("cube", 123)
    lake.files.delete_file(f"{lake.root}/day={JANUARY}/city=a%2Fb c/0.{kind}")
    assert total(db) == ("cube", 120)
    db.execute("ALTER TABLE t ADD COLUMN note text")
    assert rows(db, "SELECT n, note FROM t ORDER BY n") == [(20, None), (100, "new")]


def test_what_hive_writes(db, lake):
    count = 50_000
    days = pa.array(range(count), pa.int32()).cast(pa.date32())
    unnamed = pa.table({"_col0": range(count), "_col1": days, "_col2": ["x"] * count})
    options = {"stripe_size": 1024, "batch_size": 10_000, "compression": "zlib"}
    lake.put("orc/000000_0", unnamed, pyarrow.orc.write_table, **options)
    orc = dataclasses.replace(lake, url=f"{lake.url}/orc/")
    orc.attach(db, "orc", "(n bigint, day date)")
    assert rows(db, "SELECT count(*), sum(n) FROM t") == [(count, sum(range(count)))]
    late = "SELECT min(n) FROM t WHERE day >= DATE '1970-01-01' + 49000 AND n > 5"
    assert rows(db, late) == [(49_000,)]
    assert "row_groups=1" in str(rows(db, f"EXPLAIN {late}"))
    db.execute("DROP TABLE t")

    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    lake.put("old.parquet", ROWS.select(["seen"]), **options)
    one = dataclasses.replace(lake, url=f"{lake.url}/old.parquet")
    one.attach(db, "parquet", "(seen timestamptz)")
    assert rows(db, "SELECT max(seen) FROM t") == [(datetime(9999, 12, 31, tzinfo=UTC),)]


def test_a_cube_follows_a_delta_table(db, lake):
    def write(table, **options):
        write_deltalake(lake.url, table, storage_options=lake.for_deltalake, **options)

    def delta():
        return DeltaTable(lake.url, storage_options=lake.for_deltalake)

    first = ROWS.append_column("day", [[JANUARY] * 3]).append_column("city", [["a/b %", None, "x"]])
    write(first, partition_by=["day", "city"])
    lake.attach(db, "delta")
    assert rows(db, "SELECT * FROM t ORDER BY n") == [tuple(r.values()) for r in first.to_pylist()]
    db.execute(CUBE)
    db.execute("BUILD CUBE c")
    assert total(db) == ("cube", 3)

    for n in [10, 20]:
        write(numbers(n, day=FEBRUARY, city="x", note="new"), mode="append", schema_mode="merge")
    assert total(db) == ("hybrid", 33)
    db.execute("ALTER TABLE t ADD COLUMN note text")
    assert rows(db, "SELECT count(note) FROM t WHERE city = 'x'") == [(2,)]
    db.execute("BUILD CUBE c")
    delta().optimize.compact()
    delta().create_checkpoint()
    assert total(db) == ("hybrid", 33)
    before = delta().version()
    delta().delete("n = 10 OR n = 1")
    db.execute("BUILD CUBE c")
    assert total(db) == ("cube", 22)
    delta().restore(before)
    assert total(db)[1] == 33
    delta().vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False)
    assert total(db)[1] == 33

    write(numbers(5, day=JANUARY, city="x"), mode="overwrite", schema_mode="overwrite")
    with pytest.raises(psycopg.errors.DatatypeMismatch, match="no column"):
        total(db)
    db.execute("DROP TABLE t CASCADE")
    with pytest.raises(psycopg.errors.WrongObjectType, match="Delta"):
        lake.attach(db, "parquet")


def test_deletion_vectors_and_renamed_columns(db, lake):
    """`deltalake` writes neither, so the log is written here, as the protocol describes it."""

    def commit(version, *actions):
        lake.put(f"_delta_log/{version:020}.json", actions, write_actions)

    def write_actions(actions, out):
        out.write("\n".join(map(json.dumps, actions)).encode())

    def field(name, number, kind):
        mapping = {
            "delta.columnMapping.id": number,
            "delta.columnMapping.physicalName": f"c{number}",
        }
        return {"name": name, "type": kind, "nullable": True, "metadata": mapping}

    lake.put("a.parquet", pa.table({"c1": range(30_000)}), row_group_size=20_000)
    features = ["deletionVectors", "columnMapping"]
    protocol = {"minReaderVersion": 3, "minWriterVersion": 7}
    schema = {"type": "struct", "fields": [field("n", 1, "long"), field("day", 2, "date")]}
    metadata = {
        "id": "a",
        "format": {"provider": "parquet", "options": {}},
        "schemaString": json.dumps(schema),
        "partitionColumns": ["day"],
        "configuration": {
            "delta.columnMapping.mode": "name",
            "delta.columnMapping.maxColumnId": "2",
        },
    }
    size = lake.files.get_file_info(f"{lake.root}/a.parquet").size
    file = {"path": "a.parquet", "partitionValues": {"c2": str(JANUARY)}, "size": size}
    file |= {"modificationTime": 0, "dataChange": True}
    protocol |= {"readerFeatures": features, "writerFeatures": features}
    commit(0, {"protocol": protocol}, {"metaData": metadata}, {"add": file})
    lake.attach(db, "delta")
    db.execute(CUBE)
    db.execute("BUILD CUBE c")
    assert total(db) == ("cube", sum(range(30_000)))

    gone = [0, 9000, 29_999]
    bitmap = struct.pack("<IQI IIHHI 3H", 1681511377, 1, 0, 12346, 1, 0, 2, 16, *gone)
    stored = b"\1" + struct.pack(">I", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
    name = "deletion_vector_00000000-0000-0000-0000-000000000000.bin"
    lake.put(name, stored, lambda data, out: out.write(data))
    vector = {"storageType": "u", "pathOrInlineDv": "0" * 20, "offset": 1}
    vector |= {"sizeInBytes": len(bitmap), "cardinality": len(gone)}
    commit(1, {"remove": file}, {"add": file | {"deletionVector": vector}})
    db.execute("BUILD CUBE c")
    assert total(db) == ("cube", sum(range(30_000)) - sum(gone))
    assert rows(db, "SELECT count(*) FROM t") == [(29_997,)]
    assert rows(db, "SELECT count(day), min(n), max(n) FROM t") == [(29_997, 1, 29_998)]


def test_a_delta_log_cannot_lead_outside_the_allowed_folders(db, local, tmp_path):
    write_deltalake(local.url, numbers(1))
    pyarrow.parquet.write_table(numbers(2), tmp_path / "private.parquet")
    file = {"path": (tmp_path / "private.parquet").as_uri(), "partitionValues": {}, "size": 1}
    action = json.dumps({"add": file | {"modificationTime": 0, "dataChange": True}})
    local.put(f"_delta_log/{1:020}.json", action.encode(), lambda data, out: out.write(data))
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        local.attach(db, "delta")


def test_a_listing_of_several_pages_is_made_once_for_a_statement(db, remote, relay):
    def put(n):
        remote.put(f"day={JANUARY}/{n}.parquet", numbers(n))

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(put, range(1100)))
    remote.attach(db, "parquet")
    db.execute(CUBE)
    db.execute("BUILD CUBE c")
    assert total(db) == ("cube", sum(range(1100)))
    requests = []
    relay.on_request = requests.append
    assert rows(db, "SELECT count(*) FROM t") == [(1100,)]
    assert [b"continuation-token" in request for request in requests] == [False, True]


def test_an_outage_is_an_error_and_passes(db, remote, relay):
    remote.put("a.parquet", pa.table({"n": range(500_000)}))
    remote.attach(db, "parquet")
    for bytes_left in [0, 300_000]:
        relay.bytes_left = bytes_left
        with pytest.raises(psycopg.errors.IoError, match=f"could not read .*{remote.url}"):
            rows(db, "SELECT sum(n) FROM t")
    relay.bytes_left = float("inf")
    assert rows(db, "SELECT sum(n) FROM t") == [(sum(range(500_000)),)]


@pytest.mark.parametrize("kind", ["parquet", "orc"])
def test_a_file_that_changes_during_a_query_is_an_error(db, remote, relay, kind):
    def on_read(change):
        def on_request(request):
            if b"if-match" in request.lower():
                relay.on_request = lambda _: None
                change()

        relay.on_request = on_request

    name = f"a.{kind}"
    remote.put(name, numbers(1, 2), WRITERS[kind])
    remote.attach(db, kind)
    on_read(lambda: remote.put(name, numbers(3, 4), WRITERS[kind]))
    with pytest.raises(psycopg.errors.SerializationFailure, match="changed while it was read"):
        rows(db, "SELECT sum(n) FROM t")
    assert rows(db, "SELECT sum(n) FROM t") == [(7,)]
    remote.put(name, numbers(5, 6), WRITERS[kind])
    on_read(lambda: remote.files.delete_file(f"{remote.root}/{name}"))
    with pytest.raises((psycopg.errors.UndefinedFile, psycopg.errors.SerializationFailure)):
        rows(db, "SELECT sum(n) FROM t")
    assert rows(db, "SELECT count(*) FROM t") == [(0,)]


def test_keys_are_checked_kept_secret_and_can_be_changed(db, remote, s3):
    remote.put("a.parquet", numbers(1))
    remote.attach(db, "parquet")
    db.execute(f"ALTER TABLE t SET (access_key_id = '{s3.key}', secret_access_key = 'hush')")
    with pytest.raises(psycopg.errors.IoError, match="403") as refusal:
        rows(db, "SELECT n FROM t")
    assert "hush" not in str(refusal.value)
    db.execute(f"ALTER TABLE t SET (access_key_id = '{s3.key}', secret_access_key = '{s3.secret}')")
    assert rows(db, "SELECT n FROM t") == [(1,)]
    shown = ["EXPLAIN VERBOSE SELECT * FROM t", "SELECT * FROM orthant.query_log"]
    assert not any(s3.secret in str(rows(db, sql)) for sql in shown)
    db.execute("DROP TABLE t")
    anonymous = dataclasses.replace(remote, options=f"endpoint = 'http://127.0.0.1:{s3.port}'")
    with pytest.raises(psycopg.errors.IoError, match="403"):
        anonymous.attach(db, "parquet")
