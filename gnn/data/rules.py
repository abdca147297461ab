"""Who may be shown what, declared once.

`Eligibility` applies these rules to a snapshot, and `etl.rules` writes them as Cypher and SQL. The queries
that apps copy spell them out, and tests hold those to this file.
"""

from .relations import ANSWERED, ASKED, DISMISSED, VIEWED, Relation, Task

DEACTIVATED = "deactivated"  # a doctor with this status, in any case, gets no list and no route

# For each task: the statuses of the questions that a list may hold, and what a doctor must not have done.
OPEN_STATUSES: dict[Task, tuple[str, ...]] = {"view": ("published", "closed"), "answer": ("published",)}
DONE: dict[Task, tuple[Relation, ...]] = {
    "view": (DISMISSED, ANSWERED, ASKED, VIEWED),
    "answer": (DISMISSED, ANSWERED, ASKED),
}

# Besides, no list holds a question that is blocked for the doctor, or has a topic that they have muted.
EVERYONE = "*"  # the audience of a placement without a specialty; specialties match in any case

# The reasons of the entries that an editor or the doctor put in a list, and not the model.
PINNED, FOLLOWED = "pinned", "followed"

# Questions are called alike by their readers only if each has so many: fewer would tell what one doctor read.
CROWD = 5
# An analyst sees no figure or profile that is of fewer doctors.
FEWEST_DOCTORS = 10
