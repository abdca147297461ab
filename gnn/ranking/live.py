"""A trained model on a site that keeps changing: lists, readers and routes, all by ids."""

import time
from collections.abc import Iterator, Sequence
from copy import copy
from functools import partial
from itertools import compress

import numpy as np
import pandas as pd
import torch

from ...text.encoder import Encoder
from ..algebra.rows import chunks
from ..data.anonymity import Anonymity
from ..data.change import Change, NodeChange
from ..data.lists import EXPERT_COLUMNS, Lists
from ..data.relations import ANSWERED, DAY, Task
from ..data.rules import ANYONE
from ..data.snapshot import Snapshot
from ..features.question_rows import QuestionRows
from ..features.text import term_counts
from ..models.base import Context, Scorer
from ..models.following import Followable
from ..state.eligibility import Eligibility
from ..state.ragged import padded
from ..state.state import State
from .audience import VisitRates
from .calibration import expected_traffic
from .interests import Interests, are_newcomers
from .lists import ListEntry, ListMaker, ListOptions, Page
from .related import Related, Relatedness
from .routing import Demand
from .top import best
from .trained import TrainedModel

SITE_LIST_SIZE = 60  # a doctor's own reading is still to be taken out of it
STALE_SECONDS = 15 * 60  # an older list is hardly worse
MOST_QUESTIONS = 100  # whose readers are sought at once


class LiveRecommender:
    """A `Followable` model reads the state as it stands. Any other is bound again when it is next asked.

    `experts` and `related` may be called from one second thread.
    """

    def __init__(
        self,
        trained: TrainedModel,
        snapshot: Snapshot,
        context: Context,
        options: ListOptions | None = None,
        anonymity: Anonymity | None = None,
    ) -> None:
        self._trained, self._context, self._anonymity = trained, context, anonymity
        self._options = options or ListOptions(visit=True)
        self._traffic = expected_traffic(snapshot, trained.horizon_days * DAY)
        self.state = State(snapshot, time.time())
        self.state.make_room()
        anyone = pd.DataFrame({"routable": False}, index=[ANYONE])
        self.state.take(Change({"doctor": NodeChange([ANYONE], anyone)}))
        self._made: ListMaker | None = None
        self.renew()
        self._rates = VisitRates(self.state)
        self._terms = QuestionRows(self.state, partial(term_counts, stem=True))
        self._interests = Interests(self.state, self._options.own_words)
        self._listed_at, self._moved_at = np.zeros(0), time.monotonic()
        self._bind_seconds = 0.0

    @property
    def rest_seconds(self) -> float:
        """How long to leave it between changes, so that binding takes at most half of the time."""
        return self._bind_seconds

    @property
    def is_thread_safe(self) -> bool:
        """Whether several threads may ask for `pages`, between one change and the next."""
        return self._maker.scorer.is_thread_safe

    def renew(self) -> None:
        """What the model computes in bulk is computed again, as at a load."""
        model, self._made = self._trained.model, None
        is_followable = isinstance(model, Followable)
        self._scorer = self._for_purpose(model.follow(self.state, self._context)) if is_followable else None

    def take(self, change: Change, anonymity: Anonymity | None = None) -> None:
        """`anonymity` replaces what was given before."""
        with self.state.lock:
            version = self.state.version
            self.state.take(change)
            self._anonymity = anonymity or self._anonymity
            if anonymity or not self._scorer or self.state.node_version > version:
                self._made = None
        if "question" in change.nodes or self.state.acted.max() > version:
            self._moved_at = time.monotonic()

    @property
    def now(self) -> float:
        return self.state.now

    def knows(self, kind: str, id: str) -> bool:
        return id != ANYONE and id in self.state.nodes[kind].index

    def known_doctor_ids(self) -> list[str]:
        """With the deactivated."""
        return [id for id in list(self.state.doctors.index) if id != ANYONE]

    def newcomers_among(self, doctor_ids: Sequence[str]) -> list[str]:
        """With those who are not known yet."""
        doctors = self.state.doctors.rows(doctor_ids)
        return list(compress(doctor_ids, (doctors < 0) | are_newcomers(self.state, doctors)))

    def prepare_interests(self) -> None:
        self._interests.catch_up()

    def title(self, question_id: str) -> str | None:
        """None unless some doctor may see the question."""
        row, is_open = self.state.questions.index.get(question_id, -1), self.state.placements.open["view"]
        return self.state.questions["title"][row] if row < len(is_open) and is_open[row] else None

    def lists(self, doctor_ids: Sequence[str]) -> Iterator[Lists]:
        """Of those who are known and served."""
        doctors = self.state.doctors.known(doctor_ids)
        if len(doctors):
            yield from self._maker.lists(doctors)
        self._note_listed(doctors)

    def pages(self, task: Task, doctor_ids: Sequence[str], pages: Sequence[Page]) -> list[list[ListEntry]]:
        """A page for each doctor, who must be known or be `ANYONE`, and may come more than once."""
        doctors, found = self.state.doctors.rows(doctor_ids), [list[ListEntry]() for _ in pages]
        if served := np.flatnonzero(self.state.served[doctors]).tolist():
            is_general = np.array([doctor_ids[at] == ANYONE for at in served])
            theirs = [pages[at] for at in served]
            maker = self._maker if self._options.visit else self._maker.for_digests(theirs)
            lists = maker.pages(task, doctors[served], theirs, is_general)
            for at, entries in zip(served, lists, strict=True):
                found[at] = entries
        return found

    def site_list(self) -> pd.DataFrame:
        return self._maker.general_lists(self.state.doctors.index[ANYONE], SITE_LIST_SIZE)

    def experts(self, question_id: str, k: int) -> pd.DataFrame:
        with self.state.lock:
            return self._maker.experts(self.state.questions.known([question_id]), k)

    def waiting_ids(self, demand: Demand) -> list[str]:
        return demand.waiting_ids(self.state.snapshot([ANSWERED]), self._maker.rules)

    def routes(self, demand: Demand) -> pd.DataFrame:
        maker = copy(self._maker)  # so that its snapshot is not kept
        urgent, old = demand.questions(maker.snapshot, maker.rules)
        if not len(urgent) + len(old):
            return pd.DataFrame(columns=EXPERT_COLUMNS)
        return demand.plan(maker, urgent, old, self._terms.current())

    def doctor_ids(self) -> list[str]:
        """All who are served, the likeliest visitors first."""
        return self._first(self._rates.current())

    def visitors(self, count: int | None = None) -> list[str]:
        """Those whose lists predate the last event or question, the likeliest and the stalest first."""
        listed_at = padded(self._listed_at, self.state.doctors.capacity, -np.inf)[: self.state.doctors.count]
        ages = (time.monotonic() - listed_at).clip(max=STALE_SECONDS)
        return self._first(np.where(listed_at < self._moved_at, self._rates.current() * ages, -np.inf), count)

    @torch.no_grad()
    def readers(self, question_ids: Sequence[str], count: int) -> list[str]:
        """The likeliest to read any of these questions, or of the newest of them."""
        state, questions = self.state, self.state.questions.known(question_ids)
        questions = questions[state.placements.open["view"][questions]]
        newest = np.argsort(-state.questions["created_at"][questions], kind="stable")[:MOST_QUESTIONS]
        doctors, scores = np.arange(state.doctors.count), np.full(state.doctors.count, -np.inf)
        for rows in chunks(questions[newest], len(doctors)) if count else ():
            theirs = self._maker.scorer.score_experts("view", rows, doctors).cpu().numpy()
            may_read = state.placements.audiences(rows, len(doctors))
            scores = np.maximum(scores, theirs.max(0, initial=-np.inf, where=may_read))
        return self._first(scores, count)

    def prepare_related(self, encoder: Encoder | None) -> None:
        self._related = Relatedness(self.state, encoder)

    def related(self, question_id: str, doctor_id: str | None, k: int) -> Related:
        """For a doctor who is not known, those that anyone may see. A closed question's go to members."""
        state, questions = self.state, self.state.questions.rows([question_id])
        scores = self._related.scores(questions)
        with state.lock:
            doctors = state.doctors.known([doctor_id or ANYONE, ANYONE])[:1]
            if not state.placements.admits(questions[0], doctors[0]):
                return []
            rules = Eligibility(state, self._anonymity, private=True)
            allowed = rules.for_doctors("view", doctors)[0] & rules.served[doctors]
            return self._related.titled(scores, allowed, k)

    def related_lists(self, question_ids: Sequence[str], k: int) -> Iterator[tuple[list[str], pd.DataFrame]]:
        return self._related.lists(self.state.questions.known(question_ids), k)

    @property
    def _maker(self) -> ListMaker:
        if (maker := self._made) is None:
            with self.state.lock:
                maker = self._made = self._made or self._new_maker()
        return maker

    def _new_maker(self) -> ListMaker:
        started = time.monotonic()
        scorer = self._scorer or self._for_purpose(
            self._trained.model.bind(self.state.snapshot(), self._context)
        )
        setting = self._options, self._anonymity, self._traffic, self._interests
        maker = ListMaker(self._trained, self.state, scorer, *setting)
        if not self._scorer:
            maker.top("view", np.arange(1))  # much of a model's binding may be lazy
            self._bind_seconds = time.monotonic() - started
        return maker

    def _for_purpose(self, scorer: Scorer) -> Scorer:
        return scorer.for_visit() if self._options.visit else scorer

    def _note_listed(self, doctors: np.ndarray) -> None:
        self._listed_at = padded(self._listed_at, self.state.doctors.capacity, -np.inf)
        self._listed_at[doctors] = time.monotonic()

    def _first(self, priorities: np.ndarray, count: int | None = None) -> list[str]:
        is_served = self.state.served[: len(priorities)].copy()
        is_served[self.state.doctors.index[ANYONE]] = False
        [rows], _ = best(priorities[None], is_served[None], len(priorities) if count is None else count)
        return self.state.doctors.ids[rows[rows >= 0]].tolist()
