"""RECOMMENDED: compare each doctor's new lists with the stored ones, and rewrite those that changed."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import compress

import numpy as np
import pandas as pd

from ...gnn.data.lists import LIST_COLUMNS, Lists
from ...gnn.data.progress import Progress, silent
from ...gnn.data.rules import FOLLOWED, PINNED, may_name_question
from ..graph import Graph, Run
from ..pages import pages
from ..reasons import KNOWN_REASONS
from .entries import NO_ID, TASK_NAMES, Entries, owners
from .queries import CLAIM, CREATE, DELETE, INELIGIBLE, READ, RECORD_RELEASE, RULES, UNTRUE
from .tolerance import Comparison

DOCTORS = (
    100  # in one transaction: larger ones cost Neo4j more in garbage collection, and smaller ones Python
)
WORKERS = 2  # one compares while the other writes
BACKLOG = 80  # transactions that ranking may run ahead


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
        for page in progress(_regrouped(batches), "Publishing"):
            running.append(pool.submit(graph.transact, partial(publisher.publish, *page)))
            if len(running) > BACKLOG:
                results.append(running.popleft().result())
        results += [future.result() for future in running]
    finally:
        pool.shutdown(cancel_futures=True)
    return Published(sum(result.written for result in results), sum(result.unchanged for result in results))


def read_lists(graph: Graph, doctor_ids: Sequence[str]) -> pd.DataFrame:
    """The stored lists, with `LIST_COLUMNS`, whether or not their questions are still eligible."""
    found = [
        Entries.of_columns(graph.read(READ, doctors=page)[0]).to_frame(page)
        for page in pages(list(doctor_ids), DOCTORS) or [[]]
    ]
    return pd.concat(found).sort_values(LIST_COLUMNS[:3], ignore_index=True)


def record_release(graph: Graph, id: int, model: str, horizon_days: float) -> None:
    graph.write(RECORD_RELEASE, id=id, model=model, horizon_days=horizon_days)


@dataclass(frozen=True)
class _Publisher:
    release: int
    tolerance: float
    exact_order: bool
    as_of: datetime

    def publish(self, doctors: Sequence[str], fresh: Entries, run: Run) -> Published:
        """The doctors stay locked from before their lists are read, so no other write can come between."""
        claimed = run(CLAIM, doctors=doctors, as_of=self.as_of)[0][0]
        stored = Entries.of_columns(run(READ, doctors=doctors)[0])
        stored, fresh = (
            each.where(np.isin(each.list // len(TASK_NAMES), claimed)) for each in (stored, fresh)
        )
        changed = self._changed(run, doctors, stored, fresh)
        if changed.any():
            self._replace(run, doctors, changed, fresh.where(changed[fresh.list]))
        return Published(written=int(changed.sum()), unchanged=int((~changed[np.unique(fresh.list)]).sum()))

    def _changed(self, run: Run, doctors: Sequence[str], stored: Entries, fresh: Entries) -> np.ndarray:
        comparison = Comparison(stored, fresh, len(doctors))
        changed = comparison.changed(self.tolerance)
        is_exact = np.full(len(changed), self.exact_order)
        is_exact[fresh.list[(fresh.reason == PINNED) | (fresh.reason == FOLLOWED)]] = (
            True  # no score tells of them
        )
        if is_exact.any():
            changed |= is_exact & comparison.reads_differently()

        def look_up(query: str, suspects: np.ndarray, *columns: np.ndarray) -> None:
            if (chosen := suspects & ~changed[stored.list]).any():
                lists = stored.list[chosen]
                rows = np.column_stack([*owners(lists, doctors), *(each[chosen] for each in columns), lists])
                changed[run(query, rows=rows.tolist(), rules=RULES)[0][0]] = True

        # A reason that the model no longer gives may stay only if the graph bears it out, and only a user's
        # own model knows what another code rests on. What the fresh list still holds is eligible.
        is_known = np.array([reason in KNOWN_REASONS for reason in stored.reason], bool)
        changed |= comparison.holding(comparison.lost_reason & ~is_known & (stored.reason_id != NO_ID))
        look_up(INELIGIBLE, comparison.dropped, stored.question)
        look_up(UNTRUE, comparison.lost_reason & is_known, stored.question, stored.reason, stored.reason_id)
        return changed

    def _replace(self, run: Run, doctors: Sequence[str], changed: np.ndarray, fresh: Entries) -> None:
        """Editing relationships in place is quicker, but readers then see a mixed list far more often."""
        by_doctor = zip(doctors, changed.reshape(len(doctors), -1).tolist(), strict=True)
        tasks = {doctor: list(compress(TASK_NAMES, row)) for doctor, row in by_doctor if any(row)}
        run(DELETE, doctors=list(tasks), tasks=list(tasks.values()))
        places, questions = pd.factorize(fresh.question)
        columns = {name: each.tolist() for name, each in fresh._replace(question=places)._asdict().items()}
        reasons = zip(columns["reason"], columns["reason_id"], strict=True)
        named = list({id for code, id in reasons if may_name_question(code)} - {NO_ID})
        run(
            CREATE,
            doctors=doctors,
            questions=questions.tolist(),
            named=named,
            release=self.release,
            **columns,
        )


def _regrouped(batches: Iterable[Lists]) -> Iterator[tuple[Sequence[str], Entries]]:
    for batch in batches:
        entries = Entries.of_frame(batch.rows, batch.doctor_ids)
        page_of_row, lists = np.divmod(entries.list, DOCTORS * len(TASK_NAMES))
        for number, doctors in enumerate(pages(batch.doctor_ids, DOCTORS)):
            yield doctors, entries._replace(list=lists).where(page_of_row == number)
