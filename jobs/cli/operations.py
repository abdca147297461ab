"""Commands for running unattended."""

import logging
import time
from contextlib import suppress
from typing import Annotated

import typer

from .output import read_settings, say

log = logging.getLogger(__name__)
app = typer.Typer()
PANEL = "Operations"


@app.command(rich_help_panel=PANEL)
def status(as_json: Annotated[bool, typer.Option("--json", help="As JSON.")] = False) -> None:
    """Show the servers, lags, live release and last runs. Exits 1 when something is unhealthy."""
    from ...store.monitoring.health import assess
    from ...store.monitoring.summary import summary_lines

    found = assess(read_settings())
    say(found.model_dump_json(indent=2) if as_json else "\n".join(summary_lines(found)))
    raise typer.Exit(0 if found.healthy else 1)


@app.command(rich_help_panel=PANEL)
def follow() -> None:
    """Keep the graph, the lists and the routes seconds behind Postgres, until stopped."""
    from ...store.site import Site
    from ..pipeline.follow import follow as run_follower

    with Site(read_settings(timed_logs="follow")) as site:
        run_follower(site)


@app.command(rich_help_panel=PANEL)
def schedule() -> None:
    """Keep a follower running, run the jobs on their timetable, and serve /healthz and /metrics."""
    from ...serving.accounts.finisher import ErasureFinisher
    from ...serving.mail.webhooks import sending_webhooks
    from ...web.monitor import monitoring
    from ..schedule.scheduler import Scheduler

    settings = read_settings(timed_logs="schedule")
    with (
        monitoring(settings),
        suppress(KeyboardInterrupt),
        sending_webhooks(settings),
        ErasureFinisher(settings),
        Scheduler(settings),
    ):
        while True:
            time.sleep(0.2)  # signal.pause() would sleep through a signal that another thread got
    log.info("Stopped")
