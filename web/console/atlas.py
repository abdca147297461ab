"""The latest atlas: its clusters for all, and for editors the whole page, which has each doctor's reading."""

from fastapi import Request, Response
from fastapi.responses import FileResponse

from ...serving.online.errors import NotFound
from ...store.summaries import read_summary
from .backend import Console
from .edits import make_edit
from .guard import console_router, open_to
from .rendering import page

router = console_router()
# It has scripts, and a policy of its own for them. In a sandbox they cannot reach the console's session.
APART = {"Content-Security-Policy": "sandbox allow-scripts allow-downloads; frame-ancestors 'none'"}


@router.get("/atlas")
@open_to("analysts")
async def outline(request: Request, console: Console) -> Response:
    summary, has_page = await console.read(read_summary, "atlas"), console.site.latest_atlas.is_file()
    return page(request, "atlas", summary=summary, has_page=has_page)


@router.get("/atlas/whole")
async def whole(console: Console) -> Response:
    if not console.site.latest_atlas.is_file():
        raise NotFound("atlas", "there is no atlas in this server's home")
    return FileResponse(console.site.latest_atlas, headers=APART)


@router.post("/atlas/make")
async def make(request: Request, console: Console) -> Response:
    return await make_edit(
        request, console.command("atlas", str(console.site.latest_atlas), "--write"), "atlas"
    )
