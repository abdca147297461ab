"""Pinning and blocking a question, and lifting either."""

from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated, Literal

from fastapi import Form, Request, Response
from pydantic import Field
from sqlalchemy import Connection

from ...etl.far_times import EARLIEST, LATEST
from ...etl.values import read_label
from ...serving.editing import placements
from ...serving.errors import Needless, Refused
from ..api.fields import Id, Line
from .backend import Console
from .edits import make_change
from .guard import console_router
from .presses import require_consent
from .rendering import listed

router = console_router()
RESTORED = (
    "Lifting it here restores those that people made, unless they have expired. "
    "If it ends by itself, only the model's come back."
)
Day = Annotated[Annotated[date, Field(gt=EARLIEST.date(), lt=LATEST.date())] | None, Form()]
Clock = Annotated[time | None, Form()]


@router.post("/question/place")
async def place(
    request: Request,
    console: Console,
    id: Id,
    action: Annotated[Literal["pin", "block"], Form()],
    specialty: Annotated[Line, Form()] = "",
    from_day: Day = None,
    from_time: Clock = None,
    until_day: Day = None,
    until_time: Clock = None,
) -> Response:
    starts_at, ends_at = _moment("from_day", from_day, from_time), _moment("until_day", until_day, until_time)
    if ends_at and until_time is None:  # "until Friday" includes Friday
        ends_at += timedelta(days=1)
    placement = placements.Placement(id, action, read_label(specialty), starts_at, ends_at)
    limits = await console.read(placements.check_placement, placement)
    if action == "block" and (asked := await console.read(placements.requests_ended_by, placement)):
        consequence = f"A block {placement.reach} ends the open requests to {listed(asked)}. {RESTORED}"
        await require_consent(request, "Block it", consequence)

    def work(connection: Connection) -> str:
        placements.place(connection, placement)
        return " ".join([f"It is {'pinned' if action == 'pin' else 'blocked'} {placement.reach}.", *limits])

    return await make_change(request, work, action, question_id=id, details=placement.reach)


@router.post("/question/lift")
async def lift(request: Request, console: Console, id: Id, digest: Line) -> Response:
    placed = await console.read(placements.list_placements, id)
    if not (placement := next((each.placement for each in placed if each.row.digest == digest), None)):
        raise Needless("that pin or block has been lifted or changed")

    def work(connection: Connection) -> str:
        asked = placements.lift(connection, placement, digest)
        again = f" Asked again: {listed(asked)}." if asked else ""
        return f"The {placement.action} {placement.reach} is lifted.{again}"

    return await make_change(
        request, work, f"lift {placement.action}", question_id=id, details=placement.reach
    )


def _moment(field: str, day: date | None, clock: time | None) -> datetime | None:
    if clock and not day:
        raise Refused(field, "a time needs its day")
    return day and datetime.combine(day, clock or time(), UTC)
