"""Commands for the two databases."""

import json
import shlex
from typing import Annotated

import typer

from ...store.logs import redact
from .output import open_site, say

app = typer.Typer()
PANEL = "Servers"


@app.command(rich_help_panel=PANEL)
def up() -> None:
    """Start local Postgres and Neo4j, with the schema in place."""
    from ...store.servers import browser_url, start_servers

    with open_site() as site:
        start_servers(site)
        site.migrate()
        say(f"Postgres  {redact(site.postgres_url)}")
        say(f"Neo4j     {site.neo4j_login.url}")
        if browser := browser_url(site):
            say(f"Browser   {browser}")
        if site.is_local:
            say("`mednet env --json` shows the passwords; `mednet down` stops the servers.")


@app.command(rich_help_panel=PANEL)
def down() -> None:
    """Stop the local servers, and the demo's console. Their data stays."""
    from ...store.servers import stop_servers

    with open_site() as site:
        stopped = stop_servers(site)
        names = " and ".join(filter(None, [", ".join(stopped[:-1]), *stopped[-1:]]))
        say(f"Stopped {names}." if stopped else f"No server runs from {site.home}.")


@app.command(rich_help_panel=PANEL)
def env(
    as_json: Annotated[bool, typer.Option("--json", help="As JSON, with the passwords.")] = False,
) -> None:
    """Show the connection settings in force."""
    with open_site() as site:
        found = {"MEDNET_HOME": str(site.home), "MEDNET_POSTGRES_URL": site.postgres_url}
        found |= {f"MEDNET_NEO4J_{name.upper()}": value for name, value in site.neo4j_login._asdict().items()}
    if as_json:
        say(json.dumps(found, indent=2))
        return
    for name, value in found.items():
        say(f"{name}={shlex.quote('***' if name.endswith('PASSWORD') else redact(value))}")


@app.command(rich_help_panel=PANEL)
def migrate() -> None:
    """Bring both databases to the current schema."""
    with open_site() as site:
        site.migrate()
    say("Both databases have the current schema.")
