"""The names of the ranker's inputs. A saved model holds them, and is bound by them: never rename one."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ...errors import RETRAIN, GnnError

# A saved model is bound as its design was. Design 1 has no messages and no head for the visit.
DESIGN = 2


class Feature(NamedTuple):
    """`reason` is the code that a list gives when this feature is what lifted a pair, if it has one."""

    name: str
    reason: str | None = None


READERS = Feature("similar readers", "similar")
READERS_LATELY = Feature("similar readers lately", "similar")
REGRESSION = Feature("similar regression", "similar")
TASTE = Feature("similar taste", "similar")
WORDS = Feature("similar words", "similar")
WORDS_LATELY = Feature("similar words lately", "similar")
WORDS_ANSWERED = Feature("answered_similar words", "answered_similar")
MEANING = Feature("similar meaning", "similar")
TOPIC_READ = Feature("topic read", "topic")
TOPIC_ANSWERED = Feature("topic answered", "topic")
ASKER = Feature("asker", "asker")
CITES_YOU = Feature("cites_you", "cites_you")
SAME_PAPER = Feature("same_paper", "same_paper")
SPECIALTY_READERS = Feature("specialty specialty readers", "specialty")
SPECIALTY_WORDS = Feature("specialty specialty words", "specialty")
SUBSPECIALTY_READERS = Feature("specialty subspecialty readers", "specialty")
SUBSPECIALTY_WORDS = Feature("specialty subspecialty words", "specialty")
SPECIALTY_NAMED = Feature("specialty named", "specialty")
SEEN_VIEWED = Feature("seen viewed", "seen")
SEEN_COMMENTED = Feature("seen commented", "seen")
SEEN_SAVED = Feature("seen saved", "seen")


def placement(saved: Sequence[str], computed: Sequence[Feature]) -> Tensor:
    """Computed x saved, with a one where the names agree: it moves saved weights to today's columns.

    A feature that is newer than the model gets no weight. One that has several columns keeps their order.
    """
    rows = {name: row for row, name in enumerate(_numbered([feature.name for feature in computed]))}
    matrix = torch.zeros(len(computed), len(saved))
    for column, name in enumerate(_numbered(saved)):
        if name not in rows:
            raise GnnError(f"the model reads the feature {name[0]!r}, which this release lacks; {RETRAIN}")
        matrix[rows[name], column] = 1
    return matrix


def _numbered(names: Sequence[str]) -> list[tuple[str, int]]:
    """Each name, with how often it has come before."""
    seen, numbered = Counter[str](), []
    for name in names:
        numbered.append((name, seen[name]))
        seen[name] += 1
    return numbered
