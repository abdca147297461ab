"""Is all well, do readers click, and are questions answered?"""

import asyncio
from functools import partial

from fastapi import Request, Response

from ...analysis import answering, clicks
from ...store.experiments import all_experiments
from ...store.monitoring.health import assess
from .backend import Console
from .guard import console_router, open_to
from .rendering import page

router = console_router()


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
    return page(
        request,
        "overview",
        status=status,
        clicked=clicked,
        answered=answered,
        answering_days=answering.DAYS,
        is_ranking=console.service.dispatcher.release is not None,
        is_simulated=any(experiment.is_simulated for experiment in experiments),
    )
