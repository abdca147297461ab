"""What a server knows to have changed lately, for when Postgres cannot say whether an old ranking holds.

It errs towards leaving out: a question that has changed at all is kept from every ranking that predates that.
"""

from collections import OrderedDict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from sqlalchemy import Connection, text

from ...etl.rules import IS_CLOSED_SQL, is_deactivated_sql, is_shown_sql
from ...etl.sync.queue import ERASURE, Queued
from ...etl.sync.unseen import OF_THE_GRAPH, Mark, Unseen, last_sync, unseen_since, unseen_sql

Pair = tuple[str, str]  # a doctor and a question

# No id is empty or holds a NUL.
ANY, PROFILE, ANSWERS = "", "\0", "\0"
EVERYTHING: Pair = (ANY, ANY)
MOST_PAIRS, MOST_DOCTORS = 200_000, 1_000  # beyond which everything counts as changed
LONG_AGO, PENDING = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)

STATEMENT = unseen_sql(subjects=(*OF_THE_GRAPH, "answer"))
HIDDEN_FROM = text(f"""
    SELECT id, '{ANY}' FROM unnest(CAST(:doctors AS text[])) AS changed (id)
    LEFT JOIN mednet.doctors AS d USING (id) WHERE coalesce({is_deactivated_sql("d.status")}, true)
    UNION ALL
    SELECT doctor_id, question_id FROM mednet.doctor_topics JOIN mednet.question_topics USING (topic)
    WHERE doctor_id = ANY (:doctors) AND stance = 'mute'
    UNION ALL
    SELECT d.id, q.id FROM mednet.doctors AS d, mednet.questions AS q
    WHERE d.id = ANY (:doctors) AND q.id IN (SELECT question_id FROM mednet.placements WHERE specialty <> '')
      AND NOT ({is_shown_sql("view")})""")
CLOSED = text(f"SELECT ARRAY(SELECT id FROM mednet.questions AS q WHERE {IS_CLOSED_SQL})")


class ChangedPairs(NamedTuple):
    pairs: list[Pair]
    unseen: Unseen | None  # None on a site that has never synced
    closed: Sequence[str] = ()  # all closed questions, if a doctor has changed and so may have left a group


class RecentChanges:
    """Pairs that may have become ineligible, each with a moment by which that was committed.

    `synced_at` is the moment of the graph's data. Only `poll` may be called from another thread.
    """

    def __init__(self) -> None:
        self._since, self._pending = OrderedDict[Pair, datetime](), list[Pair]()  # the oldest first
        self._mark: Mark | None = None
        self.synced_at, self._closed = LONG_AGO, set[str]()

    def poll(self, connection: Connection) -> ChangedPairs:
        """All that is new since the last poll that was `taken`, with this transaction's own writes."""
        if not (mark := self._mark or last_sync(connection)):
            return ChangedPairs([], None)
        unseen = unseen_since(connection, mark, STATEMENT)
        has_doctors = unseen.changes and unseen.changes.of("doctor")
        closed = connection.execute(CLOSED).scalar_one() if has_doctors else ()
        return ChangedPairs(_pairs(connection, unseen.changes), unseen, closed)

    def acknowledge(self, changed: ChangedPairs) -> None:
        """After a write's commit, whose moment the next poll will bound."""
        self._closed.update(changed.closed)
        self._pending += changed.pairs
        self._note(changed.pairs, PENDING)

    def start_poll(self) -> int:
        """Gives the number of acknowledged pairs, for `take`."""
        return len(self._pending)

    def take(self, changed: ChangedPairs, acknowledged: int) -> None:
        self._closed.update(changed.closed)
        if changed.unseen:
            self._mark, self.synced_at = changed.unseen.mark, changed.unseen.synced_at or LONG_AGO
            self._note([*self._pending[:acknowledged], *changed.pairs], self._mark.at)
            del self._pending[:acknowledged]
            self._note(self._pending, PENDING)

    def lose_place(self) -> None:
        self._mark = self._mark and self._mark.after_outage()

    def forget_before(self, moment: datetime) -> None:
        while self._since and next(iter(self._since.values())) < moment:
            self._since.popitem(last=False)

    def has_changed(self, as_of: datetime, doctor_id: str = ANY, question_id: str = ANY) -> bool:
        """Whether a ranking as of that moment may be wrong to give this doctor this question."""
        pairs = [EVERYTHING, (doctor_id, ANY), (ANY, question_id), (doctor_id, question_id)]
        pairs += self.memberships(doctor_id, question_id)
        return any(pair in self._since and self._since[pair] >= as_of for pair in pairs)

    def memberships(self, doctor_id: str, question_id: str) -> list[Pair]:
        """What else a closed question rests on: any change to a doctor may be that they left its group."""
        return [(doctor_id, PROFILE)] if question_id in self._closed else []

    def _note(self, pairs: Iterable[Pair], moment: datetime) -> None:
        for pair in pairs:
            self._since[pair] = moment
            self._since.move_to_end(pair)
        if len(self._since) > MOST_PAIRS:
            self._since = OrderedDict[Pair, datetime]({EVERYTHING: moment})
            self._pending = [EVERYTHING] * len(self._pending)


def _pairs(connection: Connection, changes: Queued | None) -> list[Pair]:
    if changes is None or changes.bulk - {ERASURE} or len(doctors := changes.of("doctor")) > MOST_DOCTORS:
        return [EVERYTHING]
    hidden = connection.execute(HIDDEN_FROM, {"doctors": doctors}).all() if doctors else []
    return [
        *changes.of("activity"),
        *((ANY, question) for question in changes.of("question")),
        *((ANSWERS, question) for question in changes.of("answer")),
        *((doctor, PROFILE) for doctor in doctors),
        *((doctor, question) for doctor, question in hidden),
    ]
