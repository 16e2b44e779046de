"""nycflights13: the 336,776 flights that left New York in 2013, with their lookups."""

import random
import zipfile
from importlib.metadata import distribution
from pathlib import Path

import duckdb

from .setup import Data, Setup, cached, quoted
from .workload import Literals


def draw(generator: random.Random) -> Literals:
    return {
        "month": generator.randint(1, 10),
        "origin": generator.choice(["EWR", "JFK", "LGA"]),
        "carrier": generator.choice(["UA", "B6", "EV", "DL", "AA", "MQ", "US", "9E", "WN"]),
    }


def data(setup: Setup) -> Data:
    def fill(folder: Path) -> None:
        source = Path(str(distribution("nycflights13").locate_file("nycflights13/data")))
        with zipfile.ZipFile(source / "flights.csv.zip") as archive:
            flights = Path(archive.extract("flights.csv", folder))
        for file in [flights, *(source / f"{n}.csv" for n in ["airlines", "airports", "planes"])]:
            rows = f"FROM read_csv({quoted(file)}, nullstr = 'NA', sample_size = -1)"
            duckdb.execute(f"COPY ({rows}) TO {quoted(folder / f'{file.stem}.parquet')}")
        flights.unlink()

    return Data(cached(setup.cache / "flights", fill))
