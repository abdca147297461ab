"""The tables, the triggers that log their changes, and those that keep erased doctors out."""

from pathlib import Path

from alembic import op

revision = "0001"
down_revision = None

# For each table, the subjects that a changed row affects, and the columns that say which one.
LOGGED = {
    "doctors": {"doctor": "id, NULL"},
    # Anonymity decides whether the graph shows what the author did on their own question.
    "questions": {"question": "id, NULL", "activity": "author_id, id"},
    "question_topics": {"question": "question_id, NULL", "topic": "topic, NULL"},
    "question_keywords": {"question": "question_id, NULL"},
    "publications": {"publication": "id, NULL"},
    "publication_authors": {"publication": "publication_id, NULL", "doctor": "doctor_id, NULL"},
    "citations": {"question": "question_id, NULL"},
    "activity": {"activity": "doctor_id, question_id"},
}


def upgrade() -> None:
    _run("tables")
    _run("erasure")
    for table, subjects in LOGGED.items():
        _run(
            "change_log",
            table=table,
            keys=", ".join(f"('{subject}', {columns})" for subject, columns in subjects.items()),
            subjects=", ".join(f"('{subject}')" for subject in subjects),
        )


def _run(script: str, **blanks: str) -> None:
    sql = Path(__file__).with_name(f"{revision}_{script}.sql").read_text()
    op.get_bind().exec_driver_sql(sql.format(**blanks) if blanks else sql)
