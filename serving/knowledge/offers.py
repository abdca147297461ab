"""Who could get each waiting question's request by knowledge."""

import logging
import math
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from typing import Any, NamedTuple

import pandas as pd

from ...gnn.data.lists import EXPERT_COLUMNS
from ...gnn.ranking.routing import Demand, Offers
from ...store.failures import Warnings, is_outage
from ...store.site import Site
from .finder import ExpertFinder
from .library import Library
from .results import UnknownQuestion

log = logging.getLogger(__name__)

DEPTH = 500  # of a ranking, since the first may have no room
# Papers that are newly encoded, for all questions together and for each. A refresh routes hundreds.
MOST_ENCODED, FEWEST_ENCODED = 1800, 6
THREADS = 2  # a search mostly waits for Postgres, the index or the encoder
BATCH_SECONDS = 1  # after which a follower starts no further search, and routes what it has
FRESH_SECONDS = 60  # of a search; where all experts are full, many questions wait for days


class _Search(NamedTuple):
    """`rows` have `EXPERT_COLUMNS`."""

    made_at: float
    rows: list[tuple[Any, ...]]


class OfferMaker:
    """For one thread at a time. One that `is_patient` searches for all, and waits for any indexing."""

    def __init__(self, site: Site, is_patient: bool) -> None:
        self._site, self._is_patient, self._warnings = site, is_patient, Warnings(log)
        self._searches = dict[str, _Search]()

    @cached_property
    def _finder(self) -> ExpertFinder:
        return ExpertFinder(Library(self._site))

    def catch_up(self) -> None:
        self._finder.library.catch_up(self._is_patient)

    def offers(self, demand: Demand, question_ids: Sequence[str]) -> Offers:
        """`question_ids` are the waiting ones, the newest last."""
        served = set(demand.with_specialist)
        lacking = [id for id in reversed(question_ids) if id not in served]
        self._searches = {id: self._searches[id] for id in lacking if id in self._searches}
        try:
            self._search_for(lacking)
            self._warnings.forget()
        except Exception as error:
            if is_outage(error):
                raise
            self._warnings.warn("Cannot find specialists, so likely answerers get all requests", error)
            self._searches = dict.fromkeys(lacking, _Search(-math.inf, [])) | self._searches
        ready = [id for id in question_ids if id in served or id in self._searches]
        rows = [row for search in self._searches.values() for row in search.rows]
        return Offers(ready, pd.DataFrame(rows, columns=EXPERT_COLUMNS), len(ready) < len(question_ids))

    def _search_for(self, question_ids: Sequence[str]) -> None:
        """First those that have had no search, and then those whose search is oldest."""
        fresh_from = time.monotonic() - FRESH_SECONDS
        stale = {id: search.made_at for id, search in self._searches.items() if search.made_at < fresh_from}
        due = [id for id in question_ids if id not in self._searches] + sorted(stale, key=stale.__getitem__)
        if not due:
            return
        self.catch_up()
        search = partial(self._search, most_encoded=max(MOST_ENCODED // len(due), FEWEST_ENCODED))
        if self._is_patient:
            with ThreadPoolExecutor(THREADS) as pool:
                found = self._site.progress(pool.map(search, due), "Finding specialists", len(due))
                self._searches |= zip(due, found, strict=True)
            return
        deadline = time.monotonic() + BATCH_SECONDS
        for id in due:
            self._searches[id] = search(id)
            if time.monotonic() > deadline:
                return

    def _search(self, question_id: str, most_encoded: int) -> _Search:
        """Any doctor whom the site marks as an expert comes before those whom it does not."""
        try:
            found = self._finder.for_question(question_id, DEPTH, most_encoded)
        except UnknownQuestion:
            found = []
        rows = [
            (question_id, rank, each.id, (each.is_expert + each.score) / 2, each.reason, each.reason_id)
            for rank, each in enumerate(found, 1)
            if each.is_real
        ]
        return _Search(time.monotonic(), rows)
