"""The routes for feeds, search and the site's own rows. Each parses, calls `serving`, and returns."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from fastapi import Body, Query, Request
from pydantic import ValidationError, ValidatorFunctionWrapHandler, WrapValidator
from sqlalchemy import Table

from ...etl.values import read_topic
from ...gnn.data.relations import Task
from ...schema.tables import answers, doctors, publications, questions
from ...serving.errors import Refused
from ...serving.knowledge.results import Specialist
from ...serving.online import publications as papers
from ...serving.online import writes
from ...serving.online.pages import Cursor, FeedQuery, RankedExpert, SimilarQuestion
from ...serving.online.spelling import as_stored, both_spellings, one_as_stored
from ...text.search.engine import Hit
from ...text.search.words import Filter
from . import fields, shapes
from .common import AnswerId, DoctorId, Limit, QuestionId, Serving, Since, api_router
from .fields import Id, PathTopic
from .middleware import fault, problem
from .shapes import MOST_EVENTS, MOST_PAPERS, MOST_TOPICS, Items


def _keeping_error(given: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    """So that one bad event neither hides the other bad ones nor costs the good ones."""
    try:
        return validate(given)
    except ValidationError as error:
        return error


router = api_router()
Events = Annotated[list[Annotated[shapes.Event, WrapValidator(_keeping_error)]], Body(max_length=MOST_EVENTS)]
Papers = Annotated[list[shapes.Publication], Body(max_length=MOST_PAPERS)]
PageCursor = Annotated[str, Query(description="`next_cursor` of the page before")]
Topics = Annotated[
    list[fields.Topic], Query(max_length=MOST_TOPICS, description="Only questions on any of these")
]
Answered = Annotated[bool | None, Query(description="Only questions with an answer, or without")]
Fresh = Annotated[bool, Query(description="Answer only after taking in all that was committed before")]


@router.get("/doctors/{id}/feed", tags=["Doctors"], response_model=shapes.Feed)
async def feed(
    request: Request,
    service: Serving,
    id: DoctorId,
    task: Task = "view",
    limit: Limit = 20,
    cursor: PageCursor = "",
    topic: Topics = [],  # noqa: B006
    answered: Answered = None,
    since: Since = None,
    surface: Annotated[fields.Tag, Query(description="Where the app shows it, for reports")] = "feed",
    record: Annotated[bool, Query(description="Log the page as impressions")] = True,
    fresh: Fresh = False,
) -> Any:
    """The questions that a doctor is likeliest to read or to answer now, ranked at the request."""
    query = FeedQuery(id, task, limit, Cursor.read(cursor), both_spellings(topic), answered, since)
    shown_on = (surface or "feed") if record and request.method == "GET" else None  # HEAD shows nothing
    request_id, ranked, first, next_cursor = await service.feed(query, fresh, shown_on)
    request.app.state.metrics.feeds.labels(ranked.source).inc()
    items = [{**item._asdict(), "rank": rank} for rank, item in enumerate(ranked.items, first)]
    return {**ranked._asdict(), "request_id": request_id, "items": items, "next_cursor": next_cursor}


@router.get("/doctors/{id}/topics", tags=["Doctors"], response_model=Items[shapes.Topic])
async def topics(service: Serving, id: DoctorId) -> Any:
    """What a doctor follows and mutes."""
    return {"items": await service.read(writes.stances, id)}


@router.put("/doctors/{id}/topics/{topic}", tags=["Doctors"])
async def follow_or_mute(
    service: Serving, id: DoctorId, topic: PathTopic, body: shapes.Stance | None = None
) -> shapes.Topic:
    """It holds from the next request."""
    stance, stored = (body or shapes.Stance()).stance, await one_as_stored(service, "topic", topic)
    await service.write(writes.put_stance, id, both_spellings([stored]), stance)
    return shapes.Topic(topic=stored, stance=stance)


@router.delete("/doctors/{id}/topics/{topic}", tags=["Doctors"], status_code=204)
async def forget_topic(service: Serving, id: DoctorId, topic: PathTopic) -> None:
    await service.write(writes.forget_stance, id, both_spellings([topic]))


@router.put("/doctors/{id}", tags=["Doctors"])
async def put_doctor(service: Serving, id: DoctorId, body: shapes.Doctor) -> shapes.Stored:
    await service.write(writes.put_doctor, id, _columns(doctors, id, body), body.groups)
    return shapes.Stored(id=id)


@router.put("/doctors/{id}/publications", tags=["Doctors"])
async def put_publications(service: Serving, id: DoctorId, body: Papers) -> shapes.Stored:
    """They replace the doctor's authorships. A paper that is left out stays, without this author."""
    rows = [{**_columns(publications, paper.id, paper), "id": paper.id} for paper in body]
    await service.write(papers.put_publications, id, rows)
    return shapes.Stored(id=id)


@router.get("/questions/{id}/related", tags=["Questions"], response_model=Items[shapes.Alike])
async def related(
    service: Serving,
    id: QuestionId,
    limit: Limit = 10,
    doctor: Annotated[
        Id | None, Query(description="Leave out what this doctor has read, or may not see")
    ] = None,
    fresh: Fresh = False,
) -> Any:
    """The questions that are most like one, by words, topics, papers and readers."""
    doctor_id = doctor and await one_as_stored(service, "doctor", doctor)
    return _ranked(await service.related(id, doctor_id, limit, fresh))


@router.get("/questions/{id}/experts", tags=["Questions"], response_model=Items[shapes.Expert])
async def experts(
    service: Serving,
    id: QuestionId,
    limit: Limit = 10,
    fresh: Fresh = False,
    by: Annotated[
        Literal["chance", "knowledge"], Query(description="Of answering, or of the subject")
    ] = "chance",
) -> Any:
    """The likeliest answerers, or those who know most about it, whatever their load."""
    if by == "knowledge":
        return _ranked(await service.specialists(id, limit))
    return _ranked(await service.experts(id, limit, fresh))


@router.put("/questions/{id}", tags=["Questions"])
async def put_question(service: Serving, id: QuestionId, body: shapes.Question) -> shapes.Stored:
    columns = _columns(questions, id, body)
    if body.author_id:
        columns["author_id"] = await one_as_stored(service, "doctor", body.author_id)
    topics = body.topics and [read_topic(topic) for topic in body.topics]
    await service.write(writes.put_question, id, columns, topics)
    return shapes.Stored(id=id)


@router.put("/answers/{id}", tags=["Questions"])
async def put_answer(service: Serving, id: AnswerId, body: shapes.Answer) -> shapes.Stored:
    """It counts as its doctor's `answer` event."""
    columns = _columns(answers, id, body)
    if body.question_id:
        columns["question_id"] = await one_as_stored(service, "question", body.question_id)
    if body.doctor_id:
        columns["doctor_id"] = await one_as_stored(service, "doctor", body.doctor_id)
    await service.write(writes.put_answer, id, columns)
    return shapes.Stored(id=id)


@router.delete("/answers/{id}", tags=["Questions"], status_code=204)
async def delete_answer(service: Serving, id: AnswerId) -> None:
    await service.write(writes.delete_answer, id)


@router.get("/search", tags=["Search"], response_model=shapes.SearchPage)
async def search(
    service: Serving,
    q: Annotated[fields.Sought, Query(description='Words, shorthand and "quoted phrases"')],
    limit: Limit = 10,
    cursor: PageCursor = "",
    topic: Topics = [],  # noqa: B006
    answered: Answered = None,
    doctor: Annotated[Id | None, Query(description="Leave out what this doctor may not see")] = None,
) -> Any:
    """Questions, by their titles, bodies and answers."""
    doctor_id, shown = doctor and await one_as_stored(service, "doctor", doctor), Cursor.read(cursor)
    wanted = Filter(topics=both_spellings(topic), answered=answered)
    hits, next_cursor = await service.search(q, wanted, doctor_id, limit, shown)
    return {**_ranked(hits, first=len(shown) + 1), "next_cursor": next_cursor}


@router.post("/similar", tags=["Questions"], response_model=shapes.SimilarHits)
async def similar(service: Serving, body: shapes.Typed) -> Any:
    """Has this been asked already? The text is taken as words, never as a query."""
    doctor_id = body.doctor and await one_as_stored(service, "doctor", body.doctor)
    return _ranked(await service.similar(body.text, doctor_id, body.limit))


@router.post("/experts", tags=["Search"], response_model=Items[shapes.Expert])
async def who_knows(service: Serving, body: shapes.ExpertQuery) -> Any:
    """Who knows about this? By their papers, answers, interests and specialty."""
    return _ranked(await service.specialists_in(body.text, body.limit))


@router.post("/events", tags=["Events"], response_model=shapes.Written, response_model_exclude_unset=True)
async def events(
    service: Serving,
    body: Events,
    partial: Annotated[bool, Query(description="Store the good events even if others are refused")] = False,
) -> Any:
    """In Postgres before the reply. A repeat is harmless."""
    good, bad = {}, {}
    for place, event in enumerate(body):
        if isinstance(event, ValidationError):
            bad[place] = refusal_of(event.errors()[0], within=("body", place))
        else:
            good[place] = event.model_dump()
    doctor_ids = await as_stored(service, "doctor", (event["doctor_id"] for event in good.values()))
    question_ids = await as_stored(service, "question", (event["question_id"] for event in good.values()))
    for event in good.values():
        event.update(doctor_id=doctor_ids[event["doctor_id"]], question_id=question_ids[event["question_id"]])
    written, refusals = await service.write(writes.record_events, good, bad, partial)
    refused = [fault(cause, field) for field, cause in (each.args for each in refusals)]
    if refusals and not partial:
        field, cause = refusals[0].args
        advice = "No event was written; `?partial=true` stores the good ones"
        return problem(422, f"{cause}. {advice}", field, refused=refused)
    return {"written": written, "refused": refused} if partial else {"written": written}


@router.delete("/events", tags=["Events"], status_code=204)
async def undo_event(service: Serving, doctor_id: Id, question_id: Id, kind: shapes.UndoneKind) -> None:
    """Undo a save or a dismissal, or forget a view. It holds from the next request."""
    doctor_id = await one_as_stored(service, "doctor", doctor_id)
    question_id = await one_as_stored(service, "question", question_id)
    await service.write(writes.forget_event, doctor_id, question_id, kind)


def refusal_of(error: Mapping[str, Any], within: tuple[str | int, ...] = ()) -> Refused:
    """From one of pydantic's errors. It never repeats the input."""
    place, *field = error["loc"][:1] if error["type"] == "json_invalid" else (*within, *error["loc"])
    return Refused(".".join(map(str, field)) or place, error["msg"].removeprefix("Value error, "))


def _columns(table: Table, id: str, body: shapes.Row) -> dict[str, Any]:
    """Those that are given. Where a column needs a value, giving none is as good as leaving it out."""
    if body.id and body.id.strip() != id.strip():
        raise Refused("id", "differs from the id in the path")
    given = body.model_dump(exclude_unset=True, exclude={"id", "topics", "groups"})
    return {name: value for name, value in given.items() if value is not None or table.c[name].nullable}


def _ranked(
    rows: Sequence[SimilarQuestion | RankedExpert | Specialist | Hit], first: int = 1
) -> dict[str, Any]:
    return {"items": [{**row._asdict(), "rank": rank} for rank, row in enumerate(rows, first)]}
