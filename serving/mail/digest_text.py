"""A digest as it is handed out, with today's titles."""

from collections import ChainMap, defaultdict
from collections.abc import Mapping, Sequence

from pydantic import BaseModel, Field
from sqlalchemy import Connection, text

from ...etl.rules import IS_PUBLIC_SQL, IS_VISIBLE_SQL
from ...gnn.data.rules import NAMING_QUESTIONS, may_name_question
from ..wording import SENTENCES, sentence
from .digest_store import DigestEntry, StoredDigest

QUESTIONS = text(f"SELECT id, title, {IS_PUBLIC_SQL} FROM mednet.questions AS q WHERE id = ANY (:ids)")
FOR_MEMBERS = text(f"""
    SELECT d.id, q.id, q.title
    FROM unnest(CAST(:doctors AS text[]), CAST(:questions AS text[])) AS listed (doctor, question)
    JOIN mednet.doctors AS d ON d.id = doctor JOIN mednet.questions AS q ON q.id = question
    WHERE {IS_VISIBLE_SQL}""")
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
    found = connection.execute(QUESTIONS, {"ids": listed + named}).all()
    questions = {id: title for id, title, is_public in found if is_public}
    hidden = {id for id, _, is_public in found if not is_public}
    papers = {id: title for id, title in connection.execute(PAPERS, {"ids": named})}
    for_members, digests = _for_members(connection, made, questions), []
    for id in doctor_ids:
        request_id, entries = made.get(id, ("", []))
        titles = ChainMap(for_members[id], questions)
        visible = enumerate(
            (_unquoted(entry, questions, hidden) for entry in entries if entry.id in titles), 1
        )
        items = [_item(entry, rank, titles[entry.id], questions, papers) for rank, entry in visible]
        digests.append(Digest(doctor_id=id, request_id=request_id, items=items))
    return digests


def _for_members(
    connection: Connection, made: Mapping[str, StoredDigest], public: Titles
) -> defaultdict[str, dict[str, str | None]]:
    """For each doctor, the titles of the other questions that they may see."""
    pairs = [
        (id, entry.id) for id, digest in made.items() for entry in digest.entries if entry.id not in public
    ]
    values = {"doctors": [id for id, _ in pairs], "questions": [id for _, id in pairs]}
    titles = defaultdict[str, dict[str, str | None]](dict)
    for doctor_id, question_id, title in connection.execute(FOR_MEMBERS, values):
        titles[doctor_id][question_id] = title
    return titles


def _unquoted(entry: DigestEntry, public: Titles, hidden: set[str]) -> DigestEntry:
    is_gone = entry.reason in NAMING_QUESTIONS and entry.reason_id not in public
    is_hidden = entry.reason_id in hidden and may_name_question(entry.reason)
    return entry._replace(reason="predicted", reason_id=None) if is_gone or is_hidden else entry


def _item(entry: DigestEntry, rank: int, title: str | None, questions: Titles, papers: Titles) -> DigestItem:
    named = entry.reason_id
    words = sentence(SENTENCES, entry.reason, named, questions.get(named), papers.get(named))
    return DigestItem(**entry._asdict(), title=title, rank=rank, reason_text=words)
