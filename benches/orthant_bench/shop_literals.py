"""Draws literals for queries on the shop, one of which has a long result."""

import random

from .workload import Literals

STORES = 20_000
LONG_RESULT = """select store_id, day, sum(impressions), sum(clicks), sum(orders), sum(revenue)
from events where store_id >= {offset} group by store_id, day order by store_id, day limit 100000"""


def draw(generator: random.Random) -> Literals:
    """A store, as often as it has traffic, and a window within the 90 days."""
    return {"store": int((STORES + 1) ** generator.random()), "offset": generator.randrange(60)}
