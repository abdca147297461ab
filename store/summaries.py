"""Figures that take too long to count at each look, kept in Postgres."""

import time
from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, select
from sqlalchemy.dialects.postgresql import insert

from ..schema.tables import summaries
from .runs import as_jsonb

VERSION = 1
# Memoize expects pairs of a doctor and a question to recur, and so would look up each impression on its own.
FOR_COUNTING = "SET LOCAL work_mem = '128MB'; SET LOCAL jit = off; SET LOCAL enable_memoize = off"

Count = Callable[[Connection], dict[str, Any]]


class Summary(NamedTuple):
    """`seconds` is how long it took to count, and `age_seconds` how long ago that began."""

    content: dict[str, Any]
    made_at: datetime
    seconds: float
    age_seconds: float


def read_summary(connection: Connection, name: str) -> Summary | None:
    age = func.date_part("epoch", func.clock_timestamp() - summaries.c.made_at)
    query = select(*summaries.c["content", "made_at", "seconds"], age).filter_by(name=name, version=VERSION)
    return Summary(*row) if (row := connection.execute(query).first()) else None


def make_summary(connection: Connection, name: str, count: Count) -> dict[str, Any]:
    started = time.monotonic()
    connection.exec_driver_sql(FOR_COUNTING)
    content = as_jsonb(count(connection))
    seconds = time.monotonic() - started
    values = {"version": VERSION, "made_at": func.now(), "seconds": seconds, "content": content}
    row = insert(summaries).values(name=name, **values)
    connection.execute(row.on_conflict_do_update(index_elements=["name"], set_=values))
    return content
