"""Releases, runs and experiments, and the jobs that change them."""

import asyncio
from functools import partial
from typing import Annotated, Literal

from fastapi import Form, Request, Response
from starlette.exceptions import HTTPException

from ...analysis.experiments.tally import is_final, summary_name, tally
from ...gnn.lifecycle.registry import MODELS
from ...store.experiments import Experiment, all_experiments, flaw_of
from ...store.releases import all_releases, model_folder
from ...store.runs import recent_runs
from ...store.summaries import read_summary
from .backend import Backend, Console, Counted
from .edits import Number, make_edit
from .guard import console_router, open_to
from .rendering import page

router = console_router()
RELEASES, RUNS, EXPERIMENTS = 15, 8, 6


@router.get("/models")
@open_to("analysts")
async def models(request: Request, console: Console) -> Response:
    site = console.site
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
        names=_names(console),
    )


@router.post("/models/refresh")
async def refresh(request: Request, console: Console) -> Response:
    return await make_edit(request, console.command("refresh"), "refresh")


@router.post("/models/rollback")
async def rollback(request: Request, console: Console, release: Number) -> Response:
    work = console.command("rollback", str(release))
    return await make_edit(request, work, "rollback", details=f"to release {release}")


@router.post("/models/experiment/start")
async def start(
    request: Request,
    console: Console,
    model: Annotated[str, Form()],
    percent: Annotated[float, Form()],
    hours: Annotated[float, Form()],
    method: Annotated[Literal["interleaved", "arms"], Form()],
) -> Response:
    if model not in _names(console):  # any other name would be imported as code
        raise HTTPException(422, "model: choose one of those in the list.")
    if flaw := flaw_of(percent / 100, method == "interleaved", hours):
        raise HTTPException(422, f"{flaw.capitalize()}.")
    options = [f"--model={model}", f"--share={percent / 100}", f"--hours={hours}"]
    work = console.command("experiment", "start", *options, *["--interleave"] * (method == "interleaved"))
    details = f"{model}, {method}, {percent:g}% of doctors, {hours:g} hours each"
    return await make_edit(request, work, "experiment start", details=details)


@router.post("/models/experiment/end")
async def end(request: Request, console: Console, id: Number, how: Literal["stop", "promote"]) -> Response:
    if [each.id for each in await console.read(all_experiments, 1) if not each.outcome] != [id]:
        raise HTTPException(409, f"Experiment {id} is not running.")
    return await make_edit(
        request, console.command("experiment", how), f"experiment {how}", details=f"number {id}"
    )


def _names(console: Backend) -> list[str]:
    return list(dict.fromkeys([*MODELS, console.site.settings.model]))


async def _reading(console: Backend, experiment: Experiment) -> Counted:
    stored = await console.read(read_summary, name := summary_name(experiment))
    if is_final(experiment, stored):
        return Counted(stored, is_counting=False)
    return await console.counted(name, partial(tally, experiment), is_stale=bool(experiment.outcome))
