"""Every example of the README and of docs/ runs, and every link there leads somewhere.

A page with a function in `SCRIPTS` is run by it, and any other on an empty server. Grammar and
printed output are fenced as `text`.
"""

import gzip
import inspect
import json
import re
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path

import confluent_kafka
import deltalake
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet
import pytest
import trustme

from manual import COMMAND, FENCE, PAGES, Page, blocks, polling
from sources import run_s3

NOT_RUN = {
    "README": {"cargo ": "It builds or tests this crate."},
    "deployment": {"docker ": "It needs a Docker engine."},
    "performance": {"benches/run": "It takes hours. test_benchmarks.py runs parts on small data."},
    "sql": {
        "python tests/scripts/record.py": "It rewrites a script. test_recordings.py runs it.",
        "cargo test": "It tests this crate.",
    },
    "streams": {
        "ORTHANT_TEST_KILLS=": "It tests this crate, once against a real Kafka.",
        "benches/run": "It builds a release and times it.",
    },
}
"""By page, the beginnings of the commands that are not run here, and why."""

SALES_CSV = "day,store_id,amount\n" + "".join(
    f"2026-01-{n % 28 + 1:02},{n % 2 + 1},{n}.50\n" for n in range(200)
)
SALES = """
    CREATE TABLE sales (day date, store_id int, amount numeric(12,2));
    INSERT INTO sales VALUES
        ('2026-01-05', 1, 10.5), ('2026-01-20', 17, 4), ('2026-02-01', 1, 7.25);
"""
BY_STORE = """
    CREATE CUBE sales_by_store FROM sales DIMENSIONS (store_id, day) MEASURES (sum(amount))
        SEGMENT BY day;
    BUILD CUBE sales_by_store;
"""
STAR = """
    CREATE TABLE regions AS SELECT 1 AS id, 'north' AS name;
    CREATE TABLE stores AS SELECT 1 AS id, 1 AS region_id, 'Oslo' AS city, 'ann' AS manager;
    CREATE TABLE sales AS SELECT timestamp '2025-12-01' + n * interval '1 hour' AS sold_at,
        1 AS store_id, n AS amount, 0.1 AS discount, n % 9 AS customer_id
        FROM generate_series(1, 2000) n;
"""
BY_PLACE = """
    CREATE CUBE sales_by_place FROM sales DIMENSIONS (store_id, sold_at::date)
        MEASURES (sum(amount)) SEGMENT BY sold_at;
"""

SCRIPTS: dict[str, Callable[..., None]] = {}


def script(function):
    """Named for its page. Its parameters after the first are fixtures."""
    SCRIPTS[function.__name__] = function
    return function


@pytest.fixture(scope="module")
def s3():
    with run_s3() as server:
        yield server


@pytest.mark.parametrize("path", [page for page in PAGES if blocks(page)], ids=lambda p: p.stem)
def test_examples(path: Path, tmp_path: Path, binary: Path, s3, request) -> None:
    not_run = list(NOT_RUN.get(path.stem, {}))
    commands = [one for block in blocks(path) for one in COMMAND.findall(block.text)]
    assert all(any(one.startswith(start) for one in commands) for start in not_run)
    with Page(path, tmp_path, binary, s3, not_run) as page:
        run = SCRIPTS.get(path.stem.lower(), plain)
        _, *fixtures = inspect.signature(run).parameters
        run(page, *map(request.getfixturevalue, fixtures))
        assert not page.left, f"its script leaves out {page.left[0]}"


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.stem)
def test_links(path: Path) -> None:
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text()):
        target = path.parent / name if name else path
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", FENCE.sub("", target.read_text()), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
    assert path == PAGES[0] or f"(docs/{path.name})" in PAGES[0].read_text()


def plain(page: Page) -> None:
    if any(block.language == "sql" for block in page.left):
        page.serve()
    page.run_rest()


@script
def readme(page: Page) -> None:
    page.file("sales.csv", SALES_CSV)
    page.file("stores.csv", "id,city\n1,Oslo\n2,Rome\n")
    assert page.run().count("the same answer") == 5
    page.serve()
    assert re.search(r"cube +\| sales_by_store", page.run())


@script
def tutorial(page: Page) -> None:
    while page.left:
        printed = page.run()
        if page.left and page.left[0].language == "text":
            assert re.sub(r" +\n", "\n", printed).strip("\n") == page.take("text").strip("\n")
    assert page.route("SELECT product, sum(amount) FROM sales GROUP BY product") == "hybrid"
    missing = page.value("SELECT range_start, cause FROM orthant.missing_ranges")
    assert missing == "2026-02-01|not built"


def test_the_tutorials_options(binary: Path, tmp_path: Path, s3) -> None:
    """Those of its table, each on a file that needs it."""
    path = next(page for page in PAGES if page.stem == "tutorial")
    files = [
        SALES_CSV.replace("store_id", "magasin_préféré").encode("cp1252"),
        re.sub(r"2026-01-\d\d", "01/02/2026", SALES_CSV).encode(),
        f"{SALES_CSV}Total,,20000\n".encode(),
        f"{SALES_CSV}2026-01-05,1,NA\n".encode(),
    ]
    rows = re.findall(r"`(WITH \(.*\))` \| `(orthant demo .*)`", path.read_text())
    with Page(path, tmp_path, binary, s3, []) as page:
        page.serve()
        for data, (clause, demo) in zip(files, rows, strict=True):
            page.file("sales.csv").write_bytes(data)
            create = f"CREATE EXTERNAL TABLE t STORED AS CSV LOCATION 'sales.csv' {clause}"
            assert page.value(f"{create}; SELECT sum(amount) FROM t; DROP TABLE t") == "20000.00"
            assert "sum(sales.amount)" in page.command(demo)


@script
def kylin(page: Page) -> None:
    page.serve("""
        CREATE TABLE customers AS SELECT 1 AS id, 'NO' AS country, 'Oslo' AS city, 'ann' AS name;
        CREATE TABLE orders AS SELECT date '2026-01-05' AS day, 1 AS customer_id, 'web' AS channel,
            'paid' AS status, 2.5 AS price, 2 AS quantity, 7 AS product_id
    """)
    page.run_rest()
    assert page.value("SELECT cuboids, segments FROM orthant.cubes") == "7|1"


@script
def access(page: Page) -> None:
    page.serve(SALES)
    page.run()
    rows = page.sql(page.take("sql"), "-Atc", user="reports", password="change%20me")
    assert rows == "2026-01-20|4.00\n"
    page.run()
    report = "SET LOCAL app.store = 17; SELECT * FROM own_days"
    assert page.sql(report, "-Atc", user="reports", password="change%20me") == rows


@script
def cubes(page: Page) -> None:
    page.serve(STAR)
    assert re.search(r"cube +\| sales_by_place", page.run_rest())


@script
def design(page: Page) -> None:
    page.serve("""
        CREATE TABLE sales AS SELECT date '2026-01-01' + n % 20 AS day, n % 3 AS store_id,
            n % 7 AS item_id, n AS amount FROM generate_series(1, 5000) n;
        SELECT store_id, sum(amount) FROM sales GROUP BY 1
    """)
    assert "GROUP BY" in page.run()
    assert "CREATE CUBE" in page.run()
    page.sql(page.left[0].text.removeprefix("EXPLAIN") + "BUILD CUBE sales_by_item")
    page.run_rest()


@script
def freshness(page: Page) -> None:
    page.serve(f"""{STAR} {BY_PLACE}
        CREATE TABLE odd AS SELECT 0 AS n;
        CREATE CUBE failing FROM odd DIMENSIONS (n) MEASURES (sum(1 / n));
        BUILD CUBE failing IN BACKGROUND""")
    for _ in polling():
        if job := page.value("SELECT job_id FROM orthant.jobs WHERE state = 'failed'"):
            break
    page.stand_ins["JOB 7"] = f"JOB {job}"
    page.run_rest()
    assert page.value("SELECT bool_or(sealed) FROM orthant.segments") == "t"
    assert page.value("SELECT count(*) FROM sales") == "2000"


@script
def http(page: Page) -> None:
    page.serve(SALES + BY_STORE)
    assert json.loads(page.run()) == json.loads(page.take("json"))


@script
def loading(page: Page) -> None:
    page.file("sales.csv", "day,store_id,amount\n2026-01-05,NA,200\n")
    page.file("/data/sales.csv.gz").write_bytes(gzip.compress(SALES_CSV.encode()))
    page.file("/data/umsatz.csv").write_text("Tag;Umsatz €\n01.02.2026;1,5\n", encoding="cp1252")
    exported = page.file("/data/out/sales.parquet")
    page.serve(SALES)
    page.run_rest()
    assert page.file("big.csv").read_text() == "day,store_id,amount\n2026-01-05,,200.00\n"
    assert pyarrow.parquet.read_table(exported).num_rows == 205


@script
def sources(page: Page, postgres) -> None:
    rows = pa.table({"store_id": pa.array([1], "int32"), "buyer": ["ann"], "amount": [Decimal(2)]})
    pyarrow.parquet.write_table(rows, page.file("/data/events/1.parquet"))
    page.file("/data/prices.csv", "day;zip;price\n2026-01-05;01234;1,5\n")
    pyarrow.orc.write_table(rows, page.file("/warehouse/shop.db/sales/day=2026-01-05/000000_0"))
    page.file("/warehouse/shop.db/sales/day=2026-01-05/_SUCCESS", "")
    lake = f"s3://{page.bucket}/lake/orders"
    deltalake.write_deltalake(lake, rows, storage_options=page.s3.for_deltalake())
    with postgres.connect() as connection:
        connection.execute("CREATE TABLE stores AS SELECT 1 AS id")
    page.other_ports.add(str(postgres.port))
    page.stand_ins |= {
        "reports@db.internal/shop": f"{postgres.user}@127.0.0.1:{postgres.port}/{postgres.name}",
        "password = 'secret'": f"password = '{postgres.password}'",
    }
    page.serve()
    page.run_rest()
    every = "SELECT price, amount FROM prices, stores, sales WHERE EXISTS (SELECT * FROM orders)"
    assert page.value(f"{every} AND EXISTS (SELECT * FROM events)") == "1.50|2.00"


@script
def streams(page: Page) -> None:
    producer = confluent_kafka.Producer({"test.mock.num.brokers": 1, "log_level": 3})
    for message in ['{"sold_at": "2026-01-05 10:00", "store_id": 1, "amount": 2}', "no JSON"]:
        producer.produce("sales", message)
    assert producer.flush(30) == 0
    [broker] = producer.list_topics(timeout=30).brokers.values()
    page.other_ports.add(str(broker.port))
    page.stand_ins["one:9092,two:9092"] = f"{broker.host}:{broker.port}"
    page.serve()
    page.run_rest()
    for _ in polling():
        if page.value("SELECT row_count, rejected FROM orthant.streams") == "1|1":
            break


@script
def shipping(page: Page) -> None:
    """Its first example is for two servers."""
    page.file("/mnt/bundles/made")
    built, served = page.take("sql").split("-- Where it is served")
    page.serve(f"""{SALES} ALTER TABLE sales ADD region text DEFAULT 'north';
        {BY_STORE.replace("(store_id", "(region, store_id")} {built}""")
    page.environment["ORTHANT_DATA"] = "other"
    page.serve(served)
    page.run_rest()
    assert page.value("SELECT sum(amount) FROM sales") == "21.75"


@script
def server(page: Page) -> None:
    authority = trustme.CA()
    issued = authority.issue_cert("127.0.0.1")
    issued.private_key_pem.write_to_path(page.file("key.pem"))
    issued.cert_chain_pems[0].write_to_path(page.file("fullchain.pem"))
    page.run()
    page.file("/srv/events/made")
    page.file("orthant.toml", page.localize(page.take("toml")))
    page.command("orthant serve --config orthant.toml")
    assert page.file("/var/lib/orthant/admin-password").exists()
    authority.cert_pem.write_to_path(page.file(".postgresql/root.crt"))
    page.environment["PGSSLROOTCERT"] = str(page.file(".postgresql/root.crt"))
    page.run_rest()


@script
def upkeep(page: Page) -> None:
    page.environment["ORTHANT_DATA"] = str(page.file("/var/lib/orthant"))
    page.file("/backups/made")
    page.serve(SALES)
    page.run_rest()
    assert page.value("SELECT count(*) FROM sales") == "3"


@script
def replicas(page: Page) -> None:
    page.run_rest()
    for _ in polling():
        if page.value("SELECT count(*) FROM orthant.servers") == "2":
            break


@script
def cluster(page: Page) -> None:
    """Its later example moves the scheduler behind a key."""
    page.environment |= {"ORTHANT_PASSWORD": "secret", "ORTHANT_TASK_ROWS": "1"}
    page.run()
    page.sql(SALES + BY_STORE)
    assert "task" in page.value("SELECT message FROM orthant.jobs WHERE kind = 'build'")
    page.run_rest()
