"""Query templates from `benches/workloads`, and queries drawn from them."""

import itertools
import random
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from .setup import quoted

Literals = dict[str, int | str]
Draw = Callable[[random.Random], Literals]


def script(name: str) -> str:
    return (Path(__file__).parent.parent / "workloads" / f"{name}.sql").read_text()


@dataclass(frozen=True)
class Query:
    """One draw of a template, as plain text and as a statement with parameters."""

    text: str
    statement: str
    parameters: list[int | str]


@dataclass(frozen=True)
class Template:
    name: str
    sql: str
    draw: Draw

    def queries(self, purpose: str) -> Iterator[Query]:
        """Endless draws. They depend only on the purpose, so every database gets the same ones."""
        generator = random.Random(f"{self.name} {purpose}")
        names = list(dict.fromkeys(re.findall(r"\{(\w+)\}", self.sql)))
        statement = self.sql.format_map({name: f"${n}" for n, name in enumerate(names, 1)})
        while True:
            drawn = self.draw(generator)
            literals = {k: quoted(v) if isinstance(v, str) else v for k, v in drawn.items()}
            yield Query(self.sql.format_map(literals), statement, [drawn[name] for name in names])

    def timed_queries(self, count: int) -> list[Query]:
        return list(itertools.islice(self.queries("timed"), count))


def templates(name: str, draw: Draw) -> list[Template]:
    """The queries of a script, each named by the comment on the line above it."""
    found = re.findall(r"^-- (.+)\n(select[^;]+);", script(name), re.MULTILINE)
    return [Template(title, sql, draw) for title, sql in found]
