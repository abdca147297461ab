"""RECOMMENDED: compare each doctor's new lists with the stored ones, and rewrite those that changed."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import chain
from typing import Any

import pandas as pd

from ...gnn.data.lists import LIST_COLUMNS, Lists
from ...gnn.data.progress import Progress, silent
from ..graph import Graph, Run
from ..pages import Row, pages, read_rows
from ..reasons import KNOWN_REASONS
from .queries import CLAIM, CREATE, DELETE, INELIGIBLE, READ, RECORD_RELEASE, RULES, UNTRUE
from .tolerance import Entry, ListKey, by_list, frame_rows, has_changed, reads_differently

DOCTORS = 250  # in one transaction
WORKERS = 2  # one compares while the other writes
BACKLOG = 32  # transactions that ranking may run ahead

ByList = dict[ListKey, list[Entry]]


@dataclass(frozen=True)
class Published:
    """Numbers of lists; a doctor has one for each task."""

    written: int
    unchanged: int


def publish_lists(
    graph: Graph,
    batches: Iterable[Lists],
    release: int,
    tolerance: float,
    progress: Progress = silent,
    exact_order: bool = False,
    as_of: datetime | None = None,
) -> Published:
    """Publish in the order given, while the caller goes on ranking.

    A doctor's lists change in one transaction, so a job that is killed leaves each whole, old or new.
    `as_of` is the moment of the data, by default now. A doctor whose lists are of a later one is left alone.
    With `exact_order`, the tolerance spares only a list in which nothing but the scores has moved.
    """
    moment = (as_of or datetime.now(UTC)).astimezone(UTC)  # Cypher tells equal times apart by their zones
    publisher, results = _Publisher(release, tolerance, exact_order, moment), list[Published]()
    pool, running = ThreadPoolExecutor(WORKERS), deque[Future[Published]]()
    try:
        for lists in progress(_regrouped(batches), "Publishing"):
            running.append(pool.submit(graph.transact, partial(publisher.publish, lists)))
            if len(running) > BACKLOG:
                results.append(running.popleft().result())
        results += [future.result() for future in running]
    finally:
        pool.shutdown(cancel_futures=True)
    return Published(sum(result.written for result in results), sum(result.unchanged for result in results))


def read_lists(graph: Graph, doctor_ids: Sequence[str]) -> pd.DataFrame:
    """The stored lists, with `LIST_COLUMNS`, whether or not their questions are still eligible."""
    found = (read_rows(graph, READ, doctors=page) for page in pages(list(doctor_ids), DOCTORS))
    rows = pd.DataFrame(list(chain.from_iterable(found)), columns=LIST_COLUMNS, dtype=object)
    return rows.astype({"rank": int, "score": float}).sort_values(LIST_COLUMNS[:3], ignore_index=True)


def record_release(graph: Graph, id: int, model: str, horizon_days: float) -> None:
    graph.write(RECORD_RELEASE, id=id, model=model, horizon_days=horizon_days)


@dataclass(frozen=True)
class _Publisher:
    release: int
    tolerance: float
    exact_order: bool
    as_of: datetime

    def publish(self, lists: Lists, run: Run) -> Published:
        """The doctors stay locked from before their lists are read, so no other write can come between."""
        doctors = set(run(CLAIM, doctors=lists.doctor_ids, as_of=self.as_of)[0][0])
        fresh = by_list(row for row in frame_rows(lists.rows) if row[0] in doctors)
        stored = by_list(run(READ, doctors=list(doctors))[0][0])
        changed = {key for key in {*stored, *fresh} if self._differ(stored.get(key, []), fresh.get(key, []))}
        for spoilt in (self._holding_ineligible, self._holding_stale_reasons):
            changed |= spoilt(run, {key: stored[key] for key in stored.keys() - changed}, fresh)
        if changed:
            # Editing relationships in place is quicker, but readers then see a mixed list far more often.
            for query in (DELETE, CREATE):
                run(query, doctors=_by_doctor(changed, fresh), release=self.release)
        return Published(written=len(changed), unchanged=len(fresh.keys() - changed))

    def _differ(self, stored: list[Entry], fresh: list[Entry]) -> bool:
        return (self.exact_order and reads_differently(stored, fresh)) or has_changed(
            stored, fresh, self.tolerance
        )

    def _holding_ineligible(self, run: Run, stored: ByList, fresh: ByList) -> set[ListKey]:
        """What the fresh list still holds is eligible, so only what has dropped out is looked up."""
        dropped: list[Row] = [
            [*key, question]
            for key, entries in stored.items()
            for question in {entry[1] for entry in entries} - {entry[1] for entry in fresh[key]}
        ]
        rows = run(INELIGIBLE, rows=dropped, rules=RULES)[0][0] if dropped else []
        return {(doctor, task) for doctor, task in rows}

    def _holding_stale_reasons(self, run: Run, stored: ByList, fresh: ByList) -> set[ListKey]:
        """A reason that the model no longer gives may stay only if the graph bears it out."""
        stale, doubtful = set[ListKey](), list[Row]()
        for key, entries in stored.items():
            for question, reason, reason_id in _reasons(entries) - _reasons(fresh[key]):
                if reason in KNOWN_REASONS:
                    doubtful.append([*key, question, reason, reason_id])
                elif reason_id is not None:  # only the user's own model knows what that rests on
                    stale.add(key)
        rows = run(UNTRUE, rows=doubtful)[0][0] if doubtful else []
        return stale | {(doctor, task) for doctor, task in rows}


def _reasons(entries: list[Entry]) -> set[tuple[str, str, str | None]]:
    return {(question, reason, reason_id) for _, question, _, reason, reason_id in entries}


def _by_doctor(changed: set[ListKey], fresh: ByList) -> list[dict[str, Any]]:
    lists = defaultdict[str, dict[str, list[Entry]]](dict)
    for doctor, task in sorted(changed):
        lists[doctor][task] = fresh.get((doctor, task), [])
    return [{"id": doctor, "lists": tasks} for doctor, tasks in lists.items()]


def _regrouped(batches: Iterable[Lists]) -> Iterator[Lists]:
    for batch in batches:
        page_of_row = pd.Index(batch.doctor_ids).get_indexer(pd.Index(batch.rows["doctor_id"])) // DOCTORS
        for number, doctor_ids in enumerate(pages(batch.doctor_ids, DOCTORS)):
            yield Lists(list(doctor_ids), batch.rows.loc[page_of_row == number])
