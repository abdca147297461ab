"""What a search for experts gives. The server's own process needs these alone."""

from typing import NamedTuple


class Specialist(NamedTuple):
    """`score` is from 0 to 1, and is no probability. `is_real` says that their evidence is on the subject."""

    id: str
    score: float
    reason: str
    reason_id: str | None
    reason_text: str
    name: str | None
    specialty: str | None
    is_expert: bool
    is_real: bool


class UnknownQuestion(Exception):
    pass
