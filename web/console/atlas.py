"""The latest atlas: its clusters for all, and for editors the whole page, which has each doctor's reading."""

from fastapi import Request, Response
from fastapi.responses import HTMLResponse

from ...analysis.atlas.shown import shown_outline, shown_page
from ...serving.editing.changes import jobs_under_way
from ...serving.errors import NotFound
from ...store.catalogue import ATLAS
from ...store.summaries import Summary
from .backend import Console
from .edits import require_ready, start_job
from .guard import console_router, open_to
from .rendering import page

router = console_router()
# It has scripts, and a policy of its own for them. In a sandbox they cannot reach the console's session.
APART = {"Content-Security-Policy": "sandbox allow-scripts allow-downloads; frame-ancestors 'none'"}


@router.get("/atlas")
@open_to("analysts")
async def outline(request: Request, console: Console) -> Response:
    making, summary = await console.read(jobs_under_way, ATLAS), await console.read(shown_outline)
    has_page = bool(await _whole_page(console, summary))
    return page(request, "atlas", summary=summary, has_page=has_page, making=making)


@router.get("/atlas/whole")
async def whole(console: Console) -> Response:
    if not (html := await _whole_page(console, await console.read(shown_outline))):
        raise NotFound("atlas", "there is no current atlas in this server's home; make a new one")
    return HTMLResponse(html, headers=APART)


@router.post("/atlas/make")
async def make(request: Request, console: Console) -> Response:
    await require_ready(console, ATLAS)
    return await start_job(request, ["atlas", str(console.site.latest_atlas), "--write"], "atlas")


async def _whole_page(console: Console, summary: Summary | None) -> bytes | None:
    return await console.call(lambda: shown_page(summary, console.site.latest_atlas))
