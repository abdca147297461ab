"""The questions that wait, and what an editor can do about one."""

import asyncio
from functools import partial
from typing import Annotated, Literal

from fastapi import Form, Query, Request, Response
from starlette.exceptions import HTTPException

from ...analysis.answering import answering_summary
from ...etl.values import read_label
from ...serving.editing import placements, questions
from ...serving.errors import NotFound
from ...serving.online.pages import DEEPEST
from ...serving.overrides import add_route, routes_of, withdraw_route
from ...store.edits import EditFilter, list_edits
from ..api.fields import Id, Line, Time
from .backend import Console
from .edits import Number, find_edit, make_edit
from .guard import console_router, open_to
from .rendering import page

router = console_router()
EXPERTS, RELATED = 8, 5
MOST_EXPERTS = 3 * EXPERTS  # the ranking may have moved since the page was shown


@router.get("/questions")
@open_to("analysts")
async def waiting(
    request: Request,
    console: Console,
    q: Line = "",
    number: Annotated[int, Query(alias="page", ge=1, le=10**6)] = 1,
) -> Response:
    if not request.state.viewer.is_editor:
        return page(request, "waiting", answered=await console.counted("answering", answering_summary))
    words = q.strip()
    ids = await console.service.search_all(words) if words else []
    found, placed = await asyncio.gather(
        console.read(questions.find_questions, words, ids, number), console.read(placements.list_placements)
    )
    return page(
        request,
        "questions",
        found=found,
        placed=placed,
        words=words,
        number=number,
        size=questions.PAGE,
        deepest=DEEPEST,
    )


@router.get("/question")
async def question(request: Request, console: Console, id: Id, edit: Number = 0) -> Response:
    found, service = await console.read(questions.read_question, id), console.service
    wants_experts = found.is_open and not found.is_answered
    nobody = partial(asyncio.sleep, 0, [])
    related, experts, specialists = await asyncio.gather(
        console.ranked(service.related(id, None, RELATED, fresh=False)),
        console.ranked(service.experts(id, EXPERTS, fresh=False) if wants_experts else nobody()),
        console.ranked(service.specialists(id, EXPERTS) if wants_experts else nobody()),
    )
    ranked = [each.id for each in (*(experts or ()), *(specialists or ()))]
    routes, loads, placed, specialties, edits = await asyncio.gather(
        console.read(routes_of, id),
        console.read(questions.loads_of, ranked),
        console.read(placements.list_placements, id),
        console.read(placements.specialties),
        console.read(list_edits, EditFilter(question_id=id), 20),
    )
    return page(
        request,
        "question",
        question=found,
        wants_experts=wants_experts,
        experts=experts,
        specialists=specialists,
        loads=loads,
        cap=console.site.settings.open_requests_cap,
        routes=routes,
        related=related,
        placed=placed,
        specialties=specialties,
        edits=edits,
        edit=await find_edit(console, edit),
    )


@router.post("/question/ask")
async def ask(
    request: Request, console: Console, id: Id, doctor: Id | None = None, typed: Annotated[Line, Form()] = ""
) -> Response:
    doctor_id = doctor or typed.strip()
    if (await console.read(questions.read_question, id)).is_anonymous:  # a refusal would give the author away
        experts = await console.service.experts(id, MOST_EXPERTS, fresh=False)
        specialists = await console.ranked(console.service.specialists(id, MOST_EXPERTS)) or ()
        if doctor_id not in (each.id for each in (*experts, *specialists)):
            raise HTTPException(422, "For an anonymous question, ask one of the experts on its page.")
    work = console.then_sync(add_route, id, doctor_id)
    return await make_edit(request, work, "ask", question_id=id, doctor_id=doctor_id)


@router.post("/question/withdraw")
async def withdraw(request: Request, console: Console, id: Id, doctor: Id) -> Response:
    work = console.then_sync(withdraw_route, id, doctor)
    return await make_edit(request, work, "withdraw", question_id=id, doctor_id=doctor)


@router.post("/question/place")
async def place(
    request: Request,
    console: Console,
    id: Id,
    action: Annotated[Literal["pin", "block"], Form()],
    specialty: Annotated[Line, Form()] = "",
    starts_at: Annotated[Time, Form()] = None,
    ends_at: Annotated[Time, Form()] = None,
) -> Response:
    await console.read(questions.read_question, id)
    placement = placements.Placement(id, action, read_label(specialty), starts_at, ends_at)
    work = console.then_sync(placements.place, placement)
    return await make_edit(request, work, action, question_id=id, details=placement.reach)


@router.post("/question/lift")
async def lift(request: Request, console: Console, id: Id, digest: Line) -> Response:
    placed = await console.read(placements.list_placements, id)
    if not (placement := next((each for each, row in placed if row.digest == digest), None)):
        raise NotFound("digest", "that pin or block has been lifted already")
    work = console.then_sync(placements.lift, id, digest)
    return await make_edit(request, work, f"lift {placement.action}", question_id=id, details=placement.reach)
