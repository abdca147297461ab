"""Questions with their answers, from Postgres."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from sqlalchemy import Engine, text

from ...etl.pages import pages
from ...gnn.data.rules import RESTRICTIONS
from ...schema.graph import QUESTION
from ...text.search.threads import Thread
from .labels import labels_of

PAGE = 500
HAS_ANSWER = "EXISTS (SELECT FROM mednet.events WHERE question_id = q.id AND kind = 'answer')"
_THREADS = Path(__file__).with_suffix(".sql").read_text()
_PROPERTIES = ", ".join(f"'{name}', {name}" for name in ("status", *(r.of_question for r in RESTRICTIONS)))
THREADS = text(_THREADS.format(questions=QUESTION.sql, has_answer=HAS_ANSWER, properties=_PROPERTIES))


def question_ids(engine: Engine) -> list[str]:
    """The oldest first."""
    with engine.connect() as connection:
        return list(connection.scalars(text("SELECT id FROM mednet.questions ORDER BY created_at, id")))


def read_threads(engine: Engine, ids: Sequence[str], lock_ms: int = 0) -> Iterator[Thread]:
    """Of those that exist. Each page has a transaction of its own, so that none holds up a TRUNCATE.

    `lock_ms` limits the wait for a locked table.
    """
    for page in pages(ids, PAGE):
        with engine.begin() as connection:
            connection.exec_driver_sql(f"SET LOCAL jit = off; SET LOCAL lock_timeout = {lock_ms}")
            rows = connection.execute(THREADS, {"ids": list(page)}).all()
        for *fields, properties in rows:
            yield Thread(*fields, labels=labels_of(properties))
