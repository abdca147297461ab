"""Commands for editors: who was asked to answer what."""

from typing import Annotated

import typer

from .output import Format, open_site, print_rows, say

app = typer.Typer(help="See who was asked to answer what, and overrule it.", no_args_is_help=True)

Question = Annotated[str, typer.Argument(metavar="QUESTION", show_default=False)]
Doctor = Annotated[str, typer.Argument(metavar="DOCTOR", show_default=False)]


@app.command("list")
def list_(
    question: Annotated[str | None, typer.Option(help="Only this question's.")] = None,
    doctor: Annotated[str | None, typer.Option(help="Only this doctor's.")] = None,
    only_open: Annotated[bool, typer.Option("--open", help="Only those that have not ended.")] = False,
    format: Format = Format.table,
) -> None:
    """List the routes and their outcomes, the newest first."""
    from ...serving.overrides import LISTED, list_routes

    with open_site() as site:
        print_rows(LISTED, list_routes(site, question, doctor, only_open), format)


@app.command()
def add(question: Question, doctor: Doctor) -> None:
    """Ask a doctor to answer a question, whatever their load."""
    from ...serving.overrides import add_route
    from ...store.sync import sync_site

    with open_site() as site:
        add_route(site, question, doctor)
        sync_site(site)
    say(f"Routed {question} to {doctor}.")


@app.command()
def withdraw(question: Question, doctor: Doctor) -> None:
    """End a route. The model will not ask that doctor this question again."""
    from ...serving.overrides import withdraw_route
    from ...store.sync import sync_site

    with open_site() as site:
        withdraw_route(site, question, doctor)
        sync_site(site)
    say(f"Withdrew {question} from {doctor}.")
