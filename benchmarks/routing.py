"""What it costs, in real answerers reached, to route by evidence and to give one request by knowledge.

    python benchmarks/routing.py SNAPSHOT --model hybrid --horizon-days 7 --windows 8

The model is trained once, before the first window. Each window's questions are then routed together, as they
were posted, on what was known at its start. The real answerers never saw these requests, so this tells how
often a route foresees an answer, and not how often it would cause one.

A snapshot has no papers' texts, so knowledge here rests on the questions that a doctor answered. The last row
is the most that it can cost: every such request goes to a specialist who never answers.
"""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from contexts import context_for
from sqlalchemy.dialects.postgresql import insert

from mednet.gnn.data.caps import Caps
from mednet.gnn.data.relations import ABOUT, ANSWERED
from mednet.gnn.data.snapshot import Snapshot
from mednet.gnn.data.storage import read_snapshot
from mednet.gnn.lifecycle.registry import create_model
from mednet.gnn.lifecycle.trial import train
from mednet.gnn.ranking.expertise import Expertise
from mednet.gnn.ranking.recommender import Recommender
from mednet.gnn.ranking.routing import Demand, Specialists, plan_routes
from mednet.gnn.splits import Split, time_splits
from mednet.schema import tables
from mednet.serving.knowledge.offers import OfferMaker
from mednet.store.encoders import fetch_encoder
from mednet.store.servers import start_servers, stop_servers
from mednet.store.settings import Settings
from mednet.store.site import Site

RESAMPLES = 2000
NO_ROUTES = pd.DataFrame(columns=["question_id", "doctor_id", "rank", "by_knowledge", "outcome", "age"])
USUAL = "evidence first"


def main() -> None:
    options = _options()
    context = context_for(options.snapshot, options.horizon_days)
    splits = time_splits(read_snapshot(options.snapshot), options.horizon_days, options.windows)
    trained = train(options.model, create_model(options.model), splits[0].past, context).trained
    windows = []
    with _scratch_site() as site:
        for upcoming in map(Split.with_upcoming_questions, splits):
            windows.append(_replay(Recommender(trained, upcoming.past, context), upcoming, site, options))
    arms = {name: pd.concat(window[name] for window in windows) for name in windows[0]}
    usual = arms[USUAL]
    print(f"{len(usual):,} questions, {usual['answered'].sum():,} answered by a doctor who could be asked")
    print(pd.DataFrame({name: _shares(arm, usual) for name, arm in arms.items()}).T.round(3).to_string())


def _replay(
    recommender: Recommender, upcoming: Split, site: Site, options: argparse.Namespace
) -> dict[str, pd.DataFrame]:
    past, wanted, caps = upcoming.past, options.experts, Caps(options.cap)
    is_new = past.questions["created_at"].to_numpy() > past.now
    questions = np.flatnonzero(is_new & upcoming.rules.questions["answer"])
    _store(site, past)
    demand, ids = (
        Demand(NO_ROUTES, wanted, caps, options.horizon_days),
        past.questions.index[questions].tolist(),
    )
    offers = OfferMaker(site, is_patient=True).offers(demand, ids)
    plan = partial(plan_routes, recommender, questions, demand.open, caps=caps)
    arms = {
        "by likelihood alone": plan(wanted, prefer_evidence=False),
        USUAL: plan(wanted),
        "and one by knowledge": plan(wanted, specialists=Specialists(offers.specialists)),
        "and one that is never answered": plan(wanted - 1),
    }
    return {name: _counts(upcoming, questions, routes) for name, routes in arms.items()}


def _counts(upcoming: Split, questions: np.ndarray, routes: pd.DataFrame) -> pd.DataFrame:
    """A row for each question of the window."""
    past = upcoming.past
    routed = past.questions.index.get_indexer(pd.Index(routes["question_id"]))
    asked = past.doctors.index.get_indexer(pd.Index(routes["doctor_id"]))
    answerers = upcoming.truth["answer"].T.tocsr()
    by_knowledge = routes["by_knowledge"].to_numpy(bool) if len(routes) else np.zeros(0, bool)
    has_evidence = by_knowledge | pd.notna(Expertise(past, questions).reasons(routed, asked).codes)
    is_answerer = answerers[routed, asked] if len(routes) else np.zeros(0, bool)
    counts = {
        "routes": np.bincount(routed, minlength=len(past.questions)),
        "evidenced": np.bincount(routed, has_evidence, len(past.questions)),
        "by knowledge": np.bincount(routed, by_knowledge, len(past.questions)),
        "answered": answerers @ upcoming.rules.routable,
        "found": np.bincount(routed, is_answerer, len(past.questions)) > 0,
    }
    return pd.DataFrame(counts).iloc[questions]


def _shares(arm: pd.DataFrame, usual: pd.DataFrame) -> dict[str, float]:
    """`reached` is of the answered questions. Its change has a 95% interval, from drawing questions."""
    gained, answered = arm["found"].to_numpy(int) - usual["found"].to_numpy(int), arm["answered"].to_numpy()
    draws = np.random.default_rng(0).integers(len(arm), size=(RESAMPLES, len(arm)))
    low, high = np.quantile(gained[draws].sum(1) / np.maximum(answered[draws].sum(1), 1), [0.025, 0.975])
    return {
        "with evidence": arm["evidenced"].sum() / arm["routes"].sum(),
        "by knowledge": arm["by knowledge"].sum() / arm["routes"].sum(),
        "reached": arm["found"].sum() / answered.sum(),
        "change": gained.sum() / answered.sum(),
        "low": low,
        "high": high,
    }


@contextmanager
def _scratch_site() -> Iterator[Site]:
    """With servers of its own, whatever the environment names."""
    own = {"postgres_url": None, "neo4j_url": None}
    with TemporaryDirectory() as folder, Site(Settings(home=Path(folder), **own)) as site:
        try:
            start_servers(site)
            site.migrate()
            fetch_encoder(site.settings)
            yield site
        finally:
            stop_servers(site)


def _store(site: Site, past: Snapshot) -> None:
    """As much of it as the ranking by knowledge reads."""
    doctor_ids, question_ids = past.doctors.index, past.questions.index
    about, answers = past.edges[ABOUT], past.edges[ANSWERED]
    times = partial(pd.to_datetime, unit="s", utc=True)
    frames = {
        tables.doctors: past.doctors[["specialty"]].assign(id=doctor_ids),
        tables.questions: past.questions[["title", "body", "is_anonymous"]].assign(
            id=question_ids, created_at=times(past.now)
        ),
        tables.question_topics: pd.DataFrame(
            {
                "question_id": question_ids[about["source"]],
                "topic": past.nodes["topic"].index[about["target"]],
            }
        ),
        tables.activity: pd.DataFrame(
            {"doctor_id": doctor_ids[answers["source"]], "question_id": question_ids[answers["target"]]}
        ).assign(kind="answer", occurred_at=times(answers["first_at"].to_numpy().clip(min=0))),
    }
    with site.engine.begin() as connection:
        for table, frame in frames.items():
            if rows := frame.to_dict("records"):
                connection.execute(insert(table).on_conflict_do_nothing(), rows)


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    defaults = Settings.model_fields
    parser.add_argument("snapshot", type=Path)
    parser.add_argument("--model", default="hybrid")
    parser.add_argument("--horizon-days", type=float, default=7)
    parser.add_argument("--windows", type=int, default=8)
    parser.add_argument(
        "--experts", type=int, default=defaults["experts_per_question"].default, help="per question"
    )
    parser.add_argument(
        "--cap", type=int, default=defaults["open_requests_cap"].default, help="routes per doctor"
    )
    return parser.parse_args()


if __name__ == "__main__":
    main()
