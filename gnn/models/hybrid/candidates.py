"""Which few of all questions, or of all doctors, are worth ranking."""

from typing import NamedTuple

import torch
from torch import Tensor

from ...algebra.rows import largest


class Candidates(NamedTuple):
    """Anchors x candidates. `open` says, for view and for answer, whether the pair is eligible."""

    others: Tensor
    places: Tensor  # the position of each candidate in the source that found it
    open: Tensor


def choose(sources: dict[str, tuple[Tensor, int]], free: Tensor, unseen: Tensor) -> Candidates:
    """Each source, given as scores and a count, adds in turn its best nodes among those still `free`.

    Only the source `seen` may offer what is not `unseen`, and only to be answered.
    """
    free, found = free.float(), []
    for name, (scores, count) in sources.items():
        is_seen = name == "seen"
        values, others = largest(scores * free, min(count, free.shape[1]))
        free.scatter_(1, others, free.gather(1, others) * (values <= 0))
        if is_seen:
            free *= unseen
        places = torch.arange(others.shape[1], device=others.device).expand_as(others)
        found.append((others, places, torch.stack([(values > 0) & (not is_seen), values > 0], -1)))
    return Candidates(*(torch.cat(parts, 1) for parts in zip(*found, strict=True)))
