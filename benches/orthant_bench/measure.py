"""The rules of timing: warm, fresh literals for every execution, medians, and checked answers."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

from .setup import BenchmarkError, progress
from .workload import Query, Template

Rows = list[tuple[str | None, ...]]

WARM_UP_EXECUTIONS = 2
WARM_UP_SECONDS = 0.2


@dataclass(frozen=True)
class Answer:
    query: Query
    seconds: float
    rows: Rows


Engine = Callable[[Query], Answer]


@dataclass(frozen=True)
class Series:
    """One database's answers to each template's timed queries."""

    name: str
    answers: dict[str, list[Answer]]

    def medians(self) -> dict[str, float]:
        return {
            template: statistics.median(answer.seconds for answer in answers)
            for template, answers in self.answers.items()
        }

    def mean(self) -> float:
        """The geometric mean of the medians."""
        return statistics.geometric_mean(self.medians().values())

    def check(self, reference: "Series") -> None:
        """Fails unless every answer has the reference's rows, in its order."""
        for template, answers in self.answers.items():
            for ours, theirs in zip(answers, reference.answers[template], strict=True):
                if ours.rows != theirs.rows:
                    pairs = zip([*ours.rows, None], [*theirs.rows, None], strict=False)
                    got, expected = next((a, b) for a, b in pairs if a != b)
                    raise BenchmarkError(
                        f"{self.name} has the row {got} where {reference.name} has {expected} in\n"
                        f"{ours.query.text}"
                    )


def measure(name: str, engine: Engine, templates: list[Template], rounds: int) -> Series:
    progress(f"Timing {name}")
    answers = {}
    for template in templates:
        timed = template.timed_queries(rounds)
        warm_up(engine, template)
        answers[template.name] = [engine(query) for query in timed]
    return Series(name, answers)


def warm_up(engine: Engine, template: Template, seconds: float = WARM_UP_SECONDS) -> None:
    deadline = time.perf_counter() + seconds
    for count, query in enumerate(template.queries("warm-up"), 1):
        engine(query)
        if count >= WARM_UP_EXECUTIONS and time.perf_counter() > deadline:
            return
