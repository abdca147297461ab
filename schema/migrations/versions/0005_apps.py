"""What apps and editors need: stances, placements, impressions, routes and keys."""

from pathlib import Path

from alembic import op

revision = "0005"
down_revision = "0004"

VACATED = "CASE WHEN outcome IN ('expired', 'dismissed', 'withdrawn', 'closed') THEN question_id END"
LOGGED = {
    "doctor_topics": {"doctor": "doctor_id", "topic": "topic"},
    "placements": {"question": "question_id"},
    "routes": {"route": "question_id", "vacancy": VACATED},
}


def upgrade() -> None:
    run = op.get_bind().exec_driver_sql
    run(Path(__file__).with_suffix(".sql").read_text())
    for table, subjects in LOGGED.items():
        keys = ", ".join(f"('{subject}', {key}, NULL)" for subject, key in subjects.items())
        in_bulk = ", ".join(f"('{subject}')" for subject in subjects if subject != "vacancy")
        template = Path(__file__).with_name("0001_change_log.sql").read_text()
        run(template.format(table=table, keys=keys, subjects=in_bulk))
        for event in ("inserts", "updates", "deletes", "truncates"):
            run(f"ALTER TABLE mednet.{table} ENABLE ALWAYS TRIGGER log_{event}")
