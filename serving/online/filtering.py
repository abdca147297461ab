"""Holding what was ranked on old data to today's rules: by Postgres, or else by what the server knows."""

import asyncio
import logging
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple, TypeVar

from sqlalchemy import Connection, TextClause, text

from ...etl.rules import IS_ADMITTED_SQL, IS_PUBLIC_SQL, IS_VISIBLE_SQL, is_eligible_sql
from ...gnn.data.relations import TASKS, Task
from ...gnn.data.rules import NAMING_QUESTIONS, may_name_question
from ...schema.graph import IS_ROUTABLE_SQL
from ...text.search.engine import Hit
from ..errors import Unavailable
from ..wording import SENTENCES
from .executors import PostgresExecutor
from .pages import Item, RankedExpert, SimilarQuestion
from .recent import ANSWERS, ANY, PROFILE, Pair, RecentChanges

Row = TypeVar("Row", Item, RankedExpert, SimilarQuestion)
Quoted = dict[str, str | None]  # what reasons name, if it may be a question, each with its code
log = logging.getLogger(__name__)

QUICK_SECONDS, PATIENT_SECONDS = 0.5, 3
POLL_SECONDS = 0.25
SEARCHERS_LAG = timedelta(minutes=1)  # behind the ranker, at most

_PASSING = """SELECT q.id FROM mednet.questions AS q LEFT JOIN mednet.doctors AS d ON d.id = :doctor
    WHERE q.id = ANY (:questions) AND """
ELIGIBLE = {task: text(_PASSING + is_eligible_sql(task)) for task in TASKS}
VISIBLE, ADMITTED = text(_PASSING + IS_VISIBLE_SQL), text(_PASSING + IS_ADMITTED_SQL)
ASKABLE = text(f"""
    SELECT d.id FROM mednet.doctors AS d JOIN mednet.questions AS q ON q.id = :question
    WHERE d.id = ANY (:doctors) AND {IS_ROUTABLE_SQL} AND {is_eligible_sql("answer")}""")
# A reason of a user's own model may name something other than a question.
UNQUOTABLE = text(f"""
    SELECT id FROM unnest(CAST(:named AS text[])) AS named (id) LEFT JOIN mednet.questions AS q USING (id)
    WHERE CASE WHEN q.status IS NULL THEN id = ANY (:questions) ELSE NOT {IS_PUBLIC_SQL} END""")


class Permitted(NamedTuple):
    allowed: Collection[str]
    unquotable: Collection[str]


class EligibilityFilter:
    """Rows without an `as_of`, like those for a `fresh` request, need the word of Postgres."""

    def __init__(self, for_rules: PostgresExecutor, for_polls: PostgresExecutor) -> None:
        self._for_rules, self._for_polls, self.recent = for_rules, for_polls, RecentChanges()

    async def keep_polling(self, ranker_as_of: Callable[[], datetime | None]) -> None:
        while True:
            acknowledged = self.recent.start_poll()
            try:
                self.recent.take(await self._for_polls.transact(self.recent.poll, seconds=None), acknowledged)
            except Unavailable:
                self.recent.lose_place()
            except Exception:
                log.exception("Unexpected error:")
                await asyncio.sleep(PATIENT_SECONDS)
            if as_of := ranker_as_of():
                self.recent.forget_before(min(as_of, self.recent.synced_at) - SEARCHERS_LAG)
            await asyncio.sleep(POLL_SECONDS)

    async def questions(
        self, task: Task, doctor_id: str | None, rows: Sequence[Row], as_of: datetime | None
    ) -> list[Row]:
        ask = partial(eligible, task=task, doctor_id=doctor_id, ids=[row.id for row in rows])
        return await self._filter(ask, rows, as_of, ANY, lambda id: [(doctor_id or ANY, id)])

    async def related(
        self, question_id: str, doctor_id: str | None, rows: Sequence[SimilarQuestion], as_of: datetime | None
    ) -> list[SimilarQuestion]:
        """None for someone outside the group of the question itself."""

        def ask(connection: Connection) -> set[str]:
            is_admitted = _passing(connection, ADMITTED, doctor_id, [question_id])
            return eligible(connection, "view", doctor_id, [row.id for row in rows]) if is_admitted else set()

        own = doctor_id or ANY
        shared = [(ANY, question_id), *self.recent.memberships(own, question_id)]
        return await self._filter(ask, rows, as_of, ANY, lambda id: [(own, id), *shared])

    async def hits(self, doctor_id: str | None, hits: Sequence[Hit], as_of: datetime) -> list[Hit]:
        """Without any whose question or answers have changed, since its snippet may quote what is gone."""
        ids, has_changed = [hit.id for hit in hits], partial(self.recent.has_changed, as_of)
        visible = set(ids)
        with suppress(Unavailable):
            visible = await self._for_rules.transact(_passing, VISIBLE, doctor_id, ids, seconds=QUICK_SECONDS)
        return [hit for hit in hits if hit.id in visible and not has_changed(ANSWERS, hit.id)]

    async def experts(
        self, question_id: str, rows: Sequence[RankedExpert], as_of: datetime
    ) -> list[RankedExpert]:
        ask = partial(_askable, question_id=question_id, ids=[row.id for row in rows])
        return await self._filter(
            ask, rows, as_of, question_id, lambda id: [(id, question_id), (id, PROFILE)]
        )

    async def _filter(
        self,
        ask: Callable[[Connection], set[str]],
        rows: Sequence[Row],
        as_of: datetime | None,
        question_id: str,
        pairs_of: Callable[[str], list[Pair]],
    ) -> list[Row]:
        """All rows rest on `question_id`, and each on its own pairs."""
        ask_postgres = partial(self._for_rules.transact, _permitted, ask, _quoted(rows))
        if as_of is None or self.recent.has_changed(as_of, ANY, question_id):
            return _applied(await ask_postgres(seconds=PATIENT_SECONDS), rows)
        with suppress(Unavailable):
            return _applied(await ask_postgres(seconds=QUICK_SECONDS), rows)
        has_changed = partial(self.recent.has_changed, as_of)
        allowed = {row.id for row in rows if not any(has_changed(*pair) for pair in pairs_of(row.id))}
        return _applied(Permitted(allowed, [id for id in _quoted(rows) if has_changed(ANY, id)]), rows)


def eligible(connection: Connection, task: Task, doctor_id: str | None, ids: Sequence[str]) -> set[str]:
    return _passing(connection, ELIGIBLE[task], doctor_id, ids)


def _passing(connection: Connection, rule: TextClause, doctor_id: str | None, ids: Sequence[str]) -> set[str]:
    return set(connection.scalars(rule, {"doctor": doctor_id, "questions": list(ids)}))


def _askable(connection: Connection, question_id: str, ids: list[str]) -> set[str]:
    return set(connection.scalars(ASKABLE, {"question": question_id, "doctors": ids}))


def _permitted(connection: Connection, ask: Callable[[Connection], set[str]], quoted: Quoted) -> Permitted:
    questions = [id for id, code in quoted.items() if code in NAMING_QUESTIONS]
    values = {"named": list(quoted), "questions": questions}
    return Permitted(ask(connection), set(connection.scalars(UNQUOTABLE, values)) if quoted else ())


def _quoted(rows: Sequence[Row]) -> Quoted:
    explained = (row for row in rows if not isinstance(row, SimilarQuestion))
    return {row.reason_id: row.reason for row in explained if row.reason_id and may_name_question(row.reason)}


def _applied(permitted: Permitted, rows: Sequence[Row]) -> list[Row]:
    def unquoted(row: Row) -> Row:
        if not any(id in permitted.unquotable for id in _quoted([row])):
            return row
        return row._replace(reason="predicted", reason_id=None, reason_text=SENTENCES["predicted"])

    return [unquoted(row) for row in rows if row.id in permitted.allowed]
