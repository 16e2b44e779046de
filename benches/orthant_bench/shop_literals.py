"""Draws literals for queries on the shop."""

import random

from .workload import Literals

STORES = 20_000


def draw(generator: random.Random) -> Literals:
    """A store, as often as it has traffic, and a window within the 90 days."""
    return {"store": int((STORES + 1) ** generator.random()), "offset": generator.randrange(60)}
