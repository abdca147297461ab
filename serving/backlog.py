"""What a follower has taken in and not yet written, and so how far the lists reflect the queue."""

from collections import deque
from collections.abc import Iterable
from itertools import islice
from typing import Literal

from .follower import News

Chore = Literal["site list", "routes"]

FEW_QUESTIONS = 10  # up to so many at once have their readers found one by one


class Backlog:
    """Each debt has the position of the queue after which it arose. The oldest come first."""

    def __init__(self) -> None:
        self.doctors: dict[str, int] = {}
        self.questions = deque[tuple[list[str], int]]()  # in groups, whose readers are still to be found
        self.chores: dict[Chore, int] = {}

    def add(self, news: News) -> None:
        self.add_doctors(news.doctor_ids, news.after)
        if ids := sorted(news.question_ids):
            groups = [ids] if len(ids) > FEW_QUESTIONS else [[id] for id in ids]
            self.questions.extend((group, news.after) for group in groups)
        if ids or news.has_vacancies:
            self.chores.setdefault("routes", news.after)
        if news.ranking_moved:
            self.chores.setdefault("site list", news.after)

    def add_doctors(self, ids: Iterable[str], after: int) -> None:
        for id in ids:
            self.doctors[id] = min(after, self.doctors.get(id, after))

    def next_doctors(self, count: int) -> list[str]:
        return list(islice(self.doctors, count))

    def written(self, doctor_ids: Iterable[str]) -> None:
        for id in doctor_ids:
            self.doctors.pop(id, None)

    def paid_through(self, position: int) -> int:
        """How far nothing is owed, of all that was taken in up to `position`."""
        debts = (self.doctors.values(), (after for _, after in self.questions), self.chores.values())
        return min(min(afters, default=position) for afters in debts)
