"""Making a change, and the pages that show its progress and the record of all."""

from collections.abc import Callable
from datetime import timedelta
from typing import Annotated, Any

from fastapi import Query, Request, Response

from ...serving.errors import NotFound
from ...store.edits import Edit, EditFilter, list_edits
from ...store.runs import recent_runs
from ...store.site import Site
from .backend import Backend, Console
from .guard import console_router
from .rendering import page, redirect

router = console_router()
Number = Annotated[int, Query(ge=0, lt=2**31)]


async def make_edit(
    request: Request, work: Callable[[Site], None], action: str, **about: str | None
) -> Response:
    """A quick one leads back to its question, and any other to its progress."""
    edit = Edit(request.state.viewer.name, action, **about)
    id, has_ended = await request.app.state.console.edit(edit, work)
    return (
        redirect("/question", id=edit.question_id, edit=id)
        if has_ended and edit.question_id
        else redirect("/edit", id=id)
    )


async def find_edit(console: Backend, id: int) -> Any:
    return next(iter(await console.read(list_edits, EditFilter(id=id), 1)), None)


@router.get("/edit")
async def progress(request: Request, console: Console, id: Number) -> Response:
    if not (edit := await find_edit(console, id)):
        raise NotFound("id", "there is no such change")
    job = edit.action.split()[0]  # the action of a job is its command
    until = edit.finished_at or edit.made_at + timedelta(days=1)
    runs = await console.read(recent_runs, 10)
    runs = [run for run in runs if run.job == job and edit.made_at <= run.started_at <= until]
    return page(request, "edit", edit=edit, run=runs[-1] if runs else None)


@router.get("/edits")
async def record(request: Request, console: Console) -> Response:
    return page(request, "edits", edits=await console.read(list_edits, EditFilter(), 200))
