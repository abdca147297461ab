"""What a report says, in order. A section appears only if its table has rows."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import pandas as pd

from ..study.results import Tables, overview
from .plots import Plots

NOTES = {
    "outcomes": "Seen: the 95% interval, over seeds and doctors, lies wholly where the study's outcome puts "
    "it. Not seen: wholly elsewhere. Little means within about 10%, and nearly parallel a mean cosine above "
    "0.9. Not testable: the snapshot lacks the answers or the text.",
    "summary": "Every eligible question is ranked for each case: a doctor who acted in a window (for "
    "experts, a new question that was answered). For view and answer, one list stands for the whole window. "
    "For visit, it is ranked at the start of an hour, and judged on what the doctor first viewed in it. "
    "Low and high bound a 95% bootstrap interval over cases.",
    "curves": "Baselines are dashed. Click a name in a legend to hide its line.",
    "breakdown": "NDCG. A new doctor had viewed nothing at the cut; a new question was unread, or asked "
    "within one window before it. Groups are small, so see breakdown.csv for their intervals.",
    "reliability": "Listed pairs by decile of their published probability, with each window calibrated on "
    "the ones before it. The line is the number of events expected, and each point the number that "
    "happened. Its 95% interval takes events as independent, so it may miss the line by chance: go by the "
    "verdict above. The scale is a square root, on which noise moves small and large counts about as far. "
    "Lists that are ranked at a visit also give the probability within the horizon.",
    "losses": "Validation loss after each epoch. Losses compare only within one plot.",
    "spread": "Cosines between random embeddings of one type. A peak near 1 means that they are nearly "
    "parallel, which leaves little to tell nodes apart.",
}


class Section(NamedTuple):
    title: str
    note: str
    table: pd.DataFrame | None = None
    plot: Any = None
    decimals: int = 4


def sections(tables: Tables, featured: Collection[str], rivals: Collection[str]) -> Iterator[Section]:
    """Crowded figures show only the `featured` models and their `rivals`."""
    plots = Plots(tables["summary"]["model"].unique().tolist(), rivals)
    if "outcomes" in tables:
        yield Section("The study's outcomes on this site", NOTES["outcomes"], tables["outcomes"])
    yield Section("Ranking quality", NOTES["summary"], overview(tables["summary"]))
    curves = _of(tables["curves"], [*featured, *rivals])
    curves = curves.assign(panel=curves["task"] + ": " + curves["metric"] + "@K", K=curves["k"])
    yield Section("Precision and recall", NOTES["curves"], plot=plots.panels(curves, "panel", "K", "value"))
    groups = _groups(_of(tables["breakdown"], [*featured, *rivals]))
    yield Section("Who is served well", NOTES["breakdown"], groups)
    if "reliability" in tables and len(deciles := _counts(_of(tables["reliability"], featured))):
        yield Section("Reliability", NOTES["reliability"], deciles, plots.reliability(deciles), decimals=1)
    if {"stage", "epoch", "validation_loss"} <= set(tables.get("losses", ())):
        losses = tables["losses"].dropna(subset=["stage", "epoch", "validation_loss"])
        plot = plots.panels(losses, "stage", "epoch", "validation_loss", y_axis_type="log")
        yield Section("Loss curves", NOTES["losses"], plot=plot)
    if "cosines" in tables:
        plot = plots.panels(tables["cosines"], "kind", "cosine", "share")
        yield Section("Spread of embeddings", NOTES["spread"], _spread(tables), plot)


def _of(rows: pd.DataFrame, models: Collection[str]) -> pd.DataFrame:
    return rows[rows["model"].isin(models)]


def _counts(deciles: pd.DataFrame) -> pd.DataFrame:
    """With the interval in events, not as a rate."""
    bounds = {end: deciles[end] * deciles["pairs"] for end in ("low", "high")}
    return deciles[["task", "model", "decile", "pairs", "expected", "events"]].assign(**bounds)


def _groups(breakdown: pd.DataFrame) -> pd.DataFrame:
    rows = breakdown[breakdown["metric"] == "ndcg"]
    return rows.pivot_table("value", ["task", "group", "cases"], "model", sort=False).reset_index()


def _spread(tables: Tables) -> pd.DataFrame:
    means = tables["spread"].pivot_table("mean_cosine", "model", "kind", sort=False)
    return means.add_suffix("s' mean cosine").reset_index()
