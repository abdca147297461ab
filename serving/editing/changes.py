"""The audit log in pages, and the jobs that are under way."""

from typing import Any, NamedTuple

from sqlalchemy import Connection, text

from ...store.catalogue import Job
from ...store.edits import EditFilter, list_edits
from ...store.runs import recent_runs
from .paging import ONE_PAGE, PAGE_SIZE, TOTAL, ListPage, read_page

RECENT_RUNS = 10
IDS = text(f"""
    SELECT id, {TOTAL} FROM mednet.edits WHERE CAST(:question AS text) IS NULL OR question_id = :question
    ORDER BY id DESC {ONE_PAGE}""")


class UnderWay(NamedTuple):
    """`edit` is its row in the log, if it was started in the console."""

    action: str
    edit: int | None


def find_changes(
    connection: Connection, question_id: str | None, number: int, size: int = PAGE_SIZE
) -> ListPage:
    """Of one question, or of all; the newest first."""
    page = read_page(connection, IDS, number, size, question=question_id)
    if not page.rows:
        return page
    wanted = EditFilter(question_id=question_id, before_id=page.rows[0].id + 1)
    return page._replace(rows=list_edits(connection, wanted, size))


def read_change(connection: Connection, id: int) -> Any:
    return next(iter(list_edits(connection, EditFilter(id=id), 1)), None)


def jobs_under_way(connection: Connection, *jobs: Job) -> list[UnderWay]:
    """One that the console starts counts from the press, which is seconds before its run is recorded."""
    names = {job.name for job in jobs}
    edits = list_edits(connection, EditFilter(is_running=True), None)
    runs = [run for run in recent_runs(connection, RECENT_RUNS) if run.outcome == "running"]
    return [
        *(UnderWay(edit.action, edit.id) for edit in edits if edit.action.split()[0] in names),
        *(UnderWay(run.job, None) for run in runs if run.job in names and "edit" not in run.details),
    ]
