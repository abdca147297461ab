"""Everything, from nothing."""

import logging
import shlex
from pathlib import Path
from typing import Annotated

import typer

from .output import open_site, print_rows, say
from .pipeline import announce

app = typer.Typer()
log = logging.getLogger(__name__)


@app.command(rich_help_panel="Start here")
def demo(
    path: Annotated[
        Path | None, typer.Argument(help="What to import.", show_default="a made-up site")
    ] = None,
) -> None:
    """Start the servers, load data, train, publish, show some recommendations, and open the console."""
    from ...serving.feeds import read_feeds
    from ...store.servers import browser_url, start_servers
    from ...store.servers.background import start_in_background, stop_background
    from ..demo import check_demo, load_demo, sample_doctors, train_briefly
    from ..demo.console import DemoConsole
    from ..demo.visitors import simulate
    from ..pipeline.refresh import refresh
    from ..pipeline.update import update

    with open_site() as site:
        check_demo(site, path)
        start_servers(site)
        site.migrate()
        load_demo(site, path)
        stop_background(site.home)
        if not path:
            train_briefly(site)
        log.info("Training and publishing.")
        announce(refresh(site))
        if not path:
            log.info("Simulating visitors, and an experiment against `newest`.")
            simulate(site)
            update(site)
        console = DemoConsole(site)
        doctors = sample_doctors(site)
        for id, name, specialty in doctors:
            say(f"\nFor {', '.join(filter(None, [name, specialty, f'doctor {id}']))}:")
            entries = read_feeds(site.graph, [id], "view", 5)
            rows = [(each.score, each.title or each.question_id, each.reason) for each in entries]
            print_rows(["score", "question", "reason"], rows)
        say(f"\nNeo4j Browser is at {browser_url(site)} (user neo4j). Next:\n")
        _suggest(doctors[0][0] if doctors else "DOCTOR")
        say(f"\nThe console is at {console.address()}\nSign in with this editor's key: {console.new_key()}")
        if not path:
            start_in_background(site.home, "atlas", str(site.latest_atlas), "--write")
            say("Its site is made up, and its visitors and their experiment are simulated.")
            say("Its atlas is still being made.")


def _suggest(doctor: str) -> None:
    steps = {
        "keys add my-app --role app": "a key for the HTTP API, which the console describes at /docs",
        "search 'Rinvoq UC'": "search questions and answers, in shorthand",
        "browser": "open Browser, with a guide and saved queries",
        "env --json": "show the passwords",
        f"recommend --task answer {'-- ' * doctor.startswith('-')}{shlex.quote(doctor)}": "what to answer",
        "atlas atlas.html": "map the communities of readers",
        "down": "stop the console and the servers",
    }
    for words, purpose in steps.items():
        say(f"  mednet {words:<{max(map(len, steps))}}  # {purpose}")
