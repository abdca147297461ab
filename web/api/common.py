"""What all routes under /v1 share: their refusals, the service, and ids as they are stored."""

from difflib import get_close_matches
from functools import cache
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, Query, Request

from ...serving.errors import Refused
from ...serving.online.service import Service
from ...serving.online.spelling import one_as_stored
from .fields import PathId, Time
from .shapes import MOST_ITEMS, Problem

REFUSALS = {
    400: "The body cannot be read",
    401: "No valid key",
    403: "The key's role may not do this",
    404: "No such doctor or question",
    408: "The body did not arrive in time",
    413: "The body is too large",
    422: "A field is not valid",
    429: "The key is over its rate; safe to repeat after `Retry-After`",
    503: "Overloaded, or a database is away; safe to repeat after `Retry-After`",
}
PAGING = ("offset", "page", "start", "skip", "after")  # as other APIs call it


async def _service(request: Request) -> Service:
    return request.app.state.service


Serving = Annotated[Service, Depends(_service)]


async def _doctor_id(service: Serving, id: PathId) -> str:
    return await one_as_stored(service, "doctor", id)


async def _question_id(service: Serving, id: PathId) -> str:
    return await one_as_stored(service, "question", id)


async def _answer_id(service: Serving, id: PathId) -> str:
    return await one_as_stored(service, "answer", id)


async def _refuse_unknown_parameters(request: Request) -> None:
    """One that was ignored, such as `offset`, would give a wrong page without a word."""
    known = _parameters(request.app)[request.scope["route"].name]
    if unknown := next((name for name in request.query_params if name not in known), None):
        meant = get_close_matches("cursor" if unknown in PAGING else unknown, known, n=1)
        advice = f"use `{meant[0]}`" if meant else f"it takes {', '.join(known) or 'none'}"
        raise Refused(unknown[:100], f"is not a parameter of this route; {advice}")


@cache
def _parameters(app: FastAPI) -> dict[str, list[str]]:
    """Of each route's query, as its description gives them."""
    operations = (each for methods in app.openapi()["paths"].values() for each in methods.values())
    return {
        each["operationId"]: [given["name"] for given in each.get("parameters", ()) if given["in"] == "query"]
        for each in operations
    }


def api_router() -> APIRouter:
    return APIRouter(
        prefix="/v1",
        responses={code: {"model": Problem, "description": why} for code, why in REFUSALS.items()},
        dependencies=[Depends(_refuse_unknown_parameters)],
    )


DoctorId = Annotated[str, Depends(_doctor_id)]
QuestionId = Annotated[str, Depends(_question_id)]
AnswerId = Annotated[str, Depends(_answer_id)]
Limit = Annotated[int, Query(ge=1, le=MOST_ITEMS)]
Since = Annotated[Time, Query(description="Only questions that were asked or last answered after this time")]
