"""Share open questions out among experts, so that nobody is asked too much."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
import scipy.sparse as sp
from ortools.graph.python.min_cost_flow import SimpleMinCostFlow

from ..algebra.rows import chunks
from ..data.caps import Caps
from ..data.lists import EXPERT_COLUMNS
from ..data.placements import is_open
from ..data.relations import ANSWERED, DAY
from ..data.snapshot import Snapshot
from ..state.eligibility import Eligibility
from .expertise import Expertise
from .lists import ListMaker

COST_STEPS = 10**9
DEPTHS = (50, 300)  # experts considered for each question at a time, at least and at most
ROUNDS = 3  # of experts who are asked in turn, before a question counts as old
HANDED_BACK = ("dismissed", "referred", "away", "withdrawn")  # outcomes after which another is asked at once
IMPERSONAL_REASONS = ("active", "fallback", "new", "predicted", "trending")


class Offers(NamedTuple):
    """`specialists` has `EXPERT_COLUMNS`: who could get a question's request by knowledge.

    Only the `question_ids` are routed. One that has come since must keep a place for its specialist.
    `has_more` says that some have yet to be searched for.
    """

    question_ids: Sequence[str]
    specialists: pd.DataFrame
    has_more: bool = False


class Specialists(NamedTuple):
    """`offers` has `EXPERT_COLUMNS`. Each of the `invited` doctors keeps a place for such a request."""

    offers: pd.DataFrame
    invited: Sequence[str] = ()


@dataclass(frozen=True)
class Demand:
    """What routing starts from. Nobody is asked the same thing twice.

    `history` has `question_id`, `doctor_id`, `rank`, `by_knowledge`, `outcome` and `age`: the open routes,
    and the ended ones with the seconds since.
    """

    history: pd.DataFrame
    per_question: int
    caps: Caps
    days: float
    old_questions: int = 0  # at most so many beyond the `days` get the capacity that is spare
    answered: Sequence[str] = ()  # questions, beside those with an edge that says so
    invited: Sequence[str] = ()  # the doctors whom the site marks as experts
    offers: Offers | None = None

    @property
    def open(self) -> pd.DataFrame:
        return self.history.loc[self.history["outcome"].isna(), ["question_id", "doctor_id", "rank"]]

    @property
    def asked_before(self) -> pd.DataFrame:
        return self.history.loc[self.history["outcome"].notna(), ["doctor_id", "question_id"]]

    @property
    def with_specialist(self) -> pd.Series:
        """The questions that have an open request by knowledge."""
        return self.history.loc[self.history["outcome"].isna() & self.history["by_knowledge"], "question_id"]

    def waiting_ids(self, snapshot: Snapshot, rules: Eligibility) -> list[str]:
        urgent, old = self.questions(snapshot, rules)
        return snapshot.questions.index[np.concatenate([old, urgent])].tolist()

    def questions(self, snapshot: Snapshot, rules: Eligibility) -> tuple[np.ndarray, np.ndarray]:
        """Of the open and unanswered ones with too few routes: the urgent, and some of the rest.

        Of those, the least asked come first, and then the newest.
        """
        is_wanted = (
            is_open(snapshot, "answer")
            & (self.caps.largest > 0)
            & ~snapshot.questions.index.isin(self.answered)
            & np.isfinite(snapshot.questions["created_at"].to_numpy())
        )
        if self.offers:
            is_wanted &= snapshot.questions.index.isin(self.offers.question_ids)
        is_wanted[snapshot.edges[ANSWERED]["target"].to_numpy()] = False
        questions = waiting(snapshot, np.flatnonzero(is_wanted), self.open, self.per_question)
        ids = snapshot.questions.index[questions]
        created_at = snapshot.questions["created_at"].to_numpy()[questions]
        ages, requests = snapshot.now - created_at, _uses(self.history["question_id"], ids)
        is_urgent = (ages <= self.days * DAY) | self._has_next_round(ids, ages, requests)
        old = questions[~is_urgent][np.lexsort((ages[~is_urgent], requests[~is_urgent]))]
        chosen = islice(self._routable(old, snapshot, rules), self.old_questions)
        return questions[is_urgent], np.sort(np.fromiter(chosen, old.dtype))

    def plan(
        self,
        recommender: ListMaker,
        urgent: np.ndarray,
        old: np.ndarray,
        counts: sp.csr_array | None = None,
    ) -> pd.DataFrame:
        """An old question gets only doctors who then have half of their room left for new ones."""
        recommender = recommender.without(self.asked_before)
        routes, added, specialists = self.open, [], None
        if self.offers:
            offered = self.offers.specialists
            specialists = Specialists(
                offered.loc[~offered["question_id"].isin(self.with_specialist)], self.invited
            )
        for questions, caps, is_old in (urgent, self.caps, False), (old, self.caps.halved(), True):
            new = plan_routes(
                recommender, questions, routes, self.per_question, caps, True, counts, specialists
            )
            if len(new):
                routes = pd.concat([routes, new[routes.columns]], ignore_index=True)
                added.append(new.assign(is_old=is_old))
        return pd.concat(added, ignore_index=True) if added else pd.DataFrame(columns=EXPERT_COLUMNS)

    def _routable(self, questions: np.ndarray, snapshot: Snapshot, rules: Eligibility) -> Iterator[int]:
        """A closed question may have nobody left to ask, and would then keep its turn for ever."""
        rules = rules.without(self.asked_before).asking(self.caps.halved().of(snapshot.doctors.index) > 0)
        for question in questions:
            if not rules.closed[question] or rules.for_questions(np.array([question])).any():
                yield question

    def _has_next_round(self, ids: pd.Index, ages: np.ndarray, requests: np.ndarray) -> np.ndarray:
        """An old question whose requests have merely expired waits for its turn again."""
        just_ended = self.history.loc[self.history["age"] < self.days * DAY]
        handed_back = just_ended.loc[just_ended["outcome"].isin(HANDED_BACK)]
        is_young = ages < ROUNDS * self.days * DAY
        is_owed = ids.isin(handed_back["question_id"]) | (is_young & ids.isin(just_ended["question_id"]))
        return is_owed & (requests < ROUNDS * self.per_question)


def waiting(snapshot: Snapshot, questions: np.ndarray, routes: pd.DataFrame, per_question: int) -> np.ndarray:
    """Those that have too few routes."""
    return questions[_uses(routes["question_id"], snapshot.questions.index[questions]) < per_question]


def plan_routes(
    recommender: ListMaker,
    questions: np.ndarray,
    existing: pd.DataFrame,
    per_question: int,
    caps: Caps,
    prefer_evidence: bool = True,
    counts: sp.csr_array | None = None,
    specialists: Specialists | None = None,
) -> pd.DataFrame:
    """Routes to add to the `existing` ones. One of each question's goes to one of its `specialists`.

    The rest go to likely answerers: those with evidence while any has room, and then others.
    """
    if not len(questions) or not caps.largest:
        return pd.DataFrame(columns=EXPERT_COLUMNS)
    plan = _Plan(recommender, existing, per_question, caps)
    if specialists:
        plan.ask_specialists(plan.waiting(questions), specialists.offers)
        plan.keep_places(specialists.invited)
    if len(questions := plan.waiting(questions)):
        if prefer_evidence:
            plan.ask_with_evidence(questions, Expertise(recommender.snapshot, questions, counts))
        plan.ask_anyone(plan.waiting(questions))
    return pd.concat(plan.added, ignore_index=True) if plan.added else pd.DataFrame(columns=EXPERT_COLUMNS)


class _Plan:
    """Routes as they are added, in rounds that each take up the room that the earlier ones left."""

    def __init__(self, recommender: ListMaker, existing: pd.DataFrame, per_question: int, caps: Caps) -> None:
        self._snapshot = recommender.snapshot
        self._routes, self._per_question, self._caps = existing, per_question, caps
        self._doctors_caps = caps.of(self._snapshot.doctors.index)
        self._recommender = recommender.asking(self._doctors_caps > 0)  # or the others could fill the depth
        self.added: list[pd.DataFrame] = []

    def waiting(self, questions: np.ndarray) -> np.ndarray:
        return waiting(self._snapshot, questions, self._routes, self._per_question)

    def ask_specialists(self, questions: np.ndarray, offers: pd.DataFrame) -> None:
        """Such a route has no score, since a route's score is a probability."""
        snapshot, is_allowed = self._snapshot, np.zeros(len(offers), bool)
        rows = snapshot.questions.index.get_indexer(pd.Index(offers["question_id"]))
        doctors = snapshot.doctors.index.get_indexer(pd.Index(offers["doctor_id"]))
        for question in np.intersect1d(questions, rows):
            [allowed] = self._recommender.rules.for_questions(np.array([question]))
            is_allowed |= (rows == question) & (doctors >= 0) & allowed[doctors]
        chosen = assign(offers.loc[is_allowed], self._routes, self._per_question, self._caps, at_most=1)
        self._add(chosen.assign(score=np.nan), by_knowledge=True)

    def keep_places(self, doctor_ids: Sequence[str]) -> None:
        if len(doctor_ids):
            kept = pd.DataFrame({"question_id": "", "doctor_id": doctor_ids, "rank": 0})
            self._routes = pd.concat([self._routes, kept], ignore_index=True)

    def ask_with_evidence(self, questions: np.ndarray, expertise: Expertise) -> None:
        doctors = self._snapshot.doctors.index
        while len(questions):
            depth = self._depth(questions)
            has_room = _uses(self._routes["doctor_id"], doctors) < self._doctors_caps
            offers = pd.concat(
                self._recommender.experts(rows, depth, expertise.among(rows, has_room))
                for rows in chunks(questions, len(doctors))
            )
            self._add(
                self._explained(assign(offers, self._routes, self._per_question, self._caps), expertise)
            )
            # A question that is still short has used up its offers, but there may be more beyond the depth.
            offered = _uses(offers["question_id"], self._snapshot.questions.index[questions])
            questions = self.waiting(questions[offered == depth])

    def ask_anyone(self, questions: np.ndarray) -> None:
        offers = self._recommender.experts(questions, self._depth(questions))
        self._add(assign(offers, self._routes, self._per_question, self._caps))

    def _depth(self, questions: np.ndarray) -> int:
        """The same few doctors top many lists, so look deep enough to find room for every request."""
        requests = len(questions) * self._per_question + len(self._routes)
        return max(int(np.clip(2 * requests / max(self._caps.usual, 1), *DEPTHS)), self._per_question)

    def _explained(self, routes: pd.DataFrame, expertise: Expertise) -> pd.DataFrame:
        questions = self._snapshot.questions.index.get_indexer(pd.Index(routes["question_id"]))
        doctors = self._snapshot.doctors.index.get_indexer(pd.Index(routes["doctor_id"]))
        evidence = expertise.reasons(questions, doctors)
        is_impersonal = routes["reason"].isin(IMPERSONAL_REASONS)
        return routes.assign(
            reason=np.where(is_impersonal, evidence.codes, routes["reason"]),
            reason_id=np.where(is_impersonal, evidence.ids, routes["reason_id"]),
        )

    def _add(self, routes: pd.DataFrame, by_knowledge: bool = False) -> None:
        if len(routes):
            self.added.append(routes.assign(by_knowledge=by_knowledge))
            self._routes = pd.concat([self._routes, routes[self._routes.columns]], ignore_index=True)


def assign(
    experts: pd.DataFrame, existing: pd.DataFrame, per_question: int, caps: Caps, at_most: int | None = None
) -> pd.DataFrame:
    """The rows of `experts` to add to the `existing` routes: as many as fit, with the largest total score.

    Both have the columns question_id, doctor_id and rank. New routes rank after a question's earlier ones.
    A question gets `at_most` so many new ones.
    """
    pair = ["question_id", "doctor_id"]
    offers = experts[~pd.MultiIndex.from_frame(experts[pair]).isin(pd.MultiIndex.from_frame(existing[pair]))]
    if offers.empty:
        return offers
    questions, wanted = _room(offers["question_id"], existing["question_id"], Caps(per_question))
    wanted = wanted.clip(max=at_most or per_question)
    doctors, free = _room(offers["doctor_id"], existing["doctor_id"], caps)
    costs = np.round((1 - offers["score"].to_numpy()) * COST_STEPS) + offers["rank"].to_numpy()

    flow = cast(Any, SimpleMinCostFlow())  # its annotations accept no NumPy array
    ones = np.ones(len(offers), np.int64)
    arcs = flow.add_arcs_with_capacity_and_unit_cost(
        questions, doctors + len(wanted), ones, costs.astype(np.int64)
    )
    flow.set_nodes_supplies(np.arange(len(wanted) + len(free)), np.concatenate([wanted, -free]))
    if (status := flow.solve_max_flow_with_min_cost()) != flow.OPTIMAL:
        raise RuntimeError(f"the assignment of experts failed: {status}")

    chosen = offers[flow.flows(arcs) > 0]
    earlier = chosen["question_id"].map(existing.groupby("question_id")["rank"].max()).fillna(0)
    return chosen.assign(rank=earlier.astype(int) + chosen.groupby("question_id").cumcount() + 1)


def _room(ids: pd.Series, taken: pd.Series, caps: Caps) -> tuple[np.ndarray, np.ndarray]:
    """The ids as numbers from zero, and how many more routes each of those may have."""
    codes, distinct = pd.factorize(ids)
    return codes, np.maximum(caps.of(pd.Index(distinct)) - _uses(taken, pd.Index(distinct)), 0)


def _uses(taken: pd.Series, ids: pd.Index) -> np.ndarray:
    rows = ids.get_indexer(pd.Index(taken, dtype=ids.dtype))  # this way round, as `ids` may be all doctors
    return np.bincount(rows[rows >= 0], minlength=len(ids))
