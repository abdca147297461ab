"""The live model in memory, kept up with Postgres's change log. It publishes nothing."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import text

from ..etl.export import change_of, changed_rows_sql
from ..etl.sync.queue import ERASURE, Queued
from ..etl.sync.unseen import MOST_KEYS, OF_THE_GRAPH, Mark, json_rows, unseen_sql
from ..gnn.data.anonymity import Anonymity
from ..gnn.data.change import Change
from ..gnn.data.snapshot import Snapshot
from ..store.encoders import encoder_lack, encoder_of
from ..store.experiments import Lineup, running_experiment
from ..store.releases import require_live_release
from ..store.site import Site
from .anonymity import ANONYMOUS, COHORT_BASIS, anonymity_of, read_anonymous
from .binding import live_recommender_of
from .change_reader import ChangeReader

LONGEST_LIFE_SECONDS = 25 * 3600  # of the slow state; a little over a day, so a nightly release comes first

OF_STORED_LISTS = ("impression", "vacancy")  # subjects
CHANGED_QUESTIONS = "ARRAY(SELECT key FROM changed WHERE subject = 'question')"
MOVES_COHORTS = "EXISTS (SELECT FROM changed WHERE subject IN ('question', 'doctor'))"
ANONYMITY_COLUMNS = (
    json_rows("id, author_id, cohort", f"({ANONYMOUS} AND id = ANY ({CHANGED_QUESTIONS})) AS anonymous"),
    f"CASE WHEN {MOVES_COHORTS} THEN ({COHORT_BASIS}) END",
)
GONE = text("SELECT unnest(CAST(:ids AS text[])) EXCEPT SELECT id FROM mednet.doctors")


class Outdated(Exception):
    """A follower cannot go on from where it is, and says why. Drop it, and then make another."""


class Polled(NamedTuple):
    """The changed keys, what the tables hold there, and the values of the follower's further columns."""

    keys: Queued
    change: Change
    mark: Mark
    anonymous: list[Any]
    cohort_basis: list[Any] | None
    columns: Sequence[Any]


class Follower:
    """`recommender` ranks the site as of `mark`. Any number can follow one site.

    With `only_synced` it stays behind the sync, and so knows of no node that the graph lacks.
    Each poll also reads the SQL `columns`. `options` replace those of `ListOptions` that the site gives.
    """

    def __init__(
        self,
        site: Site,
        snapshot: Snapshot,
        mark: Mark,
        only_synced: bool = False,
        columns: Sequence[str] = (),
        **options: Any,
    ) -> None:
        release, experiment = require_live_release(site), running_experiment(site)
        self._site, self.release = site, release.id
        self._lacks_encoder = bool(encoder_lack(site.settings))
        self._lineup = Lineup(release.id, experiment.model_folder if experiment else None)
        subjects = (*OF_THE_GRAPH, *OF_STORED_LISTS) if only_synced else (*OF_THE_GRAPH, "answer")
        statement = unseen_sql(
            [changed_rows_sql(), *ANONYMITY_COLUMNS, *columns], only_synced, subjects=subjects
        )
        self._reader = ChangeReader(site, statement, mark)
        self._anonymous, self._cohort_basis = read_anonymous(site)
        anonymity = anonymity_of(self._anonymous, *self._cohort_basis)
        self.recommender = live_recommender_of(site, release, experiment, snapshot, anonymity, **options)
        if options.get("visit", True):  # now, and not at the first new question; digests need none
            self.recommender.prepare_related(encoder_of(site.settings))
        self.recommender.prepare_interests()
        self._loaded_at, self._taken_at = time.monotonic(), -float("inf")

    @property
    def mark(self) -> Mark:
        return self._reader.mark

    @property
    def is_resting(self) -> bool:
        """A model that is bound again after each change gets as long to rank as it took to bind."""
        return time.monotonic() < self._taken_at + 2 * self.recommender.rest_seconds

    def poll(self, **parameters: Any) -> Polled:
        """One trip to Postgres, or two after an erasure. The model is left alone. Raises `Outdated`."""
        unseen = self._reader.read(**parameters)
        self.check(Lineup(*unseen.lineup))
        if (keys := unseen.changes) is None:
            raise Outdated("the queue no longer leads on from its state")
        if keys.bulk - {ERASURE} or keys.size > MOST_KEYS:
            raise Outdated("a table has changed in bulk")
        if keys.bulk:  # the log no longer says who was erased
            with self._site.engine.connect() as connection:
                gone = connection.scalars(GONE, {"ids": self.recommender.known_doctor_ids()})
                keys = Queued(keys.keys | {"doctor": list({*keys.of("doctor"), *gone})}, keys.bulk)
        rows, anonymous, basis, *columns = unseen.columns
        return Polled(keys, change_of(keys.keys, rows), unseen.mark, anonymous or [], basis, columns)

    def take(self, polled: Polled) -> None:
        if polled.change.nodes or polled.change.edges:
            self.recommender.take(polled.change, self._new_anonymity(polled))
            self._taken_at = time.monotonic()
        self._reader.mark = polled.mark

    def check(self, lineup: Lineup) -> None:
        if lineup != self._lineup:
            raise Outdated(str(lineup))
        if time.monotonic() - self._loaded_at > LONGEST_LIFE_SECONDS:
            raise Outdated("its state is a day old")
        if self._lacks_encoder and not encoder_lack(self._site.settings):
            raise Outdated("the text encoder has been fetched")

    def anonymous_author(self, question_id: str) -> str | None:
        return self._anonymous.get(question_id, (None,))[0]

    def _new_anonymity(self, polled: Polled) -> Anonymity | None:
        """None if it stays as it was."""
        old = {id: self._anonymous.pop(id) for id in polled.keys.of("question") if id in self._anonymous}
        new = {id: (author, cohort) for id, author, cohort in polled.anonymous}
        self._anonymous |= new
        if old == new and polled.cohort_basis in (None, self._cohort_basis):
            return None
        self._cohort_basis = polled.cohort_basis or self._cohort_basis
        return anonymity_of(self._anonymous, *self._cohort_basis)
