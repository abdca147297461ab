"""The tables whose foreign keys are triggers."""

from datetime import UTC, datetime

import psycopg
import pytest
from sqlalchemy.exc import IntegrityError

from mednet.schema.tables import answers, metadata, parent_of
from support.rows import insert, sql

AT, PAIR = datetime(2026, 1, 1, tzinfo=UTC), {"doctor_id": "ann's", "question_id": "q 1"}
ROWS = {
    "doctor_topics": {"doctor_id": PAIR["doctor_id"], "topic": "gout"},
    "doctor_groups": {"doctor_id": PAIR["doctor_id"], "name": "board"},
    "placements": {"question_id": PAIR["question_id"], "action": "pin"},
    "impressions": PAIR | {"shown_at": AT},
    "attributions": PAIR | {"request_id": "r", "occurred_at": AT},
    "answers": PAIR | {"id": "a", "created_at": AT},
    "routes": PAIR | {"expires_at": AT},
}
KEYS = [column for table in metadata.sorted_tables for column in table.columns if "parent" in column.info]


@pytest.fixture(autouse=True)
def rows(site):
    insert(site, "doctors", [{"id": PAIR["doctor_id"]}])
    insert(site, "questions", [{"id": PAIR["question_id"], "created_at": AT}])
    for table, row in ROWS.items():
        insert(site, table, [row])


@pytest.mark.parametrize("key", KEYS, ids=str)
def test_a_row_needs_its_parent_takes_its_new_id_and_goes_with_it(site, key):
    table, parent = key.table, parent_of(key)
    with pytest.raises(IntegrityError, match=f"{table.name}.{key.name} names a .*\n.*'typo'"):
        insert(
            site,
            table.name,
            [ROWS[table.name] | {key.name: "typo"} | ({"id": "b"} if table is answers else {})],
        )
    with pytest.raises(IntegrityError, match="'typo'"):
        sql(site, f"UPDATE {table} SET {key.name} = 'typo'")

    sql(site, f"UPDATE {parent} SET id = 'new'")
    assert sql(site, f"SELECT {key.name} FROM {table}") == [("new",)]
    sql(site, f"SET LOCAL session_replication_role = replica; DELETE FROM {parent}")
    assert sql(site, f"SELECT {key.name} FROM {table}") == ([(None,)] if key.nullable else [])


def test_a_doctor_cannot_be_deleted_under_a_row_that_is_being_written(site):
    with site.connect() as writer, writer.transaction(), site.connect() as deleter:
        writer.execute("INSERT INTO mednet.doctor_topics VALUES (%s, 'asthma')", [PAIR["doctor_id"]])
        with pytest.raises(psycopg.errors.LockNotAvailable):
            deleter.execute("SET lock_timeout = '50ms'; DELETE FROM mednet.doctors")
