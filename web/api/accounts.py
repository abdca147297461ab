"""The routes for a doctor's account, which only the role `admin` opens."""

from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextlib import asynccontextmanager
from datetime import datetime
from functools import partial
from typing import IO, Annotated, Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.responses import StreamingResponse
from fastapi.routing import APIRoute
from pydantic import BaseModel, Field

from ...serving.accounts.service import Accounts
from ...serving.online.spelling import one_as_stored
from .common import DoctorId, Serving, api_router
from .fields import Id
from .middleware import problem
from .shapes import Given

BYTES_AT_ONCE = 256 * 1024
Rows = dict[str, list[dict[str, Any]]]


class DoctorCopy(BaseModel):
    doctor_id: str
    exported_at: datetime
    tables: Rows = Field(description="Their rows in Postgres, by table")
    graph: Rows = Field(description="Their stored lists and communities, by relationship")


class Merge(Given):
    into: Id = Field(description="The account to keep")


class Merged(BaseModel):
    id: str = Field(description="The account that was kept")


class Erasure(BaseModel):
    finished: bool
    remaining: list[str] = Field(
        description="What may still hold the doctor. `graph` and this replica's `home` follow by themselves. "
        "`files` are paths in the home that mednet cannot clear, which the server's log lists"
    )


class AdminRoute(APIRoute):
    """A dependency would come too late: FastAPI parses the body first."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def for_admins(request: Request) -> Response:
            if (role := request.state.holder.role) != "admin":
                return problem(403, f"this key has the role {role}, and this needs admin", "Authorization")
            return await handle(request)

        return for_admins


def _accounts_of(app: FastAPI) -> Accounts:
    if not hasattr(app.state, "accounts"):
        app.state.accounts = Accounts(app.state.service.site)
    return app.state.accounts


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    with _accounts_of(app).running():
        yield


async def _accounts(request: Request) -> Accounts:
    return _accounts_of(request.app)


router = api_router()
router.route_class, router.lifespan_context = AdminRoute, _lifespan
router.tags.append("Accounts")
Administering = Annotated[Accounts, Depends(_accounts)]


@router.get("/doctors/{id}/export", response_model=DoctorCopy)
async def export_doctor(accounts: Administering, id: DoctorId) -> Response:
    """All that is stored about a doctor. It has their anonymous questions, so give it to them alone."""
    copy = await accounts.export(id)
    headers = {"Cache-Control": "no-store"}
    return StreamingResponse(_pieces(copy), media_type="application/json", headers=headers)


@router.post("/doctors/{id}/merge")
async def merge_doctor(service: Serving, accounts: Administering, id: DoctorId, body: Merge) -> Merged:
    """Move all of this account into another, and delete it. This cannot be undone."""
    into = await one_as_stored(service, "doctor", body.into)
    await accounts.merge(id, into)
    return Merged(id=into)


@router.delete(
    "/doctors/{id}",
    response_description="Finished",
    responses={
        202: {"model": Erasure, "description": "Gone from the tables and all replies; see `remaining`"}
    },
)
async def erase_doctor(accounts: Administering, id: DoctorId, response: Response) -> Erasure:
    """Remove a person for good. A repeat is harmless, and says how far it has got."""
    remaining = await accounts.erase(id)
    response.status_code = 202 if remaining else 200
    return Erasure(finished=not remaining, remaining=[*remaining])


def _pieces(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        yield from iter(partial(file.read, BYTES_AT_ONCE), b"")
