"""Experts by knowledge, for a command that asks once."""

from collections.abc import Sequence
from typing import Any

from ...etl.values import UNSTORABLE
from ...store.encoders import fetch_encoder
from ...store.errors import SiteError
from ...store.site import Site
from .finder import ExpertFinder
from .library import Library
from .results import Specialist, UnknownQuestion


def find_specialists(
    site: Site, question_ids: Sequence[str], text: str | None, k: int
) -> list[tuple[Any, ...]]:
    """Of some questions or of a text, in the columns of `find_experts`."""
    fetch_encoder(site.settings)
    finder = ExpertFinder(Library(site))
    finder.library.catch_up(is_patient=True)
    if text is not None:
        return _rows(None, finder.for_text(UNSTORABLE.sub("", text), k))
    rows = []
    for id in dict.fromkeys(question_ids):
        try:
            rows += _rows(id, finder.for_question(UNSTORABLE.sub("", id), k))
        except UnknownQuestion:
            raise SiteError(f"There is no question {id!r}; check the id, or import it first.") from None
    return rows


def _rows(question_id: str | None, found: Sequence[Specialist]) -> list[tuple[Any, ...]]:
    return [
        (question_id, each.id, rank, each.score, each.name, each.reason_text)
        for rank, each in enumerate(found, 1)
    ]
