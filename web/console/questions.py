"""The questions that wait, a question's page, and asking its experts."""

import asyncio
from typing import Any

from fastapi import Request, Response
from sqlalchemy import Connection

from ...analysis.answering import answering_summary
from ...serving import overrides
from ...serving.editing import doctors, placements, questions
from ...serving.editing.changes import find_changes
from ...serving.editing.requests import loads_of
from ...serving.errors import Needless, Refused
from ...serving.online.pages import DEEPEST
from ..api.fields import Id, Line
from .backend import Backend, Console
from .edits import MainPageNumber, PageNumber, make_change
from .guard import console_router, open_to
from .rendering import page

router = console_router()
EXPERTS, RELATED, CHANGES = 8, 5, 5
MOST_EXPERTS = 3 * EXPERTS  # beyond those who were asked; the ranking may have moved since the page was shown


@router.get("/questions")
@open_to("analysts")
async def waiting(
    request: Request, console: Console, q: Line = "", number: MainPageNumber = 1, placed: PageNumber = 1
) -> Response:
    if not request.state.viewer.is_editor:
        return page(request, "waiting", answered=await console.counted("answering", answering_summary))
    words = q.strip()
    ids = await console.service.search_all(words) if words else []
    found, current = await asyncio.gather(
        console.read(questions.find_questions, words, ids, number),
        console.read(placements.current_placements, placed),
    )
    return page(request, "questions", found=found, placed=current, words=words, deepest=DEEPEST)


@router.get("/question")
async def question(
    request: Request, console: Console, id: Id, who: Line = "", named: PageNumber = 1, answers: PageNumber = 1
) -> Response:
    found, routes = await asyncio.gather(
        console.read(questions.read_question, id), console.read(overrides.routes_of, id)
    )
    wants_experts = found.is_open and not found.is_answered
    related, (experts, specialists) = await asyncio.gather(
        console.ranked(console.service.related(id, None, RELATED, fresh=False)),
        _suggested(console, id, routes, EXPERTS) if wants_experts else asyncio.sleep(0, ([], [])),
    )
    who = who.strip() if wants_experts and not found.is_anonymous else ""
    others = await console.read(doctors.find_doctors, who, named, EXPERTS) if who else None
    listed = [each.id for each in (*(experts or ()), *(specialists or ()), *(others.rows if others else ()))]
    loads, answered, placed, specialties, edits = await asyncio.gather(
        console.read(loads_of, console.site.settings, [*listed, *(route["doctor_id"] for route in routes)]),
        console.read(questions.answers_to, id, answers),
        console.read(placements.list_placements, id),
        console.read(placements.specialties),
        console.read(find_changes, id, 1, CHANGES),
    )
    return page(
        request,
        "question",
        question=found,
        answers=answered,
        routes=routes,
        wants_experts=wants_experts,
        experts=experts,
        specialists=specialists,
        who=who,
        others=others,
        askable=await console.read(doctors.may_be_asked, id, listed) if others else set[str](),
        loads=loads,
        related=related,
        placed=placed,
        specialties=specialties,
        edits=edits,
    )


@router.post("/question/ask")
async def ask(request: Request, console: Console, id: Id, doctor: Id) -> Response:
    if (await console.read(questions.read_question, id)).is_anonymous:  # a refusal would give the author away
        await _require_on_page(console, id, doctor)

    def work(connection: Connection) -> str:
        route = overrides.ask(connection, id, doctor, console.site.settings.route_days, None)
        return f"{route['name'] or doctor} is asked, until {route['expires_at']:%Y-%m-%d}."

    return await make_change(request, work, "ask", question_id=id, doctor_id=doctor)


@router.post("/question/withdraw")
async def withdraw(request: Request, console: Console, id: Id, doctor: Id) -> Response:
    routes = await console.read(overrides.routes_of, id)
    route = next((each for each in routes if each["doctor_id"] == doctor), None)
    if route and route["outcome"]:
        raise Needless(f"that request has ended as “{route['outcome'].replace('_', ' ')}”")

    def work(connection: Connection) -> str:
        if not (route and overrides.withdraw(connection, id, doctor)):
            raise Refused(None, "that doctor has no open request for it")
        return f"The request to {route['name'] or doctor} is withdrawn. The model will not ask them again."

    return await make_change(request, work, "withdraw", question_id=id, doctor_id=doctor)


async def _suggested(console: Backend, id: str, routes: list[dict[str, Any]], k: int) -> list[Any]:
    """By each ranking, or None while it is not ready. Like the model, it passes over those who were asked."""
    asked = {route["doctor_id"] for route in routes if route["outcome"] != "closed"}
    rankings = await asyncio.gather(
        console.ranked(console.service.experts(id, k + len(asked), fresh=False)),
        console.ranked(console.service.specialists(id, k + len(asked))),
    )
    return [ranking and [each for each in ranking if each.id not in asked][:k] for ranking in rankings]


async def _require_on_page(console: Backend, id: str, doctor: str) -> None:
    routes = await console.read(overrides.routes_of, id)
    suggested = [
        each.id for found in await _suggested(console, id, routes, MOST_EXPERTS) for each in found or ()
    ]
    if doctor not in (*suggested, *(route["doctor_id"] for route in routes)):
        raise Refused(None, "for an anonymous question, ask one of the experts on its page")
