"""Answers with their text, the site's synonyms, and papers' abstracts."""

from pathlib import Path

from alembic import op

revision = "0010"
down_revision = "0009"

# The keys that a changed row logs, and the subjects that a change in bulk does.
LOGGED = {
    "answers": (
        "('answer', question_id, NULL), ('activity', doctor_id, question_id)",
        "('answer'), ('activity')",
    ),
    "synonyms": ("('synonym', term, NULL)", "('synonym')"),
}


def upgrade() -> None:
    run = op.get_bind().exec_driver_sql
    run(Path(__file__).with_suffix(".sql").read_text())
    template = Path(__file__).with_name("0001_change_log.sql").read_text()
    for table, (keys, in_bulk) in LOGGED.items():
        run(template.format(table=table, keys=keys, subjects=in_bulk))
        for event in ("inserts", "updates", "deletes", "truncates"):
            run(f"ALTER TABLE mednet.{table} ENABLE ALWAYS TRIGGER log_{event}")
