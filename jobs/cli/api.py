"""The HTTP API, and its keys."""

import logging
from contextlib import ExitStack, suppress
from typing import Annotated, Literal

import typer

from .output import Format, open_site, print_rows, read_settings, say

log = logging.getLogger(__name__)
app, keys = (
    typer.Typer(),
    typer.Typer(help="Make, list and revoke keys for the HTTP API.", no_args_is_help=True),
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
        with sending_webhooks(settings):
            server.serve(api, listener)
    log.info("Stopped")


@keys.command()
def add(
    name: Name,
    role: Annotated[
        Literal["app", "editor", "analyst"], typer.Option(help="`app` opens /v1, and the others the console.")
    ],
) -> None:
    """Print a new key. It is stored hashed, and cannot be shown again."""
    from ...store.keys import add_key

    with open_site() as site:
        say(add_key(site, name, role))


@keys.command("list")
def list_(format: Format = Format.table) -> None:
    """List the keys' names and roles."""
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
