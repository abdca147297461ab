"""A stored model of any design, brought to today's form as it is loaded. No other code knows of designs."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from ...errors import RETRAIN, GnnError
from ...features.text import TFIDF
from .config import HybridConfig
from .evidence.reader import NO_TEXT
from .heads import HEADS
from .kernel.mixture import GUESSES

DESIGN = 3
EARLIER_HEADS = {"horizon": "doctor", "experts": "question", "visit": "visit"}
# Designs 1 and 2 gave several columns one name. These have others now; None is for an input that is gone.
RENAMED: dict[int, dict[tuple[str, int], str | None]] = {
    1: {
        ("similar readers lately", 0): None,
        ("similar words lately", 0): None,
        ("similar taste", 1): None,
        ("similar meaning", 1): None,
        ("similar meaning", 2): "similar meaning answered",
    },
    2: {("similar meaning", 1): "similar meaning answered"},
}
GONE = {"leaning answered", "leaning read"}  # of design 3
RENAMED_AT_VISIT = {
    "seen viewed": "just viewed",
    "seen commented": "just commented",
    "seen saved": "just saved",
}
# Design 1 fitted no mixture.
EVEN_MIXTURES = {
    "question": {"trending viewed 1 place": 2, "trending viewed 256 place": 1, "new place": 2},
    "doctor": {"active answered 16 place": 2, "active answered inf place": 2, "active viewed 64 place": 1},
}

Weights = dict[str, Tensor]


def upgraded(
    learned: Mapping[str, Any], weights: Mapping[str, Tensor], config: HybridConfig
) -> tuple[dict[str, Any], Weights]:
    """With each network's inputs in today's columns. A feature that is newer than the model has no weight."""
    design = learned.get("design", 1)
    if design > DESIGN:
        raise ValueError(f"it is of design {design}, from a later version")
    if design < DESIGN:
        learned, weights = _earlier_facts(learned, config, design), _earlier_weights(weights)
    named_encoder = None if config.text_encoder in (TFIDF, NO_TEXT) else config.text_encoder
    learned, placed = {"encoder": named_encoder, **learned}, dict(weights)
    features = {
        head.name: [f.name for f in head.features] for head in HEADS if head.name in learned["features"]
    }
    for head, names in features.items():
        for name in "mean", "scale", "first.weight", "direct":
            key = f"networks.{head}.{name}"
            placed[key] = _placed(
                weights[key], 0 if weights[key].dim() == 1 else 1, learned["features"][head], names
            )
    return {**learned, "features": features}, placed


def _placed(weights: Tensor, axis: int, stored: Sequence[str | None], computed: Sequence[str]) -> Tensor:
    """Leaving out an input that is gone holds it at its mean. The messages follow the features."""
    if lacking := [name for name in stored if name and name not in {*computed, *GONE}]:
        raise GnnError(f"the model reads the feature {lacking[0]!r}, which this release lacks; {RETRAIN}")
    count = weights.shape[axis]
    columns = [stored.index(name) if name in stored else count for name in computed]
    with_zeros = torch.cat([weights, torch.zeros_like(weights.narrow(axis, 0, 1))], axis)
    return with_zeros.index_select(axis, torch.tensor([*columns, *range(len(stored), count)]))


def _earlier_facts(learned: Mapping[str, Any], config: HybridConfig, design: int) -> dict[str, Any]:
    names, widths = learned["features"], learned["widths"]
    pairs = len(names) - widths["doctor"] - widths["question"]
    features = dict.fromkeys(["horizon", "experts"], _pair_names(names[: pairs // 2], design) + names[pairs:])
    mixtures = {kind: dict.fromkeys(GUESSES, 1) | pages for kind, pages in EVEN_MIXTURES.items()}
    mixtures = {
        kind: {name: x / sum(each.values()) for name, x in each.items()} for kind, each in mixtures.items()
    }
    if design == 2:
        names = learned["visit features"]
        pairs = names.index("site views 0.167 h")
        features["visit"] = _pair_names(names[: pairs // 2], design)
        features["visit"] += [RENAMED_AT_VISIT.get(name, name) for name in names[pairs:]]
        mixtures = {"question": learned["mixtures"]["doctor"], "doctor": learned["mixtures"]["question"]}
    return {
        "design": DESIGN,
        "horizon_days": learned["horizon_days"],
        "cuts": learned["cuts"],
        "lists": {head: learned.get(f"{earlier} lists", 0) for head, earlier in EARLIER_HEADS.items()},
        "features": features,
        "mixtures": mixtures,
        "messages": config.messages if design == 2 and config.pair_evidence else "none",
        "own_field": design == 2 and config.pair_evidence,
        "stem": design == 2,
    }


def _pair_names(names: Sequence[str], design: int) -> list[str | None]:
    """They came twice, the second time as shares."""
    seen, values = Counter[str](), list[str | None]()
    for name in names:
        values.append(RENAMED[design].get((name, seen[name]), name))
        seen[name] += 1
    return [*values, *(name and f"{name} share" for name in values)]


def _earlier_weights(weights: Mapping[str, Tensor]) -> Weights:
    """Without GraphSAGE's."""
    kept = {name: tensor for name, tensor in weights.items() if name.startswith("vocabulary.")}
    for head, earlier in EARLIER_HEADS.items():
        prefix = f"rankers.{earlier}."
        own = {
            name.removeprefix(prefix): tensor for name, tensor in weights.items() if name.startswith(prefix)
        }
        kept |= {f"networks.{head}.{name}": tensor for name, tensor in own.items()}
    return kept
