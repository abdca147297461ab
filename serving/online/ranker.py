"""A follower that ranks at the request. It reads from Postgres alone, so it waits for no sync or job."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from threading import Event, Lock
from typing import Any

from ...etl.sync.unseen import json_rows
from ...gnn.data.relations import Task
from ...gnn.data.rules import ANYONE
from ...gnn.ranking.lists import ListEntry, Page
from ...store.site import Site
from ...store.snapshots import read_from_tables
from .. import answer_times
from ..errors import NotFound
from ..follower import CHANGED_QUESTIONS, Follower, Polled
from ..impressions import PASSED_OVER
from ..own_words import OWN_WORDS
from ..wording import EXPERT_SENTENCES, SENTENCES, sentence
from .pages import FeedQuery, Item, RankedExpert, RankedFeed, SimilarQuestion

QUICK_SECONDS, PATIENT_SECONDS = 0.5, 30  # for Postgres

# Beside a newcomer's own, a reason names only papers that a question cites.
CITED = "mednet.citations JOIN mednet.publications ON id = publication_id"
COLUMNS = (
    json_rows("doctor_id, task, question_id, count", f"({PASSED_OVER}) AS passed"),
    json_rows("doctor_id, reason, reason_id, words", f"({OWN_WORDS}) AS own"),
    json_rows(
        "id, title",
        f"""{CITED} WHERE question_id = ANY ({CHANGED_QUESTIONS})
            OR publication_id = ANY (ARRAY(SELECT key FROM changed WHERE subject = 'publication'))""",
    ),
    answer_times.CHANGED,
)


class FeedRanker:
    """`related` and `experts` may run in one thread while the other methods run in another."""

    def __init__(self, site: Site) -> None:
        self._passes: list[Any] = []
        self._own_words: list[Any] = []
        options = {"private": True, "passes": self._passes_of, "own_words": self._own_words_of}
        self.follower = Follower(site, *read_from_tables(site), columns=COLUMNS, **options)
        self._recommender = self.follower.recommender
        with site.engine.connect() as connection:
            self._answer_times = answer_times.AnswerTimes(self._recommender.state.questions, connection)
            self._papers = {
                id: title for id, title in connection.exec_driver_sql(f"SELECT id, title FROM {CITED}")
            }
        self._postgres = ThreadPoolExecutor(1)  # so that a poll that hangs holds up no feed
        self._poll: Future[Polled] | None = None
        self._reading, self._caught_up = Lock(), Event()  # `experts` reads the state for long
        self._recommender.pages("view", [ANYONE], [Page(1)])  # much is made when it is first needed

    def catch_up(self, doctor_ids: Sequence[str] = (), fresh: bool = False) -> bool:
        """Takes in all that is committed, and reads what these doctors have passed over and written.

        False if Postgres is slow, or the model is resting or busy. Raises `Outdated`, and Postgres's errors.
        """
        self._passes, self._own_words = [], []
        # After a burst, every poll might be too late if none were used.
        if self._poll and not self._take_poll(PATIENT_SECONDS if fresh else 0, fresh):
            return False
        newcomers = self._recommender.newcomers_among(list(set(doctor_ids)))
        self._poll = self._postgres.submit(
            self.follower.poll, doctors=list(doctor_ids), newcomers=newcomers, now=self._recommender.now
        )
        return self._take_poll(PATIENT_SECONDS if fresh else QUICK_SECONDS, fresh)

    def feeds(self, queries: Sequence[FeedQuery]) -> list[RankedFeed]:
        feeds, places_by_task = {}, defaultdict[Task, list[int]](list)
        for place, query in enumerate(queries):
            places_by_task[query.task].append(place)
        for task, places in places_by_task.items():
            owners = [self._owner(queries[place].doctor_id) for place in places]
            pages = [self._page(queries[place]) for place in places]
            lists = self._recommender.pages(task, owners, pages)
            feeds |= zip(places, map(self._feed, owners, lists), strict=True)
        return [feeds[place] for place in range(len(queries))]

    def related(self, question_id: str, doctor_id: str | None, k: int) -> list[SimilarQuestion]:
        self._require(question_id)
        rows = self._recommender.related(question_id, doctor_id, k)
        return [SimilarQuestion(id, rank, score, title or None) for id, rank, score, title in rows]

    def experts(self, question_id: str, k: int) -> list[RankedExpert]:
        """Without their names, which the model does not hold."""
        self._require(question_id)
        self._caught_up.wait(QUICK_SECONDS)  # or one call after another would keep changes out
        with self._reading:
            rows = self._recommender.experts(question_id, k)[["doctor_id", "score", "reason", "reason_id"]]
        return [
            RankedExpert(id, score, code, named, self._sentence(EXPERT_SENTENCES, code, named))
            for id, score, code, named in rows.itertuples(index=False)
        ]

    def _take_poll(self, seconds: float, fresh: bool) -> bool:
        if not (poll := self._poll) or not wait([poll], seconds).done:
            return False
        self._poll = None
        polled = poll.result()
        self._passes, self._own_words, papers, answers = (rows or [] for rows in polled.columns)
        if polled.keys.size and not fresh and (self.follower.is_resting or self._reading.locked()):
            self._caught_up.clear()
            return False
        self._papers.update(papers)
        self.follower.take(polled)
        self._answer_times.take(answers)
        self._caught_up.set()
        return True

    def _passes_of(self, doctor_ids: Sequence[str]) -> list[Any]:
        return [tuple(row) for row in self._passes if row[0] in doctor_ids]

    def _own_words_of(self, doctor_ids: Sequence[str]) -> list[Any]:
        return [row for row in self._own_words if row[0] in doctor_ids]

    def _page(self, query: FeedQuery) -> Page:
        among = self._answer_times.matching(query.answered, query.since) if query.goes_by_answers else None
        return Page(query.size, query.shown, query.topics, among)

    def _owner(self, doctor_id: str) -> str:
        return doctor_id if self._recommender.knows("doctor", doctor_id) else ANYONE

    def _feed(self, owner: str, entries: Sequence[ListEntry]) -> RankedFeed:
        title = self._recommender.title
        items = [
            Item(
                id, title(id) or None, float(score), code, named, self._sentence(SENTENCES, code, named), team
            )
            for id, score, code, named, team in entries
        ]
        source = "default" if owner == ANYONE else "live"
        return RankedFeed(source, items, self.follower.release, self.follower.mark.at)

    def _sentence(self, templates: dict[str, str], code: str | None, id: str | None) -> str:
        own_titles = (title for _, _, paper_id, title in self._own_words if paper_id == id)
        paper = id and (self._papers.get(id) or next(own_titles, None))
        return sentence(templates, code, id, id and self._recommender.title(id), paper)

    def _require(self, question_id: str) -> None:
        if not self._recommender.knows("question", question_id):
            raise NotFound("id", "there is no such question")
