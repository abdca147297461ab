"""Is all well, do readers click, and are questions answered?"""

import asyncio
from datetime import date
from functools import partial

from fastapi import Request, Response

from ...analysis import answering, clicks
from ...store.experiments import all_experiments
from ...store.monitoring.health import NO_DATA, NO_LISTS, assess
from ...store.monitoring.status import Status
from ...store.summaries import Summary
from .backend import Console
from .guard import console_router, open_to
from .rendering import page

router = console_router()
QUIET_DAYS = 7  # a site that only sends a weekly digest is not silent


@router.get("/")
@open_to("analysts")
async def overview(request: Request, console: Console) -> Response:
    settings = console.site.settings
    status, clicked, answered, experiments = await asyncio.gather(
        console.call(partial(assess, settings)),
        console.counted("clicks", partial(clicks.click_summary, settings.horizon_days)),
        console.counted("answering", answering.answering_summary),
        console.read(all_experiments),
    )
    problems = [*status.problems, _silence(clicked.summary)]
    return page(
        request,
        "overview",
        status=status,
        problems=[line for line in problems if line and line not in (NO_DATA, NO_LISTS)],  # steps say those
        steps=_steps(status, clicked.summary),
        clicked=clicked,
        answered=answered,
        answering_days=answering.DAYS,
        is_ranking=console.service.dispatcher.release is not None,
        is_simulated=any(experiment.is_simulated for experiment in experiments),
    )


def _silence(clicked: Summary | None) -> str | None:
    """Not in `mednet status`, since finding the newest impression means reading them all."""
    if not (clicked and clicked.content):
        return None
    days = (clicked.made_at.date() - date.fromisoformat(clicked.content["day"][-1]["name"])).days
    line = (
        f"No impression has been logged for {days} days; see that your app still reads feeds, and logs them."
    )
    return line if days > QUIET_DAYS else None


def _steps(status: Status, clicked: Summary | None) -> list[bool] | None:
    """Which steps of setting up are done, as the page lists them, until lists have been shown."""
    is_shown = not clicked or bool(clicked.content)
    if not status.postgres.up or (status.release and is_shown):
        return None
    is_scheduled = bool(status.scheduled or (status.lists and status.lists.follower))
    return [not status.is_empty, bool(status.release), is_scheduled, bool(clicked and clicked.content)]
