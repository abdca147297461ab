"""What is searched: a question with its answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import log1p

from ..encoder import passage
from ..markup import plain_text
from ..shorthand import Pair, definitions_in

MANY_VOTES = 50


@dataclass(frozen=True)
class Thread:
    """Its texts may have markup. `votes` are those of the best answer, which comes first.

    `abstracts` are of the papers that it cites, and are read only for the abbreviations that they define.
    Its `labels` say who may see it.
    """

    id: str
    title: str = ""
    body: str = ""
    topics: Sequence[str] = ()
    answers: Sequence[str] = ()
    is_answered: bool = False
    is_accepted: bool = False
    votes: int = 0
    abstracts: Sequence[str] = ()
    labels: Sequence[str] = ()

    @cached_property
    def texts(self) -> list[str]:
        """The title, the body and the answers, as plain text."""
        return [plain_text(text) for text in (self.title, self.body, *self.answers)]

    @property
    def passages(self) -> dict[str, bool]:
        """What is encoded of it, and whether each is an answer."""
        title, body, *answers = self.texts
        found = dict.fromkeys((passage("", body=answer) for answer in answers), True)
        found |= dict.fromkeys([passage(title), passage(title, self.topics, body)], False)
        found.pop("", None)
        return found

    @property
    def definitions(self) -> list[Pair]:
        return [pair for text in (*self.texts, *self.abstracts) for pair in definitions_in(text)]

    @property
    def quality(self) -> float:
        """How well it is answered, from 0 to 1."""
        liked = min(log1p(max(self.votes, 0)) / log1p(MANY_VOTES), 1)
        return 0.5 * self.is_answered + 0.25 * self.is_accepted + 0.25 * liked
