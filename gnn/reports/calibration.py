"""Whether each judged model's probabilities are right, as a verdict and in words."""

import math
from collections.abc import Collection
from typing import Any

import pandas as pd

from ..evaluation.reliability import Agreement

RIGHT, UNKNOWN = "about right", "too little data"
TOO_HIGH, TOO_LOW, TOO_EXTREME, TOO_FLAT = "too high", "too low", "too extreme", "too flat"
NEGLIGIBLE = 1.1  # a large site can prove an error that is too small to matter
TOLERATED = 1.5  # probabilities are called right only if an error by this factor is ruled out
USELESS = 10  # an interval that reaches this factor is not worth quoting
PARTS = ("overall", "lower", "upper")
FIGURES = [f"{part}_{field}" for part in PARTS for field in Agreement._fields]


def calibration(deciles: pd.DataFrame, judged: Collection[str]) -> pd.DataFrame:
    """A row for each task and judged model, from `reliability`."""
    rows = []
    for (task, model), own in deciles[deciles["model"].isin(judged)].groupby(["task", "model"]):
        overall, is_upper = _agreement(own, "overall"), own["half"] == "upper"
        lower, upper = (
            _agreement(half, "half") if len(half) else overall for half in (own[~is_upper], own[is_upper])
        )
        found = verdict(overall, lower, upper), own["events"].sum()
        rows.append((task, model, *found, *overall, *lower, *upper))
    table = pd.DataFrame(rows, columns=["task", "model", "verdict", "events", *FIGURES])
    return table.sort_values("task", key=lambda tasks: ~tasks.str.startswith("view"), kind="stable")


def verdict(overall: Agreement, lower: Agreement, upper: Agreement) -> str:
    """No error having been found is not enough for a pass, or the less data the likelier it would be."""
    of_all, of_lower, of_upper = map(_error, (overall, lower, upper))
    is_opposed = (lower.ratio - 1) * (upper.ratio - 1) < 0
    if is_opposed and ((of_lower and of_upper) or ((of_lower or of_upper) and not of_all)):
        return TOO_EXTREME if lower.ratio > upper.ratio else TOO_FLAT
    if error := of_all or of_lower or of_upper:
        return error
    is_bounded = all(each.low >= 1 / TOLERATED and each.high <= TOLERATED for each in (overall, lower, upper))
    return RIGHT if is_bounded else UNKNOWN


def sentence(row: Any) -> str:
    """For a row of `calibration`."""
    overall, lower, upper = (
        Agreement(*(getattr(row, f"{part}_{field}") for field in Agreement._fields)) for part in PARTS
    )
    if row.verdict == UNKNOWN and overall.high >= USELESS:
        return (
            f"Events in the sampled lists: {row.events:,}. That is too few, or they are too bunched, to tell."
        )
    said = f"For every 100 events that it predicts, {_happened(overall)}."
    if row.verdict == UNKNOWN:
        return f"{said} No error is shown, but a large one is not ruled out."
    if _error(lower) == _error(upper):
        return said
    return f"{said} Its lower probabilities{_fault(lower)}. Its higher ones{_fault(upper)}."


def _agreement(deciles: pd.DataFrame, prefix: str) -> Agreement:
    return Agreement(*(deciles[f"{prefix}_{field}"].iloc[0] for field in Agreement._fields))


def _error(found: Agreement) -> str | None:
    if found.high < 1 and found.ratio < 1 / NEGLIGIBLE:
        return TOO_HIGH
    return TOO_LOW if found.low > 1 and found.ratio > NEGLIGIBLE else None


def _fault(half: Agreement) -> str:
    if half.high >= USELESS and not _error(half):
        return " have too few events to tell"
    return f" {f'are {error}' if (error := _error(half)) else 'show no error'}: {_happened(half)}"


def _happened(found: Agreement) -> str:
    ratio, low, high = (f"{100 * each:,.0f}" for each in found)
    return f"{ratio} happened" + (f" (likely range {low} to {high})" if math.isfinite(found.high) else "")
