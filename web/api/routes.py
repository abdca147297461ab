"""The routes under /v1. Each parses, calls `serving`, and returns."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Query, Request

from ...gnn.data.relations import Task
from ...serving.online import writes
from ...serving.online.errors import Refused
from ...serving.online.pages import Cursor, Wanted
from ...serving.online.service import Service
from ...serving.online.stored import open_requests
from . import shapes
from .shapes import MOST_EVENTS, MOST_ITEMS, MOST_TOPICS, Id, Items, Label, PathId

REFUSALS = {
    400: "The body cannot be read",
    401: "No valid key",
    403: "The key's role is not `app`",
    404: "No such doctor or question",
    413: "The body is too large",
    422: "A field is not valid",
    429: "The key is over its rate",
    503: "Overloaded, or a database is away; safe to repeat after `Retry-After`",
}
router = APIRouter(
    prefix="/v1",
    responses={code: {"model": shapes.Problem, "description": why} for code, why in REFUSALS.items()},
)


async def _service(request: Request) -> Service:
    return request.app.state.service


Serving = Annotated[Service, Depends(_service)]
Limit = Annotated[int, Query(ge=1, le=MOST_ITEMS)]
Fresh = Annotated[bool, Query(description="Answer only after taking in all that was committed before")]


@router.get("/doctors/{id}/feed", tags=["Doctors"], response_model=shapes.Feed)
async def feed(
    request: Request,
    service: Serving,
    id: PathId,
    task: Task = "view",
    limit: Limit = 20,
    cursor: Annotated[str, Query(description="`next_cursor` of the page before")] = "",
    topic: Annotated[
        list[Id], Query(max_length=MOST_TOPICS, description="Only questions on any of these")
    ] = [],  # noqa: B006
    surface: Annotated[Label, Query(description="Where the app shows it, for reports")] = "feed",
    record: Annotated[bool, Query(description="Log the page as impressions")] = True,
    fresh: Fresh = False,
) -> Any:
    """The questions that a doctor is likeliest to read or to answer now, ranked at the request."""
    wanted = Wanted(id, task, limit, Cursor.read(cursor), topic)
    request_id, ranked, first, next_cursor = await service.feed(wanted, fresh, surface if record else None)
    request.app.state.metrics.feeds.labels(ranked.source).inc()
    items = [{**item._asdict(), "rank": rank} for rank, item in enumerate(ranked.items, first)]
    return {**ranked._asdict(), "request_id": request_id, "items": items, "next_cursor": next_cursor}


@router.get("/doctors/{id}/requests", tags=["Doctors"], response_model=Items[shapes.OpenRequest])
async def requests(service: Serving, id: PathId) -> Any:
    """The questions that a doctor has been asked to answer, the first to expire first."""
    return {"items": await service.transact(open_requests, id)}


@router.get("/doctors/{id}/topics", tags=["Doctors"], response_model=Items[shapes.Topic])
async def topics(service: Serving, id: PathId) -> Any:
    """What a doctor follows and mutes."""
    return {"items": await service.transact(writes.stances, id)}


@router.put("/doctors/{id}/topics/{topic}", tags=["Doctors"])
async def follow_or_mute(
    service: Serving, id: PathId, topic: PathId, body: shapes.Stance | None = None
) -> shapes.Topic:
    """It holds from the next request."""
    stance = (body or shapes.Stance()).stance
    await service.transact(writes.put_stance, id, topic, stance)
    return shapes.Topic(topic=topic, stance=stance)


@router.delete("/doctors/{id}/topics/{topic}", tags=["Doctors"], status_code=204)
async def forget_topic(service: Serving, id: PathId, topic: PathId) -> None:
    await service.transact(writes.forget_stance, id, topic)


@router.put("/doctors/{id}", tags=["Doctors"])
async def put_doctor(service: Serving, id: PathId, body: shapes.Doctor) -> shapes.Stored:
    await service.transact(writes.put_doctor, id, _columns(id, body))
    return shapes.Stored(id=id)


@router.get("/questions/{id}/related", tags=["Questions"], response_model=Items[shapes.Alike])
async def related(
    service: Serving,
    id: PathId,
    limit: Limit = 10,
    doctor: Annotated[
        Id | None, Query(description="Leave out what this doctor has read, or may not see")
    ] = None,
    fresh: Fresh = False,
) -> Any:
    """The questions that are most like one, by words, topics, papers and readers."""
    return _alike(await service.related(id, doctor, limit, fresh))


@router.get("/questions/{id}/experts", tags=["Questions"], response_model=Items[shapes.Expert])
async def experts(service: Serving, id: PathId, limit: Limit = 10, fresh: Fresh = False) -> Any:
    """The likeliest answerers, whatever their load."""
    found = await service.experts(id, limit, fresh)
    return {"items": [{**expert, "rank": rank} for rank, expert in enumerate(found, 1)]}


@router.put("/questions/{id}", tags=["Questions"])
async def put_question(service: Serving, id: PathId, body: shapes.Question) -> shapes.Stored:
    columns = _columns(id, body)
    topics = columns.pop("topics", None)
    if not body.created_at:
        columns.pop("created_at", None)
    await service.transact(writes.put_question, id, columns, topics)
    return shapes.Stored(id=id)


@router.post("/similar", tags=["Questions"], response_model=Items[shapes.Alike])
async def similar(service: Serving, body: shapes.Typed) -> Any:
    """Has this been asked already? The text is taken as words, never as a query."""
    return _alike(await service.similar(body.text, body.limit))


@router.post("/events", tags=["Events"])
async def events(
    service: Serving, body: Annotated[list[shapes.Event], Body(max_length=MOST_EVENTS)]
) -> shapes.Written:
    """Written whole or not at all, and in Postgres before the reply. A repeat is harmless."""
    return shapes.Written(
        written=await service.transact(writes.record_events, [event.model_dump() for event in body])
    )


def _columns(id: str, body: shapes.Doctor | shapes.Question) -> dict[str, Any]:
    if body.id not in (None, id):
        raise Refused("id", "differs from the id in the path")
    return body.model_dump(exclude_unset=True, exclude={"id"})


def _alike(rows: list[Any]) -> dict[str, Any]:
    items = enumerate(rows, 1)
    return {
        "items": [
            {"id": id, "title": title or None, "score": score, "rank": rank}
            for rank, (id, _, score, title) in items
        ]
    }
