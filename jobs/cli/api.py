"""The HTTP API, and its keys."""

import gc
import logging
from contextlib import ExitStack, suppress
from datetime import datetime
from typing import Annotated, Literal

import typer

from .output import Format, open_site, print_rows, read_settings, say

log = logging.getLogger(__name__)
app, keys = (
    typer.Typer(),
    typer.Typer(help="Make, list and revoke keys for the HTTP API and the console.", no_args_is_help=True),
)
app.add_typer(keys, name="keys", rich_help_panel="Apps")

Name = Annotated[str, typer.Argument(help="Who or what uses it.", show_default=False)]


@app.command(rich_help_panel="Apps")
def serve(
    host: Annotated[str | None, typer.Option(show_default="MEDNET_API_HOST, or 127.0.0.1")] = None,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="0 takes a free one.", show_default="MEDNET_API_PORT, or 8000"),
    ] = None,
) -> None:
    """Serve the HTTP API for apps, and the console for editors and analysts, until stopped."""
    from ...serving.mail.webhooks import sending_webhooks
    from ...serving.online.service import Service
    from ...store.errors import SiteError
    from ...store.site import Site
    from ...web import server
    from ...web.app import create_app
    from ..schedule.commands import Commands

    settings = read_settings(timed_logs="serve")
    host, port = host or settings.api_host, settings.api_port if port is None else port
    with Site(settings) as site, ExitStack() as at_the_end, suppress(KeyboardInterrupt):
        jobs = Commands()
        at_the_end.callback(jobs.stop)
        api = create_app(Service(site), jobs.run)
        try:
            listener = server.listen(host, port)
        except OSError as error:
            raise SiteError(
                f"Cannot listen on {host}:{port} ({error.strerror}); mend --host or --port."
            ) from error
        log.info("Serving the console at %s, and the API, described at /docs", server.url_of(listener))
        gc.freeze()  # or each full collection would walk all that was imported, and hold up requests
        with sending_webhooks(settings):
            server.serve(api, listener)
    log.info("Stopped")


@keys.command()
def add(
    name: Name,
    role: Annotated[
        Literal["app", "editor", "analyst", "admin"],
        typer.Option(help="`app` opens /v1, `editor` and `analyst` the console, and `admin` everything."),
    ],
    expires: Annotated[
        str | None,
        typer.Option(
            metavar="DATE",
            help="When it stops: a day, as it begins in UTC, or a time.",
            show_default="never",
        ),
    ] = None,
) -> None:
    """Print a new key. It is stored hashed, and cannot be shown again."""
    from ...store.keys import add_key

    expires_at = None if expires is None else _read_expiry(expires)
    with open_site() as site:
        say(add_key(site, name, role, expires_at))


@keys.command("list")
def list_(format: Format = Format.table) -> None:
    """List the keys' names and roles, when they expire, and when they were last used."""
    from ...store.keys import LISTED, list_keys

    with open_site() as site:
        print_rows(LISTED, list_keys(site), format)


@keys.command()
def revoke(name: Name) -> None:
    """End a key. When this returns, every server that reaches Postgres refuses it."""
    from ...store.keys import revoke_key

    with open_site() as site:
        revoke_key(site, name)
    say(f"Revoked {name}.")


def _read_expiry(text: str) -> datetime:
    from ...etl.values import read_end_time

    try:
        expires_at = read_end_time(text)
    except ValueError as error:
        raise typer.BadParameter(f"{text!r} {error}", param_hint="--expires") from None
    if expires_at is None:  # as from an unset variable, which must not make a key that lasts for ever
        raise typer.BadParameter(f"{text!r} names no time; write it as YYYY-MM-DD", param_hint="--expires")
    return expires_at
