"""Notifications, digests that can be sent again, and experts who are away or refer a colleague."""

from pathlib import Path

from alembic import op

revision = "0013"
down_revision = "0012"

VACATED = "outcome NOT IN ('answered', 'answered_by_other')"
ROUTE_KEYS = f"('route', question_id, NULL), ('vacancy', CASE WHEN {VACATED} THEN question_id END, NULL)"


def upgrade() -> None:
    run = op.get_bind().exec_driver_sql
    run(Path(__file__).with_suffix(".sql").read_text())
    function, _, _ = Path(__file__).with_name("0001_change_log.sql").read_text().partition("CREATE TRIGGER")
    function = function.replace("CREATE FUNCTION", "CREATE OR REPLACE FUNCTION")
    run(function.format(table="routes", keys=ROUTE_KEYS, subjects="('route')"))
