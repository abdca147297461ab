"""The latest atlas: its clusters for all, and for editors the whole page, which has each doctor's reading."""

from fastapi import Request, Response
from fastapi.responses import FileResponse

from ...serving.errors import NotFound
from ...store.summaries import Summary, read_summary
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
    summary = await console.read(read_summary, "atlas")
    return page(request, "atlas", summary=summary, has_page=_has_page(console, summary))


@router.get("/atlas/whole")
async def whole(console: Console) -> Response:
    if not _has_page(console, await console.read(read_summary, "atlas")):
        raise NotFound("atlas", "there is no atlas in this server's home")
    return FileResponse(console.site.latest_atlas, headers=APART)


@router.post("/atlas/make")
async def make(request: Request, console: Console) -> Response:
    return await make_edit(
        request, console.command("atlas", str(console.site.latest_atlas), "--write"), "atlas"
    )


def _has_page(console: Console, summary: Summary | None) -> bool:
    """An earlier release kept anyone's atlas here, even one with names, so its page is never shown."""
    return bool(summary and summary.content.get("is_nameless")) and console.site.latest_atlas.is_file()
