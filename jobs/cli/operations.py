"""Commands for running unattended."""

import logging
import signal
from contextlib import suppress
from typing import Annotated

import typer

from .output import read_settings, say

log = logging.getLogger(__name__)
app = typer.Typer()
PANEL = "Operations"


@app.command(rich_help_panel=PANEL)
def status(as_json: Annotated[bool, typer.Option("--json", help="As JSON.")] = False) -> None:
    """Show the servers, sync lag, live release and last runs. Exits 1 when something is unhealthy."""
    from ...store.monitoring.health import assess
    from ...store.monitoring.summary import summary_lines

    found = assess(read_settings())
    say(found.model_dump_json(indent=2) if as_json else "\n".join(summary_lines(found)))
    raise typer.Exit(0 if found.healthy else 1)


@app.command(rich_help_panel=PANEL)
def schedule() -> None:
    """Run sync, update, refresh and check on their timetable, and serve /healthz and /metrics."""
    from ...web.monitor import monitoring
    from ..schedule.scheduler import Scheduler

    settings = read_settings(timed_logs=True)
    with monitoring(settings), suppress(KeyboardInterrupt), Scheduler(settings):
        while True:
            signal.pause()
    log.info("Stopped")
