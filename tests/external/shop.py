"""One small schema in both databases, for clients to browse and chart."""

from collections.abc import Callable
from dataclasses import dataclass
from difflib import unified_diff
from pprint import pformat
from typing import TypeVar

from orthant_bench.postgres import Database

T = TypeVar("T")

SCHEMA = """
CREATE TABLE stores (id int NOT NULL PRIMARY KEY {trusted}, name varchar(20), code char(3));
CREATE TABLE sales (day date NOT NULL, store_id int REFERENCES stores NOT ENFORCED,
  channel text, qty smallint DEFAULT 1, amount numeric(12,2), rate float8, paid boolean,
  sold_at timestamp, seen timestamptz, big bigint, tag bytea);
CREATE VIEW daily AS SELECT day, sum(amount) AS total FROM sales GROUP BY day;
COMMENT ON TABLE sales IS 'One row for each sale';
COMMENT ON COLUMN sales.amount IS 'In euros';
INSERT INTO stores VALUES (1, 'Oslo', 'os'), (2, 'Rome', 'rom'), (3, NULL, NULL);
INSERT INTO sales SELECT DATE '2026-01-01' + n % 90, nullif(n % 5, 0),
  (ARRAY['web', 'shop', 'phone'])[n % 4], n % 7, n * 1.25, n / 8.0, n % 2 = 0,
  TIMESTAMP '2026-01-01' + n * interval '7 hours', TIMESTAMPTZ '2026-01-01' + n * interval '1 hour',
  n * 10000000000, '\\x00ff'
FROM generate_series(1, 300) n
"""

CUBE = """
CREATE CUBE sales FROM sales JOIN stores ON store_id = id
DIMENSIONS (day, store_id, channel, name, sold_at::date)
MEASURES (sum(amount), sum(qty), avg(rate))
"""

CHART = """SELECT channel, min(day), count(*), sum(amount), avg(rate) FROM sales
WHERE store_id = {} AND day >= {} AND channel <> {} GROUP BY 1 ORDER BY 1"""
"""Takes an integer, a date and text."""


@dataclass(frozen=True)
class Pair:
    orthant: Database
    postgres: Database

    def load(self) -> None:
        with self.orthant.connect() as ours, self.postgres.connect() as theirs:
            theirs.execute(SCHEMA.format(trusted="").encode())
            for statement in [SCHEMA.format(trusted="NOT ENFORCED"), CUBE, "BUILD CUBE sales"]:
                ours.execute(statement.encode())

    def hits(self) -> int:
        with self.orthant.connect() as connection:
            return int(connection.execute("SELECT sum(hits) FROM orthant.cubes").fetchall()[0][0])

    def same(self, use: Callable[[Database], T], *, cube_reads: int) -> T:
        """What `use` gives, which must not depend on the database."""
        theirs, before = use(self.postgres), self.hits()
        ours = use(self.orthant)
        lines = (pformat(answer, width=200).splitlines() for answer in (theirs, ours))
        assert ours == theirs, "\n".join(unified_diff(*lines, n=0))
        assert self.hits() - before == cube_reads, f"{self.hits() - before} reads of cuboids"
        return theirs
