"""Commands for analysts."""

from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import Annotated, Literal

import typer

from .output import Format, open_site, print_rows, say

app = typer.Typer()
PANEL = "Analysts"


@app.command(rich_help_panel=PANEL)
def atlas(
    page: Annotated[Path, typer.Argument(metavar="OUT.html", dir_okay=False, help="The page to write.")],
    source: Annotated[
        Path | None,
        typer.Option(
            "--from",
            exists=True,
            help="A snapshot, or a two-column edge list.",
            show_default="the live graph",
        ),
    ] = None,
    task: Annotated[Literal["view", "answer"], typer.Option(help="Map views or answers.")] = "view",
    write: Annotated[bool, typer.Option("--write", help="Replace the communities in Neo4j.")] = False,
    names: Annotated[bool, typer.Option("--names", help="Put doctors' names in the page.")] = False,
    embeddings: Annotated[
        bool, typer.Option("--embeddings", help="Also map the live model's embeddings.")
    ] = False,
    model: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also map this model's embeddings.")
    ] = None,
    min_links: Annotated[int, typer.Option(min=1, help="Leave out nodes with fewer links.")] = 1,
    rounds: Annotated[int, typer.Option(min=1, max=50, help="How often each map follows the other.")] = 5,
    bandwidth: Annotated[
        float | None,
        typer.Option(
            min=0.01,
            max=0.5,
            help="A cluster's reach, as a share of the map's width.",
            show_default="estimated",
        ),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1)] = 0,
    encoding: Annotated[str, typer.Option(help="Of an edge list.", show_default="UTF-8")] = "utf-8-sig",
) -> None:
    """Map which communities of doctors read which groups of questions, in one page that works offline."""
    if page.suffix.lower() not in (".html", ".htm"):
        raise typer.BadParameter("the page's name must end in .html; name the input with --from")
    embeddings = embeddings or model is not None
    if source and not source.is_dir() and (write or names or embeddings or task != "view"):
        raise typer.BadParameter("an edge list takes no --write, --names, --embeddings, --model or --task")
    from ...analysis.atlas.job import AtlasRequest, make_atlas
    from ...gnn.coembedding.fit import MapConfig

    config = MapConfig(rounds, bandwidth, seed)
    request = AtlasRequest(page, source, task, config, min_links, encoding, names, embeddings, model, write)
    with open_site() as site:
        made = make_atlas(site, request)
    say("\n".join(made.summary()))
    say(f"Wrote {page}{', and the communities to Neo4j' if write else ''}.")


@app.command(rich_help_panel=PANEL)
def browser(
    port: Annotated[int, typer.Option(min=0, max=65535, help="On this machine; 0 takes a free one.")] = 7475,
    launch: Annotated[bool, typer.Option("--open/--no-open", help="Start your web browser.")] = True,
    save: Annotated[
        Path | None, typer.Option(metavar="DIR", file_okay=False, help="Only write the kit's files there.")
    ] = None,
) -> None:
    """Open Neo4j Browser with saved queries, a style sheet and a guide. Runs until Ctrl-C."""
    import webbrowser

    from ...analysis.browser.kit import kit_queries, save_kit
    from ...web.browser import Relay

    with open_site() as site:
        if save:
            save_kit(kit_queries(site.graph), save)
            return say(f"Wrote the kit to {save}; drop its .cypher and .grass files on Browser's window.")
        relay, user = Relay(site, port), site.neo4j_login.user
    with suppress(KeyboardInterrupt):
        say(f"Neo4j Browser, with the kit: {relay.url}")
        say(f"Log in as {user}; `mednet env --json` shows the password. Ctrl-C when you are done.")
        if launch:
            Thread(target=webbrowser.open, args=[relay.url], daemon=True).start()  # it may wait for the page
        relay.serve()


@app.command(rich_help_panel=PANEL)
def report(
    by: Annotated[
        str,
        typer.Option(
            help="Any of surface, reason, release, position, task and day, with commas. "
            "With request, it counts requests to answer by their kind, and by reason, release or day."
        ),
    ] = "surface",
    days: Annotated[
        float | None, typer.Option(min=0, max=36_500, help="Only the last so many.", show_default="all")
    ] = None,
    format: Format = Format.table,
) -> None:
    """Count impressions or requests to answer, and the views and answers that followed."""
    from ...analysis.clicks import GROUPS, MEASURES, REQUEST_GROUPS, click_report

    names = list(dict.fromkeys(name.strip().lower() for name in by.split(",")))
    if "request" in names:
        things, choices = "requests ", list(REQUEST_GROUPS)
    else:
        things, choices = "", [*GROUPS, "request"]
    if unknown := [name for name in names if name not in choices]:
        raise typer.BadParameter(
            f"cannot group {things}by {unknown[0]!r}; choose from {', '.join(choices)}", param_hint="--by"
        )
    with open_site() as site:
        print_rows([*names, *MEASURES], click_report(site, names, days), format)
