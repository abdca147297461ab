"""A row of any table in a few bytes, as SQL. These are stored, so their form must never change."""

from sqlalchemy import Table

from .sources import key_of


def anchor_of(table: Table) -> str:
    """An indexed column by which to find the row: the doctor if it is theirs, so that `erase` can."""
    key = key_of(table)
    return "doctor_id" if "doctor_id" in key else key[0]


def digest_of(table: Table) -> str:
    """Tells apart the rows of one anchor. JSON spells a time in one way, as our connections are in UTC."""
    key = f"json_build_array('{table.name}', {', '.join(key_of(table))})::text"
    return f"substr(sha256(convert_to({key}, 'UTF8')), 1, 8)"
