"""Commands for a doctor's account. `mednet erase` is the third."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from ...store.errors import SiteError
from ...store.logs import escape_controls
from .output import open_site, say

app = typer.Typer(help="Copy a doctor's data, or merge two accounts.", no_args_is_help=True)

Doctor = Annotated[str, typer.Argument(metavar="DOCTOR", show_default=False)]
ATTEMPTS = 60  # half a minute or more


@app.command()
def export(doctor: Doctor) -> None:
    """Print all that is stored about a doctor, as JSON. It has their anonymous questions too."""
    from ...serving.accounts.actions import export_doctor

    with open_site() as site, _naming(id=doctor), export_doctor(site, doctor) as copy:
        for line in copy:
            print(escape_controls(line.decode()), end="")


@app.command()
def merge(
    doctor: Doctor,
    into: Annotated[str, typer.Option(metavar="DOCTOR", help="The account to keep.", show_default=False)],
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
) -> None:
    """Move all of one account into another, and delete the first."""
    from ...serving.accounts.actions import merge_doctors, prepare_merge

    if not yes:
        typer.confirm(f"Merge doctor {doctor!r} into {into!r}, for good?", abort=True, err=True)
    with open_site() as site, _naming(id=doctor, into=into):
        prepare_merge(site, doctor, into)
        merge_doctors(site, doctor, into, ATTEMPTS)
    say(f"Merged {doctor} into {into}. The graph follows at the next sync.")


@contextmanager
def _naming(**ids: str) -> Iterator[None]:
    """A refusal names a field of a request, which here is an argument."""
    from ...serving.errors import Refused

    try:
        yield
    except Refused as refusal:
        field, cause = refusal.args
        raise SiteError(f"Doctor {ids[field]!r}: {cause}.") from None
