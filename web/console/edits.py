"""Making a change or starting a job, and the pages that show its progress and the record of all."""

from collections.abc import Callable
from typing import Annotated

from fastapi import Query, Request, Response
from sqlalchemy import Connection

from ...serving.editing.changes import find_changes, jobs_under_way, read_change
from ...serving.errors import NotFound, Refused
from ...store.catalogue import Job
from ...store.edits import Edit
from ...store.monitoring.look import IS_EMPTY
from ...store.runs import run_of_edit
from ..api.fields import Id
from .backend import Backend, Console
from .guard import console_router
from .notices import Notice
from .presses import go_back, refuse
from .rendering import page, redirect

router = console_router()
Number = Annotated[int, Query(ge=0, lt=2**31)]
PageNumber = Annotated[int, Query(ge=1, le=10**6)]
MainPageNumber = Annotated[int, Query(ge=1, le=10**6, alias="page")]


async def make_change(
    request: Request, work: Callable[[Connection], str], action: str, **about: str | None
) -> Response:
    """`work` says what it did. One that Postgres is slow to make leads to its progress."""
    console = request.app.state.console
    id, said = await console.change(Edit(request.state.viewer.name, action, **about), work)
    if said:
        return await go_back(request, Notice(text=f"Done. {said}", tone="good"))
    edit = await console.read(read_change, id)
    return await refuse(request, edit.failure) if edit.failure else redirect("/edit", id=id)


async def start_job(
    request: Request, command: list[str], action: str, details: str | None = None
) -> Response:
    edit = Edit(request.state.viewer.name, action, details=details)
    return redirect("/edit", id=await request.app.state.console.start_job(edit, command))


async def require_ready(console: Backend, *jobs: Job) -> None:
    """The site has data, and none of these jobs is under way."""
    if await console.read(lambda connection: connection.exec_driver_sql(IS_EMPTY).scalar()):
        raise Refused(None, "the site has no doctors or no questions; load them with `mednet import PATH`")
    for job in await console.read(jobs_under_way, *jobs):
        raise Refused(None, f"a job is under way ({job.action}); try again when it has ended")


@router.get("/edit")
async def progress(request: Request, console: Console, id: Number) -> Response:
    if not (edit := await console.read(read_change, id)):
        raise NotFound("id", "there is no such change")
    return page(request, "edit", edit=edit, run=await console.read(run_of_edit, id))


@router.get("/edits")
async def record(
    request: Request, console: Console, question: Id | None = None, number: MainPageNumber = 1
) -> Response:
    return page(request, "edits", edits=await console.read(find_changes, question, number), question=question)
