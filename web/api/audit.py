"""The audit log, for a site that collects its logs in one place."""

from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import Query
from pydantic import BaseModel, Field

from ...serving.online.spelling import one_as_stored
from ...store.edits import EditFilter, list_edits
from .accounts import AdminRoute
from .common import Serving, api_router
from .fields import Id, Time

router = api_router()
router.route_class = AdminRoute
MOST_ENTRIES = 1000


class AuditEntry(BaseModel):
    id: int
    made_at: datetime
    editor: str = Field(description="Who made the change")
    source: str = Field(description="`console`, `http`, `command`, `scheduler` or `sql`")
    action: str
    question_id: str | None
    doctor_id: str | None
    details: str | None
    state: Literal["done", "refused", "failed", "running", "cut off"]
    failure: str | None


class AuditPage(BaseModel):
    items: list[AuditEntry]
    next_cursor: str | None


@router.get("/audit", tags=["Audit"], response_model=AuditPage)
async def audit(
    service: Serving,
    since: Annotated[Time, Query(description="Only from this time on")] = None,
    question: Id | None = None,
    doctor: Id | None = None,
    limit: Annotated[int, Query(ge=1, le=MOST_ENTRIES)] = 100,
    cursor: Annotated[str, Query(pattern=r"^[0-9]{0,18}$", description="A `next_cursor`")] = "",
) -> Any:
    """Who changed what, the newest first. It needs the role `admin`."""
    wanted = EditFilter(
        question_id=question and await one_as_stored(service, "question", question),
        doctor_id=doctor and await one_as_stored(service, "doctor", doctor),
        since=since,
        before_id=int(cursor) if cursor else None,
    )
    edits = await service.read(list_edits, wanted, limit + 1)
    next_cursor = str(edits[limit - 1].id) if len(edits) > limit else None
    return {"items": [edit._asdict() for edit in edits[:limit]], "next_cursor": next_cursor}
