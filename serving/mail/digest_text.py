"""A digest as it is handed out, with today's titles."""

from collections.abc import Mapping, Sequence

from pydantic import BaseModel, Field
from sqlalchemy import Connection, text

from ...etl.rules import is_open_sql
from ..wording import NAMING_QUESTIONS, SENTENCES, sentence
from .digest_store import DigestEntry, StoredDigest

QUESTIONS = text(
    f"SELECT id, title FROM mednet.questions AS q WHERE id = ANY (:ids) AND {is_open_sql('view')}"
)
PAPERS = text("SELECT id, title FROM mednet.publications WHERE id = ANY (:ids)")

Titles = Mapping[str | None, str | None]


class DigestItem(BaseModel):
    id: str
    title: str | None
    rank: int
    score: float | None = Field(description="Null for news of an answer")
    answered: bool
    reason: str = Field(description="`asked`, `saved` or `read` for news of an answer; else as in a feed")
    reason_id: str | None
    reason_text: str


class Digest(BaseModel):
    doctor_id: str
    request_id: str = Field(description="To send back with the events that it leads to")
    items: list[DigestItem]


class Digests(BaseModel):
    items: list[Digest]


def in_words(
    connection: Connection, doctor_ids: Sequence[str], made: Mapping[str, StoredDigest]
) -> list[Digest]:
    """A question that has been hidden meanwhile is neither listed nor quoted."""
    entries = [entry for digest in made.values() for entry in digest.entries]
    named = list({entry.reason_id for entry in entries if entry.reason_id})
    listed = list({entry.id for entry in entries})
    questions = {id: title for id, title in connection.execute(QUESTIONS, {"ids": listed + named})}
    papers = {id: title for id, title in connection.execute(PAPERS, {"ids": named})}
    digests = []
    for id in doctor_ids:
        request_id, entries = made.get(id, ("", []))
        visible = (entry for entry in entries if entry.id in questions)
        items = [_item(entry, rank, questions, papers) for rank, entry in enumerate(visible, 1)]
        digests.append(Digest(doctor_id=id, request_id=request_id, items=items))
    return digests


def _item(entry: DigestEntry, rank: int, questions: Titles, papers: Titles) -> DigestItem:
    if entry.reason in NAMING_QUESTIONS and entry.reason_id not in questions:
        entry = entry._replace(reason="predicted", reason_id=None)
    named = entry.reason_id
    words = sentence(SENTENCES, entry.reason, named, questions.get(named), papers.get(named))
    return DigestItem(**entry._asdict(), title=questions[entry.id], rank=rank, reason_text=words)
