"""Where a plot's marks go, in per cent of its box, so that it fits any width and its text keeps its size."""

import math
from collections.abc import Sequence
from typing import NamedTuple

MOST_TICKS = 4


class Point(NamedTuple):
    x: float
    y: float
    step: int


class Plot(NamedTuple):
    """`ticks` has each value with its height. `band` is an outline, for SVG's `points`."""

    points: list[Point]
    ticks: list[tuple[float, float]]
    band: str


def plot(values: Sequence[float | None], lows: Sequence[float] = (), highs: Sequence[float] = ()) -> Plot:
    """Values at even steps, less those that are None, on an axis that has zero."""
    known = [0, *(value for value in values if value is not None), *lows, *highs]
    step = _round_step((max(known) - min(known) or 1) / MOST_TICKS)
    bottom = math.floor(min(known) / step)
    top = max(math.ceil(max(known) / step), bottom + 1)

    def at(index: int, value: float) -> Point:
        x, y = (index + 0.5) / len(values), (top - value / step) / (top - bottom)
        return Point(round(100 * x, 2), round(100 * y, 2), index)

    outline = [*enumerate(highs), *reversed([*enumerate(lows)])]
    return Plot(
        [at(index, value) for index, value in enumerate(values) if value is not None],
        [(round(tick * step, 9), at(0, tick * step).y) for tick in range(bottom, top + 1)],
        " ".join("{},{}".format(*at(index, value)) for index, value in outline),
    )


def _round_step(least: float) -> float:
    power = 10 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)
