"""What the study saw, as claims that a site's own results can bear out or not."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import t as student

from . import variants as v
from .results import Tables
from .variants import Variant

SEEN, NOT_SEEN, NOISE, UNTESTED = "seen", "not seen", "within noise", "not testable"
LITTLE = 0.1  # of the validation loss
PARALLEL = 0.9  # a mean cosine

Measure = Callable[[Tables, Variant], np.ndarray]  # seeds x cases, with one column if it has no cases


class Claim(NamedTuple):
    """That `measure` of `subject`, less that of `rival` if there is one, lies between two bounds."""

    experiment: str
    outcome: str
    measure: str
    subject: Variant
    rival: Variant | None = None
    above: float = 0
    below: float = np.inf


def _per_case(task: str, metric: str) -> Measure:
    def measure(tables: Tables, variant: Variant) -> np.ndarray:
        rows = _rows(tables, "cases", variant)
        return rows[rows["task"] == task].pivot(index="seed", columns="case", values=metric).to_numpy()

    return measure


def _mean_cosine(*kinds: str) -> Measure:
    def measure(tables: Tables, variant: Variant) -> np.ndarray:
        rows = _rows(tables, "spread", variant)
        return rows[rows["kind"].isin(kinds)].groupby("seed")[["mean_cosine"]].mean().to_numpy()

    return measure


def _log_best_loss(tables: Tables, variant: Variant) -> np.ndarray:
    best = _rows(tables, "losses", variant).groupby("seed")[["validation_loss"]].min().dropna()
    return np.log(best.to_numpy(float))


def _minutes(tables: Tables, variant: Variant) -> np.ndarray:
    return _rows(tables, "timing", variant)[["fit_seconds"]].to_numpy() / 60


MEASURES: dict[str, Measure] = {
    "view precision@20": _per_case("view", "precision"),
    "answer precision@10": _per_case("answer", "precision"),
    "answer recall@50": _per_case("answer", "deep recall"),
    "mean cosine of questions": _mean_cosine("question"),
    "mean cosine within a type": _mean_cosine("doctor", "question"),
    "log of the best validation loss": _log_best_loss,
    "minutes to fit": _minutes,
}
VIEW, ANSWER, RECALL, QUESTION_COSINE, COSINE, LOSS, MINUTES = MEASURES
LOWER = {"above": -np.inf, "below": 0.0}
CLOSE = {"above": -LITTLE, "below": LITTLE}

CLAIMS = (
    Claim("Keywords", "Slightly worse with keywords on 3%", VIEW, v.KEYWORDS, v.STAGE_ONE, **LOWER),
    Claim("Keywords", "Questions spread out more", QUESTION_COSINE, v.KEYWORDS, v.STAGE_ONE, **LOWER),
    Claim("Layers", "Two layers differ little from three", LOSS, v.TWO_LAYERS, v.STAGE_ONE, **CLOSE),
    Claim("Layers", "Four layers differ little from three", LOSS, v.FOUR_LAYERS, v.STAGE_ONE, **CLOSE),
    Claim("Answer stage", "Views improve after it, when frozen", VIEW, v.TWO_STAGE, v.STAGE_ONE),
    Claim("Answer stage", "Views improve after it, when fine-tuned", VIEW, v.FINE_TUNED, v.STAGE_ONE),
    Claim("One stage or two", "One has better view precision", VIEW, v.SINGLE_STAGE, v.TWO_STAGE),
    Claim("One stage or two", "One has worse answer precision", ANSWER, v.SINGLE_STAGE, v.TWO_STAGE, **LOWER),
    Claim(
        "One stage or two", "Two have better answer recall at large K", RECALL, v.TWO_STAGE, v.SINGLE_STAGE
    ),
    Claim("R-GCN", "Five epochs take hours (on the study's size of graph)", MINUTES, v.TRIPLET, above=60),
    Claim("R-GCN", "Embeddings stay nearly parallel: triplet", COSINE, v.TRIPLET, above=PARALLEL),
    Claim("R-GCN", "Embeddings stay nearly parallel: edge type", COSINE, v.EDGE_TYPE, above=PARALLEL),
    Claim("R-GCN", "It ranks worse than GraphSAGE: triplet", VIEW, v.TRIPLET, v.TWO_STAGE, **LOWER),
    Claim("R-GCN", "It ranks worse than GraphSAGE: edge type", VIEW, v.EDGE_TYPE, v.TWO_STAGE, **LOWER),
    Claim("Not in the study", "The linear decoder ranks worse", VIEW, v.LINEAR, v.TWO_STAGE, **LOWER),
    Claim("Not in the study", "Categories alone rank worse", VIEW, v.PLAIN, v.TWO_STAGE, **LOWER),
)
NEED_ANSWERS = ("Answer stage", "One stage or two")


def verdicts(tables: Tables) -> pd.DataFrame:
    return pd.DataFrame(_judged(claim, tables) for claim in CLAIMS)


def verdict(low: float, high: float, above: float, below: float) -> str:
    if above < low and high < below:
        return SEEN
    return NOT_SEEN if high <= above or low >= below else NOISE


def interval(values: np.ndarray) -> tuple[float, float]:
    """A 95% interval of the mean of seeds x cases, allowing for the luck of both (Welch's approximation)."""
    if not values.any():
        return 0.0, 0.0
    if values.size == 1:
        return np.nan, np.nan  # one seed says nothing of the noise
    means = [each for each in (values.mean(1), values.mean(0)) if len(each) > 1]
    variances = np.array([each.var(ddof=1) / len(each) for each in means]) + 1e-30
    freedom = variances.sum() ** 2 / (variances**2 / [len(each) - 1 for each in means]).sum()
    margin = student.ppf(0.975, freedom) * np.sqrt(variances.sum())
    return float(values.mean() - margin), float(values.mean() + margin)


def _judged(claim: Claim, tables: Tables) -> dict[str, object]:
    measure = MEASURES[claim.measure]
    values = measure(tables, claim.subject)
    compared = claim.subject.label + (f" − {claim.rival.label}" if claim.rival else "")  # noqa: RUF001
    about = {"experiment": claim.experiment, "outcome": claim.outcome, "verdict": UNTESTED}
    about |= {"measure": claim.measure, "compared": compared}
    has_answers = (tables["summary"]["task"] == "answer").any()
    if not values.size or (claim.experiment in NEED_ANSWERS and not has_answers):
        return {**about, "value": np.nan, "low": np.nan, "high": np.nan}
    if claim.rival:
        values = values - measure(tables, claim.rival)
    low, high = interval(values)
    found = verdict(low, high, claim.above, claim.below)
    return {**about, "verdict": found, "value": values.mean(), "low": low, "high": high}


def _rows(tables: Tables, name: str, variant: Variant) -> pd.DataFrame:
    return tables[name][tables[name]["model"] == variant.label]
