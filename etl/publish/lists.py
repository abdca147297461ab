"""RECOMMENDED: compare each doctor's new lists with the stored ones, and replace those that changed."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from threading import Lock

import numpy as np
import pandas as pd

from ...gnn.data.lists import LIST_COLUMNS, Lists
from ..graph import Graph
from ..pages import Row, pages, read_rows
from ..progress import Progress, silent
from .tolerance import LIST, changed_lists

COMPARED_TOGETHER = 1_000  # doctors
WRITTEN_TOGETHER = 250
WORKERS = 2

READ, INELIGIBLE, DELETE, CREATE = (
    Path(__file__).with_name(f"{name}.cypher").read_text()
    for name in ("read", "ineligible", "delete", "create")
)


@dataclass(frozen=True)
class Published:
    """Numbers of lists; a doctor has one for each task."""

    written: int
    unchanged: int


def publish_lists(
    graph: Graph, batches: Iterable[Lists], release: int, tolerance: float, progress: Progress = silent
) -> Published:
    """Publish in the order given, while the caller goes on ranking.

    A doctor's lists change in one transaction, so a job that is killed leaves each whole, old or new.
    """
    publisher, results = _Publisher(graph, release, tolerance, Lock()), list[Published]()
    with ThreadPoolExecutor(WORKERS) as pool:
        running = deque[Future[Published]]()
        for lists in progress(_regrouped(batches), "Publishing"):
            running.append(pool.submit(publisher.publish, lists))
            if len(running) > WORKERS:
                results.append(running.popleft().result())
        results += [future.result() for future in running]
    return Published(sum(result.written for result in results), sum(result.unchanged for result in results))


def read_lists(graph: Graph, doctor_ids: Sequence[str]) -> pd.DataFrame:
    """The stored lists, with `LIST_COLUMNS`, whether or not their questions are still eligible."""
    frames = [_read(graph, page) for page in pages(list(doctor_ids), COMPARED_TOGETHER) or [[]]]
    return pd.concat(frames).sort_values([*LIST, "rank"], ignore_index=True)


def record_release(graph: Graph, id: int, model: str, horizon_days: float) -> None:
    graph.write(
        "MERGE (r:Release {id: $id}) "
        "SET r.model = $model, r.horizon_days = $days, r.published_at = datetime()",
        id=id,
        model=model,
        days=horizon_days,
    )


@dataclass(frozen=True)
class _Publisher:
    graph: Graph
    release: int
    tolerance: float
    writing: Lock

    def publish(self, lists: Lists) -> Published:
        fresh, stored = _typed(lists.rows), _read(self.graph, lists.doctor_ids)
        changed = set(map(tuple, _rows(changed_lists(stored, fresh, self.tolerance))))
        changed |= self._holding_ineligible(stored, fresh, changed)
        entries = _entries(fresh)
        self._replace(lists.doctor_ids, changed, entries)
        return Published(written=len(changed), unchanged=len(entries.keys() - changed))

    def _holding_ineligible(
        self, stored: pd.DataFrame, fresh: pd.DataFrame, changed: set[tuple]
    ) -> set[tuple]:
        """What the fresh list still holds is eligible, so only what has dropped out is looked up."""
        entry = [*LIST, "question_id"]
        both = stored[entry].merge(fresh[entry], how="left", indicator=True)
        dropped = [
            row
            for row in _rows(both.loc[both["_merge"] == "left_only", entry])
            if tuple(row[:2]) not in changed
        ]
        return set(map(tuple, read_rows(self.graph, INELIGIBLE, rows=dropped))) if dropped else set()

    def _replace(self, doctor_ids: list[str], changed: set[tuple], entries: dict[tuple, list[Row]]) -> None:
        by_doctor: dict[str, dict[str, list[Row]]] = {}
        for doctor, task in changed:
            by_doctor.setdefault(doctor, {})[task] = entries.get((doctor, task), [])
        doctors = [{"id": id, "lists": by_doctor[id]} for id in doctor_ids if id in by_doctor]
        for page in pages(doctors, WRITTEN_TOGETHER):
            with self.writing:  # two writers would deadlock on the popular questions
                parameters = {"doctors": page, "release": self.release}
                self.graph.write_together([(DELETE, parameters), (CREATE, parameters)])


def _regrouped(batches: Iterable[Lists]) -> Iterator[Lists]:
    for batch in batches:
        page_of_row = (
            pd.Index(batch.doctor_ids).get_indexer(pd.Index(batch.rows["doctor_id"])) // COMPARED_TOGETHER
        )
        for number, doctor_ids in enumerate(pages(batch.doctor_ids, COMPARED_TOGETHER)):
            yield Lists(list(doctor_ids), batch.rows[page_of_row == number])


def _read(graph: Graph, doctor_ids: Sequence[str]) -> pd.DataFrame:
    return _typed(
        pd.DataFrame(read_rows(graph, READ, doctors=doctor_ids), columns=LIST_COLUMNS, dtype=object)
    )


def _typed(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[LIST_COLUMNS].astype(
        dict.fromkeys(LIST_COLUMNS, object) | {"rank": np.int64, "score": np.float64}
    )


def _entries(fresh: pd.DataFrame) -> dict[tuple, list[Row]]:
    entries = {}
    for row in _rows(fresh):
        entries.setdefault((row[0], row[1]), []).append(row[2:])
    return entries


def _rows(frame: pd.DataFrame) -> list[Row]:
    return frame.to_numpy(object, na_value=None).tolist()
