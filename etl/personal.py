"""Finding a doctor's rows in every table, by their declarations, and changing them beside a busy site."""

import secrets
import time
from collections.abc import Callable

from psycopg.errors import LockNotAvailable
from sqlalchemy import Column, Connection, text
from sqlalchemy.exc import DBAPIError

from ..schema.tables import SITE_TABLES, personal_columns, quoting_columns
from .errors import EtlError
from .importers import TAKE_TURN
from .importers.identity import anchor_of, digest_of

SALT = text("""
    SELECT coalesce((SELECT salt FROM mednet.erased_doctors LIMIT 1),
                    (SELECT salt FROM mednet.merged_doctors LIMIT 1), :new)""")
CLEARED = "The cause was cleared, since it might have named a doctor who is gone; run it again to see it."
PAUSE_SECONDS = 0.5


class TablesBusy(EtlError):
    """Nothing was changed, and the same may succeed later."""


def is_theirs(column: Column) -> str:
    """The condition under which it names the doctor `:id`."""
    personal = personal_columns()[column]
    is_named = f"{personal.read_as or column.name} = :id"
    if personal.only_if is None:
        return is_named
    return f"{is_named} AND {personal.only_if.format(namesakes=_namesakes())}"


def has_rows(connection: Connection, doctor_id: str) -> bool:
    """Not in logs alone. A TRUNCATE or an import may have left rows of a doctor who has none in `doctors`."""
    found = (
        f"EXISTS (SELECT FROM {column.table} WHERE {is_theirs(column)})"
        for column, personal in personal_columns().items()
        if personal.only_if is None
    )
    return connection.execute(text(f"SELECT {' OR '.join(found)}"), {"id": doctor_id}).scalar_one()


def is_erased(connection: Connection, doctor_id: str) -> bool:
    return connection.execute(text("SELECT mednet.is_erased(:id)"), {"id": doctor_id}).scalar_one()


def merged_into(connection: Connection, doctor_id: str) -> str | None:
    return connection.scalar(text("SELECT mednet.merged_into(:id)"), {"id": doctor_id})


def salt_of_ids(connection: Connection) -> bytes:
    """The one salt of all stored digests of ids. Call it within `in_turn`, since the first call draws it."""
    return connection.execute(SALT, {"new": secrets.token_bytes(32)}).scalar_one()


def clear_failures(connection: Connection, doctor_id: str, only_by_id: bool = False) -> None:
    """Those that quote the id and, unless `only_by_id`, those that might quote anything else of theirs."""
    for column, quoting in quoting_columns().items():
        anything_if = "false" if only_by_id else quoting.anything_if
        statement = f"""
            UPDATE {column.table} SET {column.name} = :cleared
            WHERE {column.name} IS NOT NULL AND ({anything_if} OR strpos({column.name}, :quoted) > 0)"""
        connection.execute(text(statement), {"cleared": CLEARED, "quoted": repr(doctor_id)})


def in_turn(connection: Connection, work: Callable[[], None], attempts: int) -> bool:
    """Does `work` whole, with no import, merge or erasure beside it. False if the tables stayed too busy."""

    def after_others() -> None:
        connection.execute(text(TAKE_TURN))
        work()

    # All the waits together are shorter than a deadlock check, so it is never the site that gives way.
    connection.execute(text("SET LOCAL lock_timeout = '100ms'"))
    for _ in range(attempts):
        if try_whole(connection, after_others):
            return True
        time.sleep(PAUSE_SECONDS)
    return False


def try_whole(connection: Connection, work: Callable[[], object]) -> bool:
    """False, with nothing done and no new lock held, if it had to wait too long for one."""
    try:
        with connection.begin_nested():
            work()
    except DBAPIError as error:
        if isinstance(error.orig, LockNotAvailable):
            return False
        raise
    return True


def _namesakes() -> str:
    """The digests of the rows that something else with the same id anchors."""
    personal = personal_columns()
    return " UNION ALL ".join(
        f"SELECT {digest_of(table)} FROM {table} WHERE {anchor_of(table)} = :id"
        for table in SITE_TABLES
        if table.c[anchor_of(table)] not in personal
    )
