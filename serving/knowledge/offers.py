"""Who could get each waiting question's request by knowledge."""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import pandas as pd

from ...gnn.data.lists import EXPERT_COLUMNS
from ...gnn.ranking.routing import Demand, Offers
from ...store.site import Site
from ..online.errors import NotFound
from .finder import ExpertFinder
from .library import Library

DEPTH = 500  # of a ranking, since the first may have no room
# Papers that are read for meaning, for all questions together and for each. A refresh routes hundreds.
MOST_ENCODED, FEWEST_ENCODED = 5000, 12
RETRY_SECONDS = 60  # for a question that has found no specialist with room


class OfferMaker:
    """For one thread at a time. Unless it `is_patient`, it waits for no long indexing of papers."""

    def __init__(self, site: Site, is_patient: bool) -> None:
        self._site, self._is_patient = site, is_patient
        self._tried = dict[
            tuple[str, int], float
        ]()  # when, by a question and its requests by knowledge so far

    @cached_property
    def _finder(self) -> ExpertFinder:
        return ExpertFinder(Library(self._site))

    def catch_up(self) -> None:
        self._finder.library.catch_up(self._is_patient)

    def offers(self, demand: Demand, question_ids: Sequence[str]) -> Offers:
        """Any doctor whom the site marks as an expert comes before those whom it does not."""
        rows = []
        if lacking := self._to_try(demand, question_ids):
            self.catch_up()
        encoded = max(MOST_ENCODED // max(len(lacking), 1), FEWEST_ENCODED)
        for id in self._site.progress(lacking, "Finding specialists", len(lacking)) if lacking else ():
            with suppress(NotFound):
                found = enumerate(self._finder.for_question(id, DEPTH, encoded), 1)
                rows += [
                    (id, rank, each.id, (each.is_expert + each.score) / 2, each.reason, each.reason_id)
                    for rank, each in found
                    if each.is_real
                ]
        now, requests = time.monotonic(), _requests(demand)
        self._tried |= {(id, requests[id]): now for id in lacking}
        return Offers(question_ids, pd.DataFrame(rows, columns=EXPERT_COLUMNS))

    def _to_try(self, demand: Demand, question_ids: Sequence[str]) -> list[str]:
        """Where all experts are full, many questions wait, and a new one must not wait for them all."""
        self._tried = {key: at for key, at in self._tried.items() if at > time.monotonic() - RETRY_SECONDS}
        served, requests = set(demand.with_specialist), _requests(demand)
        return [id for id in question_ids if id not in served and (id, requests[id]) not in self._tried]


def _requests(demand: Demand) -> Counter[str]:
    return Counter(demand.history.loc[demand.history["by_knowledge"], "question_id"])
