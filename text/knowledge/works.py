"""What shows a doctor's knowledge: a paper, a question that they answered, an answer, or their `about`."""

from collections.abc import Sequence
from typing import NamedTuple

from ..encoder import passage
from ..markup import plain_text
from ..terms import is_qualifier, terms

READ_CHARACTERS = 5000  # of a body; the longest abstracts have about that many

WorkId = tuple[str, str]


class Work(NamedTuple):
    """It names no author. The change log knows it by its `key`, which its `part`s share.

    `digest` changes with any other field. The texts may have markup.
    """

    key: str
    part: str
    digest: int
    title: str
    topics: Sequence[str]
    body: str

    @property
    def id(self) -> WorkId:
        return self.key, self.part

    @property
    def terms(self) -> list[str]:
        """Those of the title count twice."""
        title, *others = map(plain_text, (self.title, *self.topics, self.body))
        return 2 * joined(terms(title)) + joined(terms("\n".join(each[:READ_CHARACTERS] for each in others)))

    @property
    def passage(self) -> str:
        """As search encodes a question or an answer, so that the two share their vectors."""
        return passage(plain_text(self.title), self.topics, plain_text(self.body))

    @property
    def paper_passage(self) -> str:
        """As much as the encoder reads, since an abstract comes to its findings late."""
        return plain_text(f"{self.title} {self.body[:READ_CHARACTERS] or ', '.join(self.topics)}")


def joined(found: Sequence[str], before: str = "") -> list[str]:
    """The index has no positions, so a qualifier is joined to the term before it: `hepat_b`."""
    return [
        f"{earlier}_{term}" if is_qualifier(term) else term
        for earlier, term in zip([before, *found], found, strict=False)
    ]
