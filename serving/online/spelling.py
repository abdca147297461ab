"""Which stored id or topic a request means.

A request's text is read as a file's is. But SQL can store a spelling that no reader would give, such as an id
with a space after it. An app that sends back just that spelling means that row.
"""

from collections.abc import Callable, Iterable
from typing import Literal

from sqlalchemy import Column

from ...etl.values import read_id, read_topic
from ...schema.tables import answers, doctors, question_topics, questions
from .service import Service
from .writes import stored_among

Kind = Literal["doctor", "question", "answer", "topic"]

KEYS: dict[Kind, tuple[Callable[[str], str | None], Column[str]]] = {
    "doctor": (read_id, doctors.c.id),
    "question": (read_id, questions.c.id),
    "answer": (read_id, answers.c.id),
    "topic": (read_topic, question_topics.c.topic),
}


async def as_stored(service: Service, kind: Kind, texts: Iterable[str]) -> dict[str, str]:
    """Postgres is asked only about a text that the reader would change."""
    reader, column = KEYS[kind]
    read = {text: reader(text) or text for text in texts}
    if odd := [text for text in read if read[text] != text]:
        read |= {text: text for text in await service.read(stored_among, column, odd)}
    return read


async def one_as_stored(service: Service, kind: Kind, text: str) -> str:
    return (await as_stored(service, kind, [text]))[text]


def both_spellings(topics: Iterable[str]) -> list[str]:
    """As sent and as read. A site may have questions under each."""
    return sorted({spelling for topic in topics for spelling in (topic, read_topic(topic) or topic)})
