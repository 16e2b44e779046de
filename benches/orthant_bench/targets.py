"""The headline ratios beside their targets."""

from dataclasses import dataclass

from . import report


@dataclass(frozen=True)
class Ratio:
    """How many times as fast as a peer Orthant was, and is meant to be."""

    work: str
    peer: str
    measured: float
    target: float


def summarize(ratios: list[Ratio]) -> None:
    report.heading("Against the targets")
    rows = [[r.work, r.peer, f"{r.measured:.2f}x", f"{r.target:g}x"] for r in ratios]
    report.table(["Work", "Peer", "Speed-up", "Target"], rows)
