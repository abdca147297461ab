"""Closed groups: a question's audience, and who belongs to which group."""

from pathlib import Path

from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    run = op.get_bind().exec_driver_sql
    run(Path(__file__).with_suffix(".sql").read_text())
    template = Path(__file__).with_name("0001_change_log.sql").read_text()
    run(template.format(table="doctor_groups", keys="('doctor', doctor_id, NULL)", subjects="('doctor')"))
    for event in ("inserts", "updates", "deletes", "truncates"):
        run(f"ALTER TABLE mednet.doctor_groups ENABLE ALWAYS TRIGGER log_{event}")
