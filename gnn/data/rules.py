"""Who may be shown what, declared once.

`Eligibility` applies these rules to a snapshot, and `etl.rules` writes them as Cypher and SQL. The queries
that apps copy spell them out, and tests hold those to this file.
"""

import unicodedata
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from .relations import ANSWERED, ASKED, DISMISSED, VIEWED, Relation, Task

ANYONE = ""  # the id of a doctor of whom nothing is known; Postgres stores no empty id

DEACTIVATED = "deactivated"
# A doctor with one of these statuses, in any case, gets no list and no route. `inactive` is not among them:
# sites use it for those who have merely not come for a while.
BARRED_STATUSES = (
    DEACTIVATED,
    *("banned", "blocked", "suspended", "disabled", "deleted", "removed", "erased", "deceased"),
)

# For each task: the statuses of the questions that a list may hold, and what a doctor must not have done.
OPEN_STATUSES: dict[Task, tuple[str, ...]] = {"view": ("published", "closed"), "answer": ("published",)}
DONE: dict[Task, tuple[Relation, ...]] = {
    "view": (DISMISSED, ANSWERED, ASKED, VIEWED),
    "answer": (DISMISSED, ANSWERED, ASKED),
}

# Besides, no list holds a question with a topic that the doctor has muted, or that fails a restriction.
EVERYONE = "*"  # whom a placement without a specialty is for


class Restriction(NamedTuple):
    """A property of questions that keeps them from some doctors, by a property of theirs.

    A question that has any labels there `admits` only the doctors who share one, or else bars just those.
    Labels match exactly, unless the restriction `is_folded`. Then every doctor also has the label `EVERYONE`.
    """

    of_question: str
    of_doctor: str
    admits: bool
    is_folded: bool = False

    def question_labels(self, lines: str) -> set[str]:
        labels = filter(None, lines.split("\n"))
        return set(map(folded, labels) if self.is_folded else labels)

    def doctor_labels(self, value: str) -> set[str]:
        return {EVERYONE, folded(value)} if self.is_folded else self.question_labels(value)


BLOCKS = Restriction("blocked_for", "specialty", admits=False, is_folded=True)
RESTRICTIONS = (
    BLOCKS,
    Restriction("audience", "groups", admits=True),
)

# The reasons of the entries that an editor or the doctor put in a list, and not the model.
PINNED, FOLLOWED = "pinned", "followed"
# What the id of a reason is. That of a user's own model may be anything.
NAMING_PAPERS, NAMING_TOPICS = ("cites_you", "same_paper", "wrote"), ("topic", FOLLOWED)
NAMING_QUESTIONS = ("similar", "answered_similar")

# Questions are called alike by their readers only if each has so many: fewer would tell what one doctor read.
CROWD = 5
# An analyst sees no figure or profile that is of fewer doctors.
FEWEST_DOCTORS = 10


def may_name_question(code: str | None) -> bool:
    return code not in NAMING_PAPERS + NAMING_TOPICS


def is_served(statuses: Iterable[str]) -> list[bool]:
    verdict = cache(lambda status: status.strip().lower() not in BARRED_STATUSES)
    return list(map(verdict, statuses))


def folded(specialty: str) -> str:
    """Without regard to case or to the spaces around it. Postgres and Cypher can each do the same steps.

    Upper case, since lower case depends on a letter's neighbours in Greek, and has two kinds of i in Turkish.
    """
    return unicodedata.normalize("NFKC", specialty).strip().upper().replace("İ", "I")
