"""The scheduler's own record, in `timetable`. Health is read from it, whatever the reader's settings."""

from collections.abc import Sequence

import psycopg

from ...store.catalogue import IMPORT
from .timetable import Entry

ENTER = """
    INSERT INTO mednet.timetable (job, cron, path) VALUES (%s, %s, %s)
    ON CONFLICT (job) DO UPDATE SET cron = excluded.cron, path = excluded.path
"""
NOTE_OUTCOME = "UPDATE mednet.timetable SET tried_at = now(), failure = %s WHERE job = %s"


def record_timetable(connection: psycopg.Connection, entries: Sequence[Entry]) -> None:
    """What is no longer scheduled is no longer watched. Another scheduler enters its jobs as it runs them."""
    jobs = [words[0] for entry in entries for words in entry.commands]
    connection.execute("DELETE FROM mednet.timetable WHERE job <> ALL (%s)", [jobs])
    for entry in entries:
        for words in entry.commands:
            _enter(connection, entry, words)


def record_outcome(
    connection: psycopg.Connection, entry: Entry, words: list[str], failure: str | None
) -> None:
    _enter(connection, entry, words)
    connection.execute(NOTE_OUTCOME, [failure, words[0]])


def _enter(connection: psycopg.Connection, entry: Entry, words: list[str]) -> None:
    connection.execute(ENTER, [words[0], entry.cron, words[1] if words[0] == IMPORT.name else None])
