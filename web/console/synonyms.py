"""The site's own shorthand, which editors add and remove."""

from typing import Annotated

from fastapi import Form, Request, Response
from pydantic import StringConstraints
from sqlalchemy import Connection

from ...etl.values import read_label
from ...serving.editing import synonyms
from ..api.fields import Id, Line, read_by
from .backend import Console
from .edits import MainPageNumber, make_change
from .guard import console_router
from .notices import LONGEST_KEPT
from .presses import require_consent
from .rendering import listed, page

router = console_router()
Words = Annotated[
    str, StringConstraints(max_length=LONGEST_KEPT), read_by(lambda text: read_label(text) or ""), Form()
]


@router.get("/synonyms")
async def find(request: Request, console: Console, q: Line = "", number: MainPageNumber = 1) -> Response:
    found = await console.read(synonyms.find_synonyms, q, number)
    return page(request, "synonyms", found=found, words=q.strip())


@router.post("/synonyms/add")
async def add(request: Request, console: Console, term: Words = "", means: Words = "") -> Response:
    if lost := await console.read(synonyms.check_synonym, (term, means)):
        consequence = f"“{term}” will no longer mean {listed(lost)}, unless you add each of those too."
        await require_consent(request, "Add it", consequence)

    def work(connection: Connection) -> str:
        synonyms.add_synonym(connection, (term, means))
        return f"A search for “{term}” now finds “{means}”, and the other way round."

    return await make_change(request, work, "add synonym", details=f"{term} means {means}")


@router.post("/synonyms/remove")
async def remove(request: Request, console: Console, term: Id, means: Id) -> Response:
    await console.read(synonyms.require_synonym, (term, means))

    def work(connection: Connection) -> str:
        synonyms.remove_synonym(connection, (term, means))
        return f"“{term}” for “{means}” is removed from the list."

    return await make_change(request, work, "remove synonym", details=f"{term} means {means}")
