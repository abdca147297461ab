"""`evaluate`: some models beside the baselines, on the same held-out events."""

import logging
from collections.abc import Mapping, Sequence

from ..data.splits import Split
from ..models.base import Context, Model
from ..ranking.trained import TrainedModel
from .results import Tables, fit_and_measure, measure, stacked

BASELINES = ("popularity", "specialty-popularity", "item-knn", "ease", "ials", "text")

log = logging.getLogger(__name__)


def compare(models: Mapping[str, Model | TrainedModel], splits: Sequence[Split], context: Context) -> Tables:
    runs = []
    for label, model in context.progress(list(models.items()), "Evaluating models"):
        log.info("Evaluating %s.", label)
        runs.append(({"model": label}, _measured(label, model, splits, context)))
    return stacked(runs)


def _measured(label: str, model: Model | TrainedModel, splits: Sequence[Split], context: Context) -> Tables:
    by_time = splits[0].seconds > 0
    if isinstance(model, TrainedModel):
        if by_time and model.data_until <= splits[0].past.now:
            return measure(model.model, splits, context, live=True)
        log.warning("%s has seen held-out events, so a copy with its settings is fitted without them.", label)
        model = type(model.model)(model.model.config)
    return fit_and_measure(model, splits, context, live=by_time)
