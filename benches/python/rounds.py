"""Sums up a figure that was measured several times."""

from collections.abc import Iterable
from statistics import median

ROUNDS = 7


def spread(figures: Iterable[float], digits: int = 2) -> str:
    ordered = sorted(figures)
    return f"{median(ordered):.{digits}f} ({ordered[0]:.{digits}f}–{ordered[-1]:.{digits}f})"
