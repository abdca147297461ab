"""Releases, runs and experiments, and the jobs that change them."""

import asyncio
from functools import partial
from typing import Annotated, Literal

from fastapi import Form, Request, Response

from ...analysis.experiments.tally import is_final, summary_name, tally
from ...gnn.lifecycle.registry import MODELS
from ...serving.editing.changes import jobs_under_way
from ...serving.errors import Needless, Refused
from ...store.catalogue import EXPERIMENT, REFRESH, ROLLBACK
from ...store.experiments import Experiment, all_experiments, flaw_of, running_experiment
from ...store.releases import Release, all_releases, live_release, model_folder
from ...store.runs import recent_runs
from ...store.summaries import read_summary
from .backend import Backend, Console, Counted
from .edits import Number, require_ready, start_job
from .guard import console_router, open_to
from .presses import require_consent
from .rendering import page

router = console_router()
RELEASES, RUNS, EXPERIMENTS = 15, 8, 6
CHOOSING = EXPERIMENT, ROLLBACK  # each chooses what ranks, so none is offered while another is under way


@router.get("/models")
@open_to("analysts")
async def models(request: Request, console: Console) -> Response:
    site = console.site
    # Read first: a job that ends meanwhile is then still shown as under way, and never as not begun.
    choosing, refreshing = await asyncio.gather(
        console.read(jobs_under_way, *CHOOSING), console.read(jobs_under_way, REFRESH)
    )
    releases, runs, experiments = await asyncio.gather(
        console.call(partial(all_releases, site, RELEASES)),
        console.read(recent_runs, RUNS),
        console.read(all_experiments, EXPERIMENTS),
    )
    readings = await asyncio.gather(*(_reading(console, each) for each in experiments))
    return page(
        request,
        "models",
        releases=releases,
        kept={each.id for each in releases if model_folder(site, each.model_folder).exists()},
        runs=runs,
        experiments=list(zip(experiments, readings, strict=True)),
        challengers=_challengers(console, releases[0]) if releases else [],
        choosing=choosing,
        refreshing=refreshing,
    )


@router.post("/models/refresh")
async def refresh(request: Request, console: Console) -> Response:
    await require_ready(console, REFRESH)
    await require_consent(
        request, "Refresh now", "A new model is trained, and published if it passes the gate."
    )
    return await start_job(request, ["refresh"], "refresh")


@router.post("/models/rollback")
async def rollback(request: Request, console: Console, release: Number) -> Response:
    await require_ready(console, *CHOOSING)
    releases = await console.call(partial(all_releases, console.site))
    if any(each.id == release and each.model_folder == releases[0].model_folder for each in releases):
        raise Needless(f"the model of release {release} is live")
    consequence = "Its model ranks today's data for everyone, until a refresh passes the gate."
    if experiment := await console.call(partial(running_experiment, console.site)):
        consequence += f" This ends experiment {experiment.id}, which is running: {experiment}."
    await require_consent(request, f"Roll back to release {release}", consequence)
    return await start_job(request, ["rollback", str(release)], "rollback", f"to release {release}")


@router.post("/models/experiment/start")
async def start(
    request: Request,
    console: Console,
    model: Annotated[str, Form()],
    percent: Annotated[float, Form()],
    hours: Annotated[float, Form()],
    method: Annotated[Literal["interleaved", "arms"], Form()],
) -> Response:
    await require_ready(console, *CHOOSING)
    if other := await console.call(partial(running_experiment, console.site)):
        raise Refused(None, f"experiment {other.id} is running; stop or promote it first")
    live = await console.call(partial(live_release, console.site))
    if model not in _challengers(console, live):  # any other name would be imported as code
        raise Refused("model", "choose a model from the list, which leaves out the live one")
    if flaw := flaw_of(percent / 100, method == "interleaved", hours):
        raise Refused(None, flaw)
    options = [f"--model={model}", f"--share={percent / 100}", f"--hours={hours}"]
    command = ["experiment", "start", *options, *["--interleave"] * (method == "interleaved")]
    details = f"{model}, {method}, {percent:g}% of doctors, {hours:g} hours each"
    return await start_job(request, command, "experiment start", details)


@router.post("/models/experiment/end")
async def end(request: Request, console: Console, id: Number, how: Literal["stop", "promote"]) -> Response:
    await require_ready(console, *CHOOSING)
    experiment = await console.call(partial(running_experiment, console.site))
    if not experiment or experiment.id != id:
        raise Refused(None, f"experiment {id} is not running")
    if how == "stop":
        await require_consent(request, "Stop it", "Everyone gets the live model's lists again.")
    else:
        reading = await console.read(read_summary, summary_name(experiment))
        caution = "" if reading and reading.content["verdict"] == "challenger" else "It has not won. "
        consequence = f"{caution}Everyone gets its lists, in a release that you can roll back."
        await require_consent(request, f"Promote {experiment.model}", consequence)
    return await start_job(request, ["experiment", how], f"experiment {how}", f"number {id}")


def _challengers(console: Backend, live: Release | None) -> list[str]:
    names = dict.fromkeys([*MODELS, console.site.settings.model])
    return [name for name in names if not live or name != live.model]


async def _reading(console: Backend, experiment: Experiment) -> Counted:
    stored = await console.read(read_summary, name := summary_name(experiment))
    if is_final(experiment, stored):
        return Counted(stored, is_counting=False)
    return await console.counted(name, partial(tally, experiment), is_stale=bool(experiment.outcome))
