"""One audit log. Triggers write it in the transaction of a change, so that no way in is left out."""

from pathlib import Path

from alembic import op

revision = "0016"
down_revision = "0015"

# Each of these gives an action, a question, a doctor and the details.
PLACEMENTS = """
    SELECT {verb} || action, question_id, NULL::text, concat_ws(
        ', ', 'for ' || coalesce(nullif(btrim(specialty), ''), 'everyone'),
        'from ' || mednet.audit_time(starts_at), 'until ' || mednet.audit_time(ends_at))
    FROM {rows}"""
JOINED = """SELECT 'join group', NULL::text, doctor_id, '"' || name || '"' FROM {rows}"""
# A doctor who is deleted leaves every group. That is not logged, as it may be their erasure.
LEFT = """
    SELECT 'leave group', NULL::text, doctor_id, '"' || name || '"' FROM {rows}
    WHERE (SELECT true FROM mednet.doctors WHERE id = doctor_id)"""
STATUSES_AND_AUDIENCES = """
    SELECT 'change status', id, NULL::text, concat('from ', was.status, ' to ', became.status)
    FROM old_rows AS was JOIN new_rows AS became USING (id) WHERE was.status <> became.status
    UNION ALL
    SELECT 'change audience', id, NULL, concat(
        'from ', coalesce('"' || nullif(was.audience, '') || '"', 'everyone'),
        ' to ', coalesce('"' || nullif(became.audience, '') || '"', 'everyone'))
    FROM old_rows AS was JOIN new_rows AS became USING (id)
    WHERE coalesce(was.audience, '') <> coalesce(became.audience, '')"""
DELETED_QUESTIONS = "SELECT 'delete question', id, NULL::text, 'with the status ' || status FROM old_rows"

ADDED = "(TABLE new_rows EXCEPT ALL TABLE old_rows) AS added"
REMOVED = "(TABLE old_rows EXCEPT ALL TABLE new_rows) AS removed"
# Rows that only follow their parent to its new id have not changed.
UPDATED = """
    SELECT * FROM ({removed} UNION ALL {added}) AS updated
    WHERE pg_trigger_depth() = 1
       OR EXISTS (SELECT FROM old_rows WHERE (SELECT true FROM mednet.{parent}s WHERE id = {parent}_id))"""
CHANGES = {
    ("questions", "update"): STATUSES_AND_AUDIENCES,
    ("questions", "delete"): DELETED_QUESTIONS,
    ("placements", "insert"): PLACEMENTS.format(verb="''", rows="new_rows"),
    ("placements", "delete"): PLACEMENTS.format(verb="'lift '", rows="old_rows"),
    ("placements", "update"): UPDATED.format(
        removed=PLACEMENTS.format(verb="'lift '", rows=REMOVED),
        added=PLACEMENTS.format(verb="''", rows=ADDED),
        parent="question",
    ),
    ("doctor_groups", "insert"): JOINED.format(rows="new_rows"),
    ("doctor_groups", "delete"): LEFT.format(rows="old_rows"),
    ("doctor_groups", "update"): UPDATED.format(
        removed=LEFT.format(rows=REMOVED), added=JOINED.format(rows=ADDED), parent="doctor"
    ),
}
TRANSITION_TABLES = {
    "insert": "NEW TABLE AS new_rows",
    "update": "OLD TABLE AS old_rows NEW TABLE AS new_rows",
    "delete": "OLD TABLE AS old_rows",
}
TRUNCATES = """
    CREATE TRIGGER log_edits_of_truncates BEFORE TRUNCATE ON mednet.{table}
    FOR EACH STATEMENT EXECUTE FUNCTION mednet.audit_truncate();
    ALTER TABLE mednet.{table} ENABLE ALWAYS TRIGGER log_edits_of_truncates"""


def upgrade() -> None:
    run = op.get_bind().exec_driver_sql
    run(Path(__file__).with_suffix(".sql").read_text())
    template = Path(__file__).with_name("0016_audit_statement.sql").read_text()
    for (table, event), changes in CHANGES.items():
        transition_tables = TRANSITION_TABLES[event]
        run(template.format(table=table, event=event, changes=changes, transition_tables=transition_tables))
    for table in ("questions", "placements", "doctor_groups", "api_keys"):
        run(TRUNCATES.format(table=table))
