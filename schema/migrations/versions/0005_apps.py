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
CHILDREN = {
    "doctor": ("doctor_topics", "impressions", "attributions", "routes"),
    "question": ("placements", "impressions", "attributions", "routes"),
}
REQUIRE = """
    CREATE TRIGGER require_{parent} AFTER INSERT ON mednet.{child} REFERENCING NEW TABLE AS changed
    FOR EACH STATEMENT EXECUTE FUNCTION mednet.require_parent('{parent}');
    CREATE TRIGGER require_other_{parent} AFTER UPDATE OF {parent}_id ON mednet.{child} FOR EACH ROW
    WHEN (OLD.{parent}_id <> NEW.{parent}_id) EXECUTE FUNCTION mednet.require_parent('{parent}')"""
FOLLOW = """
    CREATE TRIGGER follow_deletes AFTER DELETE ON mednet.{parent}s REFERENCING OLD TABLE AS changed
    FOR EACH STATEMENT EXECUTE FUNCTION mednet.follow_parent{names};
    CREATE TRIGGER follow_ids AFTER UPDATE OF id ON mednet.{parent}s FOR EACH ROW
    WHEN (OLD.id <> NEW.id) EXECUTE FUNCTION mednet.follow_parent{names};
    ALTER TABLE mednet.{parent}s ENABLE ALWAYS TRIGGER follow_deletes, ENABLE ALWAYS TRIGGER follow_ids"""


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
    for parent, children in CHILDREN.items():
        run(FOLLOW.format(parent=parent, names=(parent, *children)))
        for child in children:
            run(REQUIRE.format(parent=parent, child=child))
