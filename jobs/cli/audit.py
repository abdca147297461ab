"""The command that prints the audit log."""

from datetime import UTC, datetime
from operator import attrgetter
from typing import Annotated

import typer

from .output import Format, open_site, print_rows, read_moment

app = typer.Typer()
COLUMNS = (
    *("id", "made_at", "editor", "source", "action"),
    *("question_id", "doctor_id", "details", "state", "failure"),
)


@app.command(rich_help_panel="Operations")
def audit(
    since: Annotated[
        float | None,
        typer.Option(parser=read_moment, metavar="TIME", help="Only from this time on (UTC)."),
    ] = None,
    question: Annotated[str | None, typer.Option(help="Only changes to this question.")] = None,
    doctor: Annotated[str | None, typer.Option(help="Only changes that concern this doctor.")] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, max=10**9, show_default="all", help="Only so many.")
    ] = None,
    format: Format = Format.table,
) -> None:
    """List who changed what, the newest first."""
    from ...store.edits import EditFilter, list_edits

    start = None if since is None else datetime.fromtimestamp(since, UTC)
    with open_site() as site, site.engine.connect() as connection:
        edits = list_edits(connection, EditFilter(question_id=question, doctor_id=doctor, since=start), limit)
    print_rows(COLUMNS, map(attrgetter(*COLUMNS), edits), format)
