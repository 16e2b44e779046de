"""Queries a second under `pgbench`, which draws a store and a window for each one."""

import os
import re
import statistics
import subprocess
from dataclasses import dataclass

from .setup import progress
from .shop_literals import STORES
from .workload import Template

SECONDS, ROUNDS = 3, 3
UNCACHED = "-c orthant.result_cache=off"

SKEWED_STORE = f"int(exp(random(0, 999999) / 1000000.0 * ln({STORES + 1})) - 0.5)"
"""As `shop_literals.draw`. `int` rounds to the nearest."""


@dataclass(frozen=True)
class Load:
    url: str
    template: Template
    mode: str
    clients: int
    store: str = f"greatest(1, {SKEWED_STORE})"
    options: str = ""

    def script(self) -> str:
        sql = self.template.sql.format(store=":store", offset=":offset::int")
        return f"\\set store {self.store}\n\\set offset random(0, 59)\n{sql};\n"

    def run(self, seconds: int) -> float:
        """The time that pgbench is given includes the logins, and its rate does not."""
        seconds += self.clients // 75
        command = ["pgbench", "--no-vacuum", f"--client={self.clients}", f"--time={seconds}"]
        command += [f"--protocol={self.mode}", "--file=-", self.url]
        environment = {**os.environ, "PGOPTIONS": self.options}
        output = subprocess.check_output(command, input=self.script(), text=True, env=environment)
        return float(re.findall(r"tps = ([\d.]+)", output)[0])


def rates(loads: list[Load]) -> list[float]:
    """The loads take turns, so that a slow spell of the machine falls on them all."""
    progress(f"Running pgbench on {loads[0].template.name}, {loads[0].mode}")
    for load in loads:
        load.run(1)
    rounds = [[load.run(SECONDS) for load in loads] for _ in range(ROUNDS)]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]
