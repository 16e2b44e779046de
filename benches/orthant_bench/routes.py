"""Times the same queries with routing on and off."""

from . import orthant, report
from .measure import Series, measure
from .server import Server
from .workload import Template


def compare(
    server: Server, templates: list[Template], rounds: int
) -> tuple[list[str], list[Series]]:
    """Prints the speed-ups. Returns each query's routes, and the raw and the routed answers."""
    client = server.connect()
    routes = [", ".join(orthant.routes(client, template)) for template in templates]
    routed = measure("Orthant", client.simple, templates, rounds)
    client.run("SET orthant.routing = off")
    raw = measure("Orthant with routing off", client.simple, templates, rounds)
    rows = [
        [name, route, f"{slow * 1000:.1f}", f"{fast * 1000:.2f}", f"{slow / fast:,.1f}x"]
        for route, (name, slow), fast in zip(
            routes, raw.medians().items(), routed.medians().values(), strict=True
        )
    ]
    report.table(["Query", "Routes", "Raw, ms", "Routed, ms", "Speed-up"], rows)
    return routes, [raw, routed]
