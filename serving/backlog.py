"""What a follower has taken in and not yet written, and so how far the lists reflect the queue."""

from collections.abc import Iterable
from typing import Literal

from ..store.snapshots import Affected

# Specialists are sought for the waiting questions in a second thread, and the routes are added after that.
Chore = Literal["specialists", "routes", "questions", "site list"]


class Backlog:
    """Each entry has the position of the queue after which it arose. The oldest come first."""

    def __init__(self) -> None:
        self.doctors: dict[str, int] = {}
        self.chores: dict[Chore, int] = {}
        self.questions = set[str]()  # whose readers and related questions are still to be found

    def add(self, affected: Affected) -> None:
        self.add_doctors(affected.doctor_ids, affected.after)
        self.questions |= affected.question_ids
        if affected.question_ids or affected.has_vacancies:
            self.chores.setdefault("specialists", affected.after)
        if affected.question_ids:
            self.chores.setdefault("questions", affected.after)
        if affected.ranking_moved:
            self.chores.setdefault("site list", affected.after)

    def add_doctors(self, ids: Iterable[str], after: int) -> None:
        for id in ids:
            self.doctors[id] = min(after, self.doctors.get(id, after))

    def written_through(self, position: int) -> int:
        """How far nothing is left to write, of all that was taken in up to `position`."""
        return min([position, *self.doctors.values(), *self.chores.values()])
