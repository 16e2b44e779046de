"""A sample of nycflights13 with its cubes, and the states that `test_charts` takes them through.

The data has cancelled flights with NULL times and delays, flights with no tail number, and tail
numbers and destinations that no lookup lists. `seasons` and `alliances` are made up.
"""

import csv
import io
import random
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import psycopg

DATA = Path(str(distribution("nycflights13").locate_file("nycflights13/data")))
SAMPLE = 4000
LATE = 150
NEW_YORK = "America/New_York"

Row = Sequence[object]

TABLES = """
DROP TABLE IF EXISTS flights, airlines, airports, planes, seasons, alliances CASCADE;
CREATE TABLE flights (day date, scheduled timestamp, departed timestamptz, carrier varchar(2),
  flight int, tailnum text, origin text, dest text, hour smallint, cancelled boolean,
  dep_delay int, arr_delay smallint, distance int, minutes bigint, hours numeric(6,2),
  speed float8);
CREATE TABLE airlines (carrier varchar(2), name text);
CREATE TABLE airports (faa text, name text, alt int, tzone text);
CREATE TABLE planes (tailnum text, year int, manufacturer text, seats int);
CREATE TABLE seasons (origin text, since date, until date, season text);
INSERT INTO seasons VALUES ('EWR', '2013-01-01', '2013-03-20', 'winter'),
  ('EWR', '2013-03-20', '2013-09-22', 'summer'), ('EWR', '2013-11-01', '2014-01-01', 'winter'),
  ('JFK', '2013-02-10', '2013-07-04', 'spring'), ('JFK', '2013-07-04', '2014-01-01', NULL);
CREATE TABLE alliances (carrier text, alliance text, fee int);
INSERT INTO alliances VALUES ('UA', 'star', 3), ('US', 'star', 2), ('US', 'one', NULL),
  ('AA', 'one', 5), ('DL', 'sky', 4), ('KL', 'sky', 1), (NULL, 'none', 9);
CREATE VIEW trips AS SELECT * FROM flights
"""

JOINS = {
    "l": ("airlines l", "f.carrier", "l.carrier"),
    "o": ("airports o", "f.origin", "o.faa"),
    "d": ("airports d", "f.dest", "d.faa"),
    "p": ("planes p", "f.tailnum", "p.tailnum"),
    "s": ("seasons s", "f.origin", "s.origin AND f.day >= s.since AND f.day < s.until"),
    "a": ("alliances a", "f.carrier", "a.carrier"),
}

TRAFFIC = """
CREATE CUBE traffic FROM flights f
  JOIN airlines l ON f.carrier = l.carrier
  JOIN airports o ON f.origin = o.faa
  LEFT JOIN airports d ON f.dest = d.faa
  JOIN planes p ON f.tailnum = p.tailnum
  LEFT JOIN seasons s ON f.origin = s.origin AND f.day >= s.since AND f.day < s.until
DIMENSIONS (f.day, f.scheduled::date AS planned, {departed} AS departure, f.carrier, f.origin,
  f.dest, f.hour, f.cancelled, o.name, d.tzone, p.manufacturer, p.seats, s.season)
DERIVED (l.name, d.alt)
MEASURES (sum(distance), sum(flight), stddev(dep_delay), min(dep_delay), max(dep_delay),
  avg(arr_delay), sum(minutes), sum(hours), max(hours), avg(speed), stddev(speed), min(speed),
  bool_or(arr_delay > 60), bool_and(arr_delay > 60), count(f.tailnum), max(f.tailnum),
  count(DISTINCT f.tailnum), count(DISTINCT (f.carrier, flight)),
  sum(distance) FILTER (WHERE dep_delay > 15))
AGGREGATION GROUP (INCLUDES (f.day, planned, departure, f.carrier, f.origin, f.dest)
  MAX DIMENSIONS 2)
AGGREGATION GROUP (INCLUDES (f.hour, f.cancelled, o.name, d.tzone, p.manufacturer, p.seats,
  s.season) JOINT (p.manufacturer, p.seats) MAX DIMENSIONS 1)
SEGMENT BY {segment_by} WITH (time_zone = 'America/New_York', segment_grain = 'quarter')
"""

SHORT_HAUL = """
CREATE CUBE short_haul FROM flights WHERE origin IN ('JFK', 'LGA') AND distance < 1500
DIMENSIONS (date_trunc('month', day), origin, carrier)
MEASURES (max(arr_delay), count(DISTINCT flight), sum(distance))
SEGMENT BY day WITH (time_zone = 'America/New_York')
"""

UNALIGNED = (
    "BUILD CUBE traffic SEGMENT FROM '2013-01-04 07:30' TO '2013-03-10 03:15'",
    "BUILD CUBE traffic SEGMENT FROM '2013-03-10 03:15' TO '2013-08-17'",
    "BUILD CUBE traffic SEGMENT FROM '2013-08-20 13:00' TO '2013-12-30'",
)


@dataclass(frozen=True)
class State:
    """The cubes as they are while a share of the queries runs."""

    name: str
    zone: str
    """The session's."""
    has_hours: bool
    """Whether `traffic` has departures by hour, rather than by day in New York."""
    segment_by: str
    builds: tuple[str, ...] = ("BUILD CUBE traffic",)
    changes: bool = False
    """Whether flights and a plane are added after the build."""


STATES = [
    State("built", NEW_YORK, False, "departed"),
    State("built by hour", "UTC", True, "day"),
    State("late rows", NEW_YORK, True, "departed", changes=True),
    State("partly built", NEW_YORK, False, "scheduled", UNALIGNED),
    State("another zone", "Europe/Berlin", False, "day", changes=True),
]


def read(text: str) -> list[dict[str, str]]:
    return list(csv.DictReader(io.StringIO(text)))


def known(text: str) -> str | None:
    return None if text == "NA" else text


def flight(row: dict[str, str]) -> Row:
    hour, minute = int(row["hour"]), int(row["minute"])
    scheduled = datetime(int(row["year"]), int(row["month"]), int(row["day"]), hour, minute)
    delay, minutes = known(row["dep_delay"]), known(row["air_time"])
    start = datetime.fromisoformat(row["time_hour"])
    return [
        scheduled.date(),
        scheduled,
        delay and start + timedelta(minutes=minute + int(delay)),
        *(known(row[column]) for column in ["carrier", "flight", "tailnum", "origin", "dest"]),
        hour,
        delay is None,
        delay,
        known(row["arr_delay"]),
        row["distance"],
        minutes,
        minutes and f"{int(minutes) / 60:.2f}",
        minutes and 60 * int(row["distance"]) / int(minutes),
    ]


@cache
def sample() -> list[Row]:
    with zipfile.ZipFile(DATA / "flights.csv.zip") as archive:
        header, *lines = archive.read("flights.csv").decode().splitlines()
    chosen = random.Random(2013).sample(lines, SAMPLE + LATE)
    return [flight(row) for row in read("\n".join([header, *chosen]))]


def lookup(table: str, columns: str) -> list[Row]:
    rows = read((DATA / f"{table}.csv").read_text())
    return [[known(row[column]) for column in columns.split()] for row in rows]


def copy(connection: psycopg.Connection, table: str, rows: Iterable[Row]) -> None:
    with connection.cursor().copy(f"COPY {table} FROM STDIN".encode()) as stream:
        for row in rows:
            stream.write_row(row)


def prepare(state: State, orthant: psycopg.Connection, postgres: psycopg.Connection) -> None:
    """Gives both databases the same rows, and Orthant the cubes of `state`."""
    planes = lookup("planes", "tailnum year manufacturer seats")
    for connection in (orthant, postgres):
        connection.execute(f"SET TimeZone = '{state.zone}'".encode())
        connection.execute(TABLES)
        copy(connection, "flights", sample()[:SAMPLE])
        copy(connection, "airlines", lookup("airlines", "carrier name"))
        copy(connection, "airports", lookup("airports", "faa name alt tzone"))
        copy(connection, "planes", planes)
    departed = "date_trunc('hour', departed)" if state.has_hours else "departed::date"
    traffic = TRAFFIC.format(departed=departed, segment_by=state.segment_by)
    for statement in [traffic, SHORT_HAUL, *state.builds, "BUILD CUBE short_haul"]:
        orthant.execute(statement.encode())
    if state.changes:
        tails = [row[5] for row in sample()[:SAMPLE]]
        listed = {plane[0] for plane in planes}
        dangling = next(tail for tail in tails if tail not in listed and tails.count(tail) == 1)
        for connection in (orthant, postgres):
            copy(connection, "flights", sample()[SAMPLE:])
            copy(connection, "planes", [[dangling, 2013, "BOEING", 149]])
    postgres.execute("ANALYZE")
