"""Draws literals for `ssb-queries.sql` that select as much as the benchmark's own do."""

import random

from .workload import Literals

REGIONS = {
    "AFRICA": ["ALGERIA", "ETHIOPIA", "KENYA", "MOROCCO", "MOZAMBIQUE"],
    "AMERICA": ["ARGENTINA", "BRAZIL", "CANADA", "PERU", "UNITED STATES"],
    "ASIA": ["CHINA", "INDIA", "INDONESIA", "JAPAN", "VIETNAM"],
    "EUROPE": ["FRANCE", "GERMANY", "ROMANIA", "RUSSIA", "UNITED KINGDOM"],
    "MIDDLE EAST": ["EGYPT", "IRAN", "IRAQ", "JORDAN", "SAUDI ARABIA"],
}
MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]


def draw(generator: random.Random) -> Literals:
    between = generator.randint
    year, month = between(1992, 1997), between(1, 12)
    discount, quantity = between(1, 8), between(1, 41)
    region = generator.choice(list(REGIONS))
    nation = generator.choice(REGIONS[region])
    city, other_city = (f"{nation:9.9}{digit}" for digit in generator.sample(range(10), 2))
    maker, other_maker = (f"MFGR#{digit}" for digit in generator.sample(range(1, 6), 2))
    category = f"{maker}{between(1, 5)}"
    decade = f"{category}{between(1, 3)}"
    return {
        "year": year,
        "next_year": year + 1,
        "month_number": year * 100 + month,
        "month_name": f"{MONTHS[month - 1]}{year}",
        "week": between(1, 52),
        "discount_low": discount,
        "discount_high": discount + 2,
        "quantity_limit": between(20, 30),
        "quantity_low": quantity,
        "quantity_high": quantity + 9,
        "region": region,
        "nation": nation,
        "city": city,
        "other_city": other_city,
        "maker": maker,
        "other_maker": other_maker,
        "category": category,
        "brand": f"{category}{between(1, 40)}",
        "brand_low": f"{decade}1",
        "brand_high": f"{decade}8",
    }
