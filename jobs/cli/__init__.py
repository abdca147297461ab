"""The `mednet` command. Each command imports what it needs when it runs, so that all of them start fast."""

import logging
import signal
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from ...store.logs import configure_logging
from . import (
    accounts,
    analysts,
    api,
    data,
    demo,
    experiments,
    graph,
    lists,
    models,
    operations,
    pipeline,
    routes,
    servers,
)

app = typer.Typer(
    help="Recommend questions to doctors: from Postgres, through Neo4j and a GNN, back into Neo4j.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(demo.app)
app.add_typer(servers.app)
app.add_typer(data.app)
app.add_typer(accounts.app, name="doctors", rich_help_panel="Data")
app.add_typer(graph.app)
app.add_typer(models.app)
app.add_typer(pipeline.app)
app.add_typer(lists.app)
app.add_typer(routes.app, name="routes", rich_help_panel="Lists")
app.add_typer(experiments.app, name="experiment", rich_help_panel="Lists")
app.add_typer(api.app)
app.add_typer(operations.app)
app.add_typer(analysts.app)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("mednet-graph"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwind as on Ctrl-C
    run(sys.argv[1:])


def run(arguments: Sequence[str]) -> None:
    configure_logging("info", as_json=False)
    try:
        app(list(arguments), prog_name="mednet")
    except Exception as error:
        from ...store.failures import explain

        line = explain(error)
        logging.getLogger(__name__).error(line or "Unexpected error:", exc_info=None if line else error)
        sys.exit(1)
