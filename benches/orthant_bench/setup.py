"""What one run works with, and the cache of generated data."""

import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


class BenchmarkError(Exception):
    """A wrong answer, a wrong route or a failed statement: the figures would mean nothing."""


def progress(message: str) -> None:
    """Progress goes to standard error, so that standard output is only the report."""
    print(message, file=sys.stderr, flush=True)


def cached(folder: Path, fill: Callable[[Path], object]) -> Path:
    """Returns `folder`, having `fill` make it first if need be. A crash leaves it absent."""
    if not folder.exists():
        progress(f"Making {folder}")
        partial = folder.with_name(f"{folder.name}.partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        fill(partial)
        partial.rename(folder)
    return folder


def quoted(value: str | Path) -> str:
    """A SQL string literal."""
    return "'" + str(value).replace("'", "''") + "'"


@dataclass(frozen=True)
class Data:
    """A generated data set. The peers keep their copies beside its Parquet files."""

    folder: Path

    @property
    def tables(self) -> dict[str, Path]:
        return {file.stem: file for file in sorted(self.folder.glob("*.parquet"))}

    def warm(self) -> None:
        """Reads the files into the page cache, so that no build waits for the disk."""
        for path in self.tables.values():
            with path.open("rb") as file:
                while file.read(1 << 24):
                    pass


@dataclass(frozen=True)
class Setup:
    binary: Path
    cache: Path
    rounds: int

    def data(self, name: str, scale: float) -> Data:
        command = [str(self.binary), "generate", name, "--scale", f"{scale:g}", "--out"]
        return Data(
            cached(
                self.cache / f"{name}-{scale:g}",
                lambda out: subprocess.check_call([*command, str(out)], stdout=sys.stderr),
            )
        )
