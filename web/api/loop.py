"""The routes that carry a question to its answer: requests, notifications, updates and digests."""

from typing import Annotated, Any

from fastapi import APIRouter, Header, Query, Response

from ...serving import overrides
from ...serving.mail.digest_text import Digests
from ...serving.mail.digests import Send
from ...serving.mail.notifications import Notification, notifications_after
from ...serving.mail.updates import described, updates_of
from ...serving.online.spelling import as_stored, one_as_stored
from ...serving.online.stored import open_requests
from . import shapes
from .common import DoctorId, Limit, QuestionId, Serving, Since, api_router
from .fields import PathId
from .shapes import MOST_NOTIFICATIONS, Items

router = api_router()
webhooks = APIRouter(generate_unique_id_function=lambda route: route.name)  # only for the description
After = Annotated[
    str, Query(pattern=r"^[0-9]{0,18}$", description="A `next_cursor`. Without one, from the oldest kept")
]


@router.get("/doctors/{id}/requests", tags=["Doctors"], response_model=Items[shapes.OpenRequest])
async def requests(service: Serving, id: DoctorId) -> Any:
    """The questions that a doctor has been asked to answer, the first to expire first."""
    return {"items": await service.read(open_requests, id)}


@router.get("/questions/{id}/routes", tags=["Requests"], response_model=shapes.Routes)
async def routes(service: Serving, id: QuestionId) -> Any:
    """Who was asked, and how each request ended. The open ones come first."""
    return {"items": await service.read(overrides.routes_of, id)}


@router.post("/questions/{id}/routes", tags=["Requests"], response_model=shapes.Route)
async def ask_doctor(service: Serving, id: QuestionId, body: shapes.NewRoute) -> Any:
    """Ask a doctor, whatever their load. With `referred_by`, that doctor's own request ends as `referred`."""
    doctor_id = await one_as_stored(service, "doctor", body.doctor_id)
    referrer = body.referred_by and await one_as_stored(service, "doctor", body.referred_by)
    return await service.write(overrides.ask, id, doctor_id, service.site.settings.route_days, referrer)


@router.delete("/questions/{id}/routes/{doctor_id}", tags=["Requests"], status_code=204)
async def withdraw_request(service: Serving, id: QuestionId, doctor_id: PathId) -> None:
    """The model asks someone else, and never this doctor again."""
    await service.write(overrides.withdraw, id, await one_as_stored(service, "doctor", doctor_id))


@router.get("/notifications", tags=["Mail"])
async def notifications(
    service: Serving, after: After = "", limit: Annotated[int, Query(ge=1, le=MOST_NOTIFICATIONS)] = 100
) -> shapes.Notifications:
    """What to tell doctors, in order. Keep `next_cursor`, and ask again with it."""
    items = await service.read(notifications_after, int(after or 0), limit)
    return shapes.Notifications(items=items, next_cursor=items[-1].id if items else after or "0")


@router.get("/doctors/{id}/updates", tags=["Mail"], response_model=shapes.Updates)
async def updates(service: Serving, id: DoctorId, limit: Limit = 20, since: Since = None) -> Any:
    """What a doctor asked, saved or read, and another has answered since they last opened it."""
    found = await service.read(updates_of, [id], since)
    return {"items": [described(update) for update in found[:limit]]}


@router.post("/digests", tags=["Mail"], response_model=Digests)
async def make_digests(service: Serving, body: shapes.DigestSend) -> Response:
    """They are recorded, so no later one repeats them. The same `send_id` gives a doctor the same digest."""
    doctor_ids = list(dict.fromkeys((await as_stored(service, "doctor", body.doctors)).values()))
    send = Send(body.send_id.strip(), body.limit, body.answered, body.since)
    return Response(await service.digests.digests(send, doctor_ids), media_type="application/json")


@webhooks.post(
    "notification",
    tags=["Mail"],
    status_code=204,
    response_description="Any 2xx counts as received",
    responses={"default": {"description": "It is sent again, and the later ones wait"}},
)
def receive_notification(
    body: Notification,
    webhook_id: Annotated[str, Header(description="The notification's `id`, by which to know a repeat")],
    webhook_timestamp: Annotated[str, Header(description="Of this attempt, in seconds since 1970")],
    webhook_signature: Annotated[str, Header(description="Verify it with a Standard Webhooks library")],
) -> None:
    """What mednet posts to `MEDNET_WEBHOOK_URL`: each notification, in order, and at least once."""
