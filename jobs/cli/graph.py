"""Commands that fill the graph from Postgres, check it, and export it."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from ...store.errors import SiteError
from . import audit
from .output import open_site, read_moment, say

app = typer.Typer()
app.add_typer(audit.app)
log = logging.getLogger(__name__)


@app.command(rich_help_panel="Data")
def sync(
    full: Annotated[
        bool, typer.Option("--full", help="Compare everything, and repair what differs.")
    ] = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="If the graph is another site's, delete it and its lists first.")
    ] = False,
) -> None:
    """Carry what has changed in Postgres to Neo4j."""
    from ...store.catalogue import SYNC
    from ...store.runs import running
    from ...store.sync import delete_foreign_graph, sync_site

    with open_site() as site, running(site, SYNC) as run, run.stage("sync"):
        if replace:
            delete_foreign_graph(site)
        synced = sync_site(site, full)
        run.details.update(changes=synced.changes, written=synced.written, full=synced.was_full)
    written = (
        f"{synced.written:,} nodes and relationships written or deleted"
        if synced.written
        else "nothing to write"
    )
    say(f"{'Full sync' if synced.was_full else 'Sync'} done: {written}.")


@app.command(rich_help_panel="Data")
def check(
    sync: Annotated[
        bool,
        typer.Option("--sync", help="Sync first, as of the same moment: for a site that is being written."),
    ] = False,
) -> None:
    """Compare Neo4j with Postgres, properties included. Exits 1, and says where, if they differ."""
    from ...store.catalogue import CHECK
    from ...store.runs import running
    from ...store.sync import check_site

    with open_site() as site, running(site, CHECK) as run, run.stage("check"):
        report = check_site(site, sync)
        run.details["differences"] = report.counts.total()
        say("\n".join(report.lines()) or "The graph equals the tables.")
        if report.counts and report.waiting:
            raise SiteError(
                "The graph differs from Postgres, and changes are waiting; run `mednet check --sync`."
            )
        if report.counts:
            raise SiteError("The graph differs from Postgres; `mednet sync --full` repairs it.")


@app.command(rich_help_panel="Data")
def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", file_okay=False, help="Where to write it.")],
    specialty: Annotated[
        list[str] | None,
        typer.Option(help="Only doctors of this specialty or subspecialty. Can be repeated."),
    ] = None,
    topic: Annotated[
        list[str] | None, typer.Option(help="Only questions on this topic. Can be repeated.")
    ] = None,
    since: Annotated[
        float | None,
        typer.Option(parser=read_moment, metavar="TIME", help="Only activity from this time on (UTC)."),
    ] = None,
    until: Annotated[
        float | None,
        typer.Option(parser=read_moment, metavar="TIME", help="Only what was known at this time (UTC)."),
    ] = None,
    tables: Annotated[
        bool, typer.Option("--tables", help="Write Postgres's tables instead, as `import` reads them.")
    ] = False,
    pseudonymise: Annotated[
        bool, typer.Option("--pseudonymise", help="For analysts: keyed ids, no names, and coarse times.")
    ] = False,
) -> None:
    """Write the graph, or a part of it, as a snapshot for PyTorch Geometric; or write the tables."""
    if pseudonymise and not tables:
        raise typer.BadParameter("--pseudonymise needs --tables")
    if tables and (specialty or topic or since is not None or until is not None):
        raise typer.BadParameter("--tables writes the whole site, and takes no filter")
    if tables:
        return _export_tables(folder, pseudonymise)
    from ...etl.export import export_graph
    from ...gnn.data.storage import SNAPSHOT, write_snapshot
    from ...gnn.data.subgraph import subgraph

    if since is not None and until is not None and since > until:
        raise typer.BadParameter("--since is later than --until")
    SNAPSHOT.check_replaceable(folder)
    with open_site() as site, site.locks.holding("graph"):
        whole = export_graph(site.graph, site.progress)
    if whole.doctors.empty and whole.questions.empty:
        raise SiteError("The graph is empty; run `mednet import PATH`, then `mednet sync`.")
    snapshot = subgraph(whole, specialty or (), topic or (), since, until)
    if snapshot.doctors.empty and snapshot.questions.empty:
        raise SiteError("Nothing in the graph meets all of those conditions; widen them.")
    nodes = ", ".join(f"{len(frame):,} {kind}s" for kind, frame in snapshot.nodes.items())
    _record_export("export snapshot", nodes)
    write_snapshot(snapshot, folder)
    say(f"{folder}: {nodes} and {sum(map(len, snapshot.edges.values())):,} edges")


def _export_tables(folder: Path, pseudonymise: bool) -> None:
    from ...etl.dump import dump_tables

    _record_export("export tables", "pseudonymised" if pseudonymise else "with names")
    with open_site() as site:
        counts = dump_tables(site.engine, folder, pseudonymise, site.progress)
    written = ", ".join(f"{rows:,} {table}" for table, rows in counts.items() if rows) or "no rows"
    say(f"{folder}: {written}")
    if pseudonymise:
        log.warning(
            "This copy is not anonymous: whoever finds a title on the site learns who asked and answered it, "
            "and so all that those doctors read. Share it as personal data."
        )


def _record_export(action: str, contents: str) -> None:
    """First, so that none goes unlogged. Without the folder, which may be named after a doctor."""
    from ...store.edits import record

    with open_site() as site, site.engine.begin() as connection:
        record(connection, action, details=contents)
