"""Draws the headline ratios."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from .targets import Ratio


def draw(ratios: list[Ratio], file: Path) -> None:
    figure = Figure(figsize=(9, 1.2 + 0.4 * len(ratios)), layout="constrained")
    axes, rows = figure.subplots(), range(len(ratios))
    axes.set_xscale("log", base=2)
    bars = axes.barh(rows, [r.measured - 1 for r in ratios], 0.6, left=1, color="#2f6fb0")
    axes.bar_label(bars, [f"{r.measured:.1f}x" for r in ratios], padding=4)
    targets = [r.target for r in ratios]
    axes.scatter(targets, rows, s=250, c="#e07b00", marker="|", label="Target", zorder=3)
    axes.set_yticks(rows, [f"{r.work}\nagainst {r.peer}" for r in ratios], fontsize=8)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_xlim(0.5, 2 * max(max(r.measured, r.target) for r in ratios))
    axes.set_xlabel("Orthant's speed, where the peer's is 1")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "orthant"}):
        figure.savefig(file, metadata={"Date": None, "Creator": None})
