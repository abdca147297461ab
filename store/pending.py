"""What became of a release: how many of its recommendations were acted on within the horizon."""

import logging
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pyarrow import ArrowException
from sqlalchemy import text

from ..gnn.data.lists import Lists
from ..gnn.data.relations import DAY, TASKS
from ..gnn.data.snapshot import Snapshot, ends
from .releases import Release, all_releases, amend_release
from .site import Site

SAMPLED_DOCTORS = 5000
COLUMNS = ["doctor_id", "task", "question_id", "score"]
FOLDER = "pending-v1"
# A pair counts once, as it was first shown.
SERVED = text("""
    SELECT task, count(*), coalesce(sum(score), 0), count(*) - count(score), count(*) FILTER (WHERE EXISTS (
        SELECT FROM mednet.events AS event
        WHERE (event.doctor_id, event.question_id) = (shown.doctor_id, shown.question_id)
          AND (kind = 'answer' OR task = 'view' AND kind <> 'dismiss')
          AND occurred_at BETWEEN shown_at AND shown_at + :horizon))
    FROM (
        SELECT DISTINCT ON (doctor_id, question_id, task) * FROM mednet.impressions WHERE release = :release
          AND surface <> 'digest'  -- whose scores are among fewer questions
          AND doctor_id IN (SELECT id FROM mednet.doctors)
          AND question_id IN (SELECT id FROM mednet.questions)
        ORDER BY doctor_id, question_id, task, shown_at
    ) AS shown GROUP BY task""")

log = logging.getLogger(__name__)


class Sample:
    """The lists of some doctors, kept until the horizon has passed: the graph holds only the live ones."""

    def __init__(self, doctor_ids: pd.Index, shares: int = 1) -> None:
        """Where several processes share the doctors, each samples its own."""
        drawn = np.random.default_rng().permutation(len(doctor_ids))[: SAMPLED_DOCTORS // shares]
        self._chosen = set(doctor_ids[drawn])
        self.parts: list[pd.DataFrame] = []

    def add(self, lists: Lists) -> None:
        if chosen := self._chosen.intersection(lists.doctor_ids):
            self.parts.append(lists.rows[lists.rows["doctor_id"].isin(chosen)])


def save_sample(site: Site, release: int, parts: list[pd.DataFrame]) -> None:
    if parts:
        rows = pd.concat(parts)[COLUMNS].astype({"score": "float16"})
        _write(rows, samples_folder(site) / f"{release}.parquet")


def record_observed(site: Site, snapshot: Snapshot) -> None:
    """Settle the releases whose horizon has passed: by their impressions, or without any by their sample."""
    site.locks.require("lists")
    waiting, moments = set(), set()
    for release in all_releases(site):
        file, start = samples_folder(site) / f"{release.id}.parquet", release.data_until.timestamp()
        if file.is_file() and snapshot.now >= start + release.horizon_days * DAY:
            if (rows := _read_or_drop(file)) is not None:
                amend_release(
                    site,
                    release.id,
                    observed=_served(site, release, rows) or _observe(rows, release, snapshot),
                )
        elif start not in moments:  # a release that was replaced before any new event has nothing to show
            waiting.add(file)
        moments.add(start)
    for file in sample_files(site) - waiting:
        file.unlink()


def forget_doctor(site: Site, doctor_id: str) -> None:
    for file in sorted(sample_files(site)):  # a draft before its sample, whose rewriting would replace it
        if file.suffix == ".draft":
            file.unlink()
        elif (rows := _read_or_drop(file)) is not None:
            _write(rows.loc[rows["doctor_id"] != doctor_id], file)


def sample_files(site: Site) -> set[Path]:
    """The samples and their drafts; anything else there is the user's."""
    ours = (file for suffix in ("parquet", "draft") for file in samples_folder(site).glob(f"*.{suffix}"))
    return {file for file in ours if file.stem.isdecimal() and file.is_file()}


def _read_or_drop(file: Path) -> pd.DataFrame | None:
    try:
        types = {"doctor_id": str, "task": str, "question_id": str, "score": "float16"}
        return pd.read_parquet(file, columns=COLUMNS).astype(types)
    except (OSError, ArrowException, KeyError, TypeError, ValueError):
        log.warning("%s is damaged, and is dropped: its release will not show what was acted on.", file)
        file.unlink()
        return None


def _served(site: Site, release: Release, sample: pd.DataFrame) -> dict[str, Any]:
    """An impression that has no score counts as the sample's mean."""
    values = {"release": release.id, "horizon": timedelta(days=release.horizon_days)}
    with site.engine.connect() as connection:
        rows = connection.execute(SERVED, values).all()
    means = sample["score"].astype(float).groupby(sample["task"]).mean()
    return {
        task: {
            "recommended": count,
            "predicted": round(float(scores + unscored * means.get(task, 0)), 1),
            "observed": hits,
            "of": "impressions",
        }
        for task, count, scores, unscored, hits in rows
    }


def _observe(rows: pd.DataFrame, release: Release, snapshot: Snapshot) -> dict[str, Any]:
    start, observed = release.data_until.timestamp(), {}
    for task, relation in TASKS.items():
        edges, listed = snapshot.edges[relation], rows[rows["task"] == task]
        doctors, questions = ends(
            edges[edges["first_at"].between(start, start + release.horizon_days * DAY, "right")]
        )
        acted = pd.DataFrame(
            {"doctor_id": snapshot.doctors.index[doctors], "question_id": snapshot.questions.index[questions]}
        )
        observed[task] = {
            "recommended": len(listed),
            "predicted": round(float(listed["score"].astype(float).sum()), 1),
            "observed": len(listed.merge(acted)),
            "of": "sample",
        }
    return observed


def _write(rows: pd.DataFrame, file: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    rows.to_parquet(file.with_suffix(".draft"), index=False)
    file.with_suffix(".draft").replace(file)


def samples_folder(site: Site) -> Path:
    return site.home / "snapshots" / FOLDER
